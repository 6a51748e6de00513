"""Video: its values, its health, and the pairs that its times and repeated frames rule out."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    converted,
    moving_frames,
    pgm,
    position,
    read_csv,
    shifts_by_pair,
    subpix,
    write_stack,
)


def write_video(name, frames, options="-c:v ffv1", form="gray", rate=25, after=b""):
    """`after` follows each frame's grey values: its chroma, or its palette."""
    size = f"{frames.shape[2]}x{frames.shape[1]}"
    words = f"ffmpeg -v fatal -f rawvideo -pix_fmt {form} -s {size} -r {rate} -i - {options} {name}"
    stream = b"".join(frame.tobytes() + after for frame in frames)
    subprocess.run(words.split(), input=stream, check=True)
    return name


def write_timed(milliseconds, frames, rate=25):
    times = "+".join(rf"eq(N\,{k})*{time}" for k, time in enumerate(milliseconds))
    options = f"-vf settb=1/1000,setpts={times} -enc_time_base 1/1000 -fps_mode passthrough"
    return write_video("v.mkv", frames, f"{options} -c:v ffv1", rate=rate)


def noise(count, bits=8):
    values = np.random.default_rng(3).integers(0, 2**bits, (count, 48, 64))
    return values.astype("u1" if bits == 8 else "<u2")


def pairs_of(*words, **options):
    done = subpix("piv", *words, "-o", "-", **options)
    return shifts_by_pair(read_csv(done.out)), done.log


GREY_PALETTE = bytes(part for level in range(256) for part in (level, level, level, 255))


@pytest.mark.parametrize(
    ("form", "bits", "after", "codec"),
    [
        ("gray10le", 10, b"", "ffv1"),
        ("gray12le", 12, b"", "ffv1"),
        ("yuv420p10le", 10, b"\0\2" * 1536, "ffv1"),
        ("yuv420p", 8, b"\x80" * 1536, "rawvideo"),
        ("pal8", 8, GREY_PALETTE, "rawvideo"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_values_are_those_that_were_stored(form, bits, after, codec):
    frames = noise(3, bits)
    name = write_video("v.avi", frames, f"-c:v {codec}", form, after=after)
    assert np.array_equal(converted(name)[0], frames)


def test_a_folder_of_videos_is_read_in_order():
    os.mkdir("in")
    for k, name in enumerate((9, 10)):
        write_video(f"in/{name}.avi", noise(4)[2 * k : 2 * k + 2])
    assert np.array_equal(converted("in")[0], noise(4))


@pytest.mark.parametrize("rate", [30, 400, 800, 2000])
def test_a_coarse_clock_loses_no_pair_and_gives_the_rate(rate):
    found, log = pairs_of(write_video("v.mkv", moving_frames(24), rate=rate), "--dt", "auto")
    assert list(found) == list(range(23))
    # Over 1,000 frames a second, Matroska states no rate, and the times alone must give it.
    stated = float(re.search(r"taking dt (\S+) s", log)[1])
    assert stated == pytest.approx(1 / rate, rel=1e-6 if rate < 1000 else 0.01)


@pytest.mark.parametrize(
    ("name", "codec"), [("v.y4m", "-strict -1"), ("v.avi", "-c:v rawvideo"), ("v.mkv", "-c:v ffv1")]
)
def test_a_cut_video_gives_its_whole_frames(name, codec):
    whole = Path(write_video(name, noise(12), codec)).read_bytes()
    Path(name).write_bytes(whole[:-1500])
    assert np.array_equal(converted(name, status=3)[0], noise(12)[:11])


@pytest.mark.parametrize(("name", "rate"), [("v.mkv", 30), ("v.mkv", 1000), ("v.avi", 25)])
def test_a_pair_across_a_dropped_frame_is_left_out(name, rate):
    options = r"-vf select=not(eq(n\,3)) -fps_mode passthrough -c:v ffv1"
    found, log = pairs_of(write_video(name, moving_frames(7), options, rate=rate), status=3)
    assert found == {0: 1, 1: 2, 3: 2, 4: 3} and "dropped frame before frame 3" in log


def test_jitter_is_told_from_a_dropped_frame_in_shards_too():
    times = 40 * np.arange(21) + np.random.default_rng(5).integers(0, 9, 21)
    times[5] += 25
    kept = [k for k in range(21) if k != 11]
    name = write_timed(times[kept], moving_frames(21)[kept])
    words = "piv", name, "--frames", ":20", "--gap", 2
    subpix(*words, "-o", "whole.csv", status=3)
    assert set(read_csv("whole.csv")["pair"]) == set(range(18)) - {9, 10}
    for shard in range(2):
        subpix(*words, "-o", "part.csv", "--shard", f"{shard}/2", status=(0, 3))
    parts = np.concatenate([read_csv(f"part.{shard}.csv")["pair"] for shard in range(2)])
    assert np.array_equal(parts, read_csv("whole.csv")["pair"])
    assert len(converted(name)[0]) == 20


def test_double_pulses_are_no_dropped_frames():
    name = write_timed([100 * (k // 2) + 7 * (k % 2) for k in range(8)], moving_frames(8))
    found, log = pairs_of(name, "--pairs", "alternate", "--dt", "auto")
    assert list(found) == [0, 1, 2, 3] and "taking dt 0.007 s" in log
    assert "--pairs alternate" in subpix("piv", name, "-o", "-", status=2).log


def test_a_lost_pulse_makes_no_pair_of_the_pause():
    kept = [k for k in range(14) if k != 4]
    name = write_timed([100 * (k // 2) + 7 * (k % 2) for k in kept], moving_frames(14)[kept])
    assert pairs_of(name, "--pairs", "alternate", status=3)[0] == {0: 1, 1: 3}


def test_videos_of_two_rates_give_no_dt():
    names = [write_video(f"{rate}.avi", moving_frames(3), rate=rate) for rate in (25, 50)]
    assert json.loads(subpix("info", names[1], "--json").out)["dt_s"] == pytest.approx(0.02)
    assert "disagree" in subpix("piv", *names, "--dt", "auto", "-o", "-", status=2).log


@pytest.mark.parametrize("piped", [False, True])
def test_copies_are_left_out_unless_they_are_all_there_is(piped):
    def pairs(order, *words, status):
        frames = moving_frames(6)[order]
        source = "-" if piped else write_stack("in.tif", frames)
        feed = b"".join(map(pgm, frames)) if piped else None
        return pairs_of(source, *words, status=status, feed=feed)[0]

    assert pairs([0, 0], status=0) == {0: 0}
    assert pairs([0, 0, 1, 2, 2, 3], status=3) == {1: 1, 2: 2, 4: 3}
    spanning = pairs([0, 1, 1, 2, 3, 4, 5], "--gap", 2, "--pairs", "alternate", status=3)
    assert spanning == {1: position(3) - position(1), 2: position(5) - position(3)}
