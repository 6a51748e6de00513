"""The Fourier shift."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _gpu
from ._driver import ON_DEVICE, Run, names_files, suits_plan
from ._help import documented
from ._images import COLOUR_CHANNELS, Array, Pixels
from ._keywords import ShiftOptions
from ._library import ArgumentError, created, ffi, lib
from ._options import Settings
from ._plan import Job, QueuedPlan
from ._recording import Recording

if TYPE_CHECKING:
    from typing_extensions import Unpack

BATCH_PIXELS = 1 << 24  # of a stack on the host, that are in flight as one job
PLAIN = {int, float, np.float32, np.float64}


def as_shifts(by: Any, count: int | None = None) -> Array:
    shifts = np.array(_gpu.on_host(by), float, order="C", ndmin=2)
    if shifts.shape[1:] != (2,) or (count and len(shifts) not in (1, count)):
        raise ArgumentError("give (dx, dy), or a row of them for each image")
    return shifts


class Shift(QueuedPlan[Any]):
    """A plan that moves content right by dx and down by dy, with the options of `subpix shift`."""

    def __init__(self, *, device: str | None = None, threads: int = 0, **options: Any) -> None:
        super().__init__(
            Settings(lib.spx_shift_options(), lib.spx_shift_defaults(), options), device, threads
        )
        self._fetched = ffi.new("spx_shift_result *")

    def __call__(self, images: Any, by: Any) -> Any:
        """An image or a stack, moved by (dx, dy) or by a row of them for each image, as float32."""
        if type(by) is tuple and len(by) == 2 and type(by[0]) in PLAIN and type(by[1]) in PLAIN:
            moved = self._again(((images,), 0, by))
            if moved is not None:
                return moved
        stack = Pixels(images, (2, 3))
        if stack.width in COLOUR_CHANNELS and stack.count > stack.width < stack.height:
            raise ArgumentError(
                f"an array of shape {tuple(stack.array.shape)} looks like one colour image; "
                "give a stack of its channels, with np.moveaxis(image, -1, 0)"
            )
        shifts = as_shifts(by, stack.count)
        if stack.gpu is not None or stack.count == 1 or stack.array.size <= BATCH_PIXELS:
            return self._call(([stack], 0, shifts), stack.count)
        moved = np.empty(stack.array.shape, np.float32)
        for index, image in enumerate(self.stream(stack.array, shifts)):
            moved[index] = image
        return moved

    def stream(self, frames: Iterable[Any], by: Any) -> Iterator[Any]:
        """Yield each frame moved, while later ones are in flight."""
        shifts = as_shifts(by)
        each = itertools.repeat(shifts) if len(shifts) == 1 else iter(shifts[:, None])
        return self._stream(self._jobs(frames, each, 0, 1, 1))

    def _create(self, device: Any, frame: Pixels, more: Any) -> Any:
        params = self._settings.values
        params.leave_on_device, self._depth = self._gives_gpu_arrays, params.queue_depth
        self._handle = created(
            "spx_shift",
            lib.spx_shift_create,
            lib.spx_shift_destroy,
            device,
            *frame.form()[:3],
            more,
            params,
        )
        return lib.spx_shift_device(self._handle)

    def _submit(self, views: list[Any], job: Job) -> int:
        by = job[2]
        numbers = by if type(by) is tuple else ffi.from_buffer("double[]", by)
        return int(lib.spx_shift_submit(self._handle, views[0], numbers, len(numbers) // 2, 0))

    def _fetch(self, timeout: float) -> int:
        return int(lib.spx_shift_fetch(self._handle, timeout, self._fetched))

    def _result(self, job: Job) -> Any:
        images, moved = job[0][0], self._fetched
        like = images.array if type(images) is Pixels else images
        if self._gives_gpu_arrays:
            return self._lender.on_gpu(moved.array, tuple(like.shape), like)
        memory = self._lender.on_host(moved.array, moved.pixels, 4 * like.size)
        return np.ndarray(like.shape, np.float32, memory)


@documented(ShiftOptions)
def shift(images: Any, moves: Any = None, **options: "Unpack[ShiftOptions]") -> Any:
    """An image or a stack, moved by (dx, dy) or by a row of them for each image, as float32.

    With `output`, the result is that file as a `Recording`.
    """
    own, by = dict[str, Any](options), moves
    if by is None and not isinstance(own.get("by"), str):
        by = own.pop("by", None)
    if by is not None and suits_plan(
        ShiftOptions, [images, by], own, [lib.spx_shift_options()], ON_DEVICE
    ):
        own.pop("progress", None)
        with Shift(**own) as plan:
            return plan(images, by)
    with Run("shift", own) as run:
        if by is not None:
            run.give("shifts" if names_files(by) or len(as_shifts(by)) > 1 else "by", by)
        output = run.output("output", ".tif")
        run([images])
        moved = Recording([str(output)], {})
        if run.keeps_output:
            return moved
        return moved[0 if len(moved) == 1 and getattr(images, "ndim", 2) != 3 else slice(None)]
