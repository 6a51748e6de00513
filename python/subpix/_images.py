"""Arrays as the library's images: their types, strides and places."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _gpu
from ._library import ArgumentError, InputError, ffi

Array = NDArray[Any]

OWN_TYPES = {np.dtype(kind): kind for kind in ("uint8", "uint16", "float32")}
TYPE_OF_SIZE = {kind.itemsize: kind for kind in OWN_TYPES}
COLOUR_CHANNELS = 3, 4
LARGEST_EXACT = 1 << 24
SAMPLE_PIXELS = 16384
HIGH_LEVEL = 1 << 12  # over the contrast, which float32 then keeps to 12 bits
RUINOUS_LEVEL = 1 << 20  # and here to 4


def is_image(value: Any) -> bool:
    """Whether it is one image, and not several or the name of a file."""
    if isinstance(value, (list, tuple)):
        return bool(value) and np.ndim(_gpu.on_host(value[0])) == 1
    return len(getattr(value, "shape", ())) == 2


def as_mask(mask: Any) -> Any:
    return None if mask is None else np.asarray(_gpu.on_host(mask)) != 0


def level_of(array: Array) -> Any:
    """About the least pixel, if that is far above the image's contrast, and else 0."""
    sample = array.flat[:: array.size // SAMPLE_PIXELS | 1]  # an odd step seldom follows a column
    sample = np.sort(sample[np.isfinite(sample)])
    if not sample.size:
        return 0
    low, high = sample[sample.size // 1000], sample[-1 - sample.size // 1000]
    return low if abs(float(low)) > HIGH_LEVEL * (float(high) - float(low)) > 0 else 0


class Level:
    """What is taken off the frames of one recording, so that float32 keeps their contrast.

    It is for methods that do not depend on the level. The first image that it sees settles it.
    """

    value: Any = None

    def taken_off(self, array: Array) -> Array:
        if self.value is None:
            is_wide = array.dtype.kind in "iuf" and not np.can_cast(array.dtype, np.float32)
            self.value = level_of(array) if is_wide else 0
        return (
            np.subtract(array, self.value, dtype=np.result_type(array, float))
            if self.value
            else array
        )


def in_own_type(array: Array) -> Array:
    """Other types become float32: exactly, or for wider floats by rounding."""
    if (native := array.dtype.newbyteorder("=")) in OWN_TYPES:
        return array.astype(native, copy=False)
    kind = array.dtype.kind
    if kind not in "biuf":
        raise ArgumentError(f"pixels cannot be {array.dtype}; give whole or real numbers")
    if kind in "iu" and not -LARGEST_EXACT <= array.min() <= array.max() <= LARGEST_EXACT:
        raise InputError(
            "float32 cannot hold whole numbers beyond 16,777,216 exactly; to accept its "
            "rounding, convert them with .astype('float32')"
        )
    with np.errstate(over="ignore"):
        converted = array.astype(np.uint8 if kind == "b" else np.float32)
    if kind == "f" and array.dtype.itemsize > 4:
        sizes = abs(array)  # the greatest float64 stands for no data, and becomes infinite
        largest = np.max(sizes, where=sizes < np.finfo("f8").max, initial=0)
        if largest and not np.finfo("f4").tiny <= largest <= np.finfo("f4").max:
            raise InputError(f"float32 cannot hold pixels of up to {largest:g}; scale them")
        level = level_of(array)
        if level and abs(level) > RUINOUS_LEVEL * np.ptp(array[np.isfinite(array)]):
            raise InputError(
                f"float32 would lose the contrast on a level of {level:g}; subtract it"
            )
    return converted


class Pixels:
    """An image or a stack of them, in one of our types, on the host or on a GPU."""

    __slots__ = ("address", "array", "count", "gpu", "height", "kept", "type", "width")

    def __init__(
        self, array: Any, ranks: tuple[int, ...] = (2,), level: Level | None = None
    ) -> None:
        self.gpu = None
        if type(array) is not np.ndarray:
            array = _gpu.detached(array)
            self.gpu = _gpu.gpu_of(array)
            if isinstance(array, (str, bytes, os.PathLike)):
                raise ArgumentError(
                    f"{array!r} is a name, where an array is needed; give a function a folder or a "
                    "sorted list of files, and a plan the frames of subpix.open()"
                )
        if self.gpu is None and not isinstance(array, np.ma.MaskedArray):
            array = np.asarray(array)
        if len(array.shape) not in ranks or 0 in array.shape:
            wanted = " or ".join(
                {2: "(rows, columns)", 3: "(images, rows, columns)"}[r] for r in ranks
            )
            raise ArgumentError(f"an array of shape {tuple(array.shape)} is not grey {wanted}")
        if self.gpu is not None:
            name = str(array.dtype).rpartition(".")[2]
            if name not in OWN_TYPES.values():
                raise ArgumentError(f"pixels on a GPU must be uint8, uint16 or float32, not {name}")
            self.type = np.dtype(name).itemsize
        else:
            if isinstance(array, np.ma.MaskedArray):
                array = np.ma.filled(array.astype(np.result_type(array.dtype, np.float32)), np.nan)
            if level:
                array = level.taken_off(array)
            if array.dtype not in OWN_TYPES:
                array = in_own_type(array)
            self.type = array.itemsize
        self.array = array
        self.count, self.height, self.width = (1, *array.shape)[-3:]
        self.kept: Any = None
        self.address = 0

    def form(self) -> tuple[int, int, int, int | None]:
        return self.width, self.height, self.type, self.gpu

    def describe(self) -> str:
        place = "the host" if self.gpu is None else f"cuda:{self.gpu}"
        return f"{self.width} x {self.height} {TYPE_OF_SIZE[self.type]} on {place}"

    def conform(self, first: "Pixels") -> "Pixels":
        """In the form of the first frame of its pair or its recording, if that loses nothing."""
        if self.gpu is None and self.type < first.type:
            return Pixels(self.array.astype(TYPE_OF_SIZE[first.type])).conform(first)
        if self.form() != first.form():
            raise ArgumentError(
                f"a frame is {self.describe()}, but the first is {first.describe()}"
            )
        return self

    def view(self, device: Any = None) -> Any:
        """An spx_image, with the images below each other. It needs `self` kept."""
        width, rows, size = self.width, self.count * self.height, self.type
        if self.gpu is not None:
            array, capsule, self.address, stride = _gpu.borrow(self.array, device, size)
            self.kept = self.kept, array, capsule
            return ffi.new("spx_image *", (ffi.NULL, width, rows, stride, size, array))
        flags = self.array.flags
        if not (flags.c_contiguous and flags.aligned):
            self.array = np.array(self.array, order="C")
        return ffi.new("spx_image *", (ffi.from_buffer(self.array), width, rows, 0, size))


def constant_image(array: Any, kept: list[Any], level: Level | None = None) -> Any:
    """A pointer for a parameter struct, or NULL for None. It needs `kept` kept."""
    if array is None:
        return ffi.NULL
    pixels = Pixels(np.array(_gpu.on_host(array), subok=True), level=level)
    kept.append((pixels, image := pixels.view()))
    return image


def copied(pointer: Any, shape: tuple[int, ...], kind: Any = np.float32) -> Array:
    array = np.empty(shape, kind)
    ffi.memmove(array, pointer, array.nbytes)
    return array
