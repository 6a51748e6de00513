"""Flow fields."""

import copy
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from . import _gpu
from ._driver import IN_UNITS, ON_DEVICE, Run, names_files, suits_plan
from ._field import Field, Statistics
from ._help import documented
from ._images import Level, Pixels, as_mask, constant_image, is_image
from ._keywords import PivOptions
from ._library import ArgumentError, check, ffi, lib
from ._plan import Job
from ._records import RecordPlan
from ._stored import load, measure

if TYPE_CHECKING:
    from typing_extensions import Unpack

Pairs = Literal["consecutive", "alternate"]

STRIDES = {"consecutive": 1, "alternate": 2}


class Piv(RecordPlan[Field]):
    """A plan for flow fields, with the options of `subpix piv`.

    Pixels where `mask` is not 0 are left out. `background` is an image to take from each frame.
    """

    def __init__(self, *, mask: Any = None, background: Any = None, **options: Any) -> None:
        super().__init__(lib.spx_piv_method(), lib.spx_piv_defaults(), options)
        self._settings.values.mask = constant_image(as_mask(mask), self._constants)
        self._level = Level()  # a background settles it for good, and else each call does
        self._settings.values.backgrounds[0] = constant_image(
            background, self._constants, self._level
        )
        self._is_ensemble = bool(self._settings.values.ensemble)
        self._holds_sums = False
        self._field = ffi.new("spx_piv_field *")

    def __call__(self, first: Any, second: Any) -> Field:
        # The short way is one function and one call into C: a pair leaves the CPU's caches so cold
        # that _again() costs twice as much.
        if type(first) is type(second) is np.ndarray and self._lock.acquire(False):
            try:
                form = first.dtype, first.shape, first.strides
                if form == self._usual == (second.dtype, second.shape, second.strides):
                    (a, b), raw = self._views, self._field
                    a.data, b.data = ffi.from_buffer(first), ffi.from_buffer(second)
                    if not lib.spx_piv_run(self._piv, a, b, raw):  # else the long way says why
                        memory = self._lender.on_host(raw.array, raw.u, self._field_bytes)
                        return Field._packed(self._layout, self._packings[1], memory, 0)
            finally:
                self._lock.release()
        if self._is_ensemble:
            return self.ensemble([first, second])
        level = copy.copy(self._level)
        a, b = Pixels(first, level=level), Pixels(second, level=level)
        pair = [a, b.conform(a)] if a.type >= b.type else [a.conform(b), b]
        return self._call((pair, 0, (1, None)), False)

    def _expect(self, frames: Sequence[Pixels]) -> None:
        """The short way cannot be interrupted, so it is for pairs that are soon done."""
        if self._patience < 0 and not self._derived and not self._level.value:
            super()._expect(frames)

    def stream(
        self,
        frames: Iterable[Any],
        *,
        pairs: Pairs = "consecutive",
        gap: int = 1,
        masks: Iterable[Any] | None = None,
    ) -> Iterator[Field]:
        """Yield a field for each pair, while later ones are measured. `masks` has one a pair."""
        if self._is_ensemble:
            raise ArgumentError("an ensemble has one field for all pairs; call ensemble()")
        return self._stream(self._pairs(frames, pairs, gap, masks))

    def ensemble(
        self, frames: Iterable[Any], *, pairs: Pairs = "consecutive", gap: int = 1
    ) -> Field:
        """One field from the correlations of all pairs. Each pass goes through `frames` again."""
        if not self._is_ensemble or isinstance(frames, Iterator):
            raise ArgumentError("give the plan ensemble=True, and frames that can be read again")
        if self._holds_sums:  # of an ensemble that was broken off
            self.close()
        self._holds_sums = True
        while not self._run_pass(self._pairs(frames, pairs, gap, None)):
            pass
        self._holds_sums = False
        check(lib.spx_piv_record(self._recorder, self._field, self._record))
        return Field(self._layout, self._in_units(self._host_columns(), gap))

    def _run_pass(self, jobs: Iterator[Job]) -> bool:
        """Return whether it was the last."""
        if not sum(1 for _ in self._stream(jobs)):
            raise ArgumentError("there are too few frames for a pair")
        check(lib.spx_piv_end_pass(self._piv, self._field))
        return bool(self._field.u)

    def _pairs(self, frames: Iterable[Any], pairs: Pairs, gap: int, masks: Any) -> Iterator[Job]:
        if pairs not in STRIDES or gap < 1:
            raise ArgumentError("pairs must be 'consecutive' or 'alternate', and gap 1 or more")
        own = itertools.repeat(None) if masks is None else (Pixels(as_mask(m)) for m in masks)
        extras = ((gap, mask) for mask in own)
        return self._jobs(
            frames, extras, gap, STRIDES[pairs], masks is not None, copy.copy(self._level)
        )

    def _create(self, device: Any, frame: Pixels, more: Any) -> Any:
        self._settings.values.mask_each_pair = more
        device = super()._create(device, frame, more)
        self._recorder = ffi.cast("spx_piv_recorder *", self._handle)
        self._piv = self._recorder.piv
        self._derived = lib.SPX_PIV_DERIVATIVES * self._settings.values.derivatives
        self._planes = len(self._columns) - self._derived
        self._field_bytes = self._planes * self._column_bytes
        self._packings = {1: self._packing_of(self._planes)}  # by the gap
        return device

    def _submit(self, views: list[Any], job: Job) -> int:
        mask = job[2][1].view() if job[2][1] else ffi.NULL
        return int(lib.spx_piv_submit_masked(self._piv, views[0], views[1], mask, job[1]))

    def _fetch(self, timeout: float) -> int:
        return int(lib.spx_piv_fetch(self._piv, timeout, self._field))

    def _result(self, job: Job) -> Field:
        if self._is_ensemble:
            return Field(self._layout, {})
        raw, (frames, number, (gap, _)) = self._field, job
        derived = {}
        if self._derived:  # they are found on the host
            check(lib.spx_piv_record(self._recorder, raw, self._record))
            derived = self._in_units(self._host_columns(self._planes), gap)
        if self._gives_gpu_arrays:
            derived = {name: _gpu.convert(own, frames[0].array) for name, own in derived.items()}
            return Field(self._layout, self._gpu_columns(frames[0].array, gap) | derived, number)
        if gap not in self._packings:
            self._packings[gap] = self._packing_of(self._planes, gap)
        memory = self._lender.on_host(raw.array, raw.u, self._field_bytes)
        field = Field._packed(self._layout, self._packings[gap], memory, number)
        return Field(self._layout, field.columns | derived, number) if derived else field

    def _gpu_columns(self, like: Any, gap: int) -> dict[str, Any]:
        planes = self._lender.on_gpu(self._field.array, (self._planes, *self._shape), like)
        columns = {name: plane for (name, _), plane in zip(self._columns, planes, strict=False)}
        columns["flag"] = _gpu.as_integers(columns["flag"])
        return self._in_units(columns, gap)


