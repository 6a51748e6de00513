"""A force is right or flagged, whatever else is in the trace."""

import importlib.util
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from force_helpers import THERMAL, assert_flagged, assert_right, force, save, tether

RATE, FRAMES = 100, 6000
TIMES = np.arange(FRAMES)[:, None] / RATE
LENGTH = "--tether-length", 3


def usual(**options):
    return tether(5, 3, RATE, FRAMES, **options)


@pytest.mark.parametrize(("truth", "spread"), [(8, 0.05), (20, 0.1), (40, 0.15)])
@pytest.mark.variations
def test_tracking_noise_is_no_motion(truth, spread):
    rows, _ = force(*save(tether(truth, 1, 400, 8000), 400, 0.004), "--tether-length", 1)
    assert_right(rows, truth, spread)
    assert abs(rows["drag"].mean() - 1) < 0.15 and rows["misfit"].mean() < 1.5


def flicker(spread):
    terms = np.fft.rfft(np.random.default_rng(5).normal(size=(3, FRAMES, 8)), axis=1)
    drift = np.fft.irfft(terms / np.sqrt(1 + np.arange(terms.shape[1]))[:, None], axis=1)
    return spread * drift / drift.std()


@pytest.mark.parametrize(
    "extra",
    [
        0.3 * np.cos(TIMES / 5) + 0.03 * np.sin(2 * np.pi * 23 * TIMES),
        0.1 * np.sin(2 * np.pi * 3.01 * TIMES),
        np.random.default_rng(1).normal(0, 0.003, (3, FRAMES, 8)).cumsum(1),
        flicker(0.02),
        np.random.default_rng(2).random((3, FRAMES, 8)) > 0.999,
    ],
    ids=["drift and hum", "strong hum", "random walk", "flicker", "glitches"],
)
@pytest.mark.variations
def test_what_is_not_the_beads_motion_is_left_out(extra):
    assert_right(force(*save(usual() + extra, RATE), *LENGTH)[0], 5, 0.08)


def test_drift_that_drowns_the_bead_is_flagged():
    assert_flagged((*save(usual() + flicker(0.15), RATE), *LENGTH), 64, "spectrum")


def test_a_few_flagged_frames_do_no_harm_and_many_flag_the_force():
    chance = np.random.default_rng(3).random((FRAMES, 8))
    words = save(usual() + (chance < 0.04), RATE, flag=8 * (chance < 0.04))
    assert_right(force(*words, *LENGTH)[0], 5, 0.06)
    assert_flagged((*save(usual(), RATE, flag=8 * (chance < 0.08)), *LENGTH), 8, "5%")


def test_every_third_frame_serves():
    words = save(usual()[:, ::3], RATE, frames=np.arange(0, FRAMES, 3))
    assert_right(force(*words, *LENGTH)[0], 5, 0.1)


@pytest.mark.parametrize("degrees", [30, 90, -45])
@pytest.mark.variations
def test_the_field_is_found(degrees):
    x, y, z = usual()
    turned = (x + 1j * y) * np.exp(1j * np.radians(degrees))
    assert_right(force(*save(np.array([turned.real, turned.imag, z]), RATE), *LENGTH)[0], 5, 0.05)


@pytest.mark.parametrize(
    ("words", "bit", "cause"),
    [
        ("--tether-length 3 --axis y", 64, "--axis"),
        ("--z-surface 2", 64, "surface"),
        ("--z-surface 2.95", 64 | 16, "surface"),
        ("--z-surface 6", 16, "--z-down"),
        ("--tether-length 3 --viscosity 2", 64, "drag"),
        ("--tether-length 3 --exposure 0", 64, "--exposure"),
    ],
)
def test_a_wrong_setting_is_flagged(words, bit, cause):
    assert_flagged((*save(usual(beads=4), RATE), *words.split()), bit, cause)


def test_z_may_fall_as_the_bead_rises():
    words = save(usual(beads=2) * np.reshape([1, 1, -1], (3, 1, 1)), RATE)
    assert_right(force(*words, "--z-surface", 0, "--z-down")[0], 5, 0.05)


