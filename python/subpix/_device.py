"""Devices, each opened once in a process."""

import functools
import os
from typing import Any, Literal

from ._library import ArgumentError, check, created, ffi, lib, text

MOST_DEVICES = 96


def devices() -> list[dict[str, str | int]]:
    """What this machine can measure on. An entry's `selector` is a value for `device`."""
    found = ffi.new("spx_device_info[]", MOST_DEVICES)
    names = "selector", "backend", "type", "name", "driver"
    return [
        {name: text(getattr(info, name)) for name in names} | {"memory": info.memory}
        for info in found[0 : lib.spx_device_list(found, MOST_DEVICES)]
    ]


def cache(action: Literal["list", "clear"] = "list") -> list[dict[str, str | int]]:
    """The compiled kernels that are stored. "clear" removes them, and gives what they were."""
    if action not in ("list", "clear"):
        raise ArgumentError(f"the action cannot be {action!r}; give 'list' or 'clear'")
    found = list[dict[str, str | int]]()

    def visit(_: Any, entry: Any) -> None:
        texts = {
            name: text(getattr(entry, name)) for name in ("file", "device", "driver", "options")
        }
        found.append(texts | {"bytes": entry.bytes, "last_used": entry.last_used})

    check(lib.spx_cache_list(ffi.callback("void(void *, spx_cache_entry *)", visit), ffi.NULL))
    if action == "clear":
        check(lib.spx_cache_clear(ffi.new("int *")))
    return found


def open_device(selector: str | None, threads: int) -> Any:
    return opened(selector or os.environ.get("SUBPIX_DEVICE") or "auto", threads)


@functools.cache
def opened(selector: str, threads: int) -> Any:
    device = created("spx_device", lib.spx_device_open, lib.spx_device_close, selector.encode())
    check(lib.spx_device_set_threads(device, threads))
    return device


def name_of(device: Any) -> str:
    info = lib.spx_device_describe(device)
    return f"{text(info.selector)} ({text(info.name)}; {text(info.driver)})"


os.register_at_fork(after_in_child=opened.cache_clear)
