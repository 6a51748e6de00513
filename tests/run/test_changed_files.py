"""Resuming, merging and reading notes, after inputs or outputs have changed."""

import os
import resource
import shutil
from pathlib import Path

import mrcfile
import numpy as np
import pytest
import tifffile
import yaml
from helpers import moving_frames, read_csv, subpix, write_folder, write_stack

FRAMES = moving_frames(9, (96, 128))
FORCE = "force", "t.csv", "-o", "-", "--tether-length", 2, "--bead-radius", 0.5, "--exposure", 0.02

RUNS = [
    "piv in.tif -o out.csv",
    "piv in.tif -o out.nc --pairs alternate",
    "piv in.tif -o out.vec",
    "piv in.tif -o out.nc --ensemble",
    "track in.tif -o out.bin",
    "shift in.tif --by 1,1 -o out.mrcs",
    "align in.tif -o out.tif --drift drift.csv",
    "align in.tif --each -o out",
]


def written():
    paths = [path for path in Path().rglob("*") if path.is_file() and path.name != "in.tif"]
    return {path: path.read_bytes() for path in paths}


@pytest.mark.parametrize("words", RUNS)
def test_a_finished_run_is_accepted_until_one_pixel_changes(words):
    words = *words.split(), "--resume"
    write_stack("in.tif", FRAMES)
    subpix(*words)
    before = written()
    assert "complete already" in subpix(*words).log
    os.utime("in.tif", (0, 0))
    assert "complete already" in subpix(*words).log
    frames = FRAMES.copy()
    frames[1, 50, 60] ^= 1
    write_stack("in.tif", frames)
    assert "frames of in.tif have changed" in subpix(*words, status=2).log
    assert written() == before


@pytest.mark.parametrize("name", ["out.csv", "out.nc"])
def test_a_stopped_run_goes_on_with_a_copy_and_then_knows_all_its_frames(name):
    frames = moving_frames(30, (160, 192))
    subpix("piv", write_stack("in.tif", frames), "-o", "whole" + name)
    limit = Path("whole" + name).stat().st_size // 2
    subpix("piv", "in.tif", "-o", name, status=1, limits=[(resource.RLIMIT_FSIZE, limit)])
    shutil.copyfile("in.tif", "copy.tif")
    assert "resuming after" in subpix("piv", "copy.tif", "-o", name, "--resume").log
    assert Path(name).stat().st_size == Path("whole" + name).stat().st_size
    assert "complete already" in subpix("piv", "copy.tif", "-o", name, "--resume").log
    frames[27, 80, 90] ^= 1
    write_stack("copy.tif", frames)
    assert "have changed" in subpix("piv", "copy.tif", "-o", name, "--resume", status=2).log


def test_records_whose_frames_cannot_be_compared_are_measured_again():
    """A run that is killed has written more than its notes cover."""
    words = "piv", write_stack("in.tif", FRAMES), "-o", "out.csv", "--background", "off"
    subpix(*words)
    path = Path("out.csv.meta.yaml")
    notes = yaml.safe_load(path.read_text())
    path.write_text(yaml.safe_dump(notes | {"last_job": "unknown", "frames_checksum": "0"}))
    frames = FRAMES.copy()
    frames[1, 20:70] = 0
    write_stack("in.tif", frames)
    subpix(*words, "--resume")
    assert Path("out.csv").read_text() == subpix(*words[:3], "-", *words[4:]).out


@pytest.mark.parametrize(
    ("words", "shape"),
    [
        ("piv in.tif -o out.csv --mask", (8, 96, 128)),
        ("align in.tif -o out.tif --gain", (96, 128)),
        ("align in.tif --each -o out --dark", (96, 128)),
    ],
)
def test_one_pixel_of_another_input_is_noticed(words, shape):
    write_stack("in.tif", FRAMES)
    image = np.full(shape, "gain" in words, "u1")
    words = *words.split(), write_stack("other.tif", image), "--resume"
    subpix(*words)
    image.reshape(-1, 96, 128)[len(shape) - 2, 20, 30] += 1
    write_stack("other.tif", image)
    assert f"another {words[-3][2:]} file" in subpix(*words, status=2).log


@pytest.mark.parametrize(
    "words", ["shift in --by 1,1 -o out.tif", "align in -o out.tif", "piv in -o out.vtk"]
)
def test_a_finished_run_still_reports_what_it_skipped(words):
    write_folder("in", FRAMES)
    Path("in/3.tif").write_text("damaged")
    for _ in range(2):
        log = subpix(*words.split(), "--resume", status=3).log
    assert "complete already" in log and "1 frame skipped" in log


def test_a_calibration_is_made_again():
    subpix("synth", "focus", "-o", "s")
    words = "calibrate", "s/stack.tif", "-o", "line.yaml", "--resume", "--z-start", 0, "--z-step"
    subpix(*words, 1)
    before = Path("line.yaml").read_text()
    subpix(*words, 1)
    assert "z_step '1', not '2'" in subpix(*words, 2, status=2).log
    assert Path("line.yaml").read_text() == before


