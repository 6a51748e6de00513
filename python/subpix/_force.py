"""Forces on tethered beads."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _stored
from ._beads import Traces
from ._driver import Run, names_files, suits_plan, take
from ._help import documented
from ._images import Array
from ._keywords import ForceOptions
from ._library import ArgumentError, InputError, check, ffi, lib, version
from ._options import Settings, as_text
from ._result import Layout, Result, axes_for

if TYPE_CHECKING:
    from typing_extensions import Unpack

METRES = {"nm": 1e-9, "mm": 1e-3, "m": 1.0} | dict.fromkeys(
    ("um", "\N{MICRO SIGN}m", "\N{GREEK SMALL LETTER MU}m", "micron", "microns"), 1e-6
)
SECONDS = {"": 1.0, "s": 1.0, "sec": 1.0, "ms": 1e-3} | dict.fromkeys(
    ("us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"), 1e-6
)
# Each column, and its field of spx_force_result.
COLUMNS = {"force_pN": "force", "uncertainty_pN": "uncertainty"} | {
    name: name for name in ("flag", "extension", "variance", "blur", "frames", "misfit", "drag")
}
CHAIN_COLUMNS = (
    "contour_length",
    "persistence_length",
    "contour_uncertainty",
    "persistence_uncertainty",
)
SAMPLE = np.dtype([("frame", "i8"), ("x", "f4"), ("y", "f4"), ("z", "f4"), ("flag", "u4")])


class Forces(Result):
    """A value for each bead, or with plateaus for each bead and plateau."""

    force_pN: Array
    uncertainty_pN: Array
    extension: Array
    variance: Array
    blur: Array
    frames: Array
    misfit: Array
    drag: Array

    def plot(self, axes: Any = None) -> Any:
        """Draw the trusted forces with their uncertainties, and return matplotlib's axes."""
        axes, forces = axes_for(axes), self.trusted("force_pN")
        if "plateau" in self.layout.axes:
            for bead in zip(self.extension, forces, abs(self.uncertainty_pN), strict=True):
                axes.errorbar(*bead, fmt="o")
            axes.set(xlabel=self.label("extension"), yscale="log")
        else:
            axes.errorbar(self.layout.axes["bead"], forces, self.uncertainty_pN, fmt="o")
            axes.set(xlabel="bead")
        axes.set(ylabel="force (pN)")
        return axes


def size_of(known: Mapping[str, float], unit: str, remedy: str) -> float:
    if unit.lower() not in known:
        raise InputError(f"a force needs physical units, not {unit!r}; give {remedy}")
    return known[unit.lower()]


def samples_of(columns: Mapping[str, Array], z_scale: float) -> Array:
    """By bead and frame. x and y count from each bead's first position, as in the command."""
    samples = np.zeros(columns["flag"].shape[::-1], SAMPLE)
    samples["frame"], samples["flag"] = columns["frame"], columns["flag"].T
    samples["z"] = columns["z"].T.astype(float) * z_scale
    for axis in "xy":
        places = columns[axis].T.astype(float)
        samples[axis] = places - np.take_along_axis(places, np.isnan(places).argmin(1)[:, None], 1)
    return samples


def take_lengths(options: dict[str, Any], beads: int, z_scale: float) -> dict[str, Any]:
    """Move what is not one number for all beads out of `options`, as fields of the input."""
    fields: dict[str, Any] = {}
    if isinstance(options.get("z_surface"), str) and options["z_surface"] == "lowest":
        fields["finds_surfaces"] = bool(options.pop("z_surface"))
    for name, factor in ("tether_length", 1), ("z_surface", z_scale):
        if np.ndim(options.get(name, 0)) > 0:
            values = np.asarray(options.pop(name), float) * factor
            if values.shape != (beads,):
                raise ArgumentError(f"{name} needs one number, or one for each of {beads} beads")
            fields[f"{name}s"] = ffi.new("double[]", values.tolist())
    return fields


def plateau_fields(plateaus: Any) -> dict[str, Any]:
    if plateaus is None or (isinstance(plateaus, str) and plateaus == "auto"):
        return {"finds_plateaus": plateaus is not None}
    rows = np.asarray(plateaus, float)
    if rows.shape[1:] != (2,) or not rows.size or not np.all((rows % 1 == 0) & (rows < 2**52)):
        raise ArgumentError("plateaus needs a first frame and an end for each, or 'auto'")
    listed = ffi.new("spx_plateau[]", sorted(rows.astype(int).tolist()))
    return {"plateaus": listed, "plateau_count": len(rows)}


