"""What the user draws, in the pixels of an image. napari has rows first, and subpix has x first."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._images import Array
from .._library import ArgumentError

ELLIPSE_CORNERS = 36


def placed_on(image: Any) -> dict[str, Any]:
    """Keywords that give a new layer the pixels of the image."""
    return {"scale": image.scale[-2:], "translate": image.translate[-2:]}


def in_pixels(points: Any, layer: Any, image: Any) -> Array:
    """A row of x and y for each of the layer's points. Either layer may be moved or scaled."""
    before = [0] * (image.ndim - 2)
    pixels = [image.world_to_data([*before, *layer.data_to_world(own)[-2:]]) for own in points]
    return np.reshape([own[:-3:-1] for own in pixels], (-1, 2))


def spelt(numbers: Any) -> str:
    return ",".join(f"{round(number, 1) + 0.0:.10g}" for number in numbers)


def shape_text(kind: str, corners: Array) -> str:
    if kind == "ellipse":  # its corners are those of the box around it
        centre, radii = corners.mean(0), (corners[[1, 3]] - corners[0]) / 2
        lengths = np.hypot(*radii.T)
        if np.ptp(lengths) < 0.1:
            return f"circle {spelt([*centre, lengths.mean()])}"
        angles = np.linspace(0, 2 * np.pi, ELLIPSE_CORNERS, endpoint=False)
        corners = centre + np.c_[np.cos(angles), np.sin(angles)] @ radii
    elif kind not in ("polygon", "rectangle"):
        raise ArgumentError(f"a {kind} in the mask covers no area; delete it, and draw a polygon")
    return "polygon " + " ".join(map(spelt, corners))


def mask_text(layer: Any, image: Any) -> str:
    shapes = zip(layer.shape_type, layer.data, strict=True)
    return "; ".join(shape_text(kind, in_pixels(own, layer, image)) for kind, own in shapes)


def is_shapes(mask: str) -> bool:
    return mask.startswith(("polygon ", "circle "))


def shapes_of(mask: str) -> Iterator[tuple[str, Array]]:
    """Each shape of a mask's text, as napari's kind and corners."""
    for shape in filter(str.strip, mask.split(";")):
        kind, *words = shape.replace(",", " ").split()
        try:
            numbers = np.array(words, float).reshape(-1, {"circle": 3, "polygon": 2}[kind])
        except (ValueError, KeyError):
            numbers = np.empty((0, 0))
        if not (len(numbers) == 1 if kind == "circle" else len(numbers) > 2):
            raise ArgumentError(f"the mask's '{shape.strip()}' is neither a polygon nor a circle")
        if kind == "circle":
            x, y, radius = numbers[0]
            yield "ellipse", (y, x) + radius * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])
        else:
            yield "polygon", numbers[:, ::-1]