def test_without_an_exposure_only_slow_beads_are_trusted():
    words = "traces.nc", "--bead-radius", 1, *LENGTH
    save(tether(1.5, 3, RATE, FRAMES), RATE)
    assert_right(force(*words)[0], 1.5, 0.08)
    save(tether(15, 3, RATE, FRAMES), RATE)
    assert_flagged(words, 16, "--exposure")


@pytest.mark.parametrize("exposure", [0.001, 0.01])
def test_a_stuck_bead_has_no_force(exposure):
    words = save(np.zeros((3, FRAMES, 8)), RATE, 0.005)
    assert_flagged((*words, *LENGTH, "--exposure", exposure), 16, "stuck")


def test_a_bead_that_sticks_for_a_while_is_flagged_alone():
    places = usual(beads=4)
    places[:, 2000:2300, 1] = places[:, 2000:2001, 1]
    rows, log = force(*save(places, RATE), *LENGTH)
    assert rows["flag"][1] == 64 and "not steady" in log
    assert_right(rows[[0, 2, 3]], 5, 0.05)


@pytest.mark.parametrize("axes", [(1, 1, 1), (1, 0, 1)], ids=["two axes", "one axis"])
@pytest.mark.sweep
def test_short_records_do_not_pass_by_reading_high(axes):
    errors = []
    for frames in 600, 1200, 2400, 4800:
        places = tether(0.1, 3, 50, frames, 100, seed=frames) * np.reshape(axes, (3, 1, 1))
        rows, _ = force(*save(places, 50, 0), *LENGTH, status=(0, 3))
        rows = rows[rows["flag"] == 0]
        errors += list((rows["force_pN"] - 0.1) / rows["uncertainty_pN"])
    assert len(errors) > 60 and np.mean(np.abs(errors) < 2) >= 0.9


@pytest.fixture
def tweezepy(monkeypatch):
    """It imports numba and pkg_resources without requiring them, and its fits use neither."""
    found = importlib.util.find_spec("tweezepy")
    if not found:
        pytest.skip("Tweezepy is not installed")
    numba = types.SimpleNamespace(jit=lambda *args, **_: args[0] if args else lambda own: own)
    resources = types.SimpleNamespace(
        DistributionNotFound=LookupError,
        get_distribution=lambda _: types.SimpleNamespace(version=""),
    )
    monkeypatch.setitem(sys.modules, "numba", numba)
    monkeypatch.setitem(sys.modules, "pkg_resources", resources)
    return importlib.import_module("tweezepy")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.sweep
def test_tweezepy_agrees_on_its_real_trace(tweezepy):
    path = Path(tweezepy.__file__).with_name("data") / "trajectory.csv"
    theirs = tweezepy.PSD(np.loadtxt(path), 400)
    theirs.mlefit(kT=1000 * THERMAL)
    words = "--length-unit nm --dt 0.0025 --exposure 0.0025 --bead-radius 530 --tether-length 5000"
    rows, _ = force(path, *words.split())
    assert rows["flag"] == 0 and abs(rows["force_pN"] / 5000 / theirs.results["k"] - 1) < 0.001
    spread = theirs.results["k_error"] / theirs.results["k"]
    assert 0.8 < rows["uncertainty_pN"] / rows["force_pN"] / spread < 1.25


@pytest.mark.filterwarnings("ignore")
@pytest.mark.sweep
def test_tweezepy_agrees_under_tracking_noise(tweezepy):
    places = tether(10, 1, 400, 24000, 3)
    places += np.random.default_rng(4).normal(0, 0.004, places.shape)
    rows, _ = force(*save(places, 400, 0), "--tether-length", 1)
    for row, x in zip(rows, places[0].T, strict=True):
        theirs = tweezepy.AV(1000 * x, 400)
        theirs.mlefit(tracking_error=True, kT=1000 * THERMAL)
        assert abs(row["force_pN"] - 1000 * theirs.results["k"]) < 2 * row["uncertainty_pN"]
