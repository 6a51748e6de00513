"""Defocus from single frames under two lamps."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ._driver import IN_UNITS, ON_DEVICE, Run, frames_among, suits_plan
from ._help import documented
from ._images import Array, Pixels, is_image
from ._keywords import CalibrateOptions, FocusOptions
from ._library import ArgumentError, check, ffi, file_library, lib
from ._options import Settings
from ._records import RecordPlan
from ._result import Result, axes_for, join
from ._stored import measure
from ._waiting import Progress, counted

if TYPE_CHECKING:
    from typing_extensions import Unpack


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
                raise ArgumentError("calibration must be a dict; subpix.focus() also takes a file")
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


@documented(FocusOptions)
def focus(*inputs: Any, **options: "Unpack[FocusOptions]") -> Distances:
    """Measure one frame, or each of many. `calibration` is a file, or what `calibrate` returns."""
    own, tables = dict[str, Any](options), [lib.spx_focus_method().options]
    inputs = frames_among(inputs, own)
    if len(inputs) == 1 and suits_plan(
        FocusOptions, inputs, own, tables, ON_DEVICE + IN_UNITS, ["calibration"]
    ):
        frames, progress = inputs[0], own.pop("progress", None)
        with Focus(**own) as plan:
            if is_image(frames):
                return plan(frames)
            return join(counted(plan.stream(frames), frames, progress, "focus"))
    with Run("focus", own) as run:
        distances: Distances = measure(Distances, run, inputs, is_image(inputs[0]))
        return distances


def no_calibration() -> Settings:
    return Settings(lib.spx_calibration_options(), lib.spx_focus_defaults().calibration, {})


def fit_line(
    stack: Iterable[Any], heights: Any, z_unit: str = "", progress: Progress = None, **options: Any
) -> dict[str, Any]:
    with Focus(**options) as plan:
        found = join(counted(plan.stream(stack), stack, progress, "calibrate"))
    distances = found.trusted("distance").astype(float)
    heights, line = np.ascontiguousarray(heights, float), no_calibration()
    if heights.shape != distances.shape:
        raise ArgumentError(f"there are {len(distances)} frames, but {heights.size} heights")
    pointers = (ffi.from_buffer("double[]", values) for values in (distances, heights))
    check(lib.spx_focus_calibrate(plan._settings.values, *pointers, len(heights), line.values))
    return line.as_entries() | {"unit": z_unit}


@documented(CalibrateOptions)
def calibrate(
    stack: Any, heights: Any = None, **options: "Unpack[CalibrateOptions]"
) -> dict[str, Any]:
    """Fit a line to a focus stack, and return a calibration for `focus`.

    Give `heights`, as a file or a number for each plane, or else `z_start` and `z_step`.
    """
    own, tables = dict[str, Any](options), [lib.spx_focus_method().options]
    plain = *ON_DEVICE, "z_unit"
    if heights is not None and suits_plan(CalibrateOptions, [stack, heights], own, tables, plain):
        return fit_line(stack, heights, **own)
    with Run("calibrate", own) as run:
        run.give("z_file", heights)
        output, line = run.output("output", ".yaml"), no_calibration()
        run([stack])
        check(file_library().spx_calibration_load(os.fsencode(output), line.values))
        return line.as_entries()
