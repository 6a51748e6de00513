"""Movie alignment."""

import concurrent.futures
import itertools
from collections.abc import Iterable, Iterator, Sized
from importlib import import_module
from typing import Any

import numpy as np

from . import _gpu
from ._images import Array, Pixels, constant_image, copied
from ._library import ArgumentError, check, created, ffi, lib, log
from ._options import Settings
from ._plan import Plan
from ._result import Layout, Result, axes_for

COLUMNS = {"dx": np.float32, "dy": np.float32, "score": np.float32, "flag": np.uint32}
QUICK_PIXELS = 1 << 22  # so few are aligned sooner than Ctrl-C is missed


class Alignment(Result):
    """How the content of each frame moved since the first, and the sum without that."""

    dx: Array
    dy: Array
    score: Array
    sum: Array

    def to_xarray(self) -> Any:
        return (
            super()
            .to_xarray()
            .assign(sum=import_module("xarray").Variable(("y", "x"), _gpu.on_host(self.sum)))
        )

    def plot(self, axes: Any = None) -> Any:
        """Draw the path of the drift, and return matplotlib's axes."""
        axes = axes_for(axes)
        axes.plot(self.dx, self.dy, ".-")
        axes.set(xlabel=self.label("dx"), ylabel=self.label("dy"), aspect=1, adjustable="datalim")
        axes.yaxis.set_inverted(True)
        return axes


class Align(Plan):
    """A plan for movies, with the options of `subpix align`. It holds `chunk` frames at once."""

    def __init__(
        self,
        *,
        dark: Any = None,
        gain: Any = None,
        chunk: int = 100,
        device: str | None = None,
        threads: int = 0,
        **options: Any,
    ) -> None:
        if chunk < 2:
            raise ArgumentError("a chunk needs 2 frames or more")
        super().__init__(
            Settings(lib.spx_align_options(), lib.spx_align_defaults(), options), device, threads
        )
        self._settings.values.dark = constant_image(dark, self._constants)
        self._settings.values.gain = constant_image(gain, self._constants)
        self._chunk = chunk

    def __call__(self, frames: Iterable[Any]) -> Alignment:
        """Align one movie."""
        self._take()
        try:
            parts = []
            for number, chunk in enumerate(self._chunks(frames)):
                if number == 0:
                    self._prepare(chunk[0], len(chunk))
                    lib.spx_align_reset(self._handle)
                parts.append(self._align(chunk))
            if sum(len(part["flag"]) for part in parts) < 2:
                raise ArgumentError("there are under 2 frames to align")
            columns = {name: np.concatenate([part[name] for part in parts]) for name in COLUMNS}
            axes, units = {"frame": np.arange(len(columns["flag"]))}, {"dx": "pixel", "dy": "pixel"}
            result = Alignment(Layout("", axes, units, self._own_notes), columns)
            result.sum = self._sum(chunk[0].array)
            return result
        finally:
            self._release()

    def stream(self, movies: Iterable[Iterable[Any]]) -> Iterator[Alignment]:
        """Yield the alignment of each movie."""
        return map(self, movies)

    def _chunks(self, frames: Iterable[Any]) -> Iterator[list[Pixels]]:
        """A movie of known length is cut evenly. Any other source may fill one buffer again."""
        size, first = self._chunk, None
        if is_stored := isinstance(frames, (list, tuple)) or hasattr(frames, "shape"):
            assert isinstance(frames, Sized)
            size = -(-len(frames) // max(-(-len(frames) // size), 1))
        source = (Pixels(frame if is_stored else _gpu.copy_of(frame)) for frame in frames)
        while chunk := list(itertools.islice(source, size)):
            first = first or chunk[0]
            yield [frame.conform(first) for frame in chunk]

    def _create(self, device: Any, frame: Pixels, more: Any) -> Any:
        params = self._settings.values
        params.leave_on_device = True  # so that the sum comes with its array
        self._handle = created(
            "spx_align",
            lib.spx_align_create,
            lib.spx_align_destroy,
            device,
            *frame.form()[:3],
            more,
            params,
        )
        device = lib.spx_align_device(self._handle)
        self._own_notes = self._notes("align", frame, device)
        return device

    def _align(self, chunk: list[Pixels]) -> dict[str, Array]:
        handle, found = self._handle, ffi.new("spx_align_result *")
        views = [frame.view(self._device) for frame in chunk]

        def run() -> None:
            check(lib.spx_align_run(handle, [view[0] for view in views], len(chunk), found))

        if self._patience < 0 or len(chunk) * chunk[0].width * chunk[0].height < QUICK_PIXELS:
            run()
        else:  # the call cannot be interrupted, but the wait for it can
            pool = concurrent.futures.ThreadPoolExecutor(1)
            try:
                pool.submit(run).result()
            except KeyboardInterrupt:
                self._forget()
                raise
            finally:
                pool.shutdown(wait=False)
        return {
            name: copied(getattr(found, name), (len(chunk),), kind)
            for name, kind in COLUMNS.items()
        }

    def _sum(self, like: Any) -> Any:
        image = ffi.new("spx_image *")
        status = lib.spx_align_sum(self._handle, image)
        if status == lib.SPX_EMPTY:
            log.warning("no frame could be aligned, so the sum is of the frames as they came")
            status = lib.spx_align_unaligned_sum(self._handle, image)
        check(status)
        shape = image.height, image.width
        if not self._gives_gpu_arrays:
            address = ffi.new("void **")
            check(lib.spx_array_host(image.array, lib.SPX_READ, address))
            memory = self._lender.on_host(image.array, address[0], 4 * image.height * image.width)
            return np.ndarray(shape, np.float32, memory)
        check(lib.spx_device_finish(self._device))
        return self._lender.on_gpu(image.array, shape, like)


def align(frames: Iterable[Any], **options: Any) -> Alignment:
    """A movie's drift and its sum. The keywords are those of `Align`."""
    with Align(**options) as plan:
        return plan(frames)
