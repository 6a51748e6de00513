"""Work that runs off the window's thread, with progress, messages and a way to cancel it."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QGridLayout, QLabel, QProgressBar, QPushButton, QWidget

from .._library import Error, log
from .._waiting import start

LOOK_MILLISECONDS = 30
MOST_WARNINGS = 3
ERROR_COLOUR, WARNING_COLOUR = "#f05050", "#d09020"  # which show on a dark theme and a light one

Progress = Callable[[int, int | None], None]


class Cancelled(Exception):
    pass


@dataclass
class Job:
    work: Callable[[Progress], Any]  # runs on its own thread, and so must touch no widget or layer
    show: Callable[[Any], object]
    is_preview: bool = False  # any later job takes its place
    is_cancelled: bool = False
    progress: tuple[int, int | None] = 0, None
    warnings: list[str] = field(default_factory=list)

    def report(self, done: int, total: int | None) -> None:
        if self.is_cancelled or not threading.main_thread().is_alive():
            raise Cancelled
        self.progress = done, total


class Collector(logging.Handler):
    def __init__(self, lines: list[str]) -> None:
        super().__init__(logging.WARNING)
        self.lines = lines

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append(record.getMessage())


def run(job: Job) -> Any:
    collector = Collector(job.warnings)
    log.addHandler(collector)
    try:
        return job.work(job.report)
    finally:
        log.removeHandler(collector)


def cancel_all(jobs: list[Job]) -> None:
    for job in jobs:
        job.is_cancelled = True


def plain_label() -> Any:
    """A file's name in a message must not be taken for markup."""
    label = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setMinimumWidth(1)
    return label


class Worker(QWidget):  # type: ignore[misc]
    """Runs one job at a time. The last one that was asked for meanwhile comes next."""

    def __init__(self) -> None:
        super().__init__()
        self.bar, self.message = QProgressBar(), plain_label()
        self.cancel_button = QPushButton("Cancel", clicked=lambda: self.cancel())
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.bar, 0, 0)
        layout.addWidget(self.cancel_button, 0, 1)
        layout.addWidget(self.message, 1, 0, 1, 2)
        self._jobs = jobs = list[Job]()  # the running one first
        self.destroyed.connect(lambda: cancel_all(jobs))
        self._timer = QTimer(self, interval=LOOK_MILLISECONDS, timeout=self._look)
        self._begin_next()

    @property
    def is_busy(self) -> bool:
        return bool(self._jobs)

    def say(self, text: str, colour: str = "") -> None:
        self.message.setText(text)
        self.message.setStyleSheet(colour and f"color: {colour}")

    def report_failure(self, error: Exception) -> None:
        self.say(str(error), ERROR_COLOUR)

    def submit(self, job: Job) -> None:
        self.drop_previews()
        self._jobs.append(job)
        if len(self._jobs) == 1:
            self._begin_next()

    def drop_previews(self) -> None:
        self._jobs[1:] = [job for job in self._jobs[1:] if not job.is_preview]
        if self._jobs and self._jobs[0].is_preview:
            self._jobs[0].is_cancelled = True

    def cancel(self) -> None:
        del self._jobs[1:]
        if self._jobs:
            self._jobs[0].is_cancelled = True
            self.say("Cancelled.")

    def _begin_next(self) -> None:
        self.cancel_button.setEnabled(self.is_busy)
        self.bar.setRange(0, 0 if self.is_busy else 1)
        self.bar.reset()
        if self.is_busy:
            job = self._jobs[0]
            self._running = start(lambda: run(job))
            self._timer.start()

    def _look(self) -> None:
        job, outcome = self._jobs[0], self._running
        done, total = job.progress
        if total and done and not job.is_preview:
            self.bar.setMaximum(total)
            self.bar.setValue(done)
        if not outcome.done():
            return
        self._timer.stop()
        del self._jobs[0]
        self._begin_next()
        if job.is_cancelled:
            return
        try:
            result = outcome.result()
            more = len(job.warnings) - MOST_WARNINGS
            lines = job.warnings[:MOST_WARNINGS] + [f"and {more} more warnings"] * (more > 0)
            self.say("\n".join(lines), WARNING_COLOUR)
            job.show(result)
        except (Error, OSError) as error:
            self.say("\n".join([str(error), *job.warnings[:MOST_WARNINGS]]), ERROR_COLOUR)
