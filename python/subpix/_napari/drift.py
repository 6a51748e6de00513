"""The panel for alignment: a movie's drift, and its sum before and after."""

from typing import Any

import napari
import numpy as np

from .._align import Alignment, align
from .._images import Array
from .._recording import Recording
from .chart import Chart
from .panel import Panel, options_of
from .reader import contrast_of
from .work import Job, Progress

MAIN = "frames patches max_shift fixed_pattern dark gain".split()
FOR_MANY_MOVIES = "image_format", "drift_format", "cs", "amplitude_contrast"


def measure(
    movie: Recording, keywords: dict[str, Any], progress: Progress
) -> tuple[Alignment, Array]:
    """The alignment, and the sum of the same frames as they were recorded."""
    found = align(movie, progress=progress, **keywords)
    frames, before = found.layout.axes["frame"], np.zeros(movie.shape[1:])
    frames = frames[found.flag == 0] if (found.flag == 0).any() else frames
    for done, number in enumerate(frames):
        progress(done, len(frames))
        before += movie[number]
    if found.sum.ndim == 3:
        found.sum = found.sum[int(movie.reading["channel"])]
    return found, before.astype(np.float32)


class DriftPanel(Panel):
    command, function = "align", align
    result_files, result_ending = "*.tif *.mrc", ".tif"

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__(viewer, options_of("align", FOR_MANY_MOVIES), MAIN)
        self.chart = Chart()
        self.lower.addLayout(self.row({"Align": self.align, "Before or after": self.flip}))
        self.lower.addWidget(self.chart.widget)
        self.buttons["Before or after"].setEnabled(False)

    def align(self) -> None:
        inputs, keywords, image = self.recordings(), self.keywords(), self.choice.layer
        self.worker.submit(
            Job(
                lambda progress: measure(inputs()[0], keywords, progress),
                lambda sums: self._show(image, *sums),
            )
        )

    def flip(self) -> None:
        if (layer := self.own_layer("aligned sum")) is not None:
            layer.visible = not layer.visible

    def _show(self, image: Any, found: Alignment, before: Array) -> None:
        for role, total in ("sum as recorded", before), ("aligned sum", found.sum):
            if (earlier := self.own_layer(role)) is not None:
                self.viewer.layers.remove(earlier)
            scale = image.scale[-2:] * np.divide(before.shape, total.shape)  # a binned sum
            corner = image.translate[-2:] + (scale - image.scale[-2:]) / 2
            looks = {"scale": scale, "translate": corner, "contrast_limits": contrast_of(total)}
            self.add_layer(role, "image", image, total, **looks).metadata["alignment"] = found
        self.buttons["Before or after"].setEnabled(True)
        self.chart.draw(1, lambda axes: found.plot(axes[0]))
        trusted = found.flag == 0
        text = f"{trusted.sum()} of {trusted.size} frames are trusted."
        if trusted.any():
            farthest = np.hypot(found.dx, found.dy)[trusted].max()
            text += f" The drift reaches {farthest:.3g} {found.layout.units['dx']}."
        self.summary.setText(text)
