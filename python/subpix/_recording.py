"""Recordings, as arrays that read the frames which are indexed."""

import math
import operator
import os
import threading
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ._help import documented
from ._images import TYPE_OF_SIZE, Array, copied
from ._keywords import InfoOptions, OpenOptions
from ._library import ArgumentError, InputError, check, created, ffi, file_library, lib, text
from ._options import Settings, take_options

if TYPE_CHECKING:
    from typing_extensions import Unpack

ANGSTROMS_IN_MICROMETRE = 1e4


def is_path(value: object) -> bool:
    return isinstance(value, (str, os.PathLike))


def is_paths(value: object) -> bool:
    return isinstance(value, (list, tuple)) and bool(value) and all(map(is_path, value))


def paths_in(inputs: tuple[Any, ...]) -> list[str]:
    paths = [path for own in inputs for path in (own if is_paths(own) else [own])]
    if not is_paths(paths):
        raise ArgumentError("give the names of files or folders")
    if any("\0" in os.fsdecode(path) for path in paths):
        raise ArgumentError("a file's name has a NUL character in it")
    return [os.fsdecode(path) for path in paths]


def c_strings(paths: list[str]) -> list[Any]:
    return [ffi.new("char[]", os.fsencode(path)) for path in paths]


class Recording:
    """Frames in files, with the shape (frames, rows, columns). `subpix.open` makes one.

    Indexing it reads just those frames, and gives a NumPy array in their stored type.
    """

    ndim = 3

    def __init__(self, paths: list[str], reading: dict[str, Any]) -> None:
        if "-" in paths:
            raise ArgumentError("standard input can be read only once, in order; save it first")
        self.paths = [os.path.join(os.getcwd(), path) for path in paths]
        self.reading = {name: value for name, value in reading.items() if value is not None}
        self._handle: Any = None
        self._process = 0
        self._open()
        found = info(self.paths, **self.reading)
        self._frame_shape: tuple[int, int] = found["height"], found["width"]
        self._length: int | None = found["frames"]
        self.dtype: np.dtype[Any] = np.dtype(found["type"])
        self.dt: float | None = found["dt_s"]
        """The usual time from one frame to the next, in seconds, if the files state it."""
        self.pixel_size: float | None = found["pixel_size_um"]
        """In micrometres, if the files state it."""

    def _open(self) -> None:
        """A forked process shares its parent's open files, and so opens its own."""
        if self._process != os.getpid():
            if self._handle is not None:
                ffi.gc(self._handle, None)
            self._handle, self._lock, self._process = None, threading.Lock(), os.getpid()
        with self._lock:
            self._source()

    def _source(self) -> Any:
        if self._handle is None:
            files, names = file_library(), c_strings(self.paths)
            reading = Settings(
                files.spx_reading_options(), files.spx_reading_defaults(), self.reading
            )
            verbs = files.spx_source_open_with, files.spx_source_close
            self._handle = created("spx_source", *verbs, names, len(names), reading.values)
        return self._handle

    def close(self) -> None:
        """Let go of the files now. Indexing would open them again."""
        with self._lock:
            self._handle = None

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Recording, (self.paths, self.reading)

    def __repr__(self) -> str:
        return f"<Recording of {self.paths[0]!r}, shape {self.shape}, {self.dtype}>"

    @cached_property
    def _times(self) -> Array:
        times, count = ffi.new("double **"), ffi.new("int64_t *")
        self._open()
        with self._lock:
            check(file_library().spx_source_times(self._source(), times, count))
        return copied(ffi.gc(times[0], lib.free), (count[0],), float)

    @property
    def times(self) -> Array:
        """Each frame's time in seconds, on its file's own clock. Files that state only a rate count
        from 0 at that rate, and those that state nothing give NaN."""
        is_nominal = self.dt is not None and np.isnan(self._times).all()
        return np.arange(len(self)) * (self.dt or 0) if is_nominal else self._times

    def __len__(self) -> int:
        return len(self._times) if self._length is None else self._length

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self), *self._frame_shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def _read(self, number: int) -> Array:
        files, image = file_library(), ffi.new("spx_image *")
        self._open()
        with self._lock:
            check(files.spx_source_seek(self._source(), number))
            check(files.spx_source_read(self._handle, image))
            frame = copied(image.data, (image.height, image.width), TYPE_OF_SIZE[image.type])
        if (frame.shape, frame.dtype) != (self._frame_shape, self.dtype):
            raise InputError(f"{self.paths[0]} has changed since it was opened; open it again")
        return frame

    def __iter__(self) -> Iterator[Array]:
        return map(self._read, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        which, *within = (key or (...,)) if isinstance(key, tuple) else (key,)
        if which is None:
            return self[tuple(within)][None]
        if which is ...:
            is_whole = sum(own is not None for own in within) == self.ndim
            return self[tuple(within) if is_whole else (slice(None), ..., *within)]
        if isinstance(which, (int, np.integer)):
            if not -len(self) <= which < len(self):
                raise IndexError(f"there is no frame {which} among {len(self)}")
            return self._read(operator.index(which) % len(self))[tuple(within)]
        numbers = np.arange(len(self))[which]
        needed, places = np.unique(numbers, return_inverse=True)  # a video is slow to go back in
        is_crop = all(isinstance(own, (slice, int)) or own is ... for own in within)
        crop, rest = (tuple(within), ()) if is_crop else ((), tuple(within))
        blank = np.broadcast_to(self.dtype.type(0), self._frame_shape)[crop]
        frames = np.empty((len(needed), *blank.shape), self.dtype)
        for place, number in enumerate(needed):
            frames[place] = self._read(int(number))[crop]
        if isinstance(which, slice):
            return frames[(slice(None, None, -1 if (which.step or 1) < 0 else 1), *rest)]
        return frames[(places.reshape(numbers.shape), *rest)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)


@documented(OpenOptions)
def open(*inputs: Any, **options: "Unpack[OpenOptions]") -> Recording:
    """Images, stacks, folders or videos as one lazy array. Only their headers are read now."""
    file_library()
    return Recording(paths_in(inputs), dict(options))


@documented(InfoOptions)
def info(*inputs: Any, **options: "Unpack[InfoOptions]") -> dict[str, Any]:
    """What would be read, and how it would be paired: the entries of `subpix info --json`."""
    files, rest, names = file_library(), dict(options), c_strings(paths_in(inputs))
    pairing = take_options(files.spx_pair_options(), rest)
    reading = Settings(files.spx_reading_options(), files.spx_reading_defaults(), rest)
    run = Settings(files.spx_pair_options(), files.spx_run_defaults(), pairing).values
    run.reading, run.input_count = reading.values[0], len(names)
    run.inputs = _kept = ffi.new("char *[]", names)
    found = ffi.new("spx_recording *")
    check(files.spx_describe(run, found))
    pixel_size = found.pixel_size / ANGSTROMS_IN_MICROMETRE
    return {
        "format": text(found.format),
        "type": TYPE_OF_SIZE[found.type].name,
        "first_file": text(found.first),
        "last_file": text(found.last),
        "pairs": ("none", "alternate", "consecutive")[found.pairs],
        "first_pair" if found.pairs else "no_pairs_because": text(found.pairing),
        **{
            name: getattr(found, name)
            for name in ("width", "height", "files", "channels", "planes")
        },
        "frames": None if found.frames < 0 else found.frames,
        "dt_s": None if math.isnan(found.interval) else found.interval,
        "pixel_size_um": None if math.isnan(pixel_size) else pixel_size,
        "has_times": bool(found.has_times),
    }
