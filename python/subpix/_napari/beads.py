"""The panel for beads: picking them, making their table, and their traces."""

from pathlib import Path
from typing import Any

import napari
import numpy as np

from .._beads import Traces, find_beads, track, zlut
from .._driver import settings
from .._images import Array
from .._library import ArgumentError, lib
from .._settings import read_words
from .._staging import write_rows
from .._table import Table
from .chart import Chart
from .drawings import in_pixels
from .frames import LayerChoice
from .panel import Panel, names_in, options_of
from .work import Job

MAIN = "roi z_file z_start z_step z_unit reference scale length_unit dt time_unit".split()
HEIGHTS = "z_file", "z_start", "z_step", "z_unit", "frames_per_plane"
FINDING = "sample", *names_in(lib.spx_find_options())
ONLY_FOR_TRACKING = "zlut z_factor frames scale dt length_unit time_unit reference".split()
MOST_TRACES = 8
USUAL_REGION = 64


def without(keywords: dict[str, Any], names: Any) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if name not in names}


class BeadPanel(Panel):
    command, function = "track", track
    result_files = "*.nc *.csv *.txt *.bin"

    def __init__(self, viewer: napari.Viewer) -> None:
        planes = read_words("zlut").options["frames_per_plane"]
        super().__init__(viewer, [*options_of("track"), planes], MAIN)
        self.stack, self.chart = LayerChoice(viewer, may_be_empty=True), Chart()
        self.table: Table | None = None
        self._tracked: tuple[Traces, Any] | None = None  # with the layer that they are of
        self.inputs.addRow("focus stack", self.stack)
        self.inputs.addRow(self.row({"Pick beads": self.pick, "Find beads": self.find}))
        self.lower.addLayout(self.row({"Make the table": self.make_table, "Track": self.track}))
        self.lower.addWidget(self.chart.widget)
        self.stack.changed.connect(lambda: setattr(self, "table", None))
        self.form.changed.connect(lambda: self.attempt(self._show_regions))
        viewer.dims.events.current_step.connect(self._show_positions)
        if (layer := self.own_layer("beads")) is not None:
            layer.events.data.connect(self._number)

    def take_opened(self, layer: Any) -> None:
        """The first recording stays the choice, since a second one is most likely its stack."""
        if self.choice.layer is not layer:
            self.worker.say(f"Choose {layer.name} above, as the recording or the focus stack.")

    def _image(self) -> Any:
        return self.choice.frames("a recording").layer

    def _region(self) -> list[int]:
        roi = read_words("track", [f"--roi={self.form.values().get('roi', 'none')}"]).options["roi"]
        return [USUAL_REGION] if roi.value == "none" else list(map(int, roi.value.split(",")))

    def _bead_layer(self) -> Any:
        if self.own_layer("beads") is None:
            looks = {"symbol": "square", "face_color": "transparent", "border_color": "#4dff80"}
            layer = self.add_layer(
                "beads", "points", self._image(), ndim=2, border_width=0.02, **looks
            )
            layer.events.data.connect(self._number)
            self._show_regions()
        return self.own_layer("beads")

    def _show_regions(self) -> None:
        if (layer := self.own_layer("beads")) is not None:
            layer.size = layer.current_size = max(self._region())

    def _number(self, event: Any) -> None:
        layer = event.source
        if event.action in ("added", "changed", "removed"):
            layer.features = {"bead": np.arange(len(layer.data))}
            corner = -0.36 * layer.current_size
            layer.text = {"string": "{bead}", "color": "#ff7000", "translation": [corner, corner]}

    def pick(self) -> None:
        self.hand_pen_to(self._bead_layer(), "add", "Click the centre of each bead.")

    def _place(self, beads: Array) -> None:
        self.set_aside("beads")
        self._bead_layer().add(beads[:, ::-1])
        self._bead_layer().selected_data = set()

    def find(self) -> None:
        frames, region = self.choice.frames("a recording"), self._region()
        number, values = self.frame_shown(frames.layer), self.form.values()
        finding = {name: values[name] for name in FINDING if name in values}

        def show(beads: Array) -> None:
            if not len(beads):
                raise ArgumentError(
                    "no bead was found in this frame; try a smaller roi, or pick them"
                )
            self._place(beads.round())
            self.summary.setText(f"Beads found: {len(beads)}.")

        self.worker.submit(
            Job(lambda _: find_beads(frames.recording()[number], region, **finding), show)
        )

    def _with_beads(self) -> dict[str, Any]:
        keywords, layer = self.form.values(), self.own_layer("beads")
        if layer is None or not len(layer.data):
            return keywords
        if "beads" in keywords:
            raise ArgumentError("there are picked beads, and others under All settings; keep one")
        beads = in_pixels(layer.data, layer, layer if self.choice.layer is None else self._image())
        return without(keywords, FINDING) | {"beads": beads.round(2)}

    def keywords(self) -> dict[str, Any]:
        keywords = self._with_beads()
        if keywords.get("zlut", "").lower().endswith(".radialzlut"):  # which lacks its heights
            return without(keywords, ["frames_per_plane"])
        made = {"zlut": self.table} if self.table and "zlut" not in keywords else {}
        return without(keywords, HEIGHTS) | made

    def keywords_for_file(self, path: Path) -> dict[str, Any]:
        keywords = self.keywords()
        beside = {
            name: path.with_suffix(f".{name}{ending}")
            for name, ending in (("beads", ".csv"), ("zlut", ".nc"))
            if not isinstance(keywords.get(name, ""), str)
        }
        settings(self.command, **keywords | beside)  # so that a bad setting replaces no file
        for own in beside.values():
            if own.exists() and not path.exists():
                raise ArgumentError(f"{own} would be replaced; choose another name")
        if "beads" in beside:
            write_rows("beads", keywords["beads"], beside["beads"])
        if "zlut" in beside:
            keywords["zlut"].save(beside["zlut"])
        return keywords | beside

    def take_settings(self, values: dict[str, str]) -> None:
        self.set_aside("beads")
        self.table = None
        self.form.set_values(values)

    def make_table(self) -> None:
        stack, keywords = self.stack.frames("a focus stack"), self._with_beads()
        if "zlut" in keywords:
            raise ArgumentError(
                "a table is named as zlut under All settings; clear that to make one"
            )
        keywords = without(keywords, ONLY_FOR_TRACKING)

        def show(table: Table) -> None:
            self.table, (beads, planes, _) = table, table.profile.shape
            self.chart.draw(1, lambda axes: table.plot(axes[0]).set_title("bead 0"))
            self.summary.setText(f"The table is made. Beads: {beads}; heights: {planes}.")

        self.worker.submit(
            Job(lambda progress: zlut(stack.recording(), progress=progress, **keywords), show)
        )

    def track(self) -> None:
        inputs, keywords, image = self.recordings(), self.keywords(), self._image()
        self.worker.submit(
            Job(
                lambda progress: track(inputs()[0], progress=progress, **keywords),
                lambda traces: self._show(traces, image),
            )
        )

    def _show(self, traces: Traces, image: Any) -> None:
        columns, beads = "xyz" if np.isfinite(traces.z).any() else "xy", traces.flag.shape[1]

        def plot(rows: list[Any]) -> None:
            for axes, column in zip(rows, columns, strict=True):
                traces.plot(axes, column, range(min(beads, MOST_TRACES)))
                axes.set(ylabel=traces.label(column))
                axes.label_outer()
            rows[0].legend(
                ncols=MOST_TRACES,
                loc="lower left",
                bbox_to_anchor=(0, 1),
                frameon=False,
                handlelength=1,
                columnspacing=0.8,
                borderpad=0,
            )

        self.chart.draw(len(columns), plot)
        share = np.floor(1000 * np.mean(traces.flag == 0)) / 10
        drawn = f"The first {MOST_TRACES} traces" if beads > MOST_TRACES else "The traces"
        trusted = f"{share:.1f}% of {traces.flag.size} positions are trusted."
        self.summary.setText(f"{trusted} {drawn} are drawn about their means.")
        if self.own_layer("positions") is None:
            self.add_layer(
                "positions", "points", image, ndim=2, symbol="cross", size=6, border_width=0
            )
        self._tracked, self.own_layer("positions").metadata["traces"] = (traces, image), traces
        self._show_positions()

    def _show_positions(self) -> None:
        layer = self.own_layer("positions")
        if layer is None or not self._tracked or not self.isVisible():
            return
        traces, image = self._tracked
        row = traces.layout.axes["frame"] == self.frame_shown(image)
        scale = float(traces.layout.notes["scale"].replace("none", "1"))
        places, flag = (
            np.c_[traces.y[row].ravel(), traces.x[row].ravel()] / scale,
            traces.flag[row].ravel(),
        )
        known = np.isfinite(places).all(1)
        layer.data = places[known]
        if known.any():
            layer.face_color = np.where(flag[known] == 0, "#4dff80", "#ed1a1a")
        layer.selected_data = set()
