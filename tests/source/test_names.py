"""What the names of a recording's files say about its order, its pairs and its lost frames."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import (
    converted,
    moving_frames,
    position,
    read_csv,
    shifts_by_pair,
    subpix,
    write_folder,
)


def write_named(names):
    """Writes a frame for each name. A dash stands for one that was lost."""
    names = names.split()
    kept = [k for k, name in enumerate(names) if name != "-"]
    frames = moving_frames(len(names))[kept]
    write_folder("in", frames, [f"{names[k]}.tif" for k in kept])
    return frames


def measured(*words, status=0):
    done = subpix("piv", *words, "-o", "-", status=status)
    return list(shifts_by_pair(read_csv(done.out)).values()), done.log


def steps(*firsts):
    return [position(first + 1) - position(first) for first in firsts]


@pytest.mark.parametrize(
    "names",
    [
        "t0.0 t0.05 t0.1 t0.15 t0.2",
        "t0 t0.5 t1 t1.5 t2",
        "0.25s 0.5s 0.75s 1s 1.25s",
        "t0.98 t0.99 t1.00 t1.01",
        "r1.8 r1.9 r1.10 r1.11",
        "f f(2) f(3) f(4)",
        "f f-1 f-2 f-3",
        "f.ome f_1.ome f_2.ome",
        "f0 f5 f10 f15 f20",
        "f1 f10 f20 f30 f40",
        "ms0 ms33 ms67 ms100 ms133",
        "10_58 10_59 11_00 11_01 11_02",
        "f1_t33 f2_t70 f3_t99 f4_t140",
    ],
)
def test_an_unbroken_sequence_is_read_in_order_and_loses_no_pair(names):
    frames = write_named(names)
    assert np.array_equal(converted("in")[0], frames)
    assert measured("in")[0] == steps(*range(len(frames) - 1))


@pytest.mark.parametrize(
    ("names", "firsts"),
    [
        ("f0 f1 f2 - f4 f5", (0, 1, 4)),
        ("f0 f1 - f3 - f5", (0,)),
        ("f0 f10 - f30 f40", (0, 3)),
        ("t0.0 t0.05 - t0.15 t0.2", (0, 3)),
        ("ms0 ms33 ms67 - ms133 ms167", (0, 1, 4)),
        ("f - f_2 f_3", (2,)),
        ("average f1 f2 f3", (1, 2)),
        ("r1_5 r1_6 r1_7 r2_5 r2_6 r2_7", (0, 1, 3, 4)),
    ],
)
def test_a_pair_across_a_jump_is_left_out_and_no_frame_is(names, firsts):
    frames = write_named(names)
    found, log = measured("in", status=3)
    assert found == steps(*firsts) and "the numbering jumps" in log
    assert np.array_equal(converted("in")[0], frames)


def test_a_shell_that_lists_10_before_2_makes_no_false_pair():
    write_folder("in", moving_frames(12))
    found, _ = measured(*sorted(map(str, Path("in").iterdir())), status=3)
    assert found == steps(0, 10, *range(2, 9))


@pytest.mark.parametrize(
    ("names", "firsts", "status"),
    [
        ("f10 f11 f12 - f14 f15", (0, 4), 3),
        ("f10 f11 - f13 f14 f15", (0, 4), 3),
        ("f10 f11 f12 - - f15 f16 f17", (0, 6), 3),
        ("f14 f15 f24 f25 f34 f35", (0, 2, 4), 0),
        ("A_8 B_8 A_9 B_9 A_10 B_10", (0, 2, 4), 0),
        ("camA8 camB8 camA9 - camA10 camB10 - camB11 camA12 camB12", (0, 4, 8), 3),
        ("r1_1 r1_2 r2_1 r2_2 r3_1 r3_2 z", (0, 2, 4), 0),
    ],
)
def test_alternate_pairs_stay_together(names, firsts, status):
    write_named(names)
    assert measured("in", "--pairs", "alternate", status=status)[0] == steps(*firsts)


@pytest.mark.parametrize(
    ("names", "options", "cause"),
    [
        ("A_1 B_1 A_2 B_2 A_3 B_3", "", "--pairs alternate"),
        ("A_1 B_1 A_2 B_2 A_3 B_3 mask", "", "--pairs alternate"),
        ("r1_1 r1_2 r2_1 r2_2 r3_1 r3_2 z", "", "in/z.tif is not"),
        ("dark r1_1 r1_2 r2_1 r2_2 r3_1 r3_2", "--pairs alternate", "in/dark.tif is not"),
        ("dark f3 f4 f5 f6", "--pairs alternate", "in/dark.tif"),
        ("t1.9 t1.11 t1.12", "", "name the files in order"),
        ("z-2 z-1 z0 z1", "", "negative"),
    ],
)
def test_names_that_leave_a_doubt_are_refused(names, options, cause):
    write_named(names)
    assert cause in subpix("piv", "in", *options.split(), "-o", "-", status=2).log


def test_a_lone_file_of_another_format_is_no_frame():
    frames = write_named("f0 f1 f2")
    with h5py.File("in/f3.h5", "w") as file:
        file["result"] = frames
    assert np.array_equal(converted("in")[0], frames)


def test_a_folder_of_files_and_their_previews_is_refused():
    for k, frame in enumerate(write_named("f0 f1 f2")):
        with h5py.File(f"in/f{k}.h5", "w") as file:
            file["frame"] = frame
    assert "different formats" in subpix("convert", "in", "-o", "out.tif", status=2).log
