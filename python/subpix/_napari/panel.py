"""What the panels share: their input, form, buttons, layers and settings files."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from qtpy.QtCore import QEvent, Qt
from qtpy.QtWidgets import (
    QFileDialog,
    QHBoxLayout,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from .._driver import settings
from .._library import Error, file_library, text
from .._options import entries
from .._recording import Recording
from .._settings import Option, read_words
from . import reader
from .drawings import placed_on
from .form import Form, rows_in
from .frames import MADE_HERE, LayerChoice
from .work import Job, Progress, Worker, plain_label

LEAST_WIDTH = 340
MOST_NAMED_INPUTS = 2


def names_in(table: Any) -> list[str]:
    return [text(option.name) for option in entries(table)]


def options_of(command: str, hidden: Iterable[str] = ()) -> list[Option]:
    """Those that a settings file holds, without what concerns cameras or the opening of files."""
    files = file_library()
    hidden = {
        *hidden,
        *names_in(files.spx_camera_options()),
        *names_in(files.spx_reading_options()),
    }
    known = read_words(command).options.values()
    return [option for option in known if option.is_saved and option.name not in hidden]


class Panel(QWidget):  # type: ignore[misc]
    """The settings scroll. What runs them, and what came of that, stays in view below."""

    command: str
    function: Any
    result_files: str  # a filter for the file dialog
    result_ending = ".nc"

    def __init__(self, viewer: Any, options: list[Option], main: Sequence[str]) -> None:
        super().__init__(minimumWidth=LEAST_WIDTH)
        self.viewer, self.buttons = viewer, dict[str, Any]()
        self.form, self.worker = Form(options, main, "All settings"), Worker()
        known, reading = read_words("info").options, names_in(file_library().spx_reading_options())
        self.reading = Form([known[name] for name in reading], [], "How to open files")
        self.choice, self.summary = LayerChoice(viewer), plain_label()

        scrolled, inputs = QWidget(), QWidget()
        self.inputs = rows_in(inputs)
        self.inputs.addRow(
            self.row({"Open files…": self.open_files, "Open folder…": self.open_folder})
        )
        self.inputs.addRow(self.reading)
        self.inputs.addRow("recording", self.choice)
        self.upper = QVBoxLayout(scrolled)
        self.upper.setContentsMargins(0, 0, 4, 0)
        self.upper.addWidget(inputs)
        self.upper.addWidget(self.form)
        self.upper.addStretch()
        self.scroll = QScrollArea(widgetResizable=True)
        self.scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.scroll.setWidget(scrolled)

        files = {"Load settings…": self.load_settings, "Save settings…": self.save_settings}
        self.lower, layout = QVBoxLayout(), QVBoxLayout(self)
        layout.addWidget(self.scroll, 1)
        layout.addLayout(self.lower)
        layout.addWidget(self.summary)
        layout.addWidget(self.worker)
        layout.addLayout(self.row(files | {"Save results…": self.save_results}))

    def changeEvent(self, event: Any) -> None:
        """napari closes a panel by taking it out of its dock."""
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.worker.cancel()
        super().changeEvent(event)

    def row(self, actions: dict[str, Callable[[], object]]) -> Any:
        row = QHBoxLayout()
        for label, action in actions.items():
            self.buttons[label] = QPushButton(label)
            self.buttons[label].clicked.connect(lambda _=False, own=action: self.attempt(own))
            row.addWidget(self.buttons[label])
        return row

    def attempt(self, action: Callable[[], object]) -> None:
        """Bad input gives a message, and changes nothing else."""
        try:
            action()
        except (Error, OSError) as error:
            self.worker.report_failure(error)

    def open_files(self) -> None:
        self._open(QFileDialog.getOpenFileNames(self, "Open files as one recording")[0])

    def open_folder(self) -> None:
        folder = QFileDialog.getExistingDirectory(self, "Open a folder of frames")
        self._open([folder] if folder else [])

    def _open(self, paths: list[str]) -> None:
        def show(layers: list[reader.LayerData]) -> None:
            added = [self.viewer.add_image(data, **looks) for data, looks, _ in layers]
            self.take_opened(added[0])

        if paths:
            reading = self.reading.values()
            self.worker.submit(Job(lambda _: reader.read(paths, **reading), show))

    def take_opened(self, layer: Any) -> None:
        self.choice.choose(layer)

    def own_layer(self, role: str) -> Any:
        """The user may have renamed it, or deleted it."""
        return next(
            (own for own in self.viewer.layers if own.metadata.get(MADE_HERE) == role), None
        )

    def add_layer(self, role: str, kind: str, image: Any, data: Any = None, **looks: Any) -> Any:
        """The selection stays as it is, so that a result does not take the pen away."""
        selection, layers = list(self.viewer.layers.selection), self.viewer.layers
        looks = placed_on(image) | {"name": role, "metadata": {MADE_HERE: role}} | looks
        layer = getattr(self.viewer, f"add_{kind}")(data, **looks)
        layers.selection.clear()
        layers.selection.update(selection)
        return layer

    def hand_pen_to(self, layer: Any, mode: str, hint: str) -> None:
        layer.visible = True
        self.viewer.layers.selection.active = layer
        layer.mode = mode
        self.worker.say(hint)

    def set_aside(self, role: str) -> None:
        """Keep a drawing that another is about to replace."""
        layer = self.own_layer(role)
        if layer is not None and len(layer.data):
            del layer.metadata[MADE_HERE]
            layer.name, layer.visible = f"earlier {role}", False

    def frame_shown(self, image: Any) -> int:
        if image.ndim == 2:
            return 0
        number = round(image.world_to_data(self.viewer.dims.point)[0])
        return int(min(max(number, 0), image.data.shape[0] - 1))

    def recordings(self) -> Callable[[], list[Recording]]:
        """What gives the command's inputs, on the worker's thread."""
        frames = self.choice.frames("a recording")
        return lambda: [frames.recording()]

    def keywords(self) -> dict[str, Any]:
        return self.form.values()

    def keywords_for_file(self, path: Path) -> dict[str, Any]:
        """What is only in memory is saved beside the settings file at `path`."""
        return self.keywords()

    def take_settings(self, values: dict[str, str]) -> None:
        self.form.set_values(values)

    def load_settings(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Load settings", "", "*.yaml *.yml")[0]:
            options = read_words(self.command, [f"--config={path}"]).options
            values = {name: option.value for name, option in options.items()}
            self.take_settings(values)
            self.reading.set_values(values)
            self.worker.say(f"Loaded {path}.")
            self.form.changed.emit()

    def _ask_where(self, title: str, kinds: str, ending: str) -> Path | None:
        """The dialog has asked before any file is replaced, and adds the ending before it asks."""
        dialog = QFileDialog(self, title, "", kinds)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(ending)
        return Path(dialog.selectedFiles()[0]) if dialog.exec() else None

    def input_layers(self) -> list[Any]:
        return [self.choice.layer]

    def save_settings(self) -> None:
        chosen = [getattr(layer, "data", None) for layer in self.input_layers()]
        opened = [own for own in chosen if isinstance(own, Recording)]
        inputs = [path for own in opened for path in own.paths]
        if len(opened) < len(chosen) or len(inputs) > MOST_NAMED_INPUTS:
            inputs = ["FILES"]
        if path := self._ask_where("Save settings", "*.yaml *.yml", ".yaml"):
            keywords = self.keywords_for_file(path) | (opened[0].reading if opened else {})
            path.write_text(settings(self.command, **keywords), encoding="utf-8")
            words = [*inputs, "--config", str(path), "-o", f"result{self.result_ending}"]
            self.worker.say(f"Saved. To run it: subpix {self.command} {shlex.join(words)}")

    def save_results(self) -> None:
        inputs, keywords, function = self.recordings(), self.keywords(), type(self).function
        path = self._ask_where("Measure all, and save", self.result_files, self.result_ending)

        def work(progress: Progress) -> None:
            function(*inputs(), output=path, force=True, progress=progress, **keywords)

        if path:
            self.worker.submit(Job(work, lambda _: self.summary.setText(f"Saved {path}.")))
