"""The dense field."""

import numpy as np
import pytest
from helpers import write_stack
from particle_helpers import (
    EDGE,
    NO_SIGNAL,
    OUTLIER,
    assert_right,
    blotches,
    errors,
    particles,
    piv,
    share_held,
    spots,
)
from scipy import ndimage

SHAPE = 224, 256
FLOW = -3.6, 4.4
Y, X = np.indices(SHAPE)


def seeded(flow=FLOW, **options):
    return particles(flow, SHAPE, **({"density": 0.03, "noise": 2, "lost": 0.05} | options))


def dense(pair, *words):
    """The vectors whose paths stay clear of the border."""
    rows = piv(np.asarray(pair, "f4"), "--dense", *words)
    return rows[rows["flag"].astype(int) & EDGE == 0]


def rms_error(rows, flow):
    return np.sqrt(np.mean(errors(rows, flow)[rows["flag"] == 0] ** 2))


def specks(count, peak, radius):
    x, y = np.random.default_rng(5).random((2, count)) * np.array(SHAPE)[::-1, None]
    return spots(SHAPE, x, y, peak, radius)


def eddies(x, y):
    """Waves of 25 to 250 px that do not diverge, and move particles by 1.9 px RMS."""
    heading, phase = np.random.default_rng(7).uniform(0, 2 * np.pi, (2, 40, 1))
    k = 2 * np.pi / np.geomspace(25, 250, 40)[:, None]
    swing = np.cos(k * (x * np.cos(heading) + y * np.sin(heading)) + phase) * 0.09 / np.sqrt(k)
    return -(swing * np.sin(heading)).sum(0), (swing * np.cos(heading)).sum(0)


def small_vortices(x, y):
    """Their cores turn by up to a radian."""
    u, v = 1 + 0 * x, 0 * y
    for x0, y0, core, turn in (
        (60, 50, 6, 0.8),
        (180, 70, 8, -0.65),
        (110, 160, 5, 1),
        (128, 170, 7, -0.6),
    ):
        squared = ((x - x0) ** 2 + (y - y0) ** 2) / core**2 + 1e-9
        rate = turn * -np.expm1(-squared) / squared
        u, v = u - rate * (y - y0), v + rate * (x - x0)
    return u, v


def test_small_intense_vortices_are_found(device):
    rows = dense(seeded(small_vortices, density=0.06, lost=0.02), "--device", device)
    assert np.isfinite(rows["u"]).all() and (rows["flag"] == 0).mean() > 0.99
    assert rms_error(rows, small_vortices) < 0.06
    assert errors(rows, small_vortices)[rows["flag"] == 0].max() < 1


def test_a_flow_that_diverges_keeps_its_divergence():
    def flow(x, y):
        return 1.5 * np.sin(x / 12), np.cos(y / 15)

    rows = dense(seeded(flow))
    assert_right(rows, flow, 0.98)
    assert rms_error(rows, flow) < 0.08


@pytest.mark.parametrize("wall", [152, SHAPE[1]])
@pytest.mark.slow
def test_shear_goes_on_to_a_mask_or_the_border(device, wall):
    def shear(x, y):
        return 0 * y, np.minimum(0.18 * (wall - x), 12)

    mask = write_stack("mask.tif", (wall <= X).astype("u1"))
    rows = dense(seeded(shear), "--mask", mask, "--device", device)
    beside = rows[(rows["x"] > wall - 16) & (rows["x"] < wall)]
    assert_right(beside, shear, 0.75)  # the last cell has no whole gradient
    assert rms_error(beside, shear) < 0.08


@pytest.mark.parametrize(("density", "radius", "trusted"), [(0.002, 1, 0.4), (0.003, 3, 0.7)])
@pytest.mark.variations
def test_sparse_or_large_particles_make_no_turbulence(device, density, radius, trusted):
    rng = np.random.default_rng(2)
    x, y = rng.uniform(-20, 280, (2, int(density * 300**2)))
    pair = [
        spots(SHAPE, x + t * FLOW[0], y + t * FLOW[1], 100 * (rng.random(len(x)) > 0.15), radius)
        for t in (-0.5, 0.5)
    ]
    rows = dense(pair + seeded(density=0), "--device", device)
    assert_right(rows, FLOW, trusted)
    assert rms_error(rows, FLOW) < 0.05


@pytest.mark.parametrize("pattern", [0, 3])
@pytest.mark.variations
def test_nothing_is_trusted_where_there_is_no_seeding(device, pattern):
    x, y = np.random.default_rng(4).uniform(-20, 280, (2, 2700))
    x, y = (place[np.hypot(x - 128, y - 112) > 60] for place in (x, y))
    pair = [spots(SHAPE, x + t * FLOW[0], y + t * FLOW[1]) for t in (-0.5, 0.5)]
    rows = dense(pair + seeded(density=0) + pattern * blotches(SHAPE, 0.1), "--device", device)
    radius = np.hypot(rows["x"] - 128, rows["y"] - 112)
    assert rows["flag"][radius < 44].all()
    assert pattern or (rows["flag"][radius < 30] == NO_SIGNAL).all()
    assert_right(rows[radius > 60], FLOW, 0.97)


def test_frames_that_share_nothing_have_no_trusted_vector():
    assert dense(seeded(density=0))["flag"].all()
    assert dense([seeded(seed=1)[0], seeded(seed=2)[0]])["flag"].all()
    assert dense(np.full((2, *SHAPE), 7))["flag"].all()