def test_a_movie_that_has_grown_is_aligned_again():
    Path("in").mkdir()
    mrcfile.write("whole.mrc", FRAMES.astype("u2"))
    whole = Path("whole.mrc").read_bytes()
    words = "align", "in", "--each", "-o", "out", "--drift", "out", "--plot", "out", "--resume"
    Path("in/a.mrc").write_bytes(whole[: len(whole) // 2])
    for _ in range(2):
        assert "1 frame skipped" in subpix(*words, status=3).log
    Path("in/a.mrc").write_bytes(whole)
    assert "has grown" in subpix(*words).log
    assert len(read_csv("out/a.csv", "frame,dx,dy,score,flag")) == len(FRAMES)
    mrcfile.write("in/a.mrc", moving_frames(12, (96, 128))[::-1].astype("u2"), overwrite=True)
    assert "differs" in subpix(*words, status=2).log


def test_resuming_keeps_a_plot_of_another_origin():
    words = "piv", write_stack("in.tif", FRAMES), "-o", "out.csv", "--resume", "--plot"
    Path("kept.png").write_text("precious")
    assert "kept.png exists" in subpix(*words, "kept.png", status=2).log
    assert Path("kept.png").read_text() == "precious"
    subpix(*words, "own.png")
    assert "complete already" in subpix(*words, "own.png").log


def test_outputs_that_are_moved_together_stay_finished():
    Path("day/plots").mkdir(parents=True)
    write_stack("in.tif", FRAMES)
    words = "align in.tif -o {0}/sum.tif --aligned {0}/all.tif --plot {0}/plots/p.png --resume"
    subpix(*words.format("day").split())
    os.rename("day", "moved")
    assert "complete already" in subpix(*words.format("moved").split()).log


@pytest.fixture
def track():
    subpix("synth", "beads", "-o", "b", "--frames", 60)
    words = "track", "b/recording.tif", "--beads", "b/beads.csv", "--dt", 0.02
    subpix(*words, "-o", "t.csv", "--scale", 0.1, "--length-unit", "um")
    return words


def test_the_notes_of_a_replaced_table_are_not_used(track):
    Path("t.csv").write_text(subpix(*track, "-o", "-").out)
    log = subpix(*FORCE, status=2).log
    assert "t.csv.meta.yaml" in log and "no physical unit" in log
    words = *track, "-o", "t.csv", "--scale", 0.1, "--length-unit", "um", "--resume"
    assert "not the file that" in subpix(*words, status=2).log


def test_a_table_that_a_spreadsheet_has_saved_keeps_its_notes(track):
    wanted, text = subpix(*FORCE, status=(0, 3)).out, Path("t.csv").read_text()
    saved = text.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    Path("t.csv").write_bytes(saved.encode("utf-8-sig"))
    assert subpix(*FORCE, status=(0, 3)).out == wanted


def test_shift_does_not_trust_the_scale_of_replaced_drift():
    words = "align", write_stack("in.tif", FRAMES), "--drift"
    subpix(*words, "d.csv", "-o", "a.tif", "--scale", 10)
    Path("d.csv").write_text(subpix(*words, "-", "-o", "b.tif").out)
    words = "shift", "in.tif", "--shifts", "d.csv", "-o", "out.tif"
    for scale in (), ("--scale", 10):
        assert "has changed since its notes" in subpix(*words, *scale, status=2).log


def shard(words, index, *more, **options):
    return subpix(*words.split(), "--shard", f"{index}/2", *more, **options)


@pytest.mark.parametrize(
    "words", ["piv in.tif -o p.csv", "piv in.tif -o p.nc", "shift in.tif --by 1,0 -o p.tif"]
)
def test_a_damaged_or_repeated_shard_is_refused(words):
    write_stack("in.tif", FRAMES)
    whole = Path(words.split()[-1])
    first, second = (Path(f"p.{index}{whole.suffix}") for index in range(2))
    for index in range(2):
        shard(words, index)
    data = bytearray(second.read_bytes())
    data[-len(data) // 4] ^= 1
    second.write_bytes(data)
    assert f"{second} is damaged" in subpix("merge", whole, status=2).log
    assert "has changed" in shard(words, 1, "--resume", status=2).log
    shard(words, 1, "--force")
    for ending in "", ".done":
        shutil.copyfile(f"{second}{ending}", f"{first}{ending}")
    assert "copy of shard 1" in subpix("merge", whole, status=2).log
    shard(words, 0, "--force")
    subpix("merge", whole)
    os.utime("in.tif", (0, 0))
    assert "complete already" in subpix(*words.split(), "--resume").log


def test_shards_of_other_shifts_or_versions_are_refused():
    write_stack("in.tif", FRAMES)
    words = "shift in.tif --shifts by.csv -o p.tif"
    for index, row in enumerate(["1,0\n", "2,0\n"]):
        Path("by.csv").write_text("dx,dy\n" + len(FRAMES) * row)
        shard(words, index)
    assert "p.1.tif is of another run" in subpix("merge", "p.tif", status=2).log
    shard(words, 0, "--force")
    path = Path("p.0.tif.meta.yaml")
    notes = path.read_text()
    path.write_text(yaml.safe_dump(yaml.safe_load(notes) | {"subpix_version": "0.2.0"}))
    assert "0.2.0" in subpix("merge", "p.tif", status=2).log
    path.write_text(notes)
    subpix("merge", "p.tif")
    assert np.allclose(tifffile.imread("p.tif"), np.roll(FRAMES, 2, 2), atol=0.01)