def measure_flow(run: Run, inputs: Sequence[Any], is_single: bool) -> Any:
    """Run a command that gives fields, and perhaps their statistics."""
    options, field = run.options, None
    if options.get("statistics") is False:
        del options["statistics"]
    path = run.output("statistics", ".nc") if options.get("statistics") is not None else None
    if wants_fields := options.get("output") is not False:
        field = measure(Field, run, inputs, is_single or run.resolved("ensemble") == "true")
    else:
        del options["output"]
        run(inputs)
    if not path or path.suffix.lower() != ".nc" or options.get("shard"):
        return field
    statistics = load(Statistics, path, is_lazy=False, is_single=True)
    if field:
        field.statistics = statistics
    return field if wants_fields else statistics


@documented(PivOptions)
def piv(*inputs: Any, **options: "Unpack[PivOptions]") -> Field:
    """Flow fields from arrays, files, folders, videos or a camera, taken as one recording.

    Two inputs of one frame each, or an ensemble, give one field over y and x. Otherwise the first
    axis counts the pairs. With `statistics=True`, the result has `.statistics` too. Add
    `output=False` to get only those, however long the recording is.
    """
    own, tables = dict[str, Any](options), [lib.spx_piv_method().options]
    is_pair = len(inputs) == 2 and all(map(is_image, inputs))
    plain, arrays = ON_DEVICE + IN_UNITS, ("mask", "background")
    if is_pair and suits_plan(PivOptions, inputs, own, tables, plain, arrays):
        own.pop("progress", None)
        with Piv(**own) as plan:
            return plan(*inputs)
    has_files = any(map(names_files, inputs)) or is_file(own.get("background"))
    with Run("piv", own, None if has_files else Level()) as run:
        field: Field = measure_flow(run, inputs, len(inputs) == 2)
        return field


def is_file(background: Any) -> bool:
    return names_files(background) and background not in ("min", "mean", "off")
