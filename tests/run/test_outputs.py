"""A run's files are declared: none is lost, read as a frame, or mixed with another run's."""

import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from helpers import (
    finish,
    measure,
    moving_frames,
    pgm,
    read_csv,
    shifts_by_pair,
    start,
    subpix,
    wait_until,
    write_folder,
    write_stack,
)

FRAMES = moving_frames(6)
BLANK = np.zeros_like(FRAMES[0])


def names(pattern="*"):
    return sorted(path.name for path in Path().glob(pattern))


@pytest.mark.parametrize(
    "words",
    [
        "align in -o in/sum.tif",
        "align in -o sum.tif --aligned in/all.mrcs",
        "align in --each -o in --image-format mrc",
        "shift in --by 1,1 -o in/../in/moved.tif",
        "convert in -o in/all.tif",
        "piv in -o out.csv --plot in/field.png",
        "piv in/0.tif in/1.tif --mask in2 -o out.csv --plot in2/field.png",
    ],
)
def test_no_image_is_written_into_an_input_folder(words):
    write_folder("in", FRAMES)
    write_folder("in2", [BLANK])
    assert "input folder" in subpix(*words.split(), "--force", status=2).log
    assert len(os.listdir("in")) == 6 and names() == ["in", "in2"]


def test_a_table_may_be_written_into_the_input_folder():
    write_folder("in", FRAMES)
    for _ in range(2):
        subpix("piv", "in", "-o", "in/out.csv", "--force")
    assert len(shifts_by_pair(read_csv("in/out.csv"))) == 5


def test_an_earlier_result_is_not_taken_for_a_frame():
    write_folder("in", FRAMES)
    subpix("align", *sorted(Path("in").iterdir()), "-o", "in/sum.tif")
    for inputs in ["in"], sorted(Path("in").glob("*.tif")):
        assert "sum.tif is a result" in subpix("align", *inputs, "-o", "again.tif", status=2).log


def test_a_folder_of_results_is_a_recording():
    Path("moved").mkdir()
    write_stack("in.tif", FRAMES[:1])
    for k in range(3):
        subpix("shift", "in.tif", "--by", f"{2 * k},0", "-o", f"moved/{k}.tif")
    assert shifts_by_pair(measure("moved")) == {0: 2, 1: 2}


@pytest.mark.parametrize("option", ["--mask", "--background"])
@pytest.mark.parametrize("name", ["a.tif", "z.tif"])
@pytest.mark.parametrize("listed", [False, True])
def test_another_input_among_the_frames_is_left_out(option, name, listed):
    write_folder("in", FRAMES[:4], [f"f{k}.tif" for k in range(4)])
    write_stack(f"in/{name}", BLANK)
    inputs = sorted(Path("in").iterdir()) if listed else ["in"]
    assert shifts_by_pair(measure(*inputs, option, f"./in/{name}")) == {0: 1, 1: 2, 2: 3}


def test_a_numbered_frame_cannot_be_the_mask_too():
    write_folder("in", FRAMES)
    assert "mask file" in subpix("piv", "in", "--mask", "in/2.tif", "-o", "-", status=2).log


