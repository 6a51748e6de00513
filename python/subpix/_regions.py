"""Beads in regions that are cut out already, which is the fastest way to locate them."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._beads import Traces
from ._images import Pixels
from ._library import ArgumentError, created, ffi, lib
from ._options import Settings
from ._plan import Job, QueuedPlan
from ._recording import Recording, is_path, is_paths, paths_in
from ._result import Layout, Packing, Place
from ._table import Table, as_table

JOB = np.dtype(
    {
        "names": ["bead"],
        "formats": ["i4"],
        "offsets": [ffi.offsetof("spx_track_job", "bead")],
        "itemsize": ffi.sizeof("spx_track_job"),
    }
)
RESULT_FIELDS = {"x": "f8", "y": "f8", "z": "f8", "mean": "f4", "match": "f4", "flag": "u4"}
RESULT_BYTES = ffi.sizeof("spx_track_result")


def packing_of(count: int) -> Packing:
    return {
        name: Place((count,), kind, ffi.offsetof("spx_track_result", name), (RESULT_BYTES,))
        for name, kind in RESULT_FIELDS.items()
    }


class Locate(QueuedPlan[Any]):
    """A plan for stacks of regions, with the options of `subpix track` that concern one."""

    def __init__(
        self,
        *,
        zlut: Table | str | os.PathLike[str] | None = None,
        device: str | None = None,
        threads: int = 0,
        **options: Any,
    ) -> None:
        super().__init__(
            Settings(lib.spx_track_options(), lib.spx_track_defaults(), options), device, threads
        )
        self._table = as_table(zlut)
        if self._table:
            self._settings.values.zlut = self._table.as_struct(self._constants)
        self._results, self._count = ffi.new("spx_track_result **"), ffi.new("int *")
        self._last: tuple[Any, ...] = (None,) * 4  # a call's bead, jobs, layout and packing

    def __call__(self, regions: Any, bead: Any = None) -> Traces:
        """Locate the bead in each region. `bead` chooses its table: one number, or one a region."""
        if bead is None and self._table and len(self._table.positions) > 1:
            raise ArgumentError("the z table is of several beads; say which each region shows")
        last_bead, jobs, layout, packing = self._last
        is_alike = bead is last_bead and (bead is None or type(bead) is int)
        if is_alike and (found := self._again(((regions,), 0, jobs))):
            return Traces._packed(layout, packing, found, None)
        stack = Pixels(regions, (3,))
        described = np.zeros(stack.count, JOB)
        described["bead"] = 0 if bead is None else bead
        jobs = ffi.from_buffer("spx_track_job[]", described)
        found = bytearray().join(self._stream(self._batches(stack, jobs)))
        units = {"x": "pixel", "y": "pixel", "z": self._table and self._table.z_unit or "height"}
        layout = Layout("", {"region": np.arange(stack.count)}, units, self._own_notes)
        packing = packing_of(stack.count)
        self._last = bead, jobs, layout, packing
        if stack.count <= lib.spx_track_batch_size(self._handle):
            self._expect([stack])
        return Traces._packed(layout, packing, found, None)

    def _batches(self, stack: Pixels, jobs: Any) -> Iterator[Job]:
        self._prepare(stack)
        self._usual, size = None, lib.spx_track_batch_size(self._handle)
        for start in range(0, stack.count, size):
            end = min(start + size, stack.count)
            yield [Pixels(stack.array[start:end], (3,))], 0, jobs[start:end]

    def _create(self, device: Any, frame: Pixels, more: Any) -> Any:
        params = self._settings.values
        self._handle = created(
            "spx_track",
            lib.spx_track_create,
            lib.spx_track_destroy,
            device,
            *frame.form()[:3],
            params,
        )
        self._depth = params.queue_depth
        device = lib.spx_track_device(self._handle, 0)
        self._own_notes = self._notes("track", frame, device)
        return device

    def _submit(self, views: list[Any], job: Job) -> int:
        return int(lib.spx_track_submit_stack(self._handle, views[0], job[2], len(job[2])))

    def _fetch(self, timeout: float) -> int:
        return int(lib.spx_track_fetch(self._handle, timeout, self._results, self._count))

    def _result(self, job: Job) -> Any:
        return bytearray(ffi.buffer(self._results[0], self._count[0] * RESULT_BYTES))


def locate(regions: Any, bead: Any = None, **options: Any) -> Traces:
    """The bead in each region, in its own pixels. The keywords are those of `Locate`."""
    if is_path(regions) or is_paths(regions):
        regions = Recording(paths_in((regions,)), {})
    with Locate(**options) as plan:
        return plan(regions, bead)
