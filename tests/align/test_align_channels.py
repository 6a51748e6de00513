"""subpix align measures one channel, and moves them all."""

import json
import os
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from helpers import converted, finish, start, subpix, unsanitized, write_stack
from movie_helpers import align, drift_of, drifting, inner, rms, wander

DRIFT = wander(6)
MOVIE = np.stack([drifting(DRIFT, seed=seed) + 500 * seed for seed in range(3)], 1)


def write_channels(path, movie, axes="TCYX", **more):
    tifffile.imwrite(path, movie, imagej=True, metadata={"axes": axes} | more)
    return path


def read_channels(path, axes):
    with tifffile.TiffFile(path) as file:
        (series,) = file.series
        assert file.is_imagej and series.axes == axes
        assert series.dataoffset, "ImageJ takes the images to lie end to end"
        pages = np.array([page.asarray() for page in file.pages])
        assert np.array_equal(pages.reshape(series.shape), series.asarray())
        return series.asarray()


@pytest.mark.parametrize(("channel", "chunk"), [(0, 0), (1, 2), (2, 4)])
def test_every_channel_is_moved(channel, chunk):
    words = "--channel", channel, "--chunk", chunk, "--aligned", "all.tif", "--odd-even"
    rows = align(write_channels("in.tif", MOVIE), *words)
    assert np.allclose(drift_of(rows), DRIFT, 0, 0.03)
    aligned = read_channels("all.tif", "TCYX")
    assert rms(inner(aligned - MOVIE[0])) < 4
    assert np.allclose(read_channels("sum.tif", "CYX"), aligned.sum(0), 1e-5)
    assert np.allclose(read_channels("sum_ODD.tif", "CYX"), aligned[1::2].sum(0), 1e-5)
    assert np.array_equal(converted("all.tif", "--channel", 2)[0], aligned[:, 2])


def test_the_others_get_the_local_motion_the_flags_and_the_weights():
    size = "--width", 256, "--height", 192, "--frames", 8
    subpix("synth", "movie", "-o", "sample", *size, "--swell", 2, "--counts", 3000)
    frames = tifffile.imread("sample/movie.tif").astype("f4")
    movie = np.stack([2 * frames, frames], 1)
    movie[3, 1] = 0
    words = "--patches", "3,3", "--dose", 2, "--pixel-size", 1, "--bin", 1.5, "--hot-pixels", 0
    align(movie[:, 1], *words)
    alone = tifffile.imread("sum.tif")
    assert "rigid result" not in align.log
    align(write_channels("in.tif", movie), "--channel", 1, *words)
    assert np.allclose(read_channels("sum.tif", "CYX"), [2 * alone, alone], 1e-5)


def test_files_planes_groups_and_a_range_of_frames():
    movie = np.repeat(np.stack([MOVIE[::-1], MOVIE], 1), 2, 0)
    names = [write_channels(f"{i}.tif", part, "TZCYX") for i, part in enumerate(np.split(movie, 3))]
    words = "--channel", 1, "--plane", 1, "--group", 2, "--frames", "3:"
    subpix("align", *names, "-o", "sum.tif", *words)
    assert rms(inner(read_channels("sum.tif", "CYX") / 6 - MOVIE[3])) < 3


def test_the_stack_keeps_the_pixel_size_and_the_interval():
    write_channels("in.tif", MOVIE, finterval=0.25)
    align("in.tif", "--channel", 0, "--aligned", "all.tif", "--pixel-size", 1234.5, "--bin", 2)
    found = json.loads(subpix("info", "all.tif", "--json").out)
    assert (found["dt_s"], found["pixel_size_um"]) == pytest.approx((0.25, 0.2469))


def test_a_time_that_one_channel_lacks_is_left_out_of_all():
    with tifffile.TiffFile(write_channels("in.tif", MOVIE)) as file:
        end = file.series[0].dataoffset + MOVIE.nbytes
    os.truncate("in.tif", end - 100)
    rows = align("in.tif", "--channel", 0, "--aligned", "all.tif", status=3)
    assert "frame 5, in.tif[5], channel 2" in align.log and rows["flag"][5]
    assert len(read_channels("all.tif", "TCYX")) == 5
    assert rms(inner(read_channels("sum.tif", "CYX") / 5 - MOVIE[0])) < 3


def test_resuming_sees_a_change_in_a_channel_that_is_not_measured():
    words = "align", write_channels("in.tif", MOVIE), "-o", "sum.tif", "--channel", 0, "--resume"
    subpix(*words)
    assert "complete already" in subpix(*words).log
    before, changed = tifffile.imread("sum.tif"), MOVIE.copy()
    changed[1, 1, 40:50] += 100
    os.utime(write_channels("in.tif", changed), (0, 0))
    subpix(*words)
    assert (tifffile.imread("sum.tif") - before)[1, 45].mean() > 90


def test_each_movie_has_its_own_channels():
    names = write_channels("a.tif", MOVIE), write_stack("b.tif", MOVIE[:, 0])
    names += write_channels("c.tif", MOVIE[:, :2]), write_channels("d.tif", MOVIE[:, 1:])
    subpix("align", *names, "--each", "-o", "out", "--channel", 0)
    for name, wanted in zip(
        names, (MOVIE[0], MOVIE[0, 0], MOVIE[0, :2], MOVIE[0, 1:]), strict=True
    ):
        found = tifffile.imread(f"out/{name}")
        assert found.shape == wanted.shape and rms(inner(found / 6 - wanted)) < 3


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("-o", "sum.tif"), "--channel"),
        (("-o", "sum.mrc", "--channel", 0), "cannot hold the movie's 3 channels"),
        (("-o", "sum.tif", "--aligned", "all.mrcs", "--channel", 0), "all.mrcs cannot hold"),
        (("two.tif", "-o", "sum.tif", "--channel", 0), "must have the same channels"),
    ],
)
def test_channels_are_never_run_together(words, cause):
    write_channels("two.tif", MOVIE[:, :2])
    assert cause in subpix("align", write_channels("in.tif", MOVIE), *words, status=2).log
    assert len(list(Path().iterdir())) == 2


@unsanitized
@pytest.mark.sweep
def test_memory_does_not_grow_with_the_frames():
    peaks = []
    for repeats in 4, 60:
        write_channels("in.tif", np.tile(MOVIE.astype("u2"), (repeats, 1, 1, 1)))
        words = "--channel", 0, "--chunk", 6, "--aligned", "all.tif", "--force", "--device", "cpu"
        process = start("align", "in.tif", "-o", "sum.tif", *words)
        peak = 0  # wait4() would count the memory of this process, from which it was forked
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            peak = int(status.split()[0]) if status else peak
            time.sleep(0.002)
        finish(process)
        peaks.append(peak * 1024)
    assert peaks[1] - peaks[0] < Path("in.tif").stat().st_size / 5
