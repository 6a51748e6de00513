"""subpix focus and subpix calibrate."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
import xarray
import yaml
from helpers import BUILD, focus, read_csv, subpix
from movie_helpers import fourier_shift, inner, scene
from PIL import Image

NO_SIGNAL, OUT_OF_RANGE = 4, 16
SCENE = scene((240, 320), b_factor=12)


def copies(distance, seed=0):
    both = sum(fourier_shift(SCENE, sign * distance / 2, 0) for sign in (-1, 1))
    noise = np.random.default_rng(seed).normal(0, 5, (240, 320))
    return (inner(both, 64) + noise).astype("u2")


def sample():
    subpix("synth", "focus", "-o", ".")
    return read_csv("truth.csv", "frame,distance,defocus")


@pytest.mark.parametrize(("method", "limit"), [("cepstrum", 0.03), ("magnitude", 0.3)])
def test_frames_without_two_copies_are_results_too(device, method, limit):
    noise = np.random.default_rng(0).poisson(900, (240, 320))
    burnt = np.where(copies(30) > 1850, 65535, copies(30))
    frames = np.array([copies(30.4), copies(0), 0 * noise, 0 * noise + 65535, noise, burnt], "u2")
    rows = focus(frames, "--method", method, "--device", device)
    assert abs(rows["distance"][0] - 30.4) < limit and rows["score"][0] > 20
    assert rows["flag"].tolist() == [0] + [NO_SIGNAL] * 5
    assert np.isnan(rows["distance"][1:]).all() and np.isnan(rows["defocus"]).all()


def test_a_pixel_that_is_nan_flags_its_frame():
    frames = np.array([copies(20), copies(20)], "f4")
    frames[0, 100, 100] = np.nan
    assert focus(frames)["flag"].tolist() == [NO_SIGNAL, 0]


def test_the_range_flags_what_lies_at_its_ends_or_beyond():
    rows = focus([copies(d) for d in (7, 10, 19.8, 21, 39, 40, 41, 60)], "--range", "20,40")
    assert np.allclose(rows["distance"][3:5], [21, 39], 0, 0.05)
    assert rows["flag"][[2, 5]].tolist() == [OUT_OF_RANGE] * 2
    assert np.flatnonzero(rows["flag"] == 0).tolist() == [3, 4]


def test_copies_above_each_other_in_a_part_of_the_frame(device):
    frame = np.r_[copies(50).T, copies(25.5).T]
    frame = np.c_[np.zeros((640, 7), "u2"), frame]
    words = "--roi", "7,320,240,320", "--device", device
    assert abs(focus([frame], "--copies", "above", *words)["distance"][0] - 25.5) < 0.03
    assert focus([frame], *words[:2])["flag"][0] == NO_SIGNAL


def test_a_calibration_gives_the_defocus():
    truth = sample()
    words = "calibrate", "stack.tif", "-o", "line.yaml", "--z-unit", "um", "--force"
    assert "residual" in subpix(*words, "--z-file", "heights.csv", "--plot", "line.png").log
    line = yaml.safe_load(Path("line.yaml").read_text())
    assert abs(line["slope"] - 0.4) < 0.001 and line["residual"] < 0.02 and line["frames"] == 11
    subpix("focus", "frames.tif", "--calibration", "line.yaml", "-o", "z.nc", "--plot", "z.png")
    with xarray.open_dataset("z.nc") as found:
        assert np.allclose(found.defocus, truth["defocus"], 0, 0.04) and not found.flag.any()
        assert found.defocus.units == "um" and found.distance.units == "pixel"
    assert all(np.asarray(Image.open(name)).std() > 5 for name in ("line.png", "z.png"))

    subpix(*words, "--z-start", -10, "--z-step", 2, "--frames", "3:8")
    rows = focus("frames.tif", "--calibration", "line.yaml")
    assert np.array_equal(rows["flag"], OUT_OF_RANGE * (np.abs(truth["defocus"]) > 4))
    assert np.allclose(rows["defocus"], truth["defocus"], 0, 0.1)


def test_a_stack_through_the_meeting_of_the_copies_is_refused():
    tifffile.imwrite(
        "v.tif", [copies(abs(d)) for d in range(-30, 61, 15)], photometric="minisblack"
    )
    log = subpix("calibrate", "v.tif", "-o", "v.yaml", "--z-start=0", "--z-step=1", status=2).log
    assert "one side" in log and not Path("v.yaml").exists()


def test_one_frame_beyond_the_meeting_of_the_copies_is_named():
    heights = -7, *range(7, 78)
    tifffile.imwrite("v.tif", [copies(abs(z)) for z in heights], photometric="minisblack")
    Path("z.csv").write_text("\n".join(map(str, heights)))
    assert (
        "at height -7 misses"
        in subpix("calibrate", "v.tif", "-o", "v.yaml", "--z-file", "z.csv").log
    )


def test_copies_far_off_the_axis_are_flagged_or_right(device):
    rng, offsets = np.random.default_rng(0), np.arange(4, 11, 0.25)
    frames = [inner(SCENE + fourier_shift(SCENE, 20, dy), 64) for dy in offsets]
    rows = focus((frames + rng.normal(0, 5, (240, 320))).astype("u2"), "--device", device)
    trusted = rows["flag"] == 0
    assert trusted[:4].all()
    assert np.abs(rows["distance"] - np.hypot(20, offsets))[trusted].max() < 0.15


def test_a_calibration_of_format_1_is_read():
    path = Path(__file__).parents[1] / "data" / "calibration1.yaml"
    assert abs(focus([copies(45)], "--calibration", path)["defocus"][0] - 2) < 0.02


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--range", "40,20"), "must end"),
        (("--range", "10,200"), "only 151 px"),
        (("--roi", "200,0,200,200"), "inside the frame"),
        (("--roi", "0,0,100,200"), "too small"),
        (("--calibration", "short.yaml"), "lacks a slope"),
        (("--calibration", "line.yaml", "--method", "magnitude"), "for the method cepstrum"),
        (("--calibration", "later.yaml"), "format_version"),
    ],
)
def test_bad_requests_are_named(words, cause):
    Path("short.yaml").write_text("slope: 0.4\nrange: [10, 60]\n")
    Path("line.yaml").write_text("slope: 0.4\noffset: 1\nrange: [10, 60]\n")
    Path("later.yaml").write_text("format_version: 2\n")
    tifffile.imwrite("in.tif", copies(20))
    assert cause in subpix("focus", "in.tif", "-o", "-", *words, status=2).log


# It is calibrated from -10 to 10. The copies coincide at -16, so -32 looks like the focus.
@pytest.mark.parametrize("start", [8.3, 25, -17, -32])
def test_the_example_closes_its_loop(start):
    steps = subpix(start, program=BUILD / "example-focus_loop").out.splitlines()
    assert len(steps) <= 5 and abs(float(steps[-1].split()[0])) < 0.06


def test_the_example_fails_where_it_cannot_see_the_copies():
    assert "not found" in subpix(55, program=BUILD / "example-focus_loop", status=1).log