def measure(samples: Array, params: Any, fields: dict[str, Any]) -> dict[str, Array]:
    """Every column, by bead and plateau."""
    buffers = [ffi.from_buffer("spx_force_sample[]", own) for own in samples]
    traces = ffi.new("spx_force_trace[]", [(own, len(own)) for own in buffers])
    request = ffi.new("spx_force_input *", fields | {"traces": traces, "beads": len(samples)})
    found = ffi.new("spx_forces **")
    check(lib.spx_force_measure(request, params, found))
    try:
        rows = found[0].results[0 : len(samples) * found[0].plateau_count]
        plateaus = found[0].plateaus[0 : found[0].plateau_count]
        columns = {name: [getattr(row, field) for row in rows] for name, field in COLUMNS.items()}
        for name in "first", "end":
            columns[name] = [getattr(own, name) for own in plateaus] * len(samples)
        for name in CHAIN_COLUMNS if params.fit else ():
            columns[name] = [getattr(row.chain, name) for row in rows]
    finally:
        lib.spx_forces_destroy(found)
    return {name: np.reshape(own, (len(samples), -1)) for name, own in columns.items()}


def as_traces(dataset: Any) -> Traces:
    stored = dataset.transpose("frame", "bead")
    axes = {name: stored[name].values for name in ("frame", "bead")}
    columns = {name: own.values for name, own in stored.data_vars.items()}
    return Traces(Layout("frame", axes, {}, dataset.attrs), columns)


def is_word(value: Any, word: str) -> bool:
    return isinstance(value, str) and value == word


@documented(ForceOptions)
def force(traces: Any, steps: Any = None, **options: "Unpack[ForceOptions]") -> Forces:
    """Each tether's force. `traces` is a file, what `track` returns, or a Dataset of its file.

    `tether_length` and `z_surface` also take a number for each bead. The second argument is
    `plateaus`, which also takes rows of a first frame and an end.
    """
    own = dict[str, Any](options)
    plateaus = take(own, "plateaus", steps)
    if not names_files(traces) and not isinstance(traces, Traces):
        traces = as_traces(traces)
    inputs = [traces, own.get("tether_length")]
    inputs += [plateaus] * (not is_word(plateaus, "auto"))
    inputs += [own.get("z_surface")] * (not is_word(own.get("z_surface"), "lowest"))
    if suits_plan(ForceOptions, inputs, own, [lib.spx_force_options()], ("threads", "progress")):
        own.pop("progress", None)
        return force_in_memory(traces, plateaus, **own)
    with Run("force", own) as run:
        run.give("plateaus", plateaus)
        if isinstance(traces, Traces):
            traces = _stored.save(traces, run.folder / "traces.nc")
        forces: Forces = _stored.measure(Forces, run, [traces])
        return forces


def force_in_memory(traces: Traces, plateaus: Any, threads: int = 0, **options: Any) -> Forces:
    notes, columns = traces.layout.notes, traces.layout.axes | traces.columns
    if "frame" not in columns or not columns["flag"].size or np.any(np.diff(columns["frame"]) <= 0):
        raise ArgumentError("the traces must be over frames whose numbers rise")
    unit = notes.get("position_units", "pixel")
    metres = size_of(METRES, unit, "track() a scale, and nm, um, mm or m as its length_unit")
    interval = math.nan if notes.get("dt", "none") == "none" else float(notes["dt"])
    interval *= size_of(SECONDS, notes.get("time_unit", ""), "s, ms or us as the time_unit")
    z_scale = 1.0
    if options.get("z_surface") is not None:
        z_scale = size_of(METRES, notes.get("height_units", ""), "zlut() a z_unit") / metres
    if options.get("exposure") is None and notes.get("camera_exposure", "none") != "none":
        options["exposure"] = 1e-6 * float(notes["camera_exposure"])
    given = {name: as_text(options.get(name)) for name in ("tether_length", "z_surface")}
    fields = {"metres": metres, "interval": interval, "threads": threads}
    fields |= take_lengths(options, len(columns["bead"]), z_scale) | plateau_fields(plateaus)
    settings = Settings(lib.spx_force_options(), lib.spx_force_defaults(), options)
    own_notes = {"method": "force", "subpix_version": version} | settings.notes("force") | given
    settings.values.z_surface *= z_scale
    found = measure(samples_of(columns, z_scale), settings.values, fields)
    axes = {"bead": columns["bead"]}
    if plateaus is None:
        found = {name: found[name][:, 0] for name in COLUMNS}
    else:
        axes["plateau"] = np.arange(found["flag"].shape[1])
        own_notes["plateaus"] = as_text(plateaus)
    units = {"force_pN": "pN", "uncertainty_pN": "pN", "variance": f"{unit}^2"}
    units |= dict.fromkeys(("extension", *CHAIN_COLUMNS), unit)
    return Forces(Layout("", axes, units, own_notes), found)
