"""Runs that are split with --shard, and joined again."""

import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
import xarray as xr
from helpers import moving_frames, subpix, write_folder, write_stack

PIV = "piv", "in", "--passes", 32


@pytest.fixture
def frames():
    write_folder("in", moving_frames(11))


def run_shards(count, *words, **options):
    return [subpix(*words, "--shard", f"{i}/{count}", **options) for i in range(count)]


def text_of(path):
    return Path(path).read_text()


@pytest.mark.parametrize(
    ("count", "words"),
    [
        (3, ()),
        (2, ("--pairs", "alternate", "--frames", "1:")),
        (4, ("--gap", 2, "--background", "min", "--frames", "2:10")),
        (7, ("--frames", ":4")),
    ],
)
def test_shards_hold_the_rows_of_one_run(frames, count, words):
    subpix(*PIV, *words, "-o", "one.csv")
    run_shards(count, *PIV, *words, "-o", "part.csv")
    subpix("merge", "part.csv")
    subpix("merge", *sorted(Path().glob("part.?.csv"), reverse=True), "-o", "listed.csv")
    assert text_of("one.csv") == text_of("part.csv") == text_of("listed.csv")
    assert text_of("one.csv.meta.yaml") == text_of("part.csv.meta.yaml")


def test_netcdf_shards_merge_into_a_file_that_resumes(frames):
    subpix(*PIV, "-o", "one.nc")
    run_shards(3, *PIV, "-o", "part.nc")
    subpix("merge", "part.nc", "-o", "all.nc")
    assert xr.load_dataset("all.nc").identical(xr.load_dataset("one.nc"))
    assert "complete already" in subpix(*PIV, "-o", "all.nc", "--resume").log
    assert "must" in subpix("merge", "part.nc", "-o", "all.csv", status=2).log
    assert "--force" in subpix("merge", "part.nc", "-o", "all.nc", status=2).log
    assert (
        "also the input" in subpix("merge", "part.nc", "-o", "part.1.nc", "--force", status=2).log
    )


def test_missing_unfinished_and_foreign_shards_are_named(frames):
    words = *PIV, "-o", "part.csv"
    assert "no finished shard" in subpix("merge", "part.csv", status=2).log
    run_shards(4, *words)
    whole = text_of("part.2.csv")
    Path("part.2.csv").write_text(whole[:-40])
    assert "part.2.csv is missing, cut short" in subpix("merge", "part.csv", status=2).log
    for path in "part.2.csv.done", "part.0.csv", "part.0.csv.done":
        os.remove(path)
    log = subpix("merge", "part.csv", status=2).log
    assert "(part.0.csv) is missing" in log and "(part.2.csv) is unfinished" in log
    assert "shard '2/4'" in subpix(*words, "--shard", "2/3", "--resume", status=2).log
    run_shards(4, *words, "--resume")
    assert text_of("part.2.csv") == whole
    assert "part.1.csv" in subpix("merge", "part.0.csv", "part.2.csv", "-o", "x.csv", status=2).log
    subpix(*words, "--shard", "3/4", "--force", "--scale", 2)
    assert "its scale is '2'" in subpix("merge", "part.csv", status=2).log
    assert not Path("part.csv").exists()


def test_a_shard_that_loses_all_its_frames_is_finished(frames):
    Path("in/10.tif").write_bytes(b"")
    subpix(*PIV, "-o", "one.csv", "--frames", "8:", status=3)
    for shard, status in ("0/2", 0), ("1/2", 3):
        subpix(*PIV, "-o", "part.csv", "--frames", "8:", "--shard", shard, status=status)
    assert "lacks 1 record" in subpix("merge", "part.csv", status=3).log
    assert text_of("one.csv") == text_of("part.csv")


def test_beads_are_those_of_the_whole_recordings_first_frame():
    subpix("synth", "beads", "-o", "s", "--frames", 9)
    words = "track", "s/recording.tif", "--beads", "auto"
    assert "--no-follow" in subpix(*words, "-o", "part.csv", "--shard", "0/2", status=2).log
    subpix(*words, "--no-follow", "-o", "one.csv")
    run_shards(2, *words, "--no-follow", "-o", "part.csv")
    subpix("merge", "part.csv")
    assert text_of("one.csv") == text_of("part.csv")


def test_shifted_frames_merge_into_one_stack(frames):
    Path("by.csv").write_text("dx,dy\n" + "".join(f"{k / 4},1\n" for k in range(11)))
    words = "shift", "in", "--shifts", "by.csv"
    subpix(*words, "-o", "one.tif")
    run_shards(3, *words, "-o", "part.tif")
    subpix("merge", "part.tif")
    assert np.array_equal(tifffile.imread("one.tif"), tifffile.imread("part.tif"))


def test_movies_are_shared_out():
    movies = [write_stack(f"{name}.tif", moving_frames(3)) for name in "abc"]
    words = "align", *movies, "--each", "-o", "sums"
    subpix(*words, "--shard", "1/2")
    assert sorted(path.stem for path in Path("sums").glob("*.tif")) == ["b", "c"]
    run_shards(4, *words, "--resume")
    assert len(list(Path("sums").glob("*.tif"))) == 3


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("piv in -o p.csv --shard 2/2", "from 0"),
        ("piv in -o p.csv --shard 1", "I/N"),
        ("piv in -o p.csv --shard auto", "mpirun"),
        ("piv in -o - --shard 0/2", "extension"),
        ("piv - -o p.csv --shard 0/2", "save them first"),
        ("piv in -o p.vtk --shard 0/2", "merged"),
        ("piv in -o p.csv --shard 0/2 --ensemble", "together"),
        ("align in -o p.tif --shard 0/2", "each other"),
        ("zlut in -o p.nc --z-start 0 --z-step 1 --shard 0/2", "together"),
        ("force in -o p.csv --tether-length 1 --bead-radius 1 --shard 0/2", "together"),
    ],
)
def test_work_that_cannot_be_split_is_refused(frames, words, cause):
    assert cause in subpix(*words.split(), status=2).log
    assert os.listdir() == ["in"]
