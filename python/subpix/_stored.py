"""Results in the command's NetCDF files."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ._driver import Run
from ._gpu import on_host
from ._images import Array
from ._result import Kind, Layout, Result


def netcdf_file(path: Path, mode: str) -> Any:
    return import_module("scipy.io").netcdf_file(os.fspath(path), mode, version=2)


class Variable(NamedTuple):
    """A column that is still in its file."""

    name: str
    record: Any  # the index of the one to take, or ... for all

    def read(self, file: Any) -> Array:
        stored = file.variables[self.name].data[self.record]
        return np.array(
            stored, np.uint32 if self.name == "flag" else stored.dtype.newbyteorder("=")
        )


def load(kind: type[Kind], path: Path, *, is_lazy: bool, is_single: bool = False) -> Kind:
    """If `is_single`, a lone record loses its first axis. A lazy result reads each column when that
    is first asked for."""
    file = netcdf_file(path, "r")
    over = max((own.dimensions for own in file.variables.values()), key=len)
    axes = {name: Variable(name, ...).read(file) for name in over}
    number = int(axes.pop(over[0])[0]) if is_single and len(axes[over[0]]) == 1 else None
    units = {name: own.units.decode() for name, own in file.variables.items()}
    notes = {name: own.decode(errors="replace") for name, own in file._attributes.items()}
    record = ... if number is None else 0
    packing = {name: Variable(name, record) for name in file.variables if name not in over}
    layout = Layout(over[0], axes, units, notes)
    result = kind._packed(layout, packing, file, number)
    if is_lazy:
        return result
    with file:
        return kind(layout, result.columns, number)


def measure(kind: type[Kind], run: Run, inputs: Any, is_single: bool = False) -> Any:
    """Run a command whose output is a table. It gives None if that is in another format."""
    run.output("output", ".nc")
    run(inputs)
    path = run.result_file()
    return path and load(kind, path, is_lazy=run.keeps_output, is_single=is_single)


def save(result: Result, path: Path) -> Path:
    with netcdf_file(path, "w") as file:
        for name, places in result.layout.axes.items():
            file.createDimension(name, len(places))
        for name, values in (result.layout.axes | result.columns).items():
            values, axes = on_host(values), tuple(result.layout.axes)
            over = (name,) if name in axes else axes[: values.ndim]
            kind = values.dtype if values.dtype.kind == "f" else np.dtype("i4")
            file.createVariable(name, kind, over)[:] = values
            file.variables[name].units = result.layout.units.get(name, "1").encode()
        file._attributes.update(
            {name: str(own).encode() for name, own in result.layout.notes.items()}
        )
    return path
