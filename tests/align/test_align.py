"""What subpix align corrects, flags and sums."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from helpers import subpix, write_folder, write_stack
from movie_helpers import SHAPE, align, drift_of, drifting, inner, rms, scene, wander

DRIFT = wander(8)
NO_SIGNAL, OUT_OF_RANGE, NOT_CONVERGED, NO_REFERENCE = 4, 16, 32, 128
STILL = inner(scene(), 64)


def assert_drift(rows, wanted=DRIFT, limit=0.02):
    assert np.allclose(drift_of(rows), wanted, 0, limit, equal_nan=True)
    assert np.array_equal(rows["flag"] != 0, np.isnan(wanted[:, 0]))


def sum_error(frames):
    return np.abs(inner(tifffile.imread("sum.tif") / frames - STILL)).max()


def test_the_sum_and_the_frames_lie_where_frame_0_does(device):
    assert_drift(align(drifting(DRIFT, noise=0), "--aligned", "all.tif", "--device", device))
    assert sum_error(8) < 0.5
    assert np.abs(inner(tifffile.imread("all.tif") - STILL)).max() < 1


@pytest.mark.parametrize("step", [(0.5, -0.5), (-7, 5.5), (0.02, 0)])
@pytest.mark.parametrize("count", [2, 7])
@pytest.mark.variations
def test_steady_drift_of_any_speed(step, count):
    drift = np.outer(range(count), step)
    assert_drift(align(drifting(drift, (127, 131))), drift)


@pytest.mark.parametrize(("gain", "level"), [(1e-12, 0), (1e9, 0), (0.1, 60000)])
@pytest.mark.variations
def test_the_scale_and_level_change_nothing(gain, level):
    assert_drift(align(drifting(DRIFT) * np.float32(gain) + level))


def test_uneven_light_does_not_hold_the_drift_back():
    y, x = np.indices((256, 256)) / 256
    drift = 3 * DRIFT
    frames = drifting(drift, (256, 256)) * (1 - 0.6 * ((x - 0.4) ** 2 + (y - 0.5) ** 2))
    assert_drift(align(frames.astype("f4")), drift)


@pytest.mark.parametrize("index", [0, 3])
@pytest.mark.parametrize("kind", ["black", "saturated", "noise", "another scene"])
def test_a_bad_frame_is_flagged_and_spoils_nothing(kind, index):
    frames, wanted = drifting(DRIFT), DRIFT - DRIFT[int(index == 0)]
    frames[index] = {
        "black": 0,
        "saturated": 65535,
        "noise": np.random.default_rng(0).normal(1000, 3000, SHAPE),
        "another scene": inner(scene(seed=5), 64),
    }[kind]
    wanted[index] = np.nan
    rows = align(frames)
    assert_drift(rows, wanted)
    assert rows["flag"][index] == NO_SIGNAL and "1 of the 8 frames" in align.log
    assert rows["score"][index] < 7 < np.delete(rows["score"], index).min() / 10
    assert index == 0 or sum_error(7) < 4


@pytest.mark.parametrize("count", [2, 40])
@pytest.mark.variations
def test_noise_is_not_aligned(count):
    frames = np.random.default_rng(count).poisson(5, (count, *SHAPE)).astype("u1")
    rows = align(frames, status=3)
    assert (rows["flag"] == NO_SIGNAL).all() and np.isnan(drift_of(rows)).all()
    assert "as they came" in align.log
    assert "nothing could be aligned" in Path("sum.tif.meta.yaml").read_text()
    subpix("align", "movie.tif", "-o", "sum.tif", "--resume", status=3)
    assert np.allclose(tifffile.imread("sum.tif"), frames.sum(0), 0, 0.01)


def test_stripes_tell_only_one_direction():
    frames = drifting(DRIFT * [1, 0], noise=0)[:, :1].repeat(96, 1)
    frames += np.random.default_rng(0).normal(0, 5, frames.shape).astype("f4")
    assert (align(frames, status=3)["flag"] == NOT_CONVERGED).all()


def test_a_frame_beyond_max_shift_is_flagged():
    drift = DRIFT / 4
    drift[5] = 9, 0
    flags = align(drifting(drift), "--max-shift", 7)["flag"]
    assert flags[5] in (OUT_OF_RANGE, NO_SIGNAL) and flags.sum() == flags[5]


def test_a_lost_frame_keeps_its_row():
    write_folder("frames", drifting(DRIFT))
    Path("frames/2.tif").write_text("")
    wanted = DRIFT.copy()
    wanted[2] = np.nan
    assert_drift(align("frames", status=3), wanted)
    assert "2.tif" in align.log and sum_error(7) < 4


@pytest.mark.parametrize(("turn", "flip"), [(0, "none"), (90, "none"), (180, "y"), (270, "x")])
def test_dark_and_gain(turn, flip):
    rng = np.random.default_rng(0)
    dark, gain = rng.uniform(0, 500, SHAPE).astype("f4"), rng.uniform(0.5, 2, SHAPE).astype("f4")
    raw = drifting(DRIFT) / gain + dark
    gain[40, 50], gain[60, 30] = 0, np.nan
    unflipped = {"none": gain, "x": gain[:, ::-1], "y": gain[::-1]}[flip]
    words = "--dark", write_stack("dark.tif", dark), "--gain-turn", turn, "--gain-flip", flip
    words += "--gain", write_stack("gain.tif", np.rot90(unflipped, turn // 90))
    assert_drift(align(raw, *words))
    assert "repairing 2 " in align.log and sum_error(8) < 30


def test_hot_and_dead_pixels_are_repaired(device):
    frames = drifting(DRIFT)
    frames[:, [0, 30, 30, 50], [0, 40, 41, 127]] = 60000
    frames[:, 70, 60] = 0
    assert_drift(align(frames, "--device", device))
    assert "repairing 5 " in align.log and sum_error(8) < 30
    align(frames[:7], "--chunk", 4)  # the last chunk is too short to show them
    assert sum_error(7) < 30
    align(frames, "--hot-pixels", 0)
    assert sum_error(8) > 1000


def test_neither_stars_nor_sparse_counts_are_hot():
    y, x = np.indices(SHAPE)
    stars = sum(1000 * np.exp(-((x - k) ** 2 + (y - k) ** 2)) for k in np.arange(10, 90, 9.25))
    for light, status in (stars + 20, 0), (np.full(SHAPE, 0.02), 3):
        align(np.random.default_rng(0).poisson(light, (20, *SHAPE)).astype("u2"), status=status)
        assert "repairing" not in align.log


@pytest.mark.slow
def test_the_detectors_pattern_is_suppressed_in_chunks_too(device):
    drift = wander(12) / 2
    frames = drifting(drift, (256, 256)) + np.random.default_rng(0).normal(0, 150, (256, 256))
    frames = frames.astype("f4")
    assert np.abs(drift_of(align(frames, "--no-fixed-pattern")) - drift).max() > 0.12
    for chunk in 0, 4:
        assert_drift(align(frames, "--chunk", chunk, "--device", device), drift, 0.04)


def test_chunks_follow_a_long_drift():
    drift = np.outer(range(41), [1.1, -0.6]) + wander(41) / 3
    frames = drifting(drift)
    frames[:5] = frames[20:30] = 0
    wanted = drift - drift[5]
    wanted[:5] = wanted[20:30] = np.nan
    assert_drift(align(frames, "--chunk", 5), wanted, 0.04)


@pytest.mark.parametrize("chunk", [0, 5, 8])
def test_a_new_scene_has_no_reference(device, chunk):
    frames = np.r_[drifting(DRIFT), drifting(DRIFT, seed=9)]
    rows = align(frames, "--chunk", chunk, "--device", device)
    assert rows["flag"].tolist() == [0] * 8 + [NO_REFERENCE] * 8
    assert_drift(rows[:8])


def test_a_new_scene_may_begin_within_a_later_chunk(device):
    frames = np.r_[drifting(DRIFT), drifting(DRIFT, seed=9)]
    rows = align(frames, "--chunk", 3, "--device", device)
    assert rows["flag"][8:].all() and NO_REFERENCE in rows["flag"]
    assert_drift(rows[:8])


def test_the_larger_of_two_scenes_is_kept():
    rows = align(np.r_[drifting(DRIFT[:3], seed=9), drifting(DRIFT)])
    assert_drift(rows, np.r_[np.full((3, 2), np.nan), DRIFT])


def test_a_jump_beyond_the_search_is_flagged():
    drift = DRIFT + np.outer(np.arange(8) >= 5, [30, 0])
    assert_drift(align(drifting(drift)), drift)
    drift[5:] = np.nan
    assert_drift(align("movie.tif", "--max-shift", 6), drift)


def test_a_drift_of_over_half_the_frame_does_not_wrap():
    drift = np.outer(range(12), [0, 7.0])
    assert_drift(align(drifting(drift - drift[6])), drift, 0.03)


@pytest.mark.parametrize(("factor", "chunk"), [(2, 0), (3, 3)])
def test_binning_keeps_the_origin_and_the_level(device, factor, chunk):
    align(drifting(DRIFT, noise=0), "--bin", factor, "--chunk", chunk, "--device", device)
    total = tifffile.imread("sum.tif")
    wanted = STILL[: 96 // factor * factor : factor, : 128 // factor * factor : factor]
    assert total.shape == wanted.shape
    assert rms(inner(total / 8 - wanted, 6)) < {2: 3, 3: 25}[factor]


def assert_binned_exactly(device, typed, factor):
    align(drifting(DRIFT, noise=0), "--bin", typed, "--chunk", 3, "--device", device)
    whole = scene()
    waves = [
        np.exp(2j * np.pi * np.outer(64 + factor * np.arange(int(side / factor + 1e-9)), frequency))
        for side, frequency in zip(SHAPE, map(np.fft.fftfreq, whole.shape), strict=True)
    ]
    wanted = (waves[0] @ np.fft.fft2(whole) @ waves[1].T).real / whole.size
    total = tifffile.imread("sum.tif")
    assert total.shape == wanted.shape and rms(inner(total / 8 - wanted, 8)) < 1


def test_fractional_binning(device):
    assert_binned_exactly(device, 1.5, 1.5)


@pytest.mark.parametrize(("typed", "factor"), [(1.333, 4 / 3), (1.1, 1.1)])
def test_a_factor_stands_for_an_exact_fraction(typed, factor):
    assert_binned_exactly("cpu", typed, factor)


@pytest.mark.parametrize(("voltage", "chunk"), [(300, 0), (200, 3), (120, 0), (100, 0)])
def test_dose_weighting_follows_its_formula(device, voltage, chunk):
    frames = drifting(np.zeros((8, 2)), noise=30)
    words = "--chunk", chunk, "--aligned", "all.tif", "--device", device
    align(frames, "--dose", 3, "--pixel-size", 1.1, "--voltage", voltage, *words)
    k = np.sqrt(np.add.outer(*(np.fft.fftfreq(length, 1.1) ** 2 for length in SHAPE)))
    critical = (0.24499 * np.maximum(k, 1e-9) ** -1.6649 + 2.8141) * 0.8 ** (3 - voltage / 100)
    weights = np.exp(-3 * np.arange(1, 9)[:, None, None] / (2 * critical))
    spectra = np.fft.fft2(tifffile.imread("all.tif"))
    wanted = np.fft.ifft2((weights * spectra).sum(0) / np.sqrt((weights**2).sum(0))).real
    assert rms(inner(tifffile.imread("sum.tif") - wanted)) < 0.3


def test_patches_without_signal_keep_the_rigid_result():
    frames = drifting(DRIFT, (256, 256), noise=0)
    frames[:, 70:] = 1000
    frames += np.random.default_rng(0).normal(0, 20, frames.shape).astype("f4")
    align(frames)
    rigid = tifffile.imread("sum.tif")
    align(frames, "--patches", "5,5")
    assert "keeping the rigid result" in align.log
    assert np.array_equal(tifffile.imread("sum.tif"), rigid)
