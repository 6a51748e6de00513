"""Sequences: order, pairing, skipped frames, result files and what the terminal shows."""

import os
import re
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import xarray
import yaml
from helpers import (
    SUBPIX,
    converted,
    finish,
    measure,
    moving_frames,
    on_terminal,
    pgm,
    position,
    read_csv,
    shifts_by_pair,
    start,
    subpix,
    unsanitized,
    wait_until,
    write_folder,
    write_stack,
)


def expected(firsts, stride=1, gap=1):
    return {first // stride: position(first + gap) - position(first) for first in firsts}


def test_a_folder_is_read_in_natural_order():
    frames = moving_frames(6)
    names = ["f2.TIF", "F06.tiff", "f6b.tif", "f10.Tif", "f10 é.tif", "f100.tif"]
    names[3:5] = sorted(names[3:5])
    folder = Path(write_folder("my földer", frames, names))
    for stranger in ("._f2.tif", ".hidden.png", "notes.txt", "Thumbs.db", "clip.avi"):
        (folder / stranger).write_text("not an image")
    (folder / "nested.tif").mkdir()
    assert np.array_equal(converted(f"{folder}/")[0], frames)
    assert "holds no" in subpix("piv", folder / "nested.tif", "-o", "-", status=2).log


def test_all_kinds_of_input_make_one_sequence(device):
    frames = moving_frames(12)
    inputs = write_stack("a.tif", frames[:3]), "-", write_folder("folder", frames[7:])
    rows = measure(*inputs, "--device", device, feed=b"".join(map(pgm, frames[3:7])))
    assert shifts_by_pair(rows) == expected(range(11))


@pytest.mark.parametrize("piped", [False, True])
def test_pairs_gap_and_frames_in_seeded_combinations(piped):
    frames, random = moving_frames(23), np.random.default_rng(4)
    source = "-" if piped else write_stack("stack.tif", frames)
    for _ in range(12):
        stride, gap, first, end, depth, threads = random.integers(
            [1, 1, 0, 12, 1, 1], [3, 5, 7, 30, 6, 6]
        )
        rows = measure(
            *(source, "--pairs", ["consecutive", "alternate"][stride - 1], "--gap", gap),
            *("--frames", f"{first}:{end}", "--queue-depth", depth, "--threads", threads),
            feed=b"".join(map(pgm, frames)) if piped else None,
        )
        assert shifts_by_pair(rows) == expected(
            range(first, min(end, 23) - gap, stride), stride, gap
        )
        assert (np.diff(rows["pair"]) >= 0).all()


def test_velocity_allows_for_the_gap():
    rows = measure(write_stack("stack.tif", moving_frames(4)), "--gap", 3, "--dt", 0.5)
    assert shifts_by_pair(rows) == {0: 4}


@pytest.mark.parametrize(
    ("names", "choice"),
    [
        ("Jet_01A Jet_01B Jet_02A Jet_02B", "alternate"),
        ("x9_a x9_b x10_a x10_b", "alternate"),
        ("A001_1 A001_2 A002_1 A002_2", "alternate"),
        ("frame_0 frame_1 frame_2 frame_3", "consecutive"),
        ("frame_1 frame_2 frame_3 frame_4", "consecutive"),
        ("k09 k10 k11 k12", "consecutive"),
        ("a b c d", "consecutive"),
    ],
)
def test_names_choose_the_pairing(names, choice):
    names = [f"{name}.tif" for name in names.split()]
    done = subpix("piv", write_folder("in", moving_frames(4), names), "-o", "-")
    assert f"{choice} pairs, starting with in/{names[0]} and in/{names[1]}" in done.log
    stride = 2 if choice == "alternate" else 1
    assert shifts_by_pair(read_csv(done.out)) == expected(range(0, 3, stride), stride)


@pytest.mark.parametrize("lost", [0, 3, 4, 9])
def test_a_lost_partner_does_not_shift_later_pairs(lost):
    names = [f"run{k // 2}{'AB'[k % 2]}.tif" for k in range(10)]
    os.remove(Path(write_folder("in", moving_frames(10), names), names[lost]))
    done = subpix("piv", "in", "-o", "-", status=3)
    assert f"the partner of in/{names[lost ^ 1]}" in done.log
    assert shifts_by_pair(read_csv(done.out)) == expected({0, 2, 4, 6, 8} - {lost & ~1}, 2)


@pytest.mark.parametrize("end", [0, -4000])
def test_a_damaged_file_of_two_frames_does_not_shift_later_pairs(end):
    write_folder("in", moving_frames(8).reshape(4, 2, 80, 96))
    Path("in/1.tif").write_bytes(Path("in/1.tif").read_bytes()[:end])
    done = subpix("piv", "in", "-o", "-", "--pairs", "alternate", status=3)
    assert "starting with in/0.tif[0] and in/0.tif[1]" in done.log
    assert shifts_by_pair(read_csv(done.out)) == expected([0, 4, 6], 2)


def test_two_spellings_of_a_new_output_are_one_file():
    words = "align", write_stack("in.tif", moving_frames(3)), "-o", "z.tif", "--aligned", "./z.tif"
    assert "write elsewhere" in subpix(*words, status=2).log and not Path("z.tif").exists()


def test_a_second_run_keeps_off_a_stack_that_is_being_written():
    frames = [pgm(frame) for frame in moving_frames(3)]
    first = start("convert", "-", "-o", "out.tif")
    first.stdin.write(b"".join(frames[:2]))
    first.stdin.flush()
    wait_until(lambda: any(draft.stat().st_size for draft in Path().glob(".subpix-draft-*")))
    second = subpix("convert", "-", "-o", "out.tif", feed=frames[0], status=2)
    finish(first, feed=frames[2])
    assert "another run" in second.log and len(converted("out.tif")[0]) == 3


@pytest.mark.parametrize("stride", [1, 2])
def test_bad_frames_are_named_and_the_rest_keep_their_numbers(stride):
    write_folder("in", moving_frames(14))
    write_stack("in/0.tif", np.zeros((200, 200), np.uint8))
    Path("in/5.tif").write_bytes(Path("in/5.tif").read_bytes()[:-50])
    os.remove("in/9.tif")
    os.symlink("gone.tif", "in/9.tif")
    pairs = ["consecutive", "alternate"][stride - 1]
    done = subpix("piv", "in", "-o", "out.csv", "--pairs", pairs, "--quiet", status=3)
    assert re.findall(r"skipping frame (\d+), in/\1.tif", done.log) == ["0", "5", "9"]
    usable = [k for k in range(0, 13, stride) if not {k, k + 1} & {0, 5, 9}]
    assert shifts_by_pair(read_csv("out.csv")) == expected(usable, stride)


def test_a_pipe_may_hold_a_wrong_frame_and_end_early():
    frames = [pgm(frame) for frame in moving_frames(7)]
    frames[2], frames[6] = pgm(np.zeros((9, 9), np.uint16)), frames[6][:-1]
    done = subpix("piv", "-", "-o", "-", feed=b"".join(frames), status=3)
    assert "standard input[2]: its size" in done.log and "standard input[6]: it ends" in done.log
    assert shifts_by_pair(read_csv(done.out)) == expected([0, 3, 4])


@pytest.mark.parametrize("name", ["out.csv", "out.nc"])
def test_no_usable_pair_leaves_no_output(name):
    write_folder("in", moving_frames(3))
    Path("in/1.tif").write_text("damaged")
    assert "no pair can be measured" in subpix("piv", "in", "-o", name, status=2).log
    assert "too few" in subpix("piv", "-", "-o", name, status=2, feed=pgm(moving_frames(1)[0])).log
    assert os.listdir() == ["in"]


def test_netcdf_holds_the_same_numbers_and_says_what_they_are():
    source = write_stack('µ "1": #.tif', moving_frames(5))
    words = source, "--scale", 0.25, "--dt", 2, "--length-unit", "µm", "--time-unit", "s"
    for name in ("out.nc", "out.csv"):
        subpix("piv", *words, "--frames", "1:", "--passes", "32,32", "-o", name)
    rows = read_csv("out.csv")
    with xarray.open_dataset("out.nc") as data:
        assert data.u.dims == ("pair", "y", "x") and data.pair.values.tolist() == [1, 2, 3]
        table = data.to_dataframe(dim_order=data.u.dims).reset_index()
        for column in rows.dtype.names:
            assert np.allclose(table[column], rows[column], rtol=1e-6, atol=0)
        assert (data.x.units, data.v.units) == ("µm", "µm/s") and data.flag.dtype == np.int32
        assert len(data.flag.flag_masks) == len(data.flag.flag_meanings.split())
        notes = data.attrs
    beside = yaml.safe_load(Path("out.csv.meta.yaml").read_text())
    assert beside.pop("file_checksum") and notes == beside
    unrecorded = set(yaml.safe_load(subpix("piv", "--print-config").out)) - set(notes)
    assert all(name.startswith("camera_") or name == "keep" for name in unrecorded)
    assert (notes["format_version"], notes["inputs"], notes["passes"]) == ("1", source, "32,32")
    assert "y down" in notes["axis_convention"] and notes["device"].startswith("cpu")
    assert notes["subpix_version"] in subpix("--version").out


def test_standard_output_is_flushed_pair_by_pair():
    frames = moving_frames(4)
    process = start("piv", "-", "-o", "-", "--passes", 64)
    process.stdin.write(pgm(frames[0]))
    for index in range(3):
        process.stdin.write(pgm(frames[index + 1]))
        process.stdin.flush()
        lines = [process.stdout.readline() for _ in range(3 if index == 0 else 2)]
        assert lines[-1].startswith(b"%d,63.5,31.5," % index)
    finish(process)


def feed_slowly(pipe):
    for frame in moving_frames(4):
        pipe.write(pgm(frame))
        pipe.flush()
        time.sleep(0.3)
    pipe.close()


def test_a_terminal_gets_a_bar_and_a_log_does_not():
    status, shown = on_terminal("piv", "-", "-o", "out.csv", "--frames", ":4", feed=feed_slowly)
    assert status == 0 and re.search(r"\[#+-*\] \d/3 pairs, [\d.]+/s, 0:\d\d:\d\d left", shown)
    assert "limited by reading" in shown
    process = start("piv", "-", "-o", "other.csv")
    feed_slowly(process.stdin)
    process.stdin = None
    assert not re.search("[\r\033]", finish(process).log)


@unsanitized
def test_a_slow_sink_holds_the_readers_back():
    frame = b"".join(map(pgm, moving_frames(2, (512, 512))))
    process = start("piv", "-", "-o", "-", "--passes", 16, bufsize=0)
    os.set_blocking(process.stdin.fileno(), False)
    taken, last_taken = 0, time.monotonic()
    while time.monotonic() < last_taken + 2 and taken < 100 * len(frame):
        if count := process.stdin.write(frame[taken % len(frame) :]):
            taken, last_taken = taken + count, time.monotonic()
        time.sleep(0.001)
    assert taken < 20 * len(frame)
    os.set_blocking(process.stdin.fileno(), True)
    assert "limited by writing" in finish(process, feed=frame[taken % len(frame) :]).log


@unsanitized
def test_no_thread_or_frame_buffer_is_made_for_a_frame():
    process = start("piv", "-", "-o", "-", "--passes", 64)
    frames, seen = [pgm(frame) for frame in moving_frames(2, (64, 64))], []
    process.stdin.write(frames[1])
    for index in range(400):
        process.stdin.write(frames[index % 2])
        process.stdin.flush()
        while not process.stdout.readline().startswith(b"%d," % index):
            pass
        if index in (50, 399):
            data = re.search(r"VmData:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            seen.append((sorted(os.listdir(f"/proc/{process.pid}/task")), data[1]))
    finish(process)
    assert seen[0] == seen[1]


def test_a_frame_of_two_pairs_is_read_once():
    frames = moving_frames(60, (400, 400))
    counter = '"$@" >/dev/null && grep rchar /proc/$$/io'
    words = SUBPIX, "piv", write_stack("stack.tif", frames), "-o", "-", "--passes", "64"
    report = subprocess.run(["sh", "-c", counter, "sh", *words], capture_output=True, check=True)
    assert frames.nbytes < int(report.stdout.split()[1]) < 1.5 * frames.nbytes
