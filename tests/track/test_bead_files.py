"""Tables of beads, heights and profiles going in, and traces coming out."""

import resource
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
import xarray
from bead_helpers import (
    HEIGHTS,
    draw,
    make_table,
    record,
    track,
    wander,
    xyz,
)
from helpers import finish, pgm, start, subpix, write_stack

LISTED = "--beads", "beads.csv"

AS_SAVED = {
    "semicolons and decimal commas": "x;y\n44,2;47,6\n124,7;45,1\n",
    "tabs": "x\ty\n44.2\t47.6\n124.7\t45.1\n",
    "quotes": '"x","y"\n"44.2","47.6"\n"124.7","45.1"\n',
    "a mark, CRLF and capitals": "\ufeffX,Y\r\n44.2,47.6\r\n124.7,45.1\r\n",
    "a title and empty rows": "Beads, day 2,\n,\nx,y\n\n44.2,47.6\n,\n124.7,45.1",
    "other columns": 'name,y,x\n"a, first",47.6,44.2\nb,45.1,124.7\n',
    "NumPy": "# x y\n4.42e+01 4.76e+01\n1.247e+02 4.51e+01\n",
    "no header": "44.2,47.6\r124.7,45.1\r",
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_beads_file_as_it_is_saved(form):
    clean = track(record(wander(1)), *LISTED)[:, :2]
    Path("beads.csv").write_bytes(AS_SAVED[form].encode())
    assert np.allclose(xyz(track("in.tif", *LISTED)), xyz(clean), atol=0.01, equal_nan=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"x,y\n44,47\n124,\n", "line 3: y is missing"),
        (b"x,y\n44,47 px\n", "line 2: y is '47 px'"),
        (b"x,y\n44,2,47,6\n", "line 2: it has 4 cells"),
        (b"x;y\n44,2;47.6\n", "line 2: with '47.6'"),
        (b"x,y\nnan,47\n", "line 2: x is 'nan'"),
        (b"x,y\n44,47\n#DIV/0!,47\n", "line 3: x is '#DIV/0!'"),
        (b"44,47\n#N/A,#N/A\n", "line 2: x is '#N/A'"),
        (b"column,row\n44,47\n", "no header names x and y"),
        (b"x,y\n", "no rows"),
        ("x,y\n44,47\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_beads_file_is_named_with_its_line(content, cause):
    record(wander(1))
    Path("beads.csv").write_bytes(content)
    log = subpix("track", "in.tif", *LISTED, "-o", "-", status=2).log
    assert "beads.csv" in log and cause in log


def test_heights_may_repeat_and_come_in_any_order():
    rng = np.random.default_rng(4)
    heights = rng.permutation(np.repeat(HEIGHTS, 2)) / 10
    write_stack("stack.tif", [draw([[31.2, 32.1, 10 * z]], (64, 64), rng) for z in heights])
    rows = "".join(f"{k};{z:.1f}\r\n".replace(".", ",") for k, z in enumerate(heights))
    Path("z.csv").write_text("\ufeffStep;Z\r\n" + rows)
    words = "zlut", "stack.tif", "-o", "z.nc", "--z-file", "z.csv", "--z-unit", "um"
    subpix(*words)
    with xarray.open_dataset("z.nc") as table:
        assert np.allclose(table.z, HEIGHTS / 10) and table.z.units == "um"
        assert table.radius[0] == 1 and table.profile.shape == (1, 25, table.radius.size)
    found = track(write_stack("in.tif", draw([[30.6, 31, 27.3]], (64, 64))), "--zlut", "z.nc")
    assert abs(found["z"][0, 0] - 2.73) < 0.003
    Path("z.csv").write_text("z\n1\n2\n3\n")
    assert "3 heights" in subpix(*words, "--force", status=2).log


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--beads beads.csv --roi 48", "a roi of 64 x 64"),
        ("--beads beads.csv --zlut-minradius 2", "zlut_minradius 1, not 2"),
        ("--beads beads.csv --downsample 1", "downsample 0, not 1"),
        ("--beads two.csv", "of 3 beads, not 2"),
        ("--beads swapped.csv", "list the beads in its order"),
    ],
)
def test_a_table_made_with_other_settings_is_refused(words, cause):
    Path("two.csv").write_text("x,y\n44,48\n125,45\n")
    Path("swapped.csv").write_text("x,y\n125,45\n44,48\n206,49\n")
    start_words = "track", record(wander(1)), "-o", "-", "--zlut", make_table()
    assert cause in subpix(*start_words, *words.split(), status=2).log


