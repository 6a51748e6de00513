"""Found masks, statistics and pictures, on a plane that cameras see at a slant."""

import os
from pathlib import Path

import numpy as np
import pytest
from helpers import subpix, write_stack
from particle_helpers import MASKED, table
from PIL import Image
from scipy import ndimage
from stereo_helpers import LEFT, RIGHT, SHEET, record, stereo, swirl

BODY, RADIUS = (-9, 5), 6  # mm
WORDS = "--pairs", "alternate", "--passes", "32,32"


def record_with_body():
    """A bright disc lies in the sheet, and the frames of the last pair are swapped."""
    x, y = np.mgrid[-RADIUS:RADIUS:0.04, -RADIUS:RADIUS:0.04]
    x, y = (own[np.hypot(x, y) < RADIUS] + middle for own, middle in zip((x, y), BODY, strict=True))
    for name, camera, frames in zip("ab", (LEFT, RIGHT), record(pairs=3), strict=True):
        column, row = camera.project(x, y, SHEET[0] + SHEET[1] * x + SHEET[2] * y)
        frames = frames[[0, 1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 5, 1, 0]]
        frames[:, row.round().astype(int), column.round().astype(int)] = 255
        write_stack(f"{name}.tif", frames)


@pytest.mark.slow
def test_statistics_of_three_components_behind_a_found_mask_resume_and_merge():
    record_with_body()
    words = *WORDS, "--mask", "auto", "--statistics"
    stereo(*words, "whole.csv", output=None)
    assert "leave out pair 6" in stereo.log and stereo.log.count("--mask auto") == 2
    mean = table(Path("whole.csv").read_text())
    distance = np.hypot(mean["x"] - BODY[0], mean["y"] - BODY[1]) - RADIUS
    assert (mean["flag"][distance < 0] == MASKED).all()
    assert not mean["flag"][(distance > 2.5) & (distance < 5)].any()
    mean = mean[mean["flag"] == 0]
    for name, truth in zip("uvw", swirl(mean["x"], mean["y"]), strict=True):
        assert np.std(mean[name] - truth) < 0.006 and np.median(mean[name * 2]) < 0.005**2

    for shard in "0/2", "1/2":
        stereo(*words, "mean.dat", "--shard", shard, output=None)
    os.remove("mean.1.dat")
    stereo(*words, "mean.dat", "--shard", "1/2", "--resume", output=None)
    assert "resuming after pair 6" in stereo.log
    subpix("merge", "mean.dat", "-o", "mean.csv")
    merged, whole = (
        np.loadtxt(name, delimiter=",", skiprows=1) for name in ("mean.csv", "whole.csv")
    )
    assert np.allclose(merged, whole, rtol=1e-6, atol=0, equal_nan=True)

    subpix("merge", "mean.dat")
    upright = np.loadtxt(Path("mean.dat").read_text().split("F=POINT\n")[1].split("\n"))
    names = mean.dtype.names[1:]
    for name, sign in ("w", -1), ("uw", -1), ("vw", 1), ("w_error", 1):
        column = upright[upright[:, -1] == 1, names.index(name)]
        assert np.isclose(column.sum(), sign * mean[name].sum(), rtol=1e-4)


def test_the_image_lies_under_its_vectors():
    """The slant makes an ellipse of the disc, and on the plane it is round again."""
    record_with_body()
    rows = stereo(*WORDS, "--mask", "auto", "--frames", ":2", "--plot", "plot.png")
    step = rows["x"][1] - rows["x"][0]
    low = np.array([rows["x"].min(), rows["y"].min()]) - step / 2
    size = np.array([np.ptp(rows["x"]), np.ptp(rows["y"])]) + step
    width, height = (1000 * size / size.max()).astype(int)
    plot = np.asarray(Image.open("plot.png"))[52 : 48 + height, 107 : 103 + width]
    white = np.argwhere(ndimage.binary_opening(plot.min(2) > 250, iterations=5))[:, ::-1] + 2
    places = low + white * size.max() / 1000
    assert np.allclose(places.mean(0), BODY, atol=0.3)
    assert np.allclose(places.std(0), RADIUS / 2, rtol=0.06)
