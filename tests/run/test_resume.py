"""Runs that end early lose nothing, and go on to the same result."""

import os
import resource
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import xarray
from helpers import (
    finish,
    moving_frames,
    pgm,
    read_csv,
    start,
    subpix,
    wait_until,
    write_folder,
    write_stack,
)

FRAMES = moving_frames(40, (160, 192))
ROWS = 9 * 11


@pytest.fixture(params=["csv", "nc"])
def out(request):
    """The name to write to. An unbroken run's result is beside it."""
    subpix("piv", write_stack("in.tif", FRAMES), "-o", f"whole.{request.param}")
    return Path(f"out.{request.param}")


def whole_pairs(path):
    """How many pairs the file holds, each the same as in the unbroken run."""
    whole = path.with_stem("whole")
    if path.suffix == ".csv":
        assert whole.read_bytes().startswith(path.read_bytes()) and len(read_csv(path)) % ROWS == 0
        return len(read_csv(path)) // ROWS
    with xarray.open_dataset(path) as data, xarray.open_dataset(whole) as wanted:
        assert data.equals(wanted.isel(pair=slice(data.sizes["pair"])))
        return data.sizes["pair"]


def size_of(path):
    return path.stat().st_size if path.exists() else 0


def test_kill_at_any_moment(out):
    words = "piv", "in.tif", "-o", out, "--resume", "--threads", 1
    for share in (0, 0.001, 0.2, 0.21, 0.5, 0.8):
        process, size = start(*words), share * size_of(out.with_stem("whole"))
        wait_until(lambda process=process, size=size: size_of(out) >= size or process.poll())
        process.kill()
        process.communicate()
    subpix(*words)
    assert whole_pairs(out) == 39
    assert "complete already" in subpix(*words).log and whole_pairs(out) == 39


def test_a_file_cut_anywhere_is_completed_without_redoing_the_rest(out):
    subpix("piv", "in.tif", "-o", out)
    whole = out.read_bytes()
    header = [0, 5, 41, 42] if out.suffix == ".csv" else []
    for length in [*header, *np.random.default_rng(2).integers(4000, len(whole), 6)]:
        out.write_bytes(whole[:length])
        log = subpix("piv", "in.tif", "-o", out, "--resume").log
        assert whole_pairs(out) == 39
        assert int(log.split(" pair")[-3].split()[-1]) <= 41 - 39 * length // len(whole)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_a_valid_file(out, number):
    process = start("piv", "-", "-o", out)
    process.stdin.write(b"".join(map(pgm, FRAMES[:21])) + pgm(FRAMES[21])[:999])
    process.stdin.flush()
    wait_until(lambda: size_of(out) > 0.3 * size_of(out.with_stem("whole")))
    process.send_signal(number)
    process.wait(60)
    assert "--resume" in finish(process, 128 + number).log and "skipp" not in process.log
    assert 10 < whole_pairs(out) <= 20
    subpix("piv", "-", "-o", out, "--resume", feed=b"".join(map(pgm, FRAMES)))
    assert whole_pairs(out) == 39


