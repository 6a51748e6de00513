"""What a caller has in memory, written as the files that the driver reads."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from . import _gpu
from ._images import COLOUR_CHANNELS, Level, Pixels, as_mask, is_image
from ._library import ArgumentError, check, ffi, file_library
from ._table import Table

# The columns of each option that names a table of numbers.
COLUMNS = {
    "beads": "x,y",
    "shifts": "dx,dy",
    "plateaus": "first,end",
    "z_file": "z",
    "z_surface": "z_surface",
    "tether_length": "tether_length",
}


def write_frames(frames: Any, path: Path, level: Level | None = None) -> Path:
    """An image, or any iterable of them, as a TIFF file in their own type."""
    shape, files = tuple(getattr(frames, "shape", ())), file_library()
    if len(shape) == 3 and shape[2] in COLOUR_CHANNELS:
        raise ArgumentError(f"an array of shape {shape} looks like colour; give grey images")
    if not (shape or isinstance(frames, Iterable)):
        raise ArgumentError(f"{frames!r} is neither frames nor the name of a file")
    stack = ffi.new("spx_stack **")
    check(files.spx_stack_create(bytes(path), -1, stack))
    try:
        files.spx_stack_keep_type(stack[0])
        first = None
        for frame in [frames] if is_image(frames) else frames:
            own = Pixels(_gpu.on_host(frame), level=level)
            own = own.conform(first := first or own)
            check(files.spx_stack_append(stack[0], own.view()))
        if first is None:
            raise ArgumentError("there are no frames; give more frames")
        check(files.spx_stack_close(stack))
    finally:
        files.spx_stack_discard(stack)
    return path


def write_rows(name: str, values: Any, path: Path) -> Path:
    rows, width = np.asarray(_gpu.on_host(values), float), COLUMNS[name].count(",") + 1
    rows = np.atleast_2d(rows) if width > 1 else rows.reshape(-1, 1)
    if rows.shape[1:] != (width,):
        raise ArgumentError(f"{name} needs rows of {COLUMNS[name]}, not an array of {rows.shape}")
    np.savetxt(path, rows, "%.17g", ",", header=COLUMNS[name], comments="")
    return path


def write_entries(entries: Mapping[str, Any], path: Path) -> Path:
    """Each value is written as JSON, which is YAML too."""
    lines = (
        f"{name}: {json.dumps(np.asarray(value).tolist(), ensure_ascii=False)}\n"
        for name, value in entries.items()
    )
    path.write_text("".join(lines), encoding="utf-8")
    return path


def write_option(name: str, value: Any, folder: Path, level: Level | None) -> Any:
    """The value for an option that names a file. A plain number stays what it is."""
    if isinstance(value, Table):
        value.save(folder / "zlut.nc")
        return folder / "zlut.nc"
    if isinstance(value, Mapping):
        return write_entries(value, folder / f"{name}.yaml")
    if not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        return value
    if name in COLUMNS:
        return write_rows(name, value, folder / f"{name}.csv")
    if name.endswith("mask"):
        value = as_mask(value) if is_image(value) else map(as_mask, value)
    return write_frames(value, folder / f"{name}.tif", level if name == "background" else None)