@pytest.mark.parametrize(
    "words",
    [
        "piv in.tif -o kept.csv --config kept.csv",
        "piv in.tif -o out.csv --statistics kept.csv --config kept.csv",
        "piv in.tif -o linked.csv --config kept.csv",
        "piv in.tif -o new.csv --config new.csv.meta.yaml",
        "align in.tif --each -o . --drift . --config in.csv",
    ],
)
def test_no_output_replaces_an_input(words):
    write_stack("in.tif", FRAMES)
    for name in "kept.csv", "in.csv", "new.csv.meta.yaml":
        Path(name).write_text("threads: 1\n")
    os.link("kept.csv", "linked.csv")
    before = {name: Path(name).read_bytes() for name in names()}
    assert "write elsewhere" in subpix(*words.split(), "--force", status=2).log
    assert {name: Path(name).read_bytes() for name in names()} == before


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("piv - -o out.csv", "piv in.tif -o out.csv"),
        ("piv - -o out.vec", "piv in.tif -o out.vec"),
        ("piv - -o a.csv --statistics out.nc", "track in.tif -o out.nc"),
        ("piv - -o a.csv --plot out.png", "align in.tif -o b.tif --plot ./out.png"),
        ("align - -o a.tif --drift out.csv", "align in.tif -o b.tif --drift out.csv"),
        ("zlut - -o out.nc --z-start 0 --z-step 1", "piv in.tif -o out.nc"),
    ],
)
def test_two_runs_share_no_output_even_before_it_exists(first, second):
    write_stack("in.tif", FRAMES)
    waiting = start(*first.split())
    waiting.stdin.write(pgm(FRAMES[0]))
    waiting.stdin.flush()
    outputs = sum(word.startswith(("a.", "out.")) for word in first.split())
    wait_until(lambda: len(names(".subpix-lock-*")) == outputs)
    assert "another run" in subpix(*second.split(), "--force", status=2).log
    finish(waiting, status=(0, 2), feed=b"".join(map(pgm, FRAMES[1:])))
    assert not names(".*")


def test_force_removes_the_earlier_files_of_each_pair():
    words = "piv", write_stack("in.tif", FRAMES), "-o", "out.vec"
    subpix(*words)
    Path("out_notes.vec").write_text("the user's own")
    assert "exists" in subpix(*words, "--frames", ":2", status=2).log
    subpix(*words, "--frames", "2:5", "--force")
    assert names("*.vec") == ["out_000002.vec", "out_000003.vec", "out_notes.vec"]
    subpix(*words, "--frames", ":2", "--force")
    assert names("*.vec") == ["out.vec", "out_notes.vec"]
    subpix(*words, "--frames", ":3", "--force")
    assert names("*.vec") == ["out_000000.vec", "out_000001.vec", "out_notes.vec"]


def test_force_spares_numbered_files_that_no_run_wrote():
    Path("out_000099.txt").write_text("precious")
    subpix("piv", write_stack("in.tif", FRAMES), "-o", "out.txt", "--force")
    assert Path("out_000099.txt").read_text() == "precious"


def test_a_forced_run_that_is_killed_leaves_nothing_of_the_earlier_one():
    sides = "-o", "out.csv", "--statistics", "mean.csv", "--plot", "field.png"
    subpix("piv", write_stack("in.tif", FRAMES), *sides)
    process = start("piv", "-", *sides, "--scale", 2, "--force")
    process.stdin.write(b"".join(map(pgm, FRAMES[:3])))
    process.stdin.flush()
    notes = Path("out.csv.meta.yaml")
    wait_until(lambda: not Path("field.png").exists() and notes.exists())
    process.kill()
    process.communicate()
    assert names("[!.]*") == ["in.tif", "out.csv", "out.csv.meta.yaml"]
    assert 'scale: "2"' in notes.read_text()


def test_a_stack_that_replaces_a_sum_does_not_keep_its_notes():
    subpix("align", write_stack("in.tif", FRAMES), "-o", "out.tif")
    subpix("convert", "in.tif", "-o", "out.tif", "--force")
    assert names() == ["in.tif", "out.tif"] and np.array_equal(tifffile.imread("out.tif"), FRAMES)


@pytest.mark.parametrize("threads", [1, 3, 8])
def test_writer_threads_keep_the_order_of_records(threads):
    words = write_stack("in.tif", moving_frames(13, (280, 280))), "--passes", 16
    subpix("piv", *words, "-o", "out.csv", "--threads", threads)
    rows = read_csv("out.csv")
    assert np.array_equal(rows["pair"], np.repeat(range(12), 34 * 34))
    assert list(shifts_by_pair(rows).values()) == [1, 2, 3] * 4
