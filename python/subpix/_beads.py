"""Beads in whole frames: finding them, following them, and making their z tables."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _gpu
from ._driver import IN_UNITS, ON_DEVICE, Run, frames_among, suits_plan, take
from ._help import documented
from ._images import Array, Pixels, constant_image, copied
from ._keywords import TrackOptions, ZlutOptions
from ._library import ArgumentError, InputError, check, ffi, lib
from ._options import Settings, take_options
from ._plan import Job
from ._recording import Recording, is_path, is_paths, paths_in
from ._records import RecordPlan
from ._result import Result, axes_for, join
from ._stored import measure
from ._table import Table, as_table
from ._waiting import Progress, counted

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Traces(Result):
    """Positions of beads, in the frame and in the z table's unit."""

    x: Array
    y: Array
    z: Array
    mean: Array
    match: Array

    def plot(self, axes: Any = None, column: str = "x", beads: Iterable[int] | None = None) -> Any:
        """Draw one coordinate of each bead about its mean, and return matplotlib's axes."""
        axes, values = axes_for(axes), np.ma.masked_invalid(np.atleast_1d(self.trusted(column)))
        along, places = next(iter(self.layout.axes.items()))
        values = values.reshape(len(places), -1)
        for bead in range(values.shape[1]) if beads is None else beads:
            axes.plot(
                places, values[:, bead] - values[:, bead].mean(), linewidth=0.5, label=str(bead)
            )
        axes.set(xlabel=along, ylabel=f"{self.label(column)} from its mean")
        return axes


def first_frame(source: Any) -> Any:
    if is_path(source) or is_paths(source):
        source = Recording(paths_in((source,)), {})
    return source[0] if isinstance(source, Recording) else source


def find_beads(
    frame: Any, roi: int | Sequence[int] = 64, *, sample: Any = None, **options: Any
) -> Array:
    """A row of x and y for each bead that `--beads auto` would take, in an image or in the first
    frame of a recording. The other keywords are `similarity` and `min_distance`, as for `track`."""
    frame, sample = first_frame(frame), first_frame(sample)
    settings, kept = Settings(lib.spx_find_options(), lib.spx_find_defaults(), options), list[Any]()
    settings.values.sample = constant_image(sample, kept)
    positions, count = ffi.new("double **"), ffi.new("int *")
    size = np.broadcast_to(roi, 2).tolist()
    check(lib.spx_beads_find(constant_image(frame, kept), *size, settings.values, positions, count))
    found = copied(positions[0], (count[0], 2), float) if count[0] else np.empty((0, 2))
    lib.free(positions[0])
    return found


class Track(RecordPlan[Traces]):
    """A plan that follows beads from frame to frame, with the options of `subpix track`.

    `beads` has a row of x and y for each, or is "auto". Without it, a frame is one bead's region.
    """

    _result_type = Traces
    _reads_frames_later = False

    def __init__(
        self,
        beads: Any = None,
        *,
        zlut: Table | str | os.PathLike[str] | None = None,
        gain: Any = None,
        offset: Any = None,
        sample: Any = None,
        **options: Any,
    ) -> None:
        self._finding = take_options(lib.spx_find_options(), options) | {"sample": sample}
        super().__init__(lib.spx_track_method(), lib.spx_beads_defaults(), options)
        self._table, self._finds = as_table(zlut), isinstance(beads, str)
        self._beads = (
            None if self._finds or beads is None else np.array(beads, float, order="C", ndmin=2)
        )
        if (self._finds and beads != "auto") or (
            self._beads is not None and self._beads.shape[1:] != (2,)
        ):
            raise ArgumentError("beads must be 'auto', or have a row of x and y for each")
        if not self._finds and any(value is not None for value in self._finding.values()):
            raise ArgumentError("sample, similarity and min_distance are for beads='auto'")
        params = self._settings.values.track
        params.zlut = self._table.as_struct(self._constants) if self._table else ffi.NULL
        params.gain = constant_image(gain, self._constants)
        params.offset = constant_image(offset, self._constants)
        self._numbers = itertools.count()
        self._other_frames = list[Any]()  # that may show more beads than the first

    def __call__(self, frame: Any) -> Traces:
        """Measure the recording's next frame."""
        return self._again(((frame,), 0, None)) or self._call(([Pixels(frame)], 0, None))

    def stream(self, frames: Iterable[Any]) -> Iterator[Traces]:
        """Yield the beads of each of the recording's next frames, while later ones are measured."""
        return self._stream(self._jobs(frames, itertools.repeat(None), 0, 1, None))

    def _prepare(self, frame: Pixels, more: object = None) -> None:
        """The plan is made on another thread, which does not know the caller's GPU stream."""
        if self._finds and (frame.form(), more) != self._form:
            self._first_frame = _gpu.on_host(frame.array)
        super()._prepare(frame, more)

    def _create(self, device: Any, frame: Pixels, more: Any) -> Any:
        params, size = self._settings.values, ffi.new("int[2]")
        lib.spx_beads_region(params, size, size + 1)
        beads = self._beads
        if self._finds:
            frames, roi = [self._first_frame, *self._other_frames], (size[0], size[1])
            beads = max((find_beads(own, roi, **self._finding) for own in frames), key=len).round()
            if not len(beads):
                raise InputError("no bead was found in the first frame; try a smaller roi")
        self._region = (frame.width, frame.height) if beads is None else tuple(size)
        if beads is not None:
            params.positions = self._positions = ffi.from_buffer("double[]", beads)
            params.count = len(beads)
            if self._table and len(self._table.positions) > 1:
                self._match_table(params)
        return super()._create(device, frame, more)

    def _match_table(self, params: Any) -> None:
        if not self._finds:
            check(lib.spx_beads_check_table_order(params))
            return
        ordered = ffi.new("double[]", 2 * params.track.zlut.beads)
        check(lib.spx_beads_in_table_order(params, ordered))
        params.positions = self._positions = ordered
        params.count = params.track.zlut.beads

    def _result(self, job: Job) -> Traces:
        return super()._result((job[0], next(self._numbers), None))


