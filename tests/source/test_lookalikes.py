"""Input that looks like something else: mosaics, tables with a #, and files of two scales."""

from pathlib import Path

import mrcfile
import numpy as np
import pytest
from helpers import converted, measure, moving_frames, shifts_by_pair, subpix, write_stack


def through(gains, offsets=((0, 0), (0, 0))):
    frames = moving_frames(2) * np.tile(gains, (40, 48)) + np.tile(offsets, (40, 48))
    return write_stack("in.tif", (10 * frames + 100).astype(np.uint16))


@pytest.mark.parametrize("gains", [((0.15, 1), (1, 0.15)), ((1, 0.7), (0.6, 1))])
def test_a_bayer_mosaic_is_refused_but_can_be_converted(gains):
    assert "Bayer mosaic" in subpix("piv", through(gains), "-o", "-", status=2).log
    assert len(converted("in.tif")[0]) == 2


@pytest.mark.parametrize(
    ("gains", "offsets"),
    [(((1, 1), (0.7, 0.7)), ((0, 0), (0, 0))), (((1, 1.03), (1.03, 1)), ((0, 3), (3, 0)))],
)
def test_a_grey_sensor_with_a_fixed_pattern_is_measured(gains, offsets):
    assert shifts_by_pair(measure(through(gains, offsets))) == {0: 1}


def shift_by(table, status=0):
    Path("s.txt").write_text(table)
    source = write_stack("in.tif", moving_frames(1))
    return subpix("shift", source, "--shifts", "s.txt", "-o", "out.tif", status=status).log


@pytest.mark.parametrize(
    "table",
    [
        "# dy dx\n0 5\n",
        "# dx [px], dy [px]\n5,0\n",
        "# measured on a Monday\n5 0\n",
        'name,dx,dy\n"#1",5,0\n# a remark\n',
        "#,dx,dy\n1,5,0\n",
        "dx,dy\n#9,9\n5,0\n",
    ],
)
def test_a_table_with_a_hash_gives_its_values(table):
    shift_by(table)
    assert np.allclose(
        converted("out.tif")[0][0, :, 5:], moving_frames(1)[0, :, :-5], rtol=0, atol=0.01
    )


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("# dy_px dx_px\n0 5\n", "dy_px"),
        ("# row col\n0 5\n", "row col"),
        ("# dx_nm dy_nm\n5 0\n", "dx_nm"),
        ("# shifts in y and x\n0 5\n", "looks like a header"),
        ("name,dx,dy\n#1,5,0\nb,1,1\n", "'#1' could be a name"),
        ("#\tdx\tdy\tscore\n5\t0\t1\n", "a cell less"),
    ],
)
def test_a_hash_that_leaves_a_doubt_is_refused(table, cause):
    assert cause in shift_by(table, status=2)


def test_files_of_two_pixel_sizes_give_no_scale():
    for name, size, frame in zip("abc", (2, 2, 3), moving_frames(3), strict=True):
        with mrcfile.new(f"{name}.mrc", frame.astype(np.float32)) as file:
            file.voxel_size = size
    words = "--scale", "auto", "-o", "-"
    assert "taking scale 0.0002 um" in subpix("piv", "a.mrc", "b.mrc", *words).log
    assert "c.mrc does not state" in subpix("piv", "a.mrc", "c.mrc", *words, status=2).log
