"""Tables of beads' radial profiles against their height."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import subpix_native as native

from ._images import Array, copied
from ._library import InputError, check, created, ffi, file_library, from_extra, lib, text, version
from ._options import as_text
from ._result import axes_for

# What a table was made with: each field of spx_zlut, under its name in a file.
SETTINGS = {"region_width": "width", "region_height": "height", "downsample": "downsample"} | {
    name: name
    for name in (
        "zlut_minradius",
        "zlut_radial_coverage",
        "zlut_angular_coverage",
        "zlut_roi_coverage",
    )
}


@dataclass(frozen=True, eq=False)
class Table:
    """A z table. Its file is that of `subpix zlut`."""

    profile: Array  # [bead, z, radius]
    z: Array
    radius: Array
    positions: Array  # [bead, (x, y)], where each was in its frame
    z_unit: str
    settings: dict[str, float]

    @classmethod
    def from_struct(cls, table: Any, z_unit: str) -> "Table":
        return cls(
            copied(table.profiles, (table.beads, table.planes, table.steps)),
            copied(table.heights, (table.planes,), float),
            np.array([lib.spx_zlut_radius(table, step) for step in range(table.steps)]),
            copied(table.positions, (table.beads, 2), float),
            z_unit,
            {name: getattr(table, field) for name, field in SETTINGS.items()},
        )

    def as_struct(self, kept: list[Any]) -> Any:
        """An spx_zlut, which needs `kept` kept."""
        beads, planes, steps = self.profile.shape
        if self.z.shape != (planes,) or self.positions.shape != (beads, 2):
            raise InputError("the z table's heights or positions do not match its profiles")
        table = ffi.new(
            "spx_zlut *", {field: self.settings[name] for name, field in SETTINGS.items()}
        )
        table.beads, table.planes, table.steps = beads, planes, steps
        table.unit = self.z_unit.encode()[: len(table.unit) - 1]
        arrays = (
            ffi.from_buffer("double[]", np.array(self.z, float)),
            ffi.from_buffer("float[]", np.array(self.profile, "f4", order="C")),
            ffi.from_buffer("double[]", np.array(self.positions, float, order="C")),
        )
        table.heights, table.profiles, table.positions = arrays
        kept.append((table, arrays))
        return table

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Table":
        """Read the file of `subpix zlut`. Without the file libraries, this needs xarray."""
        if not native.COMMANDS.exists():
            return cls._load_with_xarray(path)
        verbs = file_library().spx_zlut_load, lib.spx_zlut_destroy
        table = created("spx_zlut", *verbs, os.fsencode(path))
        return cls.from_struct(table, text(table.unit))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .nc file that the command reads."""
        kept = list[Any]()
        check(file_library().spx_zlut_save(self.as_struct(kept), os.fsencode(path)))

    @classmethod
    def _load_with_xarray(cls, path: str | os.PathLike[str]) -> "Table":
        stored = from_extra("files", "xarray").load_dataset(path)
        notes = stored.attrs
        if notes.get("format_version", "1") != "1":
            raise InputError(f"{path} has a format version that needs a later subpix")
        if lacking := {"profile", "x", "y", "z", "radius", *SETTINGS} - {*stored.variables, *notes}:
            raise InputError(f"{path} is not a z table: it lacks {', '.join(sorted(lacking))}")
        if not np.all(np.diff(stored.radius) > 0):  # they come last, and are read as 0 if absent
            raise InputError(f"{path} is cut short")
        return cls(
            stored.profile.transpose("bead", "z", "radius").values,
            stored.z.values,
            stored.radius.values,
            np.c_[stored.x, stored.y],
            notes.get("z_unit", ""),
            {name: (float if "zlut" in name else int)(notes[name]) for name in SETTINGS},
        )

    def to_xarray(self) -> Any:
        """A Dataset, whose `to_netcdf` writes a table that the command reads."""
        pixel = {"units": "pixel"}
        notes = {"format_version": "1", "subpix_version": version, "z_unit": self.z_unit}
        return from_extra("files", "xarray").Dataset(
            {
                "profile": (("bead", "z", "radius"), self.profile),
                "x": ("bead", self.positions[:, 0], pixel),
                "y": ("bead", self.positions[:, 1], pixel),
            },
            {
                "z": ("z", self.z, {"units": self.z_unit or "height"}),
                "radius": ("radius", self.radius, pixel),
            },
            notes | {name: as_text(value) for name, value in self.settings.items()},
        )

    def plot(self, axes: Any = None, bead: int = 0) -> Any:
        """Draw one bead's profiles, and return matplotlib's axes."""
        axes = axes_for(axes)
        axes.pcolormesh(self.radius, self.z, self.profile[bead], cmap="gray")
        axes.set(xlabel="radius (pixel)", ylabel=f"z ({self.z_unit or 'height'})")
        return axes


def as_table(table: "Table | str | os.PathLike[str] | None") -> Table | None:
    return table if table is None or isinstance(table, Table) else Table.load(table)
