"""Waiting for long work, with a progress bar and with Ctrl-C answered."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future
from importlib import import_module
from typing import Any, TypeVar

Value = TypeVar("Value")
Progress = bool | Callable[[int, int | None], object] | None
Report = Callable[[int, int | None, str], None]  # jobs done, jobs in all, and what a job is

BAR_DELAY_SECONDS = 1.0


def start(work: Callable[[], Value]) -> "Future[Value]":
    """On a thread of its own, which Python waits for before it unloads the library."""
    outcome: Future[Value] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=False).start()
    return outcome


def interruptible(work: Callable[[], Value]) -> Value:
    """A call into C cannot be interrupted, but the wait for it can. The work then ends unseen, so
    it must hold on to all that it uses. Only the main thread gets signals."""
    main = threading.main_thread()
    return (
        start(work).result() if threading.current_thread() is main and main.is_alive() else work()
    )


@contextlib.contextmanager
def reporting(progress: Progress, name: str) -> Iterator[Report]:
    """Tell the user's function, or show a bar once the work has proved long."""
    if progress is None:
        progress = bool(sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules
    due, bar = time.monotonic() + BAR_DELAY_SECONDS, None

    def report(done: int, total: int | None, job: str) -> None:
        nonlocal bar
        if callable(progress):
            progress(done, total)
        elif bar is not None:
            bar.total = total
            bar.update(done - bar.n)
        elif progress and time.monotonic() >= due:
            tqdm: Any = import_module("tqdm").tqdm
            bar = tqdm(desc=name, total=total, initial=done, unit=job, leave=False)

    try:
        yield report
    finally:
        if bar is not None:
            bar.close()


def counted(items: Iterable[Value], of: object, progress: Progress, name: str) -> Iterator[Value]:
    """The items, of which there is one for each of the frames `of`."""
    total = len(of) if isinstance(of, Sized) else None
    with reporting(progress, name) as report:
        for done, item in enumerate(items, 1):
            yield item
            report(done, total, "frame")