STILL_THINGS = {
    "glow": (lambda pair: pair + 300 * np.exp(-(np.hypot(X - 140, Y - 100) ** 2) / 2500), 0.95),
    "streaks": (lambda pair: (pair + 25) * np.exp(0.4 * blotches(SHAPE[1], 3)), 0.85),
    "dirt": (lambda pair: pair + specks(14, 400, 2.5), 0.85),
    "stuck particles": (lambda pair: pair + specks(150, 100, 1), 0.9),
    "hot pixels": (lambda pair: pair + 500 * (blotches(SHAPE, 0.1) > 3.2), 0.85),
    "sensor pattern": (lambda pair: pair + 8 * blotches(SHAPE, 0.1), 0.9),
    "texture": (lambda pair: pair + 20 * blotches(SHAPE, 2), 0),
}


@pytest.mark.parametrize("flow", [FLOW, (0.9, 0.4), eddies], ids=["fast", "slow", "curved"])
@pytest.mark.parametrize("kind", STILL_THINGS)
@pytest.mark.variations
def test_still_things_do_not_hold_the_field_back(kind, flow):
    spoil, trusted = STILL_THINGS[kind]
    assert_right(dense(spoil(seeded(flow))), flow, trusted)


def test_fluid_at_rest_beside_a_jet_stays_trusted(device):
    def jet(x, y):
        return 0 * x, 6 * np.exp(-(((x - 128) / 25) ** 2))

    rows = dense(seeded(jet), "--device", device)
    assert_right(rows, jet, 0.98)
    assert rms_error(rows[abs(rows["x"] - 128) > 70], (0, 0)) < 0.03


def test_a_smooth_texture_that_moves_is_followed():
    texture = 100 + 30 * blotches(SHAPE, 4)
    pair = [ndimage.shift(texture, (0, 3.3 * t), mode="reflect") for t in (-0.5, 0.5)]
    rows = dense(pair + seeded(density=0))
    assert_right(rows, (3.3, 0), 0.9)
    assert rms_error(rows, (3.3, 0)) < 0.05


@pytest.mark.parametrize(
    ("flow", "options"),
    [(eddies, {}), (eddies, {"noise": 15}), (eddies, {"density": 0.01}), (small_vortices, {})],
    ids=["clean", "noisy", "sparse", "vortices"],
)
@pytest.mark.variations
def test_the_uncertainty_holds_two_thirds_of_the_errors(device, flow, options):
    rows = piv(seeded(flow, **options), "--dense", "--uncertainty", "--device", device)
    assert 0.55 <= share_held(rows, flow) <= 0.8
    assert np.isnan(rows["u_uncertainty"][rows["flag"] != 0]).all()


@pytest.mark.slow
def test_the_field_does_not_depend_on_gain_level_or_earlier_pairs(device):
    pair = seeded(eddies)
    frames = np.concatenate([pair, 1e30 * pair, 1e-6 * pair, 1e6 * pair + 1e8, pair])
    words = "--dense", "--pairs", "alternate", "--queue-depth", 1, "--device", device
    first, _, *others = piv(frames, *words).reshape(5, -1)
    trusted = first["flag"] == 0
    for rows in others:
        assert (rows["flag"] == first["flag"]).mean() > 0.999
        assert errors(rows, (first["u"], first["v"]))[trusted].max() < 0.01


@pytest.mark.parametrize("words", [("--high-pass", 5), ("--first-blur", 1), ("--cap", 3)])
@pytest.mark.slow
def test_filters_combine_with_the_dense_field(device, words):
    rows = dense(seeded(eddies), *words, "--device", device)
    assert_right(rows, eddies, 0.98)
    assert rms_error(rows, eddies) < 0.1


def test_limits_hold_for_dense_vectors(device):
    pair = particles(lambda x, y: (x / 50, 0 * y))
    rows = piv(pair, "--dense", "--u-limits", "1,3", "--device", device)
    trusted = rows["u"][rows["flag"] == 0]
    assert 1 <= trusted.min() < 1.1 and 2.9 < trusted.max() <= 3
    assert (rows["flag"][rows["x"] < 40].astype(int) & OUTLIER).all()
    assert piv(pair, "--dense", "--least-peak-ratio", 900, "--device", device)["flag"].all()


def test_a_dense_field_is_not_trusted_in_the_margins(device):
    def flow(x, y):
        return 6 * np.sin(x / 30), 0 * y

    rows = piv(particles(flow), "--dense", "--margins-x", 48, "--device", device)
    trusted = rows["flag"] == 0
    assert trusted.mean() > 0.4 and errors(rows, flow)[trusted].max() < 0.3


@pytest.mark.parametrize("step", [1, 7])
@pytest.mark.slow
def test_a_dense_field_at_any_step_under_unequal_light(step):
    def wave(x, y):
        return 1 + np.sin(y / 8), 0.5 * np.cos(x / 10)

    pair = particles(wave, (127, 161))
    pair[1] = pair[1] * np.linspace(0.3, 2, 161) + 60000
    rows = piv(pair, "--dense", "--step", step)
    assert len(rows) == (127 // step) * (161 // step) and rows["x"][0] == (step - 1) / 2
    assert np.sqrt(np.mean(errors(rows, wave)[rows["flag"] == 0] ** 2)) < 0.1
    border = np.min([rows["x"], rows["y"], 160 - rows["x"], 126 - rows["y"]], axis=0)
    assert (rows["flag"][border < 3].astype(int) & EDGE).all()
    assert (rows["flag"][border > 8] == 0).mean() > 0.95
    assert f"{rows['smoothness'][0]:.3g}" in piv.log


@pytest.mark.slow
def test_a_dense_field_that_fits_worse_keeps_the_windows():
    def wave(x, y):
        return 2 * np.sin(y / 25), 0 * x

    pair = particles(wave)
    rows = piv(pair, "--dense", "--smoothness", 1e7)
    kept = rows["flag"] == 32
    assert rows["smoothness"][0] == 1e7 and kept.mean() > 0.1
    assert np.median(errors(rows, wave)[kept]) < 0.1
