"""What every method gives: columns over axes, with their units and how they were made."""

import enum
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from ._gpu import on_host
from ._images import Array
from ._library import ArgumentError, from_extra, lib

Kind = TypeVar("Kind", bound="Result")


class Flag(enum.IntFlag):
    """The bits of a `flag`, which is 0 where a result is measured and trusted."""

    REPLACED = lib.SPX_FLAG_REPLACED
    MASKED = lib.SPX_FLAG_MASKED
    NO_SIGNAL = lib.SPX_FLAG_NO_SIGNAL
    AT_EDGE = lib.SPX_FLAG_AT_EDGE
    OUT_OF_RANGE = lib.SPX_FLAG_OUT_OF_RANGE
    NOT_CONVERGED = lib.SPX_FLAG_NOT_CONVERGED
    OUTLIER = lib.SPX_FLAG_OUTLIER
    NO_REFERENCE = lib.SPX_FLAG_NO_REFERENCE


@dataclass(frozen=True)
class Layout:
    """What a plan's results share."""

    job: str  # what one result is of: a pair or a frame
    axes: dict[str, Array]  # the slowest first
    units: dict[str, str]  # of axes and columns
    notes: dict[str, str]


class Place(NamedTuple):
    """Where a column lies in the bytes of a result, and the factor to its unit."""

    shape: tuple[int, ...]
    kind: Any
    offset: int
    strides: tuple[int, ...] | None = None
    factor: float = 1

    def read(self, memory: Any) -> Array:
        column: Array = np.ndarray(self.shape, self.kind, memory, self.offset, self.strides)
        return column if self.factor == 1 else np.asarray(column * np.float32(self.factor))


class Column(Protocol):
    def read(self, memory: Any, /) -> Array: ...


Packing = Mapping[str, Column]


class Result:
    """Each column is an attribute, under its name in the command's files."""

    flag: Array
    _bytes: tuple[Packing, Any]

    def __init__(self, layout: Layout, columns: dict[str, Any], number: int | None = None) -> None:
        self.layout, self.columns, self.number = layout, columns, number
        self.__dict__.update(columns)

    @classmethod
    def _packed(
        cls: type[Kind], layout: Layout, packing: Packing, memory: Any, number: int | None
    ) -> Kind:
        """Each column's array is made when it is first asked for: making them all would cost more
        than the rest of a call."""
        self = object.__new__(cls)
        self.layout, self.number, self._bytes = layout, number, (packing, memory)
        return self

    def __getattr__(self, name: str) -> Array:
        known = self.__dict__
        packing, memory = known.get("_bytes", ((), None))
        if name in packing:
            found: Array = known.setdefault(name, packing[name].read(memory))
        elif name == "columns" and packing:
            found = known.setdefault(name, {own: getattr(self, own) for own in packing})
        else:
            raise AttributeError(f"this {type(self).__name__} has no {name!r}")
        return found

    def _names(self) -> Iterable[str]:
        """Of the columns, without reading any."""
        return self._bytes[0] if "_bytes" in vars(self) else self.columns

    def __dir__(self) -> Iterable[str]:
        return {*self._names(), *super().__dir__()}

    def __getstate__(self) -> dict[str, Any]:
        state = self.columns | self.__dict__
        state.pop("_bytes", None)
        return state

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}: {len(values)}" for name, values in self.layout.axes.items())
        return f"<{type(self).__name__} ({sizes}) with {', '.join(self._names())}>"

    def to_xarray(self) -> Any:
        """A Dataset with the names, units and notes of the command's NetCDF files."""
        axes, units = self.layout.axes, self.layout.units

        def variable(name: str, over: tuple[str, ...], values: Any) -> tuple[Any, ...]:
            return over, on_host(values), {"units": units.get(name, "1")}

        places = {name: variable(name, (name,), values) for name, values in axes.items()}
        if self.number is not None:
            places[self.layout.job] = variable(self.layout.job, (), self.number)
        columns = {
            name: variable(name, tuple(axes)[: own.ndim], own) for name, own in self.columns.items()
        }
        return from_extra("files", "xarray").Dataset(columns, places, self.layout.notes)

    def label(self, name: str) -> str:
        unit = self.layout.units.get(name, "1")
        return name if unit == "1" else f"{name} ({unit})"

    def trusted(self, name: str) -> Array:
        """A column on the host, with NaN where it is flagged."""
        return np.where(on_host(self.flag) == 0, on_host(self.columns[name]), np.nan)


def join(results: Iterable[Kind]) -> Kind:
    """The results of a stream as one, whose first axis counts the pairs or frames."""
    parts = list(results)
    if not parts or parts[0].number is None:
        raise ArgumentError("there are no results of single pairs or frames; give more frames")
    layout = parts[0].layout
    if any(part.layout.notes != layout.notes for part in parts):
        raise ArgumentError("these results were made with different settings, sizes or devices")
    columns = {
        name: np.stack([on_host(p.columns[name]) for p in parts]) for name in parts[0].columns
    }
    numbers = {layout.job: np.array([part.number for part in parts])}
    return type(parts[0])(replace(layout, axes=numbers | layout.axes), columns)


def axes_for(axes: Any) -> Any:
    """The caller's matplotlib axes, or those of a new figure."""
    return (
        from_extra("plot", "matplotlib.pyplot").subplots(layout="constrained")[1]
        if axes is None
        else axes
    )
