"""Working in napari as a user does, with the mouse and the keyboard."""

import os
from pathlib import Path

import numpy as np
from qtpy.QtCore import QPoint, Qt, QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog, QLineEdit

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
PATIENCE_MS = 120_000


class User:
    def __init__(self, viewer, qtbot, panel_name):
        self.viewer, self.qtbot = viewer, qtbot
        self.panel = viewer.window.add_plugin_dock_widget("subpix", panel_name)[1]
        self.canvas = viewer.window._qt_viewer.canvas
        self.wait()

    @property
    def message(self):
        return self.panel.worker.message.text()

    @property
    def summary(self):
        return self.panel.summary.text()

    def wait(self):
        timers = [own for own in self.panel.children() if isinstance(own, QTimer)]
        self.qtbot.waitUntil(
            lambda: not self.panel.worker.is_busy and not any(own.isActive() for own in timers),
            timeout=PATIENCE_MS,
        )

    def press(self, label, file=None, waits=True):
        """`file` is typed into the dialog that opens."""

        def answer():
            dialog = QApplication.activeModalWidget()
            if not isinstance(dialog, QFileDialog):
                QTimer.singleShot(10, answer)
                return
            name = dialog.findChild(QLineEdit, "fileNameEdit")
            name.setText(os.path.abspath(file))
            QTest.keyClick(name, Qt.Key.Key_Return)

        if file:
            QTimer.singleShot(0, answer)
        QTest.mouseClick(self.panel.buttons[label], LEFT)
        if waits:
            self.wait()

    def type(self, field, text):
        field = self.panel.form.fields[field] if isinstance(field, str) else field
        field.selectAll()
        QTest.keyClick(field, Qt.Key.Key_Delete)
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)
        self.wait()

    def tick(self, name):
        box = self.panel.form.fields[name]
        QTest.mouseClick(box, LEFT, pos=QPoint(6, box.height() // 2))
        self.wait()

    def choose(self, box, name):
        box.setCurrentText(name)
        box.activated.emit(box.currentIndex())
        self.wait()

    def on_screen(self, x, y):
        view = self.canvas.view
        place = view.scene.node_transform(view.canvas.scene).map([x, y])
        return QPoint(*np.round(place[:2]).astype(int).tolist())

    def click(self, *places):
        for place in places:
            QTest.mouseMove(self.canvas.native, self.on_screen(*place))
            self.qtbot.wait(30)
            QTest.mouseClick(self.canvas.native, LEFT, PLAIN, self.on_screen(*place))

    def draw_polygon(self, *corners):
        self.click(*corners)
        QTest.mouseDClick(self.canvas.native, LEFT, PLAIN, self.on_screen(*corners[-1]))
        self.wait()

    def drag(self, start, end):
        QTest.mousePress(self.canvas.native, LEFT, PLAIN, self.on_screen(*start))
        for place in np.linspace(start, end, 4)[1:]:
            self.qtbot.wait(30)
            QTest.mouseMove(self.canvas.native, self.on_screen(*place))
        self.qtbot.wait(30)
        QTest.mouseRelease(self.canvas.native, LEFT, PLAIN, self.on_screen(*end))
        self.wait()

    def go_to(self, frame):
        self.viewer.dims.set_current_step(0, frame)
        self.wait()

    def photograph(self, name):
        """Into the folder that SUBPIX_SCREENSHOTS names, if any."""
        if folder := os.environ.get("SUBPIX_SCREENSHOTS"):
            self.qtbot.wait(300)
            self.viewer.screenshot(Path(folder, name), canvas_only=False, flash=False)
