"""PIV beyond the plain run: windows, masks, filters, limits, ensembles and derived values."""

import os
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from helpers import finish, moving_frames, pgm, start, subpix, unsanitized, wait_until, write_stack
from particle_helpers import (
    MASKED,
    NO_SIGNAL,
    OUT_OF_RANGE,
    OUTLIER,
    REPLACED,
    blotches,
    errors,
    particles,
    piv,
    table,
)

FLOW = 2.3, -1.4
PAIR = particles(FLOW)
Y, X = np.indices(PAIR.shape[1:])
DISC = np.hypot(X - 90, Y - 75) < 42


@pytest.mark.parametrize(
    ("words", "first", "steps"),
    [
        ("--passes 33", (16, 16), (17, 17)),
        ("--passes 32,16,9,8", (3.5, 3.5), (4, 4)),
        ("--passes 64,47 --pass-heights 32,21", (23, 10), (24, 11)),
        ("--passes 160 --direct", (79.5, 79.5), None),
        ("--passes 64,32 --columns 4,7 --rows 3,5", (15.5, 15.5), (160 / 6, 32)),
        ("--passes 32,32 --weighting gaussian --margins-x 5", (20.5, 15.5), (16, 16)),
        ("--passes 32,32 --roi 50,60,100,50 --first-blur 1", (65.5, 75.5), (16, 16)),
    ],
)
def test_any_window_and_grid(words, first, steps):
    rows = piv(PAIR, *words.split())
    assert (rows["x"][0], rows["y"][0]) == first
    for axis, step in zip("xy", steps or (), strict=False):
        assert np.allclose(np.diff(np.unique(rows[axis])), step)
    assert np.nanmedian(errors(rows, FLOW)) < 0.08 and (rows["flag"] == 0).mean() > 0.9


def test_an_odd_window_stands_where_it_says():
    def shear(x, y):
        return 0.03 * (y - 160), 0.02 * (x - 160)

    rows = piv(particles(shear, (320, 320)), "--passes", "33,33,33")
    rows = rows[(abs(rows["x"] - 160) < 120) & (abs(rows["y"] - 160) < 120)]
    u, v = shear(rows["x"], rows["y"])
    assert abs(np.mean(rows["u"] - u)) < 0.006 and abs(np.mean(rows["v"] - v)) < 0.006


def test_the_general_correlation_is_the_fused_one(device):
    fused = piv(PAIR, "--passes", "32,32")
    general = piv(PAIR, "--passes", "32,32", "--search", 14, "--device", device)
    for name in "u", "v", "correlation":
        assert np.allclose(general[name], fused[name], 0, 1e-3)


def test_direct_correlation_does_not_wrap():
    """A pattern that repeats with the window matches itself wholly only if it wraps."""
    tile = np.tile(PAIR[0, :32, :32], (2, 2))
    pair, words = [tile, np.roll(tile, 8, 1)], ("--passes", 32)
    assert piv(pair, *words)["correlation"].min() > 0.99
    rows = piv(pair, *words, "--direct")
    assert np.allclose(rows["u"], 8, 0, 0.1) and abs(rows["correlation"].mean() - 0.75) < 0.1


def test_a_limited_search_passes_over_a_higher_peak_and_flags_its_end():
    pair = PAIR + 1.5 * particles((-9, 0), seed=5)
    assert np.median(piv(pair, "--passes", 64)["u"]) < -8
    assert errors(piv(pair, "--passes", 64, "--search", 5), FLOW).max() < 0.3
    assert (
        piv(PAIR, "--passes", 64, "--search", 1)["flag"].astype(int) & (OUT_OF_RANGE | NO_SIGNAL)
    ).all()


@pytest.mark.parametrize("search", [2, 4, 8])
@pytest.mark.variations
def test_a_limited_search_does_not_make_noise_look_clear(device, search):
    words = "--passes", 32, "--search", search, "--device", device
    assert (piv([PAIR[0], particles(FLOW, seed=7)[0]], *words)["flag"] == 0).mean() < 0.05
    assert not piv(particles((0.6, -0.4)), *words)["flag"].any()


@pytest.mark.parametrize("words", [(), ("--dense",)])
def test_a_mask_is_left_out_and_never_filled(device, words):
    pair = np.where(DISC, 500 + 300 * blotches(DISC.shape, 1), PAIR)
    rows = piv(
        pair, "--mask", write_stack("mask.tif", DISC.astype("u1")), "--device", device, *words
    )
    distance = np.hypot(rows["x"] - 90, rows["y"] - 75)
    assert (rows["flag"][distance < 41] == MASKED).all() and np.isnan(
        rows["u"][distance < 41]
    ).all()
    beside = (distance > 46) & (distance < 60)
    assert not rows["flag"][beside].any() and errors(rows, FLOW)[beside].max() < 0.1


