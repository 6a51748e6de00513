"""subpix shift."""

from pathlib import Path

import mrcfile
import numpy as np
import pytest
from helpers import subpix, write_folder, write_stack
from movie_helpers import drifting, fourier_shift, inner, rms, scene, shifted, wander

FRAMES = np.random.default_rng(0).integers(0, 65536, (3, 20, 26), dtype=np.uint16)


def refused(*words):
    Path("out.tif").write_text("precious")
    log = subpix("shift", "in.tif", "-o", "out.tif", "--force", *words, status=2).log
    assert Path("out.tif").read_text() == "precious" and not list(Path().glob(".*"))
    return log


def test_no_shift_is_an_exact_conversion():
    found = shifted(FRAMES, "--by", "0,0")
    assert found.dtype == np.float32 and np.array_equal(found, FRAMES)


def test_content_moves_right_and_down():
    assert np.array_equal(shifted(FRAMES, "--by=-3,42"), np.roll(FRAMES, (42, -3), (1, 2)))
    wanted = [fourier_shift(frame, -1.5, 0.3) for frame in FRAMES]
    for words in ("--by", "-1.5,0.3"), ("--by", "3,-0.6", "--scale", 2, "--undo"):
        assert rms(shifted(FRAMES, *words) - wanted) < 1e-5 * rms(FRAMES)


def test_padding_brings_in_the_fill_and_does_not_ring(device):
    whole = scene() + 5 * np.arange(256)
    words = "--border", "pad", "--fill", -7, "--device", device
    found = shifted(inner(whole, 64)[None].astype("f4"), "--by", "10.5,-3.25", *words)[0]
    assert (found[:, :11] == -7).all() and (found[-3:] == -7).all()
    wanted = inner(fourier_shift(scene(), 10.5, -3.25) + 5 * (np.arange(256) - 10.5), 64)
    assert np.abs(found - wanted)[4:-8, 15:-4].max() < 3  # the edges differ by 640
    assert (shifted(whole[None, :96, :128].astype("f4"), "--by", "1e9,0.5", *words) == -7).all()


@pytest.mark.parametrize(
    "content",
    [
        "frame,dx,dy\n0,1,2\n1,0.5,0\n2,-3,1\n",
        "\ufeffFrame;dy;dx;note\r\n2;1;-3;\r\n0;2;1;a\r\n1;0;0,5;\r\n",
        "dx dy\n1 2\n.5 0\n-3 1",
        "1,2\n0.5,0\n-3,1\n\n",
        "0\t1\t2\n1\t0.5\t0\n2\t-3\t1\n",
    ],
)
def test_a_shift_for_each_frame(content):
    Path("shifts.csv").write_text(content)
    moves = (1, 2), (0.5, 0), (-3, 1)
    wanted = np.array([fourier_shift(FRAMES[k], *move) for k, move in enumerate(moves)])
    assert np.allclose(shifted(FRAMES, "--shifts", "shifts.csv"), wanted, atol=0.1)
    assert np.allclose(
        shifted(FRAMES, "--shifts", "shifts.csv", "--frames", "1:"), wanted[1:], 0, 0.1
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("dx,dy\n1,2\n3,4\n", "has 2 rows, but there are 3 frames"),
        ("dx,dy\n" + "1,2\n" * 4, "has 4 rows, but there are 3 frames"),
        ("frame,dx,dy\n1,0,0\n2,0,0\n3,0,0\n", "none for frame 0"),
        ("frame,dx,dy\n0,0,0\n1,0,0\n1,0,0\n", "too many for frame 1"),
        ("frame,dx,dy\n0,0,0\n1,NaN,0\n2,0,0\n", "line 3: dx is 'NaN'"),
    ],
)
def test_a_bad_shifts_file_is_named(content, cause):
    write_stack("in.tif", FRAMES)
    Path("shifts.csv").write_text(content)
    log = refused("--shifts", "shifts.csv")
    assert "shifts.csv" in log and cause in log


def test_bad_requests_lose_nothing():
    frames = FRAMES.astype("f4")
    frames[2, 5, 7] = np.nan
    write_stack("in.tif", frames)
    assert "frame 2: the pixel at x = 7, y = 5 is NaN" in refused("--by", "0.5,0")
    assert "'inf,0'" in refused("--by", "inf,0")
    assert "2 numbers" in refused("--by", "1")
    assert "either" in refused()
    assert "--force" in subpix("shift", "in.tif", "-o", "out.tif", "--by=0,0", status=2).log


def test_a_lost_frame_leaves_the_others_their_shifts():
    write_folder("frames", FRAMES)
    Path("frames/1.tif").write_text("")
    Path("shifts.csv").write_text("dx,dy\n1,0\n2,0\n3,0\n")
    subpix("shift", "frames", "-o", "out.mrcs", "--shifts", "shifts.csv", status=3)
    assert np.array_equal(mrcfile.read("out.mrcs")[1], np.roll(FRAMES[2], 3, 1))


def test_scaled_drift_is_not_taken_for_pixels():
    write_stack("in.tif", drifting(wander(3)))
    subpix("align", "in.tif", "-o", "sum.tif", "--drift", "drift.csv", "--scale", 0.1)
    assert "with scale 0.1" in refused("--shifts", "drift.csv")


def test_the_pixel_size_is_kept():
    mrcfile.write("in.mrcs", FRAMES, voxel_size=1.25)
    subpix("shift", "in.mrcs", "-o", "out.mrcs", "--by", "0.5,0")
    with mrcfile.open("out.mrcs") as stack:
        assert mrcfile.validate("out.mrcs") and stack.voxel_size.x == 1.25


def test_a_drift_is_undone_only_with_its_own_scale():
    write_stack("in.tif", drifting(wander(3)))
    subpix("align", "in.tif", "-o", "sum.tif", "--drift", "drift.csv", "--scale", 0.1)
    words = "shift", "in.tif", "-o", "out.tif", "--shifts", "drift.csv", "--scale"
    assert "written with scale 0.1" in subpix(*words, 0.2, status=2).log
    subpix(*words, "1e-1")
