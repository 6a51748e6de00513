"""The panel for PIV, whose vectors follow the settings, the mask and the frame."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
import numpy as np
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QLineEdit

from .._field import FLAGGED, RAMP, Field, top_speed
from .._library import ArgumentError, lib
from .._piv import piv
from .._recording import Recording, info
from .._result import Flag
from .._settings import read_words
from .drawings import in_pixels, is_shapes, mask_text, shapes_of
from .frames import LayerChoice
from .panel import Panel, options_of
from .work import Job, Progress

MAIN = "passes overlap dense pairs mask_keeps scale length_unit dt time_unit".split()
MOST_ARROWS = 64  # along a side
SETTLE_MILLISECONDS = 120  # so that dragging the slider does not start a run for every frame
MOST_SHARDS = 100_000


def among_frames(paths: list[str], files: list[str]) -> set[Path]:
    """Those of the files that the viewer shows as frames, but that a run leaves out."""
    inputs = {Path(path).resolve() for path in paths}
    named = {Path(file).resolve() for file in files if os.path.isfile(file)}
    return {file for file in named if {file, file.parent} & inputs}


def measure_one(
    inputs: list[Recording], keywords: dict[str, Any], frame: int, progress: Progress
) -> Field:
    """The pair that holds the frame, just as a run of the whole recording would measure it.

    That is what a shard does: it takes its background and its mask from the whole recording.
    """
    chosen = read_words("piv", [f"--{name}={keywords[name]}" for name in keywords]).options
    if "camera" in keywords:  # its vectors would not lie on the image
        keywords = {name: own for name, own in keywords.items() if name != "length_unit"}
    keywords = {name: own for name, own in keywords.items() if name not in ("camera", "origin")}
    if chosen["ensemble"].value == "true":
        return piv(*inputs, progress=progress, **keywords)
    first, _, end = chosen["frames"].value.partition(":")
    paths, gap = [path for own in inputs for path in own.paths], int(chosen["gap"].value)
    pairing: Any = inputs[0].reading | {"pairs": chosen["pairs"].value, "gap": gap}
    found = info(paths, **pairing)
    others = among_frames(paths, [keywords.get("mask", ""), keywords.get("background", "")])
    length = sum(map(len, inputs)) - len(others)
    frame -= Path(found["first_file"]).resolve() in others
    start, stop = int(first), min(int(end or length), length)
    stride = 2 if found["pairs"] == "alternate" else 1
    count = max((stop - start - gap - 1) // stride + 1, 1)
    index, shards = min(max(frame - start, 0) // stride, count - 1), min(count, MOST_SHARDS)
    shard = ((index + 1) * shards - 1) // count
    keywords |= {"shard": f"{shard}/{shards}", "frames": f"{start}:{end or length}"}
    return one_of(piv(*inputs, progress=progress, **keywords), index - count * shard // shards)


def one_of(fields: Field, index: int) -> Field:
    if fields.number is not None:
        return fields
    axes = dict(fields.layout.axes)
    numbers = axes.pop("pair")
    index = min(index, len(numbers) - 1)
    layout = type(fields.layout)("pair", axes, fields.layout.units, fields.layout.notes)
    columns = {name: own[index] for name, own in fields.columns.items()}
    return Field(layout, columns, int(numbers[index]))


def summary_of(field: Field) -> str:
    flag = field.flag
    counts = {bit: np.count_nonzero(flag & bit) for bit in Flag if bit != Flag.MASKED}
    unmasked, trusted = np.count_nonzero(flag & Flag.MASKED == 0), np.count_nonzero(flag == 0)
    share = np.floor(1000 * trusted / (unmasked or 1)) / 10
    name = "The ensemble" if field.layout.notes["ensemble"] == "true" else f"Pair {field.number}"
    lines = [f"{name}: {share:.1f}% of {unmasked} unmasked vectors are trusted."]
    if trusted:
        fastest = np.hypot(field.u, field.v)[flag == 0].max()
        lines += [f"The largest is {fastest:.4g} {field.layout.units['u']}."]
    named = [
        f"{own} {str(bit.name).lower().replace('_', ' ')}" for bit, own in counts.items() if own
    ]
    return " ".join(lines + [f"Flags: {', '.join(named)}."] * bool(named))


class FlowPanel(Panel):
    command, function = "piv", piv
    result_files = "*.nc *.csv *.mat *.txt *.vec *.dat *.vtk"

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__(viewer, options_of("piv"), MAIN)
        self.second = LayerChoice(viewer, may_be_empty=True)
        self.second.setToolTip("If the recording is a single image, the other one of its pair")
        self.length = QLineEdit(placeholderText="in the length unit")
        self.inputs.addRow("second image", self.second)
        self.inputs.addRow(
            self.row({"Draw a mask": self.draw_mask, "Draw a scale line": self.draw_line})
        )
        self.inputs.addRow("the line's length", self.length)
        self.length.editingFinished.connect(self._see_length)

        self._asked: object = None  # what the last preview was of
        self._settle = QTimer(self, singleShot=True, interval=SETTLE_MILLISECONDS)
        self._settle.timeout.connect(self._follow)
        for changed in self.form.changed, self.choice.changed, self.second.changed:
            changed.connect(self._settle.start)
        viewer.dims.events.current_step.connect(self._soon)
        viewer.layers.events.removed.connect(self._soon)
        self._watch_drawings()

    def showEvent(self, _: Any) -> None:
        self._soon()

    def _soon(self) -> None:
        self._settle.start()

    def _watch_drawings(self) -> None:
        """They outlast a panel that is closed and opened again."""
        for role, see in ("mask", self._see_mask), ("scale line", self._see_line):
            if (layer := self.own_layer(role)) is not None:
                layer.events.data.connect(see)

    def _see_mask(self, event: Any) -> None:
        if event.action in ("added", "changed", "removed"):
            self._soon()

    def _see_line(self, event: Any) -> None:
        if event.action in ("added", "changed"):
            self.attempt(self.take_scale)

    def _see_length(self) -> None:
        if self.length.isModified():
            self.length.setModified(False)
            self.attempt(self.take_scale)

    def _drawing(self, role: str, **looks: Any) -> Any:
        if self.own_layer(role) is None:
            image = self.choice.frames("a recording").layer
            self.add_layer(
                role, "shapes", image, ndim=2, edge_width=max(image.data.shape[-2:]) / 300, **looks
            )
            self._watch_drawings()
        return self.own_layer(role)

    def _mask_layer(self) -> Any:
        return self._drawing("mask", face_color="#e040a0", edge_color="#ff90d0", opacity=0.45)

    def draw_mask(self) -> None:
        hint = "Click each corner, and double-click the last. Rectangles and ellipses work too."
        self.hand_pen_to(self._mask_layer(), "add_polygon", hint)

    def draw_line(self) -> None:
        hint = "Drag along something whose length you know, and type that length."
        self.hand_pen_to(self._drawing("scale line", edge_color="cyan"), "add_line", hint)

    def take_scale(self) -> None:
        """From the line that was drawn last."""
        layer, typed = self.own_layer("scale line"), self.length.text().strip()
        if not typed or layer is None or not len(layer.data) or self.choice.layer is None:
            return
        ends = in_pixels(layer.data[-1], layer, self.choice.layer)
        pixels = float(np.hypot(*(ends[-1] - ends[0])))
        if layer.shape_type[-1] != "line" or pixels < 1:
            raise ArgumentError(
                "the scale needs one straight line of a pixel or more; draw it again"
            )
        try:
            scale = float(typed) / pixels
        except ValueError:
            raise ArgumentError(
                f"the length cannot be '{typed}'; give a number, with a decimal point"
            ) from None
        self.form.set_value("scale", f"{scale:.6g}")
        if "scale_from" in self.form.fields:
            self.form.set_value("scale_from", "")
        self._soon()

    def keywords(self) -> dict[str, Any]:
        keywords, layer, image = self.form.values(), self.own_layer("mask"), self.choice.layer
        if layer is not None and len(layer.data):
            if "mask" in keywords:
                raise ArgumentError(
                    "there is a drawn mask, and another under All settings; keep one"
                )
            keywords["mask"] = mask_text(layer, layer if image is None else image)
            if len(keywords["mask"]) >= lib.SPX_OPTION_TEXT_SIZE:
                raise ArgumentError(
                    "the mask has too many corners; about 300 fit, so use fewer, or an image"
                )
        return keywords

    def take_settings(self, values: dict[str, str]) -> None:
        is_drawn = is_shapes(values["mask"]) and self.choice.layer is not None
        shapes = list(shapes_of(values["mask"])) if is_drawn else []
        self.set_aside("mask")
        for kind, corners in shapes:
            self._mask_layer().add([corners], shape_type=kind)
        self.form.set_values(values | {"mask": ""} if is_drawn else values)

    def recordings(self) -> Callable[[], list[Recording]]:
        chosen = [self.choice.frames("a recording")]
        if self.second.layer is not None:
            chosen.append(self.second.frames("an image"))
            if not all(own.is_one_image for own in chosen):
                raise ArgumentError("a second image goes with a single first one; choose none")
        elif chosen[0].is_one_image:
            raise ArgumentError("this is a single image; choose the second image of its pair")
        return lambda: [own.recording() for own in chosen]

    def input_layers(self) -> list[Any]:
        return [self.choice.layer] + [self.second.layer] * (self.second.layer is not None)

    def _follow(self) -> None:
        if self.isVisible() and self.choice.layer is not None:
            self.attempt(self._preview)

    def _preview(self) -> None:
        """Vectors of other settings or another frame are hidden until the new ones come."""
        image, before, self._asked = self.choice.layer, self._asked, None
        try:
            inputs, keywords = self.recordings(), self.keywords()
            frame = 0 if "ensemble" in keywords else self.frame_shown(image)
            self._asked = image, id(image.data), self.second.layer, keywords, frame
        finally:
            if self._asked is None or self._asked != before:
                self.worker.drop_previews()
                self._clear()
        if self._asked != before:
            self.worker.submit(
                Job(
                    lambda progress: measure_one(inputs(), keywords, frame, progress),
                    lambda field: self._show(field, image),
                    is_preview=True,
                )
            )

    def _clear(self) -> None:
        self.summary.clear()
        for role, nothing in ("vectors", np.empty((0, 2, 2))), ("flags", np.empty((0, 2))):
            if (layer := self.own_layer(role)) is not None:
                layer.data = nothing
                layer.metadata.pop("field", None)

    def _show(self, field: Field, image: Any) -> None:
        scale = float(field.layout.notes["scale"].replace("none", "1"))
        places, motion = np.dstack([field.y, field.x]) / scale, np.dstack([field.v, field.u])
        speed, trusted = np.hypot(field.u, field.v), field.flag == 0
        pitch = (
            max(np.ptp(places[..., axis]) / max(speed.shape[axis] - 1, 1) for axis in (0, 1)) or 16
        )
        top, step = top_speed(speed[trusted]), -(-max(speed.shape) // MOST_ARROWS)
        drawn = np.zeros_like(trusted)
        drawn[step // 2 :: step, step // 2 :: step] = True
        drawn &= np.isfinite(speed)
        arrows = motion[drawn] * (1.15 * step * pitch / np.fmax(speed[drawn] / 2, top))[:, None]
        colours = napari.utils.Colormap(list(RAMP[1:])).map(np.clip(speed[drawn] / top, 0, 1))
        colours[~trusted[drawn]] = napari.utils.Colormap([FLAGGED] * 2).colors[0]

        vectors = self.own_layer("vectors")
        if vectors is None:
            vectors = self.add_layer(
                "vectors", "vectors", image, ndim=2, vector_style="arrow", opacity=1
            )
        vectors.data = np.stack([places[drawn] - arrows / 2, arrows], 1)
        vectors.edge_width, vectors.metadata["field"] = step * pitch / 6.5, field
        if len(colours):
            vectors.edge_color = colours

        flags, flagged = self.own_layer("flags"), ~trusted & (field.flag & Flag.MASKED == 0)
        if flags is None:
            flags = self.add_layer(
                "flags",
                "points",
                image,
                ndim=2,
                face_color="transparent",
                border_color=FLAGGED,
                border_width=0.2,
            )
        flags.data = places[flagged]
        flags.size, flags.features = 0.6 * pitch, {"flag": field.flag[flagged]}
        flags.selected_data = set()
        for layer in vectors, flags:
            layer.scale, layer.translate = image.scale[-2:], image.translate[-2:]
        self.summary.setText(summary_of(field))