def test_a_mask_for_each_frame_of_alternate_pairs_is_pointed_out():
    masks = write_stack("masks.tif", np.zeros((6, *X.shape), "u1"))
    piv(np.tile(PAIR, (3, 1, 1)), "--pairs", "alternate", "--mask", masks)
    assert "6 masks for 3 pairs" in piv.log


def test_each_pair_has_its_mask():
    masks = write_stack("masks.tif", np.array([X < 96, X >= 96, Y < 80], "u1"))
    frames, words = np.tile(PAIR, (3, 1, 1)), ("--pairs", "alternate", "--mask", masks)
    rows = piv(frames, *words, "--mask-keeps", "--frames", "2:")
    assert np.array_equal(
        rows["flag"] == MASKED, np.where(rows["pair"] == 1, rows["x"] < 96, rows["y"] > 79)
    )
    write_stack("long.tif", np.tile(PAIR, (4, 1, 1)))
    assert "no mask for pair 3" in subpix("piv", "long.tif", "-o", "-", *words, status=2).log


def test_pairs_keep_their_masks_however_many_are_in_flight(device):
    edges = 40 + 16 * (np.arange(40) % 7)
    masks = write_stack("masks.tif", np.array([edge > X for edge in edges], "u1"))
    words = ("--pairs", "alternate", "--mask", masks, "--background", "off", "--device", device)
    rows = piv(np.tile(PAIR, (40, 1, 1)), *words, "--threads", 1)
    assert np.array_equal(rows["flag"] == MASKED, rows["x"] < edges[rows["pair"].astype(int)])


@pytest.mark.parametrize("kind", ["min", "mean", "still.tif"])
@pytest.mark.slow
def test_a_background_is_taken_off(device, kind):
    still = 150 * blotches(DISC.shape, 1)
    frames = np.concatenate([particles(FLOW, seed=k) for k in range(6)]) + still
    frames[1::2] += 0.5 * still * (kind != "still.tif")
    write_stack("still.tif", still)
    assert (piv(frames, "--pairs", "alternate", "--background", "off")["flag"] != 0).mean() > 0.9
    rows = piv(frames, "--pairs", "alternate", "--background", kind, "--device", device)
    assert np.median(errors(rows, FLOW)) < 0.05 and not rows["flag"].any()


@pytest.mark.parametrize("words", [("--high-pass", 2), ("--cap", 0.5)])
def test_filters_bring_the_particles_out(device, words):
    glow, spots = 400 * blotches(DISC.shape, 8), 3000 * (blotches(DISC.shape, 1) > 2.6)
    pair = PAIR + (glow if words[0] == "--high-pass" else spots).astype("f4")
    filtered = errors(piv(pair, *words, "--device", device), FLOW)
    assert np.median(filtered) < 0.15
    assert not np.mean(errors(piv(pair), FLOW)) < 1.5 * np.mean(filtered)


@pytest.mark.parametrize("words", [(), ("--passes", "48,24"), ("--dense",)])
def test_blank_dark_and_noisy_parts_are_flagged(words):
    pair = particles(FLOW, (160, 512))
    pair[:, :, 128:] = np.random.default_rng(0).poisson(3, (2, 160, 384))
    pair[:, :, 256:384] = 255
    pair[:, :, 384:] += np.linspace(0, 10, 128)
    rows = piv(pair, *words)
    seeded = (abs(rows["x"] - 60) < 52) & (abs(rows["y"] - 80) < 72)
    assert (rows["flag"][seeded] == 0).mean() > 0.98
    assert rows["flag"][(abs(rows["x"] - 192) < 36) | (abs(rows["x"] - 320) < 36)].all()
    assert (rows["flag"][rows["x"] > 412] != 0).mean() > 0.98


def test_limits_and_ratios_reject_vectors(device):
    def shear(x, y):
        return y / 32, 0 * x

    pair = particles(shear)
    plain = piv(pair, "--passes", 32)
    for words, rejected in [
        (("--u-limits", "1.2,3.2"), (plain["u"] < 1.2) | (plain["u"] > 3.2)),
        (("--v-limits", "-9,0"), plain["v"] > 0),
        (("--least-peak-ratio", 4), plain["peak_ratio"] < 4),
    ]:
        flags = piv(pair, "--passes", 32, "--device", device, *words)["flag"].astype(int)
        assert np.array_equal(flags & ~REPLACED, OUTLIER * rejected) and 0.1 < rejected.mean() < 0.9


