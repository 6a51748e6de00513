"""Keywords, read by the same tables as the command's options."""

import copy
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ._library import ArgumentError, check, ffi, lib, text


def entries(table: Any) -> Iterator[Any]:
    """Those of a C table that ends with an entry without a name."""
    while table.name:
        yield table
        table += 1


def as_text(value: object) -> str:
    if value is None:
        return "none"
    if isinstance(value, (list, tuple, range, np.ndarray)):
        return ",".join(map(as_text, np.ravel(value).tolist()))
    if isinstance(value, (float, np.floating)):
        return repr(float(value)).removesuffix(".0")
    return str(value)


class Settings:
    """A parameter struct, which starts as `defaults`, and the table that describes it."""

    def __init__(self, table: Any, defaults: Any, options: Mapping[str, object]) -> None:
        self.table = table
        self.values = ffi.new(ffi.getctype(ffi.typeof(defaults), "*"), defaults)
        tables = ffi.new("spx_settings[2]", [(table, self.values)])
        option, values = ffi.new("spx_option **"), ffi.new("void **")
        for name, value in options.items():
            check(lib.spx_option_find(tables, name.encode(), option, values))
            if value is not None or option[0].traits & lib.SPX_OPTION_OPTIONAL:
                check(lib.spx_option_parse(option[0], as_text(value).encode(), self.values))

    def copy(self) -> "Settings":
        other = copy.copy(self)
        other.values = ffi.new(ffi.typeof(self.values), self.values[0])
        return other

    def as_entries(self) -> dict[str, Any]:
        """As YAML reads the file of a calibration or a camera."""
        found, letters = (
            dict[str, Any](format_version=1),
            ffi.new("char[]", lib.SPX_OPTION_TEXT_SIZE),
        )
        for option in entries(self.table):
            lib.spx_option_format(option, self.values, letters)
            value: Any = text(letters)
            if value != "none" and option.type not in (lib.SPX_OPTION_TEXT, lib.SPX_OPTION_CHOICE):
                is_list = option.type in (lib.SPX_OPTION_INT_LIST, lib.SPX_OPTION_REALS)
                value = json.loads(f"[{value}]" if is_list else value)
            found[text(option.name)] = value
        return found

    def notes(self, method: str) -> dict[str, str]:
        """Every setting, as a result file records it."""
        found, letters = {}, ffi.new("char[]", lib.SPX_OPTION_TEXT_SIZE)
        for option in entries(self.table):
            lib.spx_option_format(option, self.values, letters)
            name = text(option.name)
            found[f"{method}_method" if name == "method" else name] = text(letters)
        return found


def take_options(table: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Move those that are the table's out of `options`."""
    names = (text(option.name) for option in entries(table))
    return {name: options.pop(name) for name in names if name in options}


@dataclass(frozen=True)
class Units:
    """The size of a pixel and the time from one frame to the next, with their units' names."""

    scale: float | None = None
    dt: float | None = None
    length_unit: str = ""
    time_unit: str = ""

    def __post_init__(self) -> None:
        for name, unit in ("scale", "length_unit"), ("dt", "time_unit"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise ArgumentError(f"{name} cannot be {value}; give a positive number")
            if value is None and getattr(self, unit):
                raise ArgumentError(f"{unit} is the unit of {name}, so give that too")

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> "Units":
        names = (field.name for field in fields(cls))
        return cls(**{name: options.pop(name) for name in names if name in options})

    def of(self, quantity: int, gap: int = 1) -> tuple[float, str]:
        """The factor from pixels and frames, and the unit's name."""
        length = (self.scale, self.length_unit or "length") if self.scale else (1.0, "pixel")
        rate = (1 / (self.dt * gap), f"/{self.time_unit or 'time'}") if self.dt else (1.0, "")
        return {
            lib.SPX_LENGTH: length,
            lib.SPX_DISPLACEMENT: (length[0] * rate[0], length[1] + rate[1]),
            lib.SPX_RATE: (rate[0], "1" + rate[1]),
        }.get(quantity, (1.0, "1"))

    def notes(self) -> dict[str, str]:
        settings = {name: as_text(value) for name, value in vars(self).items()}
        return settings | {"position_units": self.of(lib.SPX_LENGTH)[1]}
