"""A plot inside a panel."""

from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure

ROW_HEIGHT, AXIS_HEIGHT = 85, 45


class Chart:
    def __init__(self) -> None:
        self.figure = Figure(layout="constrained")
        canvas: Any = FigureCanvasQTAgg
        self.widget = canvas(self.figure)
        self.widget.hide()

    def draw(self, rows: int, plot: Callable[[list[Any]], object]) -> None:
        self.figure.clear()
        with matplotlib.rc_context({"font.size": 7}):
            plot(list(self.figure.subplots(rows, sharex=True, squeeze=False)[:, 0]))
            self.widget.setFixedHeight(AXIS_HEIGHT + ROW_HEIGHT * max(rows, 2))
            self.widget.show()
            self.widget.draw()