def test_an_ensemble_finds_the_flow_of_sparse_particles(device):
    frames = np.concatenate([particles(FLOW, (96, 96), k, 0.0007, 6) for k in range(60)])
    words = "--pairs", "alternate", "--passes", "32,32"
    assert (piv(frames, *words)["flag"] != 0).mean() > 0.3
    rows = piv("pair.tif", *words, "--ensemble", "--device", device)
    assert len(rows) == 25 and not rows["flag"].any() and errors(rows, FLOW).max() < 0.1


@pytest.mark.slow
def test_an_ensemble_tells_faint_particles_from_noise(device):
    frames = np.concatenate([particles(FLOW, (96, 160), k, 0.004, 35) for k in range(80)])
    frames[..., 96:] = np.random.default_rng(0).normal(10, 35, frames[..., 96:].shape)
    rows = piv(frames, "--pairs", "alternate", "--passes", 32, "--ensemble", "--device", device)
    seeded = rows["x"] < 70
    assert not rows["flag"][seeded].any() and errors(rows, FLOW)[seeded].max() < 0.5
    assert (rows["flag"][rows["x"] > 120] == NO_SIGNAL).all()


def test_an_ensemble_from_a_pipe_has_one_pass():
    feed = b"".join(map(pgm, PAIR.clip(0).astype("u2")))
    assert errors(piv("-", "--ensemble", "--passes", 48, feed=feed), FLOW).max() < 0.1
    assert "save them" in subpix("piv", "-", "-o", "-", "--ensemble", feed=feed, status=2).log


def test_derivatives_follow_the_axes_and_the_units():
    def linear(x, y):
        return 0.01 * (x - 96) - 0.03 * (y - 80), 0.02 * (x - 96) + 0.005 * (y - 80)

    rows = piv(particles(linear), "--derivatives", "--scale", 7, "--dt", 0.5)
    wanted = {
        "vorticity": 0.05,
        "divergence": 0.015,
        "shear_strain": -0.005,
        "normal_strain": 0.0025,
    }
    for name, value in wanted.items():
        assert abs(np.median(rows[name]) - 2 * value) < 0.002


def test_statistics_are_saved_when_a_run_is_stopped():
    run = start("piv", "-", "-o", "out.csv", "--statistics", "mean.csv")
    run.stdin.write(b"".join(map(pgm, moving_frames(3))))
    run.stdin.flush()
    wait_until(lambda: Path("out.csv").exists() and "\n1," in Path("out.csv").read_text())
    run.terminate()
    run.wait()
    finish(run, 143)
    assert table(Path("mean.csv").read_text())["count"].max() == 2


def test_statistics_are_of_trusted_vectors():
    frames = np.concatenate([particles((k, -k / 2), seed=k) for k in range(4)])
    frames[2:, :, 100:] = 0
    rows = piv(frames, "--pairs", "alternate", "--statistics", "mean.csv", "--scale", 2).reshape(
        4, -1
    )
    found = table(Path("mean.csv").read_text())
    u, v = (np.ma.array(rows[name], mask=rows["flag"] != 0) for name in "uv")
    several = u.count(0) > 1
    assert np.array_equal(found["count"], u.count(0)) and np.array_equal(
        found["flag"] == 0, several
    )
    covariance = ((u - u.mean(0)) * (v - v.mean(0))).sum(0) / (u.count(0) - 1)
    for name, wanted in ("u", u.mean(0)), ("vv", v.var(0, ddof=1)), ("uv", covariance):
        assert np.allclose(found[name][several], wanted[several], atol=1e-4)
    assert not several.all() and np.isnan(found["uu"][~several]).all()


@unsanitized
@pytest.mark.parametrize("words", [(), ("--passes", "48,24"), ("--dense", "--smoothness", 100)])
@pytest.mark.slow
def test_25_megapixels_take_40_bytes_each(words):
    write_stack("pair.tif", np.tile(moving_frames(2, (250, 250)), (1, 20, 20)))
    process = start("piv", "pair.tif", "-o", "out.nc", "--threads", 2, *words)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0 and usage.ru_maxrss * 1024 < 64e6 + 40 * 25e6
    assert abs(float(xr.load_dataset("out.nc").u.median()) - 1) < 0.05


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--mask small.tif", "mask is 20 x 10"),
        ("--background small.tif", "background is 20 x 10"),
        ("--background mean", "3 pairs"),
        ("--columns 500", "under a pixel apart"),
        ("--dense --ensemble", "no dense field"),
        ("--step 2", "add --dense"),
        ("--u-limits 3,1", "least and then"),
        ("--statistics pair.tif", "no known format"),
    ],
)
def test_bad_requests_are_named(words, cause):
    write_stack("small.tif", np.zeros((10, 20), "u1"))
    assert (
        cause
        in subpix("piv", write_stack("pair.tif", PAIR), "-o", "-", *words.split(), status=2).log
    )
