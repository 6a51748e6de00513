"""Large results, handed over in the memory that they were made in. The plan gets a spare."""

from typing import Any

import numpy as np

from . import _gpu
from ._images import copied
from ._library import check, created, ffi, lib

SPARES = 4
SMALL_BYTES = 1 << 15  # are copied sooner than lent


class GpuLoan:
    """An spx_array, which goes back among the spares when no array of the caller's uses it."""

    def __init__(self, array: Any, spares: list[Any], pointer: Any, shape: tuple[int, ...]) -> None:
        self.array, self.spares = array, spares
        self.__cuda_array_interface__ = {
            "version": 2,
            "shape": shape,
            "typestr": "<f4",
            "data": (int(ffi.cast("uintptr_t", pointer)), False),
        }

    def __del__(self) -> None:
        if len(self.spares) < SPARES:
            self.spares.append(self.array)


class Lender:
    """Of one plan's floats."""

    def __init__(self, device: Any) -> None:
        self.device, self.spares, self.is_reused = device, list[Any](), False
        self.handle = ffi.new("void **")

    def take_over(self, result: Any) -> Any:
        """An spx_array with the memory that `result` had."""
        spare = self.spares.pop() if self.spares else None
        if spare is None:
            size = lib.spx_array_size(result)
            spare = created(
                "spx_array", lib.spx_array_create, lib.spx_array_destroy, self.device, size
            )
        check(lib.spx_array_exchange(result, spare))
        return spare

    def on_gpu(self, result: Any, shape: tuple[int, ...], like: Any) -> Any:
        """A finished result, as an array of the library of `like`."""
        array = self.take_over(result)
        check(lib.spx_array_device(array, lib.SPX_READ, self.handle))
        return _gpu.convert(GpuLoan(array, self.spares, self.handle[0], shape), like)

    def on_host(self, result: Any, pointer: Any, size: int) -> Any:
        """A buffer of the result's bytes at `pointer`. A loan holds device memory too, so a caller
        who keeps many results gets copies."""
        if spares := self.spares:
            array = self.take_over(result)
            return ffi.buffer(ffi.gc(pointer, lambda _: spares.append(array)), size)
        if size <= SMALL_BYTES:
            return bytearray(ffi.buffer(pointer, size))
        if not self.is_reused:
            self.is_reused = True
            spares += [None] * SPARES
        return copied(pointer, (size,), np.uint8)
