"""libsubpix, declared by its own headers, with its failures as exceptions and its log in ours."""

import atexit
import functools
import importlib
import logging
import re
from collections.abc import Iterator
from typing import Any

import cffi
import subpix_native as native

log = logging.getLogger("subpix")


class Error(Exception):
    """What every failure of subpix is."""


class ArgumentError(Error, ValueError):
    """An option or an array's form makes no sense."""


class InputError(Error, ValueError):
    """The data cannot be used."""


class OutputError(Error, OSError):
    """A file cannot be written."""


class DeviceError(Error, RuntimeError):
    """The device is not there, cannot do this, or has failed."""


class OutOfMemoryError(Error, MemoryError):
    """The host or the device has no room."""


def declarations(header: str, seen: set[str]) -> Iterator[str]:
    """What cffi can read of the header, after the headers that it includes."""
    seen.add(header)
    text = (native.FOLDER / "include" / header).read_text(encoding="utf-8")
    for included in re.findall(r'#include "(?:subpix/)?(.+)"', text):
        if included not in seen:
            yield from declarations(included, seen)
    yield re.sub(r"^#(?!define \w+ \d+$).*|SPX_API|__attribute__.*\)", "", text, flags=re.MULTILINE)


native.use_nvidias_wheels()
ffi: Any = cffi.FFI()
declared = set[str]()
ffi.cdef("\n".join(declarations("subpix.h", declared)) + "void free(void *);")
lib: Any = ffi.dlopen(str(native.LIBRARY))
if native.COMMANDS.exists():
    ffi.cdef("\n".join(declarations("caller.h", declared)))

EXCEPTIONS: dict[int, type[Error]] = {
    lib.SPX_ERROR_ARGUMENT: ArgumentError,
    lib.SPX_ERROR_INPUT: InputError,
    lib.SPX_ERROR_OUTPUT: OutputError,
    lib.SPX_EMPTY: InputError,
    lib.SPX_ERROR_MEMORY: OutOfMemoryError,
}


@functools.cache
def file_library() -> Any:
    """The commands and libsubpix-io. They bring many libraries with them, so they load late."""
    if not native.COMMANDS.exists():
        raise ArgumentError(native.WITHOUT_FILES)
    native.load_commands()
    return ffi.dlopen(str(native.COMMANDS))


def from_extra(extra: str, module: str) -> Any:
    """A module that only some users need, imported when it is first wanted."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error}; install it, or subpix's extra '{extra}'", name=error.name
        ) from None


def text(letters: Any) -> str:
    return str(ffi.string(letters).decode(errors="replace")) if letters else ""


def check(status: int) -> None:
    if status:
        raise EXCEPTIONS.get(status, DeviceError)(text(lib.spx_last_error()))


def created(kind: str, create: Any, destroy: Any, *arguments: Any) -> Any:
    """The handle that `create` leaves in its last argument. Collecting it destroys it."""
    address = ffi.new(f"{kind} **")
    check(create(*arguments, address))
    return ffi.gc(address[0], lambda _: destroy(address))


def forward_line(_: Any, level: int, line: Any) -> None:
    log.log((logging.WARNING, logging.INFO, logging.DEBUG)[level], "%s", text(line))


log_handler = ffi.callback("spx_log_handler", forward_line)
lib.spx_set_log(log_handler, ffi.NULL)
atexit.register(lib.spx_set_log, ffi.NULL, ffi.NULL)
version = text(lib.spx_version())
