"""Defocus from single frames under two lamps."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ._images import Array, Pixels
from ._library import ArgumentError, check, ffi, lib
from ._options import Settings
from ._records import RecordPlan
from ._result import Result, axes_for, join


class Distances(Result):
    """How far apart the two copies are, and with a calibration the defocus that this means."""

    distance: Array
    score: Array
    defocus: Array

    def plot(self, axes: Any = None) -> Any:
        """Draw the trusted distances, and return matplotlib's axes."""
        axes = axes_for(axes)
        axes.plot(self.layout.axes.get("frame", self.number), self.trusted("distance"), ".-")
        axes.set(xlabel="frame", ylabel=self.label("distance"))
        return axes


class Focus(RecordPlan[Distances]):
    """A plan for autofocus, with the options of `subpix focus`.

    `calibration` is what `calibrate` returns, or the entries of a file from `subpix calibrate`.
    """

    _result_type = Distances

    def __init__(self, *, calibration: Mapping[str, Any] | None = None, **options: Any) -> None:
        defaults = lib.spx_focus_defaults()
        if calibration is not None:
            if not isinstance(calibration, Mapping):
                raise ArgumentError("calibration must be a dict; read a file with yaml.safe_load")
            entries = dict(calibration)
            if str(entries.pop("format_version", 1)) != "1":
                raise ArgumentError("the calibration's format version needs a later subpix")
            if lacking := {"slope", "offset", "range", "frames"} - set(entries):
                raise ArgumentError(f"the calibration lacks {', '.join(sorted(lacking))}")
            line = Settings(lib.spx_calibration_options(), defaults.calibration, entries)
            defaults.calibration = line.values[0]
        super().__init__(lib.spx_focus_method(), defaults, options)

    def __call__(self, frame: Any) -> Distances:
        return self._again(((frame,), 0, None)) or self._call(([Pixels(frame)], 0, None))

    def stream(self, frames: Iterable[Any]) -> Iterator[Distances]:
        """Yield each frame's result, while later ones are measured."""
        return self._stream(self._jobs(frames, itertools.repeat(None), 0, 1, None))


def focus(frames: Any, **options: Any) -> Distances:
    """Measure one frame, or each of many. The keywords are those of `Focus`."""
    with Focus(**options) as plan:
        return plan(frames) if getattr(frames, "ndim", 0) == 2 else join(plan.stream(frames))


def calibrate(
    stack: Iterable[Any], heights: Any, *, z_unit: str = "", **options: Any
) -> dict[str, Any]:
    """Fit a line to a focus stack with a height for each frame, and return a calibration."""
    with Focus(**options) as plan:
        distances = join(plan.stream(stack)).trusted("distance").astype(float)
    distances /= options.get("scale") or 1
    heights = np.ascontiguousarray(heights, float)
    if heights.shape != distances.shape:
        raise ArgumentError(f"there are {len(distances)} frames, but {heights.size} heights")
    line = Settings(lib.spx_calibration_options(), lib.spx_focus_defaults().calibration, {})
    pointers = (ffi.from_buffer("double[]", values) for values in (distances, heights))
    fitted = line.values
    check(lib.spx_focus_calibrate(plan._settings.values, *pointers, len(heights), fitted))
    notes = line.notes("focus")
    numbers = {name: getattr(fitted, name) for name in ("slope", "offset", "residual", "frames")}
    return {
        "format_version": 1,
        **numbers,
        "range": list(fitted.range),
        "unit": z_unit,
        "method": notes["focus_method"],
        "copies": notes["copies"],
    }