def test_a_full_disk_keeps_what_was_written(out):
    limits = [(resource.RLIMIT_FSIZE, size_of(out.with_stem("whole")) // 2)]
    done = subpix("piv", "in.tif", "-o", out, status=1, limits=limits)
    assert f"cannot write {out}" in done.log and "make room" in done.log
    assert 15 < whole_pairs(out) < 20
    subpix("piv", "in.tif", "-o", out, "--resume", "--threads", 3, "--queue-depth", 2)
    assert whole_pairs(out) == 39


def test_a_closed_pipe_or_full_device_ends_the_run():
    words = "piv", write_stack("in.tif", FRAMES), "-o", "-"
    process = start(*words)
    process.stdout.readline()
    process.stdout.close()
    assert "standard output: Broken pipe" in finish(process, 1).log
    with open("/dev/full", "w") as full:
        assert "No space left" in subpix(*words, status=1, stdout=full).log


@pytest.mark.parametrize(
    ("words", "difference"),
    [
        ("in.tif --overlap 0.75", "overlap '0.5', not '0.75'"),
        ("in.tif --passes 64,32", "passes '64,32,32', not '64,32'"),
        ("in.tif --pairs alternate", "pairs 'consecutive'"),
        ("in.tif --scale 2", "scale 'none', not '2'"),
        ("in.tif --frames 1:", "frames '0:'"),
        ("other.tif", "the input other.tif"),
        ("in.tif other.tif", "did not include other.tif"),
    ],
)
def test_other_settings_or_inputs_are_refused(out, words, difference):
    write_stack("other.tif", FRAMES[::-1])
    whole = out.with_stem("whole")
    before = whole.read_bytes()
    assert difference in subpix("piv", *words.split(), "-o", whole, "--resume", status=2).log
    assert whole.read_bytes() == before


def test_a_file_that_is_not_ours_is_left_alone(out):
    out.write_text("my,own\n1,2\n")
    assert "cannot resume" in subpix("piv", "in.tif", "-o", out, "--resume", status=2).log
    assert out.read_text() == "my,own\n1,2\n"


def test_an_edited_csv_is_left_alone():
    subpix("piv", write_stack("in.tif", FRAMES[:5]), "-o", "out.csv")
    lines = Path("out.csv").read_text().splitlines(keepends=True)
    edited = "".join(lines[:7] + lines[8:])
    Path("out.csv").write_text(edited)
    assert "line 100" in subpix("piv", "in.tif", "-o", "out.csv", "--resume", status=2).log
    assert Path("out.csv").read_text() == edited


def test_a_netcdf_file_resumes_with_a_new_attribute_but_not_a_new_variable():
    netcdf = pytest.importorskip("netCDF4")
    subpix("piv", write_stack("in.tif", FRAMES), "-o", "whole.nc")
    out = Path("out.nc")
    subpix("piv", "in.tif", "-o", out, status=1, limits=[(resource.RLIMIT_FSIZE, 30000)])
    with netcdf.Dataset(out, "a") as data:
        data.setncatts(
            {"operator": "a long remark " * 9, "gains": np.int16([1, 2, 3]), "rate": 0.5}
        )
    subpix("piv", "in.tif", "-o", out, "--resume")
    assert whole_pairs(out) == 39
    with netcdf.Dataset(out, "a") as data:
        data.createVariable("time", "f8", ["pair"])
    before = out.read_bytes()
    assert "its variables" in subpix("piv", "in.tif", "-o", out, "--resume", status=2).log
    assert out.read_bytes() == before


def test_a_moved_recording_with_a_skipped_frame_resumes():
    write_folder("in", FRAMES[:16])
    Path("in/3.tif").write_text("damaged")
    words = "-o", "out.csv", "--pairs", "alternate", "--frames", "1:"
    subpix("piv", "in", *words, status=3)
    whole = Path("out.csv").read_bytes()
    Path("out.csv").write_bytes(whole[: len(whole) * 6 // 10])
    os.rename("in", "moved")
    assert "lacks 1 earlier" in subpix("piv", "moved", *words, "--resume", status=3).log
    assert Path("out.csv").read_bytes() == whole
    os.remove("moved/15.tif")
    assert "moved (15 files" in subpix("piv", "moved", *words, "--resume", status=2).log


def test_two_runs_cannot_write_one_file(out):
    first = start("piv", "-", "-o", out)
    first.stdin.write(b"".join(map(pgm, FRAMES[:20])))
    first.stdin.flush()
    wait_until(lambda: size_of(out) > 0)
    assert "another run" in subpix("piv", "in.tif", "-o", out, "--force", status=2).log
    finish(first, feed=b"".join(map(pgm, FRAMES[20:])))
    assert whole_pairs(out) == 39


@pytest.mark.parametrize("name", ["format1.csv", "format1.nc"])
def test_resuming_a_flow_field_of_format_1_mixes_no_old_results_with_new(name):
    """Each holds the first two pairs of format1.pgm, as that version wrote them."""
    shutil.copytree(Path(__file__).parents[1] / "data", ".", dirs_exist_ok=True)
    done = subpix("piv", "format1.pgm", "-o", name, "--passes", 16, "--resume")
    assert f"starting {name} again" in done.log and "4 pairs in" in done.log
    if name.endswith(".csv"):
        shifts = read_csv(name)["u"].reshape(4, -1)
    else:
        shifts = xarray.load_dataset(name).u.values.reshape(4, -1)
    assert np.median(shifts, 1).round().tolist() == [1, 2, 3, 1]


def test_finished_results_of_format_1_stay_as_they_are():
    """Version 0.2.0 made them from format1.pgm, with these commands."""
    shutil.copytree(Path(__file__).parents[1] / "data", ".", dirs_exist_ok=True)
    results = "finished1.csv", "sum1.tif", "sum1.csv"
    before = [Path(name).read_bytes() for name in results]
    for words in "piv -o finished1.csv --passes 16", "align -o sum1.tif --drift sum1.csv":
        assert "complete already" in subpix(*words.split(), "format1.pgm", "--resume").log
    assert [Path(name).read_bytes() for name in results] == before
