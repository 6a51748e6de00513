"""Plans of the methods that the library describes in a table, whose results are records."""

import math
from typing import Any, TypeVar

import numpy as np

from ._images import Array, Pixels, copied
from ._library import check, ffi, lib, text
from ._options import Settings, Units, entries
from ._plan import Job, QueuedPlan
from ._result import Layout, Packing, Place, Result

Record = TypeVar("Record", bound=Result)


def kind_of(column: str) -> np.dtype[Any]:
    return np.dtype(np.uint32 if column == "flag" else np.float32)


class RecordPlan(QueuedPlan[Record]):
    _result_type: type[Record]

    def __init__(self, method: Any, defaults: Any, options: dict[str, Any]) -> None:
        self._method, self._units = method, Units.taken_from(options)
        device, threads = options.pop("device", None), options.pop("threads", 0)
        super().__init__(Settings(method.options, defaults, options), device, threads)
        self._record = ffi.new("spx_record *")
        check(method.check(self._settings.values))

    def _create(self, device: Any, frame: Pixels, more: Any) -> Any:
        method, address, info = self._method, ffi.new("void **"), ffi.new("spx_plan_info *")
        check(method.create(device, *frame.form()[:3], self._settings.values, address, info))
        self._handle, self._depth = ffi.gc(address[0], method.destroy), info.queue_depth
        self._describe(info, frame)
        return info.device

    def _describe(self, info: Any, frame: Pixels) -> None:
        method, height_unit = self._method, text(info.height_unit)
        columns = list(entries(info.columns or method.columns))
        self._columns = [(text(own.name), own.quantity) for own in columns]
        units = {
            name: height_unit if quantity == lib.SPX_HEIGHT else self._units.of(quantity)[1]
            for name, quantity in self._columns
        }
        axes: dict[str, Array] = {}
        for axis in reversed(list(info.axes[0 : info.axis_count])):
            name, quantity = text(axis.column.name), axis.column.quantity
            factor, units[name] = self._units.of(quantity)
            places = (axis.start + axis.step * np.arange(axis.length)) * factor
            axes[name] = places.astype(int) if quantity == lib.SPX_INDEX else places
        notes = self._notes(text(method.name), frame, info.device) | self._units.notes()
        notes["axis_convention"] = text(method.convention)
        if height_unit:
            notes["height_units"] = height_unit
        self._layout = Layout(text(method.job_name), axes, units, notes)
        self._shape = tuple(map(len, axes.values()))
        self._column_bytes = 4 * math.prod(self._shape)
        self._packing = self._packing_of(len(columns))

    def _packing_of(self, count: int, gap: int = 1) -> Packing:
        """A record's first columns, which follow each other in its memory."""
        return {
            name: Place(
                self._shape,
                kind_of(name),
                index * self._column_bytes,
                factor=self._units.of(quantity, gap)[0],
            )
            for index, (name, quantity) in enumerate(self._columns[:count])
        }

    def _submit(self, views: list[Any], job: Job) -> int:
        return int(self._method.submit(self._handle, views[0], job[1]))

    def _fetch(self, timeout: float) -> int:
        return int(self._method.fetch(self._handle, timeout, self._record))

    def _host_columns(self, first: int = 0) -> dict[str, Any]:
        pointers, shape = self._record.columns, self._shape
        return {
            name: copied(pointers[index], shape, kind_of(name))
            for index, (name, _) in enumerate(self._columns)
            if index >= first
        }

    def _in_units(self, columns: dict[str, Any], gap: int = 1) -> dict[str, Any]:
        if self._units.scale or self._units.dt:
            for name, quantity in self._columns:
                if name in columns and (factor := self._units.of(quantity, gap)[0]) != 1:
                    columns[name] *= factor
        return columns

    def _result(self, job: Job) -> Record:
        memory = ffi.buffer(self._record.columns[0], len(self._packing) * self._column_bytes)
        return self._result_type._packed(self._layout, self._packing, bytearray(memory), job[1])
