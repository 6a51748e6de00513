"""CUDA arrays of other libraries, taken and given without a copy."""

import contextlib
import copy
import ctypes
import sys
from typing import Any

from ._library import ArgumentError, created, ffi, lib

CUDA, CUDA_MANAGED = 2, 13  # DLPack's numbers for them

ffi.cdef("""
typedef struct dl_tensor {
    char *data;
    int32_t device_type, device_id, rank;
    uint8_t type_code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} dl_tensor;
""")
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def gpu_of(array: Any) -> int | None:
    """The index of the CUDA device that the array is on."""
    where = getattr(array, "__dlpack_device__", None)
    kind, index = where() if where else (None, None)
    if kind == CUDA_MANAGED and library_of(array) == "cupy":
        return int(array.device.id)  # DLPack gives managed memory no device of its own
    return index if kind in (CUDA, CUDA_MANAGED) else None


def detached(array: Any) -> Any:
    """PyTorch does not export a tensor that records gradients. A measurement has none."""
    return array.detach() if getattr(array, "requires_grad", False) else array


def made_current(array: Any) -> Any:
    """A context in which the array's GPU is the current one, which its library needs to export it
    after the work on that GPU's current stream."""
    library = library_of(array)
    if library == "torch":
        return sys.modules[library].cuda.device(array.device)
    return array.device if library else contextlib.nullcontext()


def library_of(array: Any) -> str:
    roots = {kind.__module__.partition(".")[0] for kind in type(array).__mro__}
    return next((name for name in ("torch", "cupy") if name in roots), "")


def export(array: Any, device: Any) -> tuple[Any, int, list[int] | None]:
    """A capsule that keeps the array's memory, its address, and its strides in pixels.

    The producer makes our stream wait for all that it has begun.
    """
    with made_current(array):
        capsule = array.__dlpack__(stream=int(ffi.cast("uintptr_t", lib.spx_device_stream(device))))
    tensor = ffi.cast("dl_tensor *", capsule_pointer(capsule, b"dltensor"))
    address = int(ffi.cast("uintptr_t", tensor.data)) + tensor.byte_offset
    return capsule, address, list(tensor.strides[0 : tensor.rank]) if tensor.strides else None


def borrow(array: Any, device: Any, pixel_bytes: int) -> tuple[Any, Any, int, int]:
    """An spx_array over the pixels, what keeps them, their address, and a row's stride in bytes."""
    *stacked, height, width = array.shape
    count = stacked[0] if stacked else 1
    capsule, address, strides = export(array, device)
    image, row, column = [0, *(strides or [height * width, width, 1])][-3:]
    if column != 1 or row < width or (count > 1 and image != height * row):
        if not library_of(array):
            raise ArgumentError("a GPU array's pixels must follow each other along its rows")
        with made_current(array):
            packed = array.contiguous() if library_of(array) == "torch" else array.copy(order="C")
        capsule, address, _ = export(packed, device)
        row = width
    size = ((count * height - 1) * row + width) * pixel_bytes
    memory = ffi.cast("void *", address)
    wrap, destroy = lib.spx_array_wrap_device, lib.spx_array_destroy
    return (
        created("spx_array", wrap, destroy, device, memory, size),
        capsule,
        address,
        row * pixel_bytes,
    )


def convert(values: Any, like: Any) -> Any:
    library = sys.modules[library_of(like)]
    if library_of(like) == "torch":
        return library.as_tensor(values, device=like.device)
    with like.device:
        return library.asarray(values)


def as_integers(floats: Any) -> Any:
    return floats.view(sys.modules[library_of(floats)].int32)


def on_host(array: Any) -> Any:
    array = detached(array)
    if gpu_of(array) is None:
        return array
    return array.cpu().numpy() if library_of(array) == "torch" else array.get()


def copy_of(array: Any) -> Any:
    return array.detach().clone() if library_of(array) == "torch" else copy.copy(array)
