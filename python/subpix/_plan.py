"""What all plans share: they are made for their first frame, and serve one caller at a time."""

import copy
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from . import _gpu
from ._device import name_of, open_device
from ._images import TYPE_OF_SIZE, Level, Pixels
from ._lender import Lender
from ._library import ArgumentError, check, ffi, lib, text, version
from ._options import Settings
from ._waiting import interruptible

Output = TypeVar("Output")
Entered = TypeVar("Entered", bound="Plan")
Job = tuple[Sequence[Any], int, Any]  # its frames, its number, and what else the method needs

TIMEOUT = lib.SPX_TIMEOUT
SIGNAL_SECONDS = 0.05  # between looks at Ctrl-C


class Plan:
    """A method with its settings. It is made again when frames change their size, type or place."""

    _depth = 1

    def __init__(self, settings: Settings, device: str | None, threads: int) -> None:
        self._settings, self._selector, self._threads = settings, device, threads
        self._lock = threading.Lock()
        self._constants: list[Any] = []  # that the settings point to
        self._flying: deque[Job] = deque()
        self._forget()

    def __enter__(self: Entered) -> Entered:
        return self

    def __exit__(self, *_: object) -> None:
        """A stream that is still open keeps the plan, whose memory is then freed with it."""
        if self._lock.acquire(False):
            self._forget()
            self._lock.release()

    def close(self) -> None:
        """Free the plan's memory now. A later call would make it again."""
        self._take()
        self._forget()
        self._lock.release()

    def _forget(self) -> None:
        self._handle: Any = None
        self._form: object = None
        self._device: Any = None
        self._lender: Any = None
        self._usual: object = None  # the type, shape and strides of arrays that take the short way

    def _take(self) -> None:
        if not self._lock.acquire(False):
            raise ArgumentError("the plan is in use by a stream or another thread; make another")

    def _release(self) -> None:
        """Work that is still in flight needs its pixels, and is waited for out of the way."""
        if self._flying:
            remains = [self._flying, self._handle]
            if threading.main_thread().is_alive():
                threading.Thread(target=retire, args=(remains,)).start()
            else:  # Python is ending, and can start no thread
                retire(remains)
            self._flying = deque()
            self._forget()
        self._lock.release()

    def _prepare(self, frame: Pixels, more: object = None) -> None:
        form = frame.form(), more
        if form == self._form:
            return
        self._forget()
        selector = self._selector
        if frame.gpu is not None:
            if selector not in (None, "auto", "cuda", f"cuda:{frame.gpu}"):
                raise ArgumentError(f"the frames are on cuda:{frame.gpu}, not on {selector}")
            selector = f"cuda:{frame.gpu}"
        self._gives_gpu_arrays = frame.gpu is not None and bool(_gpu.library_of(frame.array))
        draft, threads = copy.copy(self), self._threads  # after Ctrl-C, it is made and then dropped
        draft._settings = self._settings.copy()
        device = interruptible(lambda: draft._create(open_device(selector, threads), frame, more))
        vars(self).update(vars(draft), _device=device)
        self._lender = Lender(self._device)
        is_gpu = text(lib.spx_device_describe(self._device).type) == "gpu"
        self._patience = -1 if is_gpu else SIGNAL_SECONDS  # a GPU is soon done, and slow to poll
        self._form = form

    def _create(self, device: Any, frame: Pixels, more: Any) -> Any:
        """Set `_handle`, and return the device that it runs on."""
        raise NotImplementedError

    def _is_usual(self, array: Any) -> bool:
        return (
            type(array) is np.ndarray
            and (array.dtype, array.shape, array.strides) == self._usual
            and array.flags.aligned
        )

    def _notes(self, method: str, frame: Pixels, device: Any) -> dict[str, str]:
        return {
            "method": method,
            "subpix_version": version,
            "device": name_of(device),
            "frame_size": f"{frame.width} x {frame.height}",
        } | self._settings.notes(method)


def retire(remains: list[Any]) -> None:
    """Destroy the plan, which waits for its jobs, and only then let go of their pixels."""
    ffi.release(remains[1])


