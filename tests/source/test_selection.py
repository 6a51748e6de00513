"""The options that choose among a file's images, and the values that a file states for a run."""

import numpy as np
import tifffile
from helpers import converted, moving_frames, read_csv, subpix, write_folder, write_stack


def write_calibrated(frames):
    """An ImageJ stack whose frames are 40 ms apart, and whose pixels measure 0.25 um."""
    stated = {"axes": "TYX", "unit": "um", "finterval": 0.04}
    tifffile.imwrite("in.tif", frames, imagej=True, resolution=(4, 4), metadata=stated)
    return "in.tif"


def test_a_group_is_the_sum_of_its_frames_and_takes_their_time():
    frames = moving_frames(7)
    sums, log = converted(write_calibrated(frames), "--group", 3)
    assert np.array_equal(sums, frames[:6].reshape(2, 3, *frames.shape[1:]).sum(1))
    assert "the last 1 frames" in log
    assert "dt          0.12 s" in subpix("info", "in.tif", "--group", 3).out


def test_auto_takes_the_files_values_in_the_users_units():
    words = "piv", write_calibrated(moving_frames(2)), "-o", "-"
    units = "--length-unit", "nm", "--time-unit", "ms"
    stated = subpix(*words, *units, "--scale", "auto", "--dt", "auto").out
    given = subpix(*words, *units, "--scale", 250, "--dt", 40).out
    assert np.allclose(read_csv(stated)["u"], read_csv(given)["u"], 1e-6)


def test_an_option_that_the_file_cannot_meet_is_refused():
    words = "piv", write_stack("in.tif", moving_frames(2)), "-o", "-"
    for option, value in [("dt", "auto"), ("scale", "auto"), ("upsample", 2), ("dataset", "a")]:
        assert option in subpix(*words, f"--{option}", value, status=2).log
    assert "no channel 1" in subpix(*words, "--channel", 1, status=2).log


def test_info_shows_the_order_and_the_pairs():
    write_folder("in", moving_frames(4), ["r9_a.tif", "r9_b.tif", "r10_a.tif", "r10_b.tif"])
    lines = {line[:12].strip(): line[12:] for line in subpix("info", "in").out.splitlines()}
    assert (lines["format"], lines["frames"], lines["pairs"]) == ("TIFF", "4", "alternate")
    assert lines["first pair"] == "in/r9_a.tif and in/r9_b.tif"
    assert lines["last file"] == "in/r10_b.tif"
