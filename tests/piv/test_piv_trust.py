"""What PIV trusts in hard flows, how sure it says it is, and how it sums that up."""

import re

import numpy as np
import pytest
import xarray as xr
from helpers import subpix, write_stack
from particle_helpers import (
    NO_SIGNAL,
    assert_right,
    blotches,
    errors,
    independent_pairs,
    particles,
    piv,
)

pytestmark = pytest.mark.slow

SHAPE = 320, 384


@pytest.mark.parametrize("overlap", [0.5, 0.75])
@pytest.mark.variations
def test_overlapping_windows_do_not_vouch_for_an_outlier(device, overlap):
    flow = -4.2, 2.9
    frames = independent_pairs(10, flow, SHAPE, density=0.002, noise=2, lost=0.15)
    rows = piv(frames, "--pairs", "alternate", "--overlap", overlap, "--device", device)
    trusted = rows["flag"] == 0
    assert trusted.mean() > 0.4 and np.mean(errors(rows, flow)[trusted] ** 2) < 0.05


def stays_in_frame(rows, flow):
    return (abs(rows["x"] - SHAPE[1] / 2) < (SHAPE[1] - abs(flow[0])) / 2 - 16) & (
        abs(rows["y"] - SHAPE[0] / 2) < (SHAPE[0] - abs(flow[1])) / 2 - 16
    )


@pytest.mark.parametrize("flow", [(-33.4, 2), (20.3, 47.7), (95, 0), (-70, -78)])
@pytest.mark.variations
def test_default_passes_find_motion_up_to_a_quarter_of_the_frame(device, flow):
    rows = piv(particles(flow, SHAPE, density=0.03, lost=0.05, rim=50), "--device", device)
    assert_right(rows, flow, 0)
    assert_right(rows[stays_in_frame(rows, flow)], flow, 0.95)


def test_a_fast_jet_is_followed_beside_fluid_at_rest(device):
    def jet(x, y):
        return 48 * np.exp(-(((y - 256) / 150) ** 2)), 0 * x

    rows = piv(particles(jet, (512, 384), density=0.03, rim=30), "--device", device)
    rows = rows[abs(rows["x"] - 192) < 140]
    trusted = rows["flag"] == 0
    assert trusted.mean() > 0.9 and np.median(errors(rows, jet)[trusted]) < 0.25
    assert errors(rows, jet)[trusted].max() < 2  # the speed changes by up to 9 px across a window


@pytest.mark.parametrize("passes", ["64", "64,32", "48,24"])
@pytest.mark.parametrize("sigma", [1, 3])
@pytest.mark.variations
def test_motion_beyond_the_users_passes_is_flagged(device, passes, sigma):
    texture = 30 * blotches((320, 424), sigma)
    rows = piv([texture[:, 40:], texture[:, :384]], "--passes", passes, "--device", device)
    assert rows["flag"].all()


def test_a_jet_whose_particles_leave_the_sheet_has_a_signal(device):
    def jet(x, y):
        return 12 * np.exp(-(((y - 160) / 60) ** 2)), 0 * x

    rows = piv(particles(jet, SHAPE, density=0.04, noise=6, lost=0.5), "--device", device)
    core = rows[abs(rows["y"] - 160) < 70]
    assert (core["flag"] == NO_SIGNAL).mean() < 0.02 and (core["flag"] == 0).mean() > 0.8
    assert np.percentile(errors(core, jet)[core["flag"] == 0], 99) < 1


@pytest.mark.parametrize(
    "flow",
    [
        lambda x, y: (0 * x + 1.3, 0 * y - 2.6),
        lambda x, y: (2 * np.sin(y / 17), 1.5 * np.cos(x / 25)),
        lambda x, y: (3 * np.sin(x / 22) * np.cos(y / 22), -3 * np.cos(x / 22) * np.sin(y / 22)),
    ],
    ids=["uniform", "waves", "cells"],
)
@pytest.mark.variations
def test_the_uncertainty_holds_most_errors_of_any_flow(device, flow):
    pair = particles(flow, SHAPE, noise=4, lost=0.05)
    pair[:, :60, :60] = 0
    rows = piv(pair, "--uncertainty", "--device", device)
    assert np.array_equal(np.isnan(rows["u_uncertainty"]), rows["flag"] != 0) and rows["flag"].any()
    rows = rows[rows["flag"] == 0]
    u, v = flow(rows["x"], rows["y"])
    held = np.r_[
        abs(rows["u"] - u) < rows["u_uncertainty"], abs(rows["v"] - v) < rows["v_uncertainty"]
    ]
    assert 0.55 <= held.mean() <= 0.8


def test_the_summary_and_the_notes_give_the_trusted_share_and_the_largest_displacement():
    frames = np.concatenate([particles((3, 4)), particles((-6, 8))])
    frames[:2, :, 100:] = 0
    words = "--pairs", "alternate", "--scale", 3, "-o", "out.nc"
    log = subpix("piv", write_stack("frames.tif", frames), *words).log
    field = xr.load_dataset("out.nc")
    trusted = field.flag.values == 0
    largest = np.hypot(field.u, field.v).values[trusted].max() / 3
    assert 0.6 < trusted.mean() < 0.9 and abs(largest - 10) < 0.5
    assert int(field.attrs["trusted_vectors"]) == trusted.sum()
    assert int(field.attrs["vectors"]) == trusted.size
    assert abs(float(field.attrs["trusted_share"]) - trusted.mean()) < 1e-4
    assert abs(float(field.attrs["largest_displacement_px"]) - largest) < 0.006
    told = re.search(r"([\d.]+)% of (\d+) vectors are trusted.* is ([\d.]+) px", log)
    assert np.allclose(
        np.array(told.groups(), float), (100 * trusted.mean(), trusted.size, largest), 0.01
    )


def test_the_trusted_share_leaves_masked_vectors_out():
    stack = write_stack("frames.tif", particles((3, 4)))
    words = "piv", stack, "-o", "out.nc", "--mask", "circle 60,60,50", "--resume"
    log = subpix(*words).log
    field = xr.load_dataset("out.nc")
    flags = field.flag.values[field.flag.values & 2 == 0]
    assert int(field.attrs["masked_vectors"]) == field.flag.size - flags.size > 0
    assert abs(float(field.attrs["trusted_share"]) - np.mean(flags == 0)) < 1e-4
    assert f"of {flags.size} vectors" in log and f"of {flags.size} vectors" in subpix(*words).log


@pytest.mark.parametrize("words", [(), ("--dense",), ("--ensemble",)])
def test_a_run_with_nothing_trusted_ends_with_status_3(words):
    stack = write_stack("noise.tif", particles((0, 0), density=0))
    assert "none of the" in subpix("piv", stack, "-o", "out.nc", *words, status=3).log
    assert xr.load_dataset("out.nc").attrs["trusted_vectors"] == "0"
