"""Recordings as image layers."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .._images import Array
from .._library import InputError, log
from .._recording import Recording, info, paths_in

LayerData = tuple[Any, dict[str, Any], str]


class Shown(Recording):
    """A frame that cannot be read is blank, so that the viewer can go past it."""

    def _read(self, number: int) -> Array:
        try:
            return super()._read(number)
        except InputError as error:
            log.warning("%s", error)
            return np.zeros(self.shape[1:], self.dtype)


def contrast_of(image: Array) -> tuple[float, float]:
    """Limits that a few hot pixels do not stretch."""
    known = image[np.isfinite(image)]
    low, high = np.quantile(known, (0.0005, 0.9995)) if known.size else (0, 0)
    return float(low), float(high if high > low else max(known.max(initial=0), low + 1))


def read(inputs: Any, **reading: Any) -> list[LayerData]:
    """A layer for each channel and plane that `reading` does not choose. Only the first shows."""
    paths, layers = paths_in((inputs,)), list[LayerData]()
    found = info(paths, **reading)
    axes = [own for own in ("channel", "plane") if found[f"{own}s"] > 1 and own not in reading]
    for numbers in itertools.product(*(range(found[f"{own}s"]) for own in axes)):
        chosen = dict(zip(axes, numbers, strict=True))
        frames = Shown(paths, reading | chosen)
        name = ", ".join([Path(paths[0]).name, *(f"{own} {chosen[own]}" for own in chosen)])
        looks = {"rgb": False, "visible": not layers, "contrast_limits": contrast_of(frames[0])}
        layers.append((frames, {"name": name, **looks}, "image"))
    return layers


def get_reader(path: Any) -> Callable[[Any], list[LayerData]]:
    """subpix knows a format by its contents, and says why if it cannot read them."""
    return read