class QueuedPlan(Plan, Generic[Output]):
    """A plan with a queue, whose jobs overlap."""

    _reads_frames_later = True

    def _submit(self, views: list[Any], job: Job) -> int:
        raise NotImplementedError

    def _fetch(self, timeout: float) -> int:
        raise NotImplementedError

    def _result(self, job: Job) -> Output:
        """Of the job that was fetched last."""
        raise NotImplementedError

    def _forget(self) -> None:
        super()._forget()
        self._ring: deque[Any] = deque()

    def _start(self, job: Job, views: list[Any] | None = None) -> None:
        self._flying.append(job)
        try:
            check(self._submit(views or [frame.view(self._device) for frame in job[0]], job))
        except Exception:
            self._flying.pop()
            raise

    def _finish(self, status: int = TIMEOUT) -> Output:
        while status == TIMEOUT:
            status = self._fetch(self._patience)
        if status:
            check(status)
        return self._result(self._flying.popleft())

    def _call(self, job: Job, more: object = None) -> Output:
        self._take()
        try:
            self._prepare(job[0][0], more)
            start = time.monotonic()
            self._start(job)
            result = self._finish()
            if time.monotonic() - start < SIGNAL_SECONDS:
                self._patience = -1  # a wait with a deadline costs more
            self._expect(job[0])
            return result
        finally:
            self._release()

    def _expect(self, frames: Sequence[Pixels]) -> None:
        if frames[0].gpu is None:
            self._views = [frame.view() for frame in frames]
            array = frames[0].array  # which its view has made contiguous
            self._usual = array.dtype, array.shape, array.strides

    def _again(self, job: Job) -> Output | None:
        """The short way, for plain arrays like those of the last call. The work in between empties
        the CPU's caches, which makes each line dear."""
        self._take()
        try:
            for index, frame in enumerate(job[0]):
                if not self._is_usual(frame):
                    return None
                self._views[index].data = ffi.from_buffer(frame)
            self._start(job, self._views)
            return self._finish()
        finally:
            self._release()

    def _own_copy(self, frame: Pixels, places: int) -> Pixels:
        """A source may fill one buffer again and again. Pinned memory also uploads fastest."""
        if frame.gpu is not None or not self._reads_frames_later:
            return frame
        if len(self._ring) < places:
            device, address, size = self._device, ffi.new("void **"), frame.array.nbytes
            check(lib.spx_pinned_alloc(device, size, address))
            memory = ffi.gc(address[0], lambda own: lib.spx_pinned_free(device, own))
            self._ring.appendleft(np.frombuffer(ffi.buffer(memory, size), TYPE_OF_SIZE[frame.type]))
        self._ring.rotate(-1)
        copy = self._ring[-1].reshape(frame.array.shape)
        np.copyto(copy, frame.array)
        return Pixels(copy)

    def _jobs(
        self,
        frames: Iterable[Any],
        extras: Iterator[Any],
        gap: int,
        stride: int,
        more: object,
        level: Level | None = None,
    ) -> Iterator[Job]:
        """Each starts `stride` frames after the last, and with a gap is a pair."""
        recent: deque[Pixels] = deque(maxlen=gap + 1)
        for index, array in enumerate(frames):
            frame = Pixels(array, level=level)
            frame = frame.conform(recent[0]) if recent else frame
            self._prepare(frame, more)
            recent.append(self._own_copy(frame, self._depth * stride + gap + 1))
            if index >= gap and (index - gap) % stride == 0:
                extra = next(extras, StopIteration)
                if extra is StopIteration:
                    raise ArgumentError(f"the shifts or masks end before frame {index}")
                yield [recent[0], recent[-1]][: 1 + bool(gap)], (index - gap) // stride, extra

    def _stream(self, jobs: Iterator[Job]) -> Iterator[Output]:
        self._take()
        try:
            while True:
                try:
                    self._start(job := next(jobs))
                except Exception as ending:  # what was measured before a fault is still given
                    while self._flying:
                        yield self._finish()
                    if isinstance(ending, StopIteration):
                        return
                    raise
                if job[0][0].gpu is not None:
                    self._leave_to_source(job[0])
                if len(self._flying) == self._depth:
                    yield self._finish()
                while self._flying and (status := self._fetch(0)) != TIMEOUT:
                    yield self._finish(status)
        finally:
            self._release()

    def _leave_to_source(self, frames: Sequence[Pixels]) -> None:
        """GPU frames are not copied, so we must be done with them before the source goes on."""
        check(lib.spx_device_finish(self._device))
        if len(frames) == 2 and frames[0].address == frames[1].address:
            raise ArgumentError("both frames of a pair are one buffer on the GPU; yield copies")