def test_a_damaged_table_is_refused():
    whole = make_table().read_bytes()
    words = "track", record(wander(1)), *LISTED, "-o", "-", "--zlut", "table.nc"
    for length in (0, 100, len(whole) // 2, len(whole) - 8):
        Path("table.nc").write_bytes(whole[:length])
        assert "cannot use table.nc" in subpix(*words, status=2).log


def test_a_table_of_qtrk_loads_once_its_heights_are_given():
    radii = 1 + np.arange(93) * 31 / 93
    distance = np.hypot(radii, HEIGHTS[:, None])
    rows = np.exp(-(radii**2) / (0.4 * HEIGHTS[:, None] ** 2)) / distance
    rows *= np.cos((distance - HEIGHTS[:, None]) * np.pi / 2)
    rows = (rows - rows.mean(1, keepdims=True)) / rows.std(1, keepdims=True)
    Path("t.radialzlut").write_bytes(np.int32([1, 25, 93]).tobytes() + np.float32(rows).tobytes())
    words = record(paths := wander(3)), *LISTED, "--zlut", "t.radialzlut"
    assert "lacks radii and heights" in subpix("track", *words, "-o", "-", status=2).log
    words += "--z-start", 16, "--z-step", 1
    assert "93 rings" in subpix("track", *words, "--roi", 80, "-o", "-", status=2).log
    assert np.abs(track(*words, "--roi", 64)["z"] - paths[..., 2]).max() < 0.5


def test_every_format_holds_the_same_traces():
    paths = list(wander(4))
    paths[2] = paths[2][:2]
    words = record(paths), *LISTED, "--zlut", make_table("--z-unit", "um"), "--dt", 0.5
    rows = track(*words)
    for ending in ("nc", "txt", "bin"):
        subpix("track", *words, "-o", f"out.{ending}")

    with xarray.open_dataset("out.nc") as data:
        assert data.x.dims == ("frame", "bead") and data.z.units == "um"
        assert np.allclose(xyz(data), xyz(rows), equal_nan=True)
        assert np.array_equal(data.flag, rows["flag"]) and rows["flag"][2, 2]

    text, info = np.loadtxt("out.txt"), np.loadtxt("out.txt.info.txt")
    assert np.array_equal(text[:, :2], np.arange(4)[:, None] * [1, 0.5])
    assert np.array_equal(text[:, 2:].reshape(4, 3, 3), xyz(rows), equal_nan=True)
    assert np.array_equal(info[:, 2:], rows["flag"])

    version, beads, columns, offset = np.fromfile("out.bin", "<i4", 4)
    assert (version, beads, columns) == (3, 3, 0)
    layout = "<u4, <f8, (3,3)<f4, 3<i4, 3<f4"
    frames = np.fromfile("out.bin", layout, offset=offset)
    assert np.array_equal(np.c_[frames["f0"], frames["f1"]], text[:, :2])
    assert np.allclose(frames["f2"], xyz(rows), equal_nan=True)
    assert np.array_equal(frames["f3"], rows["flag"]) and np.allclose(frames["f4"], rows["mean"])


def drifting(frames):
    """Beads whose regions and reference must be remembered, for the results to be the same."""
    own = wander(frames)
    own[:, 0] = own[0, 0]
    return own + np.arange(frames)[:, None, None] * [0.3, 0, 0]


def assert_same(path, whole):
    if path.endswith(".nc"):
        assert xarray.load_dataset(path).equals(xarray.load_dataset(whole))
    else:
        assert Path(path).read_bytes() == Path(whole).read_bytes()


@pytest.mark.parametrize("ending", ["csv", "nc", "txt", "bin"])
def test_a_full_disk_resumes_to_the_same_traces(ending):
    words = "track", record(drifting(80)), *LISTED, "--reference", 0, "-o"
    subpix(*words, f"whole.{ending}")
    limits = [(resource.RLIMIT_FSIZE, Path(f"whole.{ending}").stat().st_size * 4 // 5)]
    subpix(*words, f"out.{ending}", status=1, limits=limits)
    assert "resuming after frame" in subpix(*words, f"out.{ending}", "--resume").log
    assert_same(f"out.{ending}", f"whole.{ending}")


def test_a_killed_run_goes_on_from_its_checkpoint():
    record(paths := drifting(40))
    frames = [pgm(draw(beads)) for beads in paths]
    words = "track", "-", *LISTED, "--reference", 0, "-o"
    subpix(*words, "whole.csv", feed=b"".join(frames))
    process, waiting = start(*words, "out.csv"), iter(frames[:30])
    while not Path("out.csv.state").exists():
        process.stdin.write(next(waiting))
        process.stdin.flush()
        time.sleep(0.2)
    process.kill()
    finish(process, -9)
    # Only the first frame is compared, and the checkpoint makes the second needless.
    frames[1] = pgm(draw([]))
    subpix(*words, "out.csv", "--resume", feed=b"".join(frames))
    assert_same("out.csv", "whole.csv")
    assert not Path("out.csv.state").exists()


@pytest.mark.parametrize("ending", ["csv", "nc", "txt", "bin"])
def test_tables_and_traces_of_every_format_version_open(ending):
    """Each holds the first two frames of beads1.pgm, as that version wrote them.

    Positions have changed since, so they are measured again and not added to.
    """
    shutil.copytree(Path(__file__).parents[1] / "data", ".", dirs_exist_ok=True)
    words = "beads1.pgm", "--zlut", "zlut1.nc"
    done = subpix("track", *words, "-o", f"traces1.{ending}", "--resume")
    assert "from a version whose results differ" in done.log
    assert np.allclose(track(*words)["z"][:, 0], [9, 10, 11, 12, 13], atol=0.05)
