"""Masks that are given as shapes."""

from pathlib import Path

import numpy as np
import pytest
from helpers import subpix, write_stack
from matplotlib.path import Path as Outline
from particle_helpers import MASKED, particles, piv

PAIR = particles((2, 1))
Y, X = np.indices(PAIR[0].shape)
TEXT = "polygon 0,120 191,100.5 191,159 0,159; circle 90,50,30"
LIST = """mask:
  - polygon: [[0, 120], [191, 100.5], [191, 159], [0, 159]]
  - circle: [90, 50, 30]
"""
DRAWN = (120 - 19.5 * X / 191 <= Y) | (np.hypot(X - 90, Y - 50) <= 30)


def assert_masks(pixels, *words):
    """Any pixel that differs changes the windows that hold it."""
    image = write_stack("mask.tif", pixels.astype("u1"))
    rows = piv(PAIR, *words)
    assert rows.tobytes() == piv(PAIR, "--mask", image).tobytes()
    assert (rows["flag"] == MASKED).any()


def test_shapes_mask_the_pixels_in_them_and_on_their_outlines():
    assert_masks(DRAWN, "--mask", TEXT)
    assert_masks(~DRAWN, "--mask", TEXT, "--mask-keeps")
    box = (abs(X - 60) <= 30) & (abs(Y - 70) <= 20)
    assert_masks(box, "--mask", "polygon 30,50 90,50 90,90 30,90")


@pytest.mark.parametrize("seed", range(3))
def test_a_concave_polygon_that_leaves_the_frame(seed):
    rng = np.random.default_rng(seed)
    corners = (96 + 80j + rng.uniform(20, 130, 24) * np.exp(2j * np.pi * np.arange(24) / 24)).round(
        3
    )
    inside = Outline(np.c_[corners.real, corners.imag]).contains_points(np.c_[X.flat, Y.flat])
    text = "polygon " + " ".join(f"{corner.real},{corner.imag}" for corner in corners)
    assert_masks(inside.reshape(X.shape), "--mask", text)


@pytest.mark.parametrize(
    "settings",
    [
        LIST,
        LIST.replace("  - ", "  "),
        LIST.replace("[90, 50, 30]", "90, 50, 30").replace("circle", "Circle"),
        LIST.replace("[90, 50, 30]", "\n      - 90\n      - 50\n      - 30"),
        "mask:\n" + "".join(f"- {shape}\n" for shape in TEXT.split("; ")),
        f"mask: {TEXT}\n",
    ],
)
def test_shapes_in_a_settings_file(settings):
    Path("a.yaml").write_text(settings)
    Path("b.yaml").write_text(subpix("piv", "--config", "a.yaml", "--print-config").out)
    assert_masks(DRAWN, "--config", "b.yaml")


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ("polygon: [[1, 2], [30, 40]]", "3 corners or more"),
        ("polygon: [[1,5, 2,5], [30, 40], [50, 2]]", "corner 1 is not two numbers"),
        ("polygon: [1, 2, 30, 40, 50, 2]", "corner 1 is not two numbers"),
        ("polygon: [[1, 2], [30, .nan], [50, 2]]", "corner 2 is not two numbers"),
        ("polygon: [" + "[100.25, 100.25], " * 300 + "]", "longer than 4095 letters"),
        ("circle: [90, 50]", "a circle needs"),
        ("circle: [90, 50, -3]", "a circle needs"),
        ("circle: {x: 90, y: 50, radius: 3}", "each shape as name: [values]"),
        ("circle: [900, 50, 30]", "covers no pixel; x runs from 0 to 191"),
        ("ellipse: [90, 50, 30, 20]", "give a polygon, a circle"),
        ("&self [*self, *self]", "more than a value or a list"),
    ],
)
def test_a_faulty_shape_is_explained(shape, cause):
    Path("a.yaml").write_text(f"mask:\n  - {shape}\n")
    pair = write_stack("pair.tif", PAIR)
    assert cause in subpix("piv", pair, "-o", "-", "--config", "a.yaml", status=2).log


def test_a_run_is_resumed_only_with_the_same_shapes():
    words = "piv", write_stack("pair.tif", PAIR), "-o", "out.nc", "--resume", "--mask"
    subpix(*words, TEXT)
    subpix(*words, TEXT)
    assert "mask" in subpix(*words, "circle 90,50,30", status=2).log
