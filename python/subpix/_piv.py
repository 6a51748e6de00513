"""Flow fields."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np

from . import _gpu
from ._images import Array, Pixels, constant_image
from ._library import ArgumentError, check, ffi, lib
from ._plan import Job
from ._records import RecordPlan
from ._result import Result, axes_for

Pairs = Literal["consecutive", "alternate"]

STRIDES = {"consecutive": 1, "alternate": 2}
MOST_ARROWS = 40  # along a side


class Field(Result):
    """Vectors over rows and columns: how the content moved, at the midpoint of its path."""

    u: Array
    v: Array
    correlation: Array
    peak_ratio: Array

    @property
    def x(self) -> Array:
        return np.broadcast_to(self.layout.axes["x"], tuple(self.u.shape))

    @property
    def y(self) -> Array:
        return np.broadcast_to(self.layout.axes["y"][:, None], tuple(self.u.shape))

    def plot(self, axes: Any = None) -> Any:
        """Draw the trusted vectors, or their mean over the pairs, and return matplotlib's axes."""
        x, y = self.layout.axes["x"], self.layout.axes["y"]
        u, v = (
            np.ma.masked_invalid(self.trusted(n)).reshape(-1, len(y), len(x)).mean(0) for n in "uv"
        )
        axes, step = axes_for(axes), -(-max(u.shape) // MOST_ARROWS)
        speed = axes.pcolormesh(x, y, np.ma.hypot(u, v))
        few = slice(step // 2, None, step)
        axes.quiver(x[few], y[few], u[few, few], v[few, few], angles="xy", pivot="mid", color="w")
        axes.figure.colorbar(speed, ax=axes, label=f"speed ({self.layout.units['u']})")
        axes.set(xlabel=self.label("x"), ylabel=self.label("y"), aspect=1, facecolor="0.7")
        axes.yaxis.set_inverted(True)
        return axes


def as_mask(mask: Any) -> Any:
    return None if mask is None else np.asarray(_gpu.on_host(mask)) != 0


class Piv(RecordPlan[Field]):
    """A plan for flow fields, with the options of `subpix piv`.

    Pixels where `mask` is not 0 are left out. `background` is an image to take from each frame.
    """

    def __init__(self, *, mask: Any = None, background: Any = None, **options: Any) -> None:
        super().__init__(lib.spx_piv_method(), lib.spx_piv_defaults(), options)
        self._settings.values.mask = constant_image(as_mask(mask), self._constants)
        self._settings.values.backgrounds[0] = constant_image(background, self._constants)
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
        a, b = Pixels(first), Pixels(second)
        pair = [a, b.conform(a)] if a.type >= b.type else [a.conform(b), b]
        return self._call((pair, 0, (1, None)), False)

    def _expect(self, frames: Sequence[Pixels]) -> None:
        """The short way cannot be interrupted, so it is for pairs that are soon done."""
        if self._patience < 0 and not self._derived:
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
        return self._jobs(frames, extras, gap, STRIDES[pairs], masks is not None)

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


def piv(first: Any, second: Any, **options: Any) -> Field:
    """The flow from one frame to the other. The keywords are those of `Piv`."""
    with Piv(**options) as plan:
        return plan(first, second)
