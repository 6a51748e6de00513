"""Image layers as the driver's input."""

import tempfile
import weakref
from pathlib import Path
from typing import Any

from napari.layers import Image
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox

from .._library import ArgumentError
from .._recording import Recording
from .._staging import write_frames

MADE_HERE = "subpix"  # the key of a layer's metadata that says which of our layers it is


class Frames:
    """A layer's frames. Those that another plugin has read are copied to a file, once."""

    def __init__(self, layer: Any) -> None:
        if layer.rgb or layer.multiscale or layer.ndim > 3:
            raise ArgumentError(
                f"{layer.name} is not a grey image or a stack of them; open its files with the "
                "buttons here"
            )
        self.layer, self.data = layer, layer.data
        self.is_one_image = layer.ndim == 2 or self.data.shape[0] == 1
        self._copy: Recording | None = None

    def recording(self) -> Recording:
        """This may take long."""
        if isinstance(self.data, Recording):
            return self.data
        if self._copy is None:
            folder = tempfile.TemporaryDirectory(prefix="subpix-")
            weakref.finalize(self, folder.cleanup)
            path = write_frames(self.data, Path(folder.name, "layer.tif"))
            self._copy = Recording([str(path)], {})
        return self._copy


class LayerChoice(QComboBox):  # type: ignore[misc]
    """Offers the viewer's images, without those that a panel has made."""

    changed = Signal()

    def __init__(self, viewer: Any, may_be_empty: bool = False) -> None:
        super().__init__(minimumContentsLength=8)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._viewer, self._none = viewer, [None] * may_be_empty
        self._layers: list[Any] = []
        self._frames: Frames | None = None
        self.activated.connect(self.changed)
        for event in "inserted", "removed", "renamed":
            getattr(viewer.layers.events, event).connect(self._refresh)
        self._refresh()

    @property
    def layer(self) -> Any:
        return self._layers[self.currentIndex()] if self._layers else None

    def choose(self, layer: Any) -> None:
        self.setCurrentIndex(self._layers.index(layer))
        self.changed.emit()

    def _refresh(self) -> None:
        before = self.layer
        images = (own for own in self._viewer.layers if isinstance(own, Image))
        self._layers = [*self._none, *(own for own in images if MADE_HERE not in own.metadata)]
        self.clear()
        self.addItems(["none" if own is None else own.name for own in self._layers])
        if before in self._layers:
            self.setCurrentIndex(self._layers.index(before))
        else:
            self.changed.emit()

    def frames(self, wanted: str) -> Frames:
        layer = self.layer
        if layer is None:
            raise ArgumentError(f"open {wanted}, and choose it above")
        if not (self._frames and self._frames.layer is layer and self._frames.data is layer.data):
            self._frames = Frames(layer)
        return self._frames
