"""Forms that are made from the commands' option tables."""

import html
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from qtpy.QtCore import Signal
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QStyle,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from .._settings import Option


def rows_in(widget: Any) -> Any:
    rows = QFormLayout(widget)
    rows.setContentsMargins(0, 0, 0, 0)
    rows.setVerticalSpacing(3)
    return rows


class Form(QWidget):  # type: ignore[misc]
    """A field for each option. Those in `main` come first, and the others are folded away."""

    changed = Signal()

    def __init__(self, options: Iterable[Option], main: Sequence[str], more: str) -> None:
        super().__init__()
        self.options = {option.name: option for option in options}
        self.fields = {name: self._field_for(own) for name, own in self.options.items()}
        self.set_values({})
        self.folded, shown, rest = QCollapsible(more, collapsedIcon="▶"), QWidget(), QWidget()
        self.main_rows = rows_in(shown)
        others = [name for name in self.options if name not in main]
        for names, rows in (main, self.main_rows), (others, rows_in(rest)):
            for name in names:
                rows.addRow(name.replace("_", " "), self.fields[name])
                rows.labelForField(self.fields[name]).setToolTip(self.fields[name].toolTip())
        self.folded.addWidget(rest)
        self.folded.layout().setContentsMargins(0, 0, 0, 0)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(shown)
        layout.addWidget(self.folded)

    def _field_for(self, option: Option) -> Any:
        if option.kind == "switch":
            field = QCheckBox()
            field.clicked.connect(self.changed)
        elif option.kind == "choice":
            field = QComboBox()
            field.addItems(option.choices)
            field.activated.connect(self.changed)
        else:
            field = QLineEdit(placeholderText=option.placeholder.lower())
            field.editingFinished.connect(lambda: self._finish_edit(field))
            if option.names_input:
                icon = self.style().standardIcon(QStyle.StandardPixmap.SP_DirOpenIcon)
                browse = field.addAction(icon, QLineEdit.ActionPosition.TrailingPosition)
                browse.triggered.connect(lambda: self._browse(option.name))
        field.setToolTip(f"<p>{html.escape(option.help)}</p>")
        return field

    def _finish_edit(self, field: Any) -> None:
        if field.isModified():
            field.setModified(False)
            self.changed.emit()

    def _browse(self, name: str) -> None:
        if path := QFileDialog.getOpenFileName(self, name.replace("_", " "))[0]:
            self.set_value(name, path)
            self.changed.emit()

    def set_value(self, name: str, value: str) -> None:
        option, field = self.options[name], self.fields[name]
        if option.kind == "switch":
            field.setChecked(value == "true")
        elif option.kind == "choice":
            field.setCurrentText(value)
        else:
            field.setText("" if option.is_optional and value == "none" else value)

    def set_values(self, values: Mapping[str, str]) -> None:
        """The fields that are not named go back to their defaults."""
        for name, option in self.options.items():
            self.set_value(name, values.get(name, option.value))

    def _value(self, option: Option) -> str:
        field = self.fields[option.name]
        if option.kind == "switch":
            return "true" if field.isChecked() else "false"
        text = field.currentText() if option.kind == "choice" else field.text().strip()
        return str(text or ("none" if option.is_optional else option.value))

    def values(self) -> dict[str, Any]:
        """Those that are not defaults, as text for the command to judge."""
        texts = {name: self._value(option) for name, option in self.options.items()}
        return {name: text for name, text in texts.items() if text != self.options[name].value}
