"""Plots of a field, and reports of a run."""

import os
from pathlib import Path

import numpy as np
import pytest
from helpers import subpix, write_stack
from particle_helpers import particles
from PIL import Image

SHAPE = (128, 256)
WORDS = "piv", "in.tif", "--pairs", "alternate", "--background", "off"


@pytest.fixture(autouse=True)
def _recording(own_folder):
    """The flow is fast to the right on the left in pair 0, and to the left on the right in 1."""
    flows = (lambda x, y: (4 - x / 70, 0 * y)), (lambda x, y: (-0.4 - x / 70, 0 * y))
    frames = np.concatenate([particles(flow, SHAPE, seed=k) for k, flow in enumerate(flows)])
    frames[:, 96:, 96:160] = 0
    frames[:, 112:, 112:144] = 255
    write_stack("in.tif", frames)


def plot(*words):
    """Give a function for the usual colour around a place in the frame."""
    subpix(*WORDS, "--plot", "plot.png", "--force", *words)
    field = np.asarray(Image.open("plot.png"), int)[50:550, 105:1105]

    def colour(x, y):
        row, column = (round(value * 1000 / 256) for value in (y, x))
        return np.median(field[row - 25 : row + 25, column - 25 : column + 25], (0, 1))

    return colour


def hue(colour):
    red, green, blue = colour
    return (
        "blue"
        if blue > red + 40
        else "brown"
        if red > green + 40
        else "yellow"
        if red > 100
        else None
    )


def test_a_plot_shows_the_pair_and_the_column_that_are_asked_for():
    for words, left, right in [
        ((), "yellow", "blue"),
        (("--plot-of", 1), "blue", "yellow"),
        (("--plot-of", "mean", "--plot-column", "u"), "brown", "blue"),
        (("--statistics", "mean.csv", "--plot-column", "speed"), "yellow", "yellow"),
        (("--ensemble", "--frames", "2:", "-o", "out.csv"), "blue", "yellow"),
    ]:
        colour = plot(*words)
        assert (hue(colour(24, 48)), hue(colour(232, 48))) == (left, right), words


def test_the_image_shows_where_there_is_no_value():
    colour = plot("--mask", "polygon 80,80 176,80 176,127 80,127")
    assert colour(128, 120).min() > 240 and colour(104, 104).max() < 20


def test_a_report_shows_where_vectors_are_lost():
    subpix(*WORDS, "--report", "report.png", "--mask", "circle 256,0,50")
    assert sorted(os.listdir()) == ["in.tif", "report.png"]
    places = np.asarray(Image.open("report.png"), int)[100:380, 105:705]
    assert (hue(places[60, 100]), hue(places[260, 300])) == ("yellow", "blue")
    assert np.ptp(places[20, 580]) == 0
    assert "--force" in subpix(*WORDS, "--report", "report.png", status=2).log


def swing_of_locking(frames):
    """The height of the curve for u in the report's last chart, as a share of the chart's."""
    words = (
        write_stack("ramp.tif", frames),
        "--pairs",
        "alternate",
        "--passes",
        32,
        "--overlap",
        0.75,
    )
    subpix("piv", *words, "--report", "report.png", "--force")
    chart = np.asarray(Image.open("report.png"), int)[680:1080, 1190:1520]
    rows = np.nonzero((chart[..., 2] > chart[..., 0] + 100).any(1))[0]
    return np.ptp(rows) / len(chart) if len(rows) else None


@pytest.mark.slow
def test_a_report_tells_peak_locking_from_a_narrow_flow():
    def ramps(block):
        """Particles that are much smaller than a pixel, once blocks of pixels are summed."""
        shape = (96 * block, 256 * block)
        for k in range(24):
            flow = lambda x, y, k=k: (x / 64 + block * k / 24, 0 * y)  # noqa: E731
            frames = particles(flow, shape, seed=k, density=0.03 / block**2, rim=8 * block)
            yield from frames.reshape(2, 96, block, 256, block).sum((2, 4))

    assert swing_of_locking(list(ramps(1))) < 0.2 < 0.5 < swing_of_locking(list(ramps(3)))
    assert swing_of_locking(np.tile(particles((2, 0), (256, 256)), (4, 1, 1))) is None


def test_shards_and_resumed_runs_name_and_keep_their_pictures():
    words = *WORDS, "-o", "out.csv", "--plot", "p.png", "--plot-of", 1, "--report", "r.png"
    for shard in "0/2", "1/2":
        subpix(*words, "--shard", shard)
    before = {path.name: path.read_bytes() for path in Path().glob("*.png")}
    assert sorted(before) == ["p.1.png", "r.0.png", "r.1.png"]
    assert "warning" not in subpix(*words, "--shard", "1/2", "--resume").log
    assert before == {path.name: path.read_bytes() for path in Path().glob("*.png")}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--plot p.png --plot-column vorticity", "--derivatives"),
        ("--plot p.png --plot-column uu", "--plot-of mean"),
        ("--plot p.png --plot-column correlation --plot-of mean", "uu, vv, uv"),
        ("--plot p.png --plot-of last", "a pair's number"),
        ("--plot-column u", "add --plot"),
        ("--plot p.png --plot-of mean --ensemble", "an ensemble"),
        ("--report r.png --ensemble", "an ensemble"),
        ("--report r.pdf", "must be a .png file"),
        ("--report p.png --plot p.png", "cannot share"),
    ],
)
def test_bad_requests_for_pictures_are_refused_before_any_work(words, cause):
    assert cause in subpix(*WORDS, "-o", "out.csv", *words.split(), status=2).log
    assert os.listdir() == ["in.tif"]


def test_a_pair_that_is_not_there_is_named():
    assert "no pair 2" in subpix(*WORDS, "--plot", "p.png", "--plot-of", 2, status=2).log
