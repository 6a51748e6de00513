"""Movie alignment."""

import itertools
from collections.abc import Iterable, Iterator, Sized
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from . import _gpu
from ._driver import ON_DEVICE, Run, frames_among, suits_plan
from ._help import documented
from ._images import Array, Pixels, constant_image
from ._keywords import AlignOptions
from ._library import ArgumentError, check, created, ffi, from_extra, lib, log
from ._options import Settings
from ._plan import Plan
from ._recording import Recording, info
from ._result import Layout, Place, Result, axes_for
from ._stored import load
from ._waiting import Report, interruptible, reporting

if TYPE_CHECKING:
    from typing_extensions import Unpack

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
            .assign(
                sum=from_extra("files", "xarray").Variable(
                    ("channel", "y", "x")[-self.sum.ndim :], _gpu.on_host(self.sum)
                )
            )
        )

    def plot(self, axes: Any = None) -> Any:
        """Draw the path of the drift, and return matplotlib's axes."""
        axes = axes_for(axes)
        dx, dy = self.trusted("dx"), self.trusted("dy")
        axes.plot(dx[np.isfinite(dx)], dy[np.isfinite(dx)], ".-")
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
        self._report: Report | None = None
        self._image, self._address = ffi.new("spx_image *"), ffi.new("void **")

    def __call__(self, frames: Iterable[Any]) -> Alignment:
        """Align one movie."""
        self._take()
        try:
            return self._again(frames) if self._is_usual(frames) else self._in_chunks(frames)
        finally:
            self._release()

    def stream(self, movies: Iterable[Iterable[Any]]) -> Iterator[Alignment]:
        """Yield the alignment of each movie."""
        return map(self, movies)

    def _again(self, movie: Any) -> Alignment:
        """The short way, for a stack like that of the last call."""
        pixels, views = ffi.from_buffer(movie), self._views
        for view, offset in self._offsets:
            view.data = pixels + offset
        lib.spx_align_reset(self._handle)
        check(lib.spx_align_run(self._handle, views, len(views), self._found))
        return self._result(self._columns(), None)

    def _in_chunks(self, frames: Iterable[Any]) -> Alignment:
        self._usual, parts, count = None, list[list[bytes]](), 0
        for chunk in self._chunks(frames):
            if not parts:
                self._prepare(chunk[0], len(chunk))
                lib.spx_align_reset(self._handle)
            self._align(chunk)
            parts.append([bytes(column) for column in self._columns()])
            count += len(chunk)
            if self._report:
                self._report(count, len(frames) if isinstance(frames, Sized) else None, "frame")
        if count < 2:
            raise ArgumentError("there are under 2 frames to align")
        self._describe(count)
        if len(parts) == 1 and self._is_quick(chunk):
            self._expect(frames, chunk)
        return self._result(itertools.chain(*zip(*parts, strict=True)), chunk[0].array)

    def _expect(self, movie: Any, frames: list[Pixels]) -> None:
        is_plain = type(movie) is np.ndarray and movie.flags.c_contiguous
        if is_plain and movie.dtype == frames[0].array.dtype:
            self._views = ffi.new("spx_image[]", [frame.view()[0] for frame in frames])
            self._offsets = list(zip(self._views, itertools.count(0, movie.strides[0])))
            self._usual = movie.dtype, movie.shape, movie.strides

    def _describe(self, count: int) -> None:
        axes, units = {"frame": np.arange(count)}, {"dx": "pixel", "dy": "pixel"}
        self._layout = Layout("", axes, units, self._own_notes)
        self._packing = {
            name: Place((count,), kind, 4 * count * index)
            for index, (name, kind) in enumerate(COLUMNS.items())
        }

    def _columns(self) -> list[Any]:
        """Of the last chunk, in the plan's memory."""
        found, size = self._found, 4 * self._found.count
        return [ffi.buffer(getattr(found, name), size) for name in COLUMNS]

    def _result(self, columns: Iterable[Any], like: Any) -> Alignment:
        result = Alignment._packed(self._layout, self._packing, bytearray().join(columns), None)
        result.sum = self._sum(like)
        return result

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
        self._found = ffi.new("spx_align_result *")  # an interrupted plan still writes to its own
        return device

    def _is_quick(self, chunk: list[Pixels]) -> bool:
        return self._patience < 0 or len(chunk) * chunk[0].width * chunk[0].height < QUICK_PIXELS

    def _align(self, chunk: list[Pixels]) -> None:
        handle, found = self._handle, self._found
        views = [frame.view(self._device) for frame in chunk]

        def run() -> None:
            check(lib.spx_align_run(handle, [view[0] for view in views], len(chunk), found))

        if self._is_quick(chunk):
            run()
        else:
            try:
                interruptible(run)
            except KeyboardInterrupt:
                self._forget()
                raise

    def _sum(self, like: Any) -> Any:
        image, address = self._image, self._address
        status = lib.spx_align_sum(self._handle, image)
        if status == lib.SPX_EMPTY:
            log.warning("no frame could be aligned, so the sum is of the frames as they came")
            status = lib.spx_align_unaligned_sum(self._handle, image)
        check(status)
        shape = image.height, image.width
        if not self._gives_gpu_arrays:
            check(lib.spx_array_host(image.array, lib.SPX_READ, address))
            memory = self._lender.on_host(image.array, address[0], 4 * image.height * image.width)
            return np.ndarray(shape, np.float32, memory)
        check(lib.spx_device_finish(self._device))
        return self._lender.on_gpu(image.array, shape, like)


def read_sum(path: Path) -> Array:
    count = info(path)["channels"]
    if count == 1:
        return np.asarray(Recording([str(path)], {})[0])
    return np.stack([Recording([str(path)], {"channel": own})[0] for own in range(count)])


@documented(AlignOptions)
def align(*inputs: Any, **options: "Unpack[AlignOptions]") -> Alignment:
    """A movie's drift and its sum. The sum of a movie with channels has one image for each."""
    own, tables = dict[str, Any](options), [lib.spx_align_options()]
    inputs = frames_among(inputs, own)
    plain = (*ON_DEVICE, "chunk") if own.get("chunk") != 0 else ON_DEVICE
    if len(inputs) == 1 and suits_plan(AlignOptions, inputs, own, tables, plain, ("dark", "gain")):
        with reporting(own.pop("progress", None), "align") as report, Align(**own) as plan:
            plan._report = report
            return plan(inputs[0])
    found: Any = None
    with Run("align", own) as run:
        if run.resolved("each") == "true":
            run(inputs)
        else:
            total, drift = run.output("output", ".tif"), run.output("drift", ".nc")
            run(inputs)
            if drift.suffix.lower() == ".nc":
                found = load(Alignment, drift, is_lazy=False)
                found.sum = read_sum(total)
    return cast(Alignment, found)