def suits_track(
    command: type, inputs: list[Any], beads: Any, options: dict[str, Any], *more: str
) -> bool:
    tables = lib.spx_track_method().options, lib.spx_find_options()
    listed = None if isinstance(beads, str) and beads == "auto" else beads
    plain, arrays = (*ON_DEVICE, *IN_UNITS, *more), ("gain", "offset", "sample")
    return suits_plan(command, [*inputs, listed], options, tables, plain, arrays)


@documented(TrackOptions)
def track(
    recording: Any = None, positions: Any = None, /, **options: "Unpack[TrackOptions]"
) -> Traces:
    """Follow beads through a recording.

    The second argument is `beads`: a file, "auto", or a row of x and y for each. `zlut` is a file
    or a `Table`.
    """
    own = dict[str, Any](options)
    (recording,) = frames_among(() if recording is None else (recording,), own)
    beads = take(own, "beads", positions)
    is_qtrk = is_path(own.get("zlut")) and str(own["zlut"]).lower().endswith(".radialzlut")
    if not is_qtrk and suits_track(TrackOptions, [recording], beads, own, "zlut"):
        progress = own.pop("progress", None)
        with Track(beads, **own) as plan:
            return join(counted(plan.stream(recording), recording, progress, "track"))
    with Run("track", own) as run:
        run.give("beads", beads)
        traces: Traces = measure(Traces, run, [recording])
        return traces


@documented(ZlutOptions)
def zlut(
    stack: Any, heights: Any = None, positions: Any = None, **options: "Unpack[ZlutOptions]"
) -> Table:
    """A z table from a focus stack. The third argument is `beads`, as for `track`.

    Give `heights`, as a file or a number for each plane, or else `z_start` and `z_step`.
    """
    own = dict[str, Any](options)
    beads = take(own, "beads", positions)
    planes = "z_start", "z_step", "frames_per_plane", "z_unit"
    if suits_track(ZlutOptions, [stack, heights], beads, own, *planes):
        return build_table(stack, heights, beads, **own)
    with Run("zlut", own) as run:
        run.give("z_file", heights)
        run.give("beads", beads)
        output = run.output("output", ".nc")
        run([stack])
        return Table.load(output)


def build_table(
    stack: Iterable[Any],
    heights: Any,
    beads: Any,
    z_start: float | None = None,
    z_step: float | None = None,
    frames_per_plane: int = 1,
    z_unit: str = "",
    progress: Progress = None,
    **options: Any,
) -> Table:
    if [heights is None] * 2 != [z_start is not None, z_step is not None]:
        raise ArgumentError("give either heights, or z_start and z_step")
    planes = (
        iter(np.ravel(heights).tolist())
        if heights is not None
        else itertools.count(z_start or 0, z_step or 0)
    )
    each_frame = (float(z) for z in planes for _ in range(frames_per_plane))
    builder, table = ffi.new("spx_zlut_builder **"), ffi.new("spx_zlut **")
    if unused := {"zlut", "scale", "dt"} & {name for name in options if options[name] is not None}:
        raise ArgumentError(f"a z table has no use for {min(unused)}; give it when tracking")
    plan = Track(beads, **options)
    if isinstance(stack, Sequence | np.ndarray) and len(stack):
        plan._other_frames = [stack[len(stack) // 2]]
    reference = ffi.string(plan._settings.values.reference)
    plan._settings.values.reference = b""
    plan._settings.values.track.keep_profiles = 1
    try:
        for found in counted(plan.stream(stack), stack, progress, "zlut"):
            if not builder[0]:
                params = ffi.addressof(plan._settings.values, "track")
                check(lib.spx_zlut_begin(*plan._region, params, len(found.x), builder))
                check(lib.spx_zlut_set_references(builder[0], reference))
            if (height := next(each_frame, None)) is None:
                raise ArgumentError("the stack has more frames than heights")
            results = ffi.cast("spx_track_result *", plan._record.details)
            for bead in range(len(found.x)):
                check(lib.spx_zlut_add(builder[0], height, results + bead))
        if not builder[0] or (heights is not None and next(each_frame, None) is not None):
            raise ArgumentError("the stack has fewer frames than heights")
        check(lib.spx_zlut_finish(builder, table))
        return Table.from_struct(table[0], z_unit)
    finally:
        lib.spx_zlut_finish(builder, ffi.NULL)
        lib.spx_zlut_destroy(table)
