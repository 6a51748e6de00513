"""With no option given, PIV reports what moves or flags the vector, whatever stands still."""

import re
from pathlib import Path

import numpy as np
import pytest
from helpers import subpix, write_stack
from particle_helpers import (
    assert_right,
    blotches,
    errors,
    independent_pairs,
    particles,
    piv,
    spots,
)
from scipy import ndimage

pytestmark = pytest.mark.slow

SHAPE = 256, 320
FLOW = -3.6, 4.4
Y, X = np.indices(SHAPE)
ALTERNATE = "--pairs", "alternate"


def seeded(flow=FLOW, **options):
    return particles(flow, SHAPE, **({"density": 0.025, "noise": 2, "lost": 0.05} | options))


def recording(count, flow=FLOW, **options):
    return independent_pairs(count, flow, SHAPE, **({"density": 0.025, "noise": 2} | options))


def specks(count, peak, radius):
    x, y = np.random.default_rng(5).random((2, count)) * np.array(SHAPE)[::-1, None]
    return spots(SHAPE, x, y, peak, radius).astype("f4")


def jet(x, y):
    return 0 * x, 2.5 * np.exp(-(((x - 160) / 40) ** 2))


STILL_THINGS = {
    "glow": (lambda pair: pair + 900 * np.exp(-(np.hypot(X - 140, Y - 100) ** 2) / 2500), 0.95),
    "ramp": (lambda pair: pair + 6 * X + 3 * Y, 0.95),
    "streaks": (lambda pair: (pair + 25) * np.exp(0.4 * blotches(SHAPE[1], 3)), 0.8),
    "dirt": (lambda pair: pair + specks(18, 600, 2.5), 0.6),
    "hot pixels": (lambda pair: pair + 2000 * (blotches(SHAPE, 0.1) > 3.2), 0.95),
    "sensor pattern": (lambda pair: pair + 25 * blotches(SHAPE, 0.1), 0.9),
    "texture": (lambda pair: pair + 30 * blotches(SHAPE, 1.5), 0),
}


@pytest.mark.parametrize("kind", STILL_THINGS)
@pytest.mark.variations
def test_still_things_in_one_pair(device, kind):
    spoil, trusted = STILL_THINGS[kind]
    assert_right(piv(spoil(seeded()).astype("f4"), "--device", device), FLOW, trusted)


@pytest.mark.parametrize("flow", [(0.7, 0), (-1.2, 1.1)])
@pytest.mark.variations
def test_hot_pixels_do_not_hold_a_slow_flow_back(device, flow):
    rows = piv(seeded(flow) + 400 * (blotches(SHAPE, 0.1) > 2.9), "--device", device)
    assert_right(rows, flow, 0.95)
    assert np.nanmedian(errors(rows, flow)) < 0.05


@pytest.mark.parametrize("flow", [(-1.3, 1.1), (0, 2.3)])
@pytest.mark.variations
def test_a_still_texture_does_not_hold_a_slow_flow_back(device, flow):
    assert_right(piv(seeded(flow) + 18 * blotches(SHAPE, 2), "--device", device), flow, 0.9)


def test_a_slow_flow_that_a_fine_texture_hides_is_flagged(device):
    assert_right(piv(seeded((0, 2.2)) + 45 * blotches(SHAPE, 1), "--device", device), (0, 2.2), 0)


@pytest.mark.parametrize("flow", [(0, 0), (0.5, 0), (0, -1)])
@pytest.mark.variations
def test_a_slow_flow_without_noise_is_trusted(device, flow):
    assert not piv(seeded(flow, noise=0, lost=0), "--device", device)["flag"].any()


@pytest.mark.parametrize("passes", ["64,32,32", "48,30"])
def test_windows_beside_a_mask_are_not_taken_for_dirty_ones(passes):
    def shear(x, y):
        return 0 * x, 0.02 * (200 - x)

    mask = write_stack("mask.tif", (X < 52).astype("u1"))
    rows = piv(seeded(shear, density=0.05), "--mask", mask, "--passes", passes)
    assert not rows["flag"][rows["x"] > 60].any()


@pytest.mark.parametrize("flow", [(0, 0), (0.3, 0.1), (4.2, -2.6)])
@pytest.mark.variations
def test_the_smallest_particles_are_not_taken_for_hot_pixels(flow):
    x, y = np.random.default_rng(3).uniform(-10, 330, (2, 4000))
    pair = np.array([spots(SHAPE, x + t * flow[0], y + t * flow[1], 200, 0.7) for t in (0, 1)])
    rows = piv(pair.astype("f4") + seeded(density=0))
    assert_right(rows, flow, 0.95)
    assert np.nanmedian(errors(rows, flow)) < 0.05


@pytest.mark.parametrize("words", [("--passes", "64,32"), ("--passes", "48,24"), ("--direct",)])
def test_other_passes_are_not_fooled_by_a_texture(words):
    assert_right(piv(seeded() + 30 * blotches(SHAPE, 1.5), *words), FLOW, 0)


@pytest.mark.parametrize("still", [40 * blotches(SHAPE, 1.5), specks(200, 600, 2)])
@pytest.mark.variations
def test_a_recording_shows_the_flow_behind_still_things(device, still):
    assert_right(piv(recording(6) + still, *ALTERNATE, "--device", device), FLOW, 0.95)
    assert "taking still things off" in piv.log


@pytest.mark.parametrize("count", [10, 14, 23])
def test_pairs_that_are_repeated_make_no_background(count):
    frames = np.tile(recording(4), (6, 1, 1))[: 2 * count]
    assert not piv(frames, *ALTERNATE)["flag"].any() and "still things" not in piv.log


def test_the_search_for_a_background_can_be_turned_off():
    frames = recording(6) + specks(18, 600, 2.5)
    rows = piv(frames, *ALTERNATE, "--background", "off")
    alone = piv(frames[:2])
    for name in "u", "v", "flag":
        assert np.array_equal(rows[rows["pair"] == 0][name], alone[name], equal_nan=True)


def test_a_resumed_run_keeps_its_background_unless_the_file_is_from_before_there_was_one():
    stack = write_stack("frames.tif", recording(6) + specks(18, 600, 2.5))
    words = "piv", stack, *ALTERNATE, "-o", "out.csv", "--resume"
    subpix(*words)
    assert "background_of_frames" in subpix(*words, "--background", "off", status=2).log
    notes = Path("out.csv.meta.yaml")
    notes.write_text(re.sub("background_of_frames.*\n", "", notes.read_text()))
    assert "complete already" in subpix(*words).log


def test_stuck_particles_do_not_hold_an_ensemble(device):
    frames = recording(30, density=0.001) + specks(60, 100, 1)
    assert_right(piv(frames, *ALTERNATE, "--ensemble", "--device", device), FLOW, 0.85)


def test_a_sensor_pattern_makes_no_vectors_where_there_is_no_seeding(device):
    pair = np.where(X < 160, seeded(), seeded(density=0)) + 4 * blotches(SHAPE, 0.1)
    rows = piv(pair, "--device", device)
    assert rows["flag"][rows["x"] > 190].all()
    assert_right(rows[rows["x"] < 140], FLOW, 0.95)


def test_a_sensor_pattern_makes_no_vectors_in_a_hole_that_the_flow_surrounds():
    hole = np.hypot(X - 160, Y - 128) < 85
    frames = np.where(hole, recording(8, density=0), recording(8)) + 2 * blotches(SHAPE, 0.1)
    rows = piv(frames, *ALTERNATE, "--background", "off")
    assert rows["flag"][np.hypot(rows["x"] - 160, rows["y"] - 128) < 55].all()


@pytest.mark.parametrize("count", [2, 12])
def test_fluid_at_rest_reads_zero_and_stays_trusted(device, count):
    rows = piv(seeded(jet, lost=0, times=range(count), rim=40), "--device", device)
    assert_right(rows, jet, 0.95)
    at_rest = abs(rows["x"] - 160) > 110
    assert not rows["flag"][at_rest].any() and errors(rows, jet)[at_rest].max() < 0.1


def test_a_smooth_texture_that_moves_is_measured(device):
    texture = 30 * blotches((256, 330), 4)
    noise = np.random.default_rng(2).normal(100, 1, (2, *SHAPE))
    pair = (noise + [texture[:, 7:327], texture[:, :320]]).astype("f4")
    assert_right(piv(pair, "--device", device), (7, 0), 0.8)


@pytest.mark.parametrize("kind", ["min", "mean"])
def test_a_background_of_one_pair_is_refused(kind):
    done = subpix(
        "piv", write_stack("pair.tif", seeded()), "-o", "-", "--background", kind, status=2
    )
    assert "needs 3 pairs" in done.log


@pytest.mark.parametrize("kind", ["min", "mean"])
@pytest.mark.parametrize(("count", "speed"), [(4, 0.4), (10, 0.2), (10, 1)])
@pytest.mark.variations
def test_a_background_does_not_bias_a_short_slow_recording(kind, count, speed):
    rows = piv(seeded((0, speed), lost=0, times=range(count)), "--background", kind)
    assert_right(rows, (0, speed), 0.95)
    assert abs(np.nanmedian(rows["v"]) - speed) < 0.02


@pytest.mark.parametrize("words", [(), ("--background", "min"), ("--background", "mean")])
def test_each_side_of_the_pairs_has_its_own_background(words):
    """The second laser's reflection is brighter, and lies 2 px aside."""
    frames, still = recording(6), 60 * blotches(SHAPE, 1.5)
    frames[0::2] += still
    frames[1::2] += 1.6 * np.roll(still, 2, 1)
    assert_right(piv(frames, *ALTERNATE, *words), FLOW, 0.95)


def test_slow_large_particles_are_not_taken_for_a_still_texture():
    frames = ndimage.gaussian_filter(particles((0.75, 0.3)), (0, 1.3, 1.3))
    for passes in ("64", "32", "64,32,32"):
        assert_right(piv(frames, "--passes", passes), (0.75, 0.3), 0.95)


@pytest.mark.parametrize("edge", [128, 124])
@pytest.mark.variations
def test_the_edge_of_a_jet_casts_no_doubt_beyond_its_tile(device, edge):
    rows = piv(seeded(lambda x, y: (0 * x, 3.0 * (x < edge)), lost=0), "--device", device)
    at_rest = rows[rows["x"] > edge + 68]
    assert not at_rest["flag"].any() and errors(at_rest, (0, 0)).max() < 0.1


@pytest.mark.parametrize("density", [0.025, 0.008])
@pytest.mark.variations
def test_a_flow_that_goes_on_under_a_texture_is_not_taken_for_fluid_at_rest(density):
    pair = seeded(density=density) + 40 * blotches(SHAPE, 1.5) * (X >= 128)
    assert_right(piv(pair), FLOW, 0.2)


@pytest.mark.parametrize("stop", [5, 2, 12])
@pytest.mark.variations
def test_a_flow_that_stops_for_a_while_is_no_background(stop):
    times = np.minimum(np.arange(20), stop) + 0.02 * np.arange(20)
    rows = piv(seeded(times=times, lost=0, rim=80), "--pairs", "consecutive")
    assert "taking still things off" not in piv.log
    assert_right(rows[rows["pair"] >= stop], np.multiply(FLOW, 0.02), 0.95)


def wrong_share(rows, flow):
    """Of all the vectors, those that are trusted and over 1 px wrong."""
    return np.sum(errors(rows[rows["flag"] == 0], flow) > 1) / len(rows)


def grating(period, turn):
    across = (X * np.cos(turn) + Y * np.sin(turn)) % period - period / 2
    return np.exp(-(across**2) / 3)


def mesh(period, turn):
    along = np.array([X * np.cos(turn) + Y * np.sin(turn), Y * np.cos(turn) - X * np.sin(turn)])
    return np.exp(-((along % period - period / 2) ** 2) / 2).max(0)


@pytest.mark.parametrize(("period", "turn"), [(7.3, 0), (12.6, 0.3), (19, 0)])
@pytest.mark.parametrize("flow", [FLOW, (37, 1.2)])
def test_a_still_mesh_does_not_move_by_its_period(device, period, turn, flow):
    noise = np.random.default_rng(3).normal(10, 2, (2, *SHAPE))
    frames = np.where(Y > 128, 80 * mesh(period, turn) + noise, seeded(flow))
    rows = piv(frames.astype("f4"), "--device", device)
    on_mesh = rows[(rows["y"] > 160) & (rows["flag"] == 0)]
    assert errors(on_mesh, (0, 0)).max(initial=0) < 1
    assert_right(rows[(rows["y"] < 64) & (abs(rows["x"] - 160) < 110)], flow, 0.9)


@pytest.mark.parametrize("passes", ["64,32", "64,32,32"])
def test_a_flow_behind_a_bright_mesh_is_not_given_its_period(device, passes):
    rows = piv(
        (seeded() + 200 * mesh(12.6, 0.3)).astype("f4"), "--passes", passes, "--device", device
    )
    assert wrong_share(rows, FLOW) < 0.01


@pytest.mark.parametrize(("turn", "peak"), [(0, 80), (0.3, 80), (0.3, 200)])
@pytest.mark.variations
def test_a_fine_mesh_does_not_draw_the_dense_field_to_its_period(device, turn, peak):
    flow = 3.3, 1.2
    rows = piv((seeded(flow) + peak * mesh(5.1, turn)).astype("f4"), "--dense", "--device", device)
    assert wrong_share(rows, flow) < 0.03


@pytest.mark.parametrize("words", [(), ("--passes", "64,32"), ("--dense",)])
@pytest.mark.parametrize(
    ("still", "flow"), [(150 * grating(7.3, 0.3), (9, 1.2)), (130 * mesh(5.1, 0), (-12, 6.4))]
)
@pytest.mark.variations
def test_a_flow_is_not_drawn_to_a_period_whose_mirror_image_is_out_of_range(
    device, still, flow, words
):
    rows = piv((seeded(flow) + still).astype("f4"), *words, "--device", device)
    assert wrong_share(rows, flow) < 0.02


@pytest.mark.parametrize(("pattern", "words"), [(mesh, ()), (grating, ()), (grating, ("--dense",))])
@pytest.mark.variations
def test_a_flow_near_two_periods_of_a_fine_pattern_is_not_drawn_to_them(device, pattern, words):
    flow = 9, 1.2
    rows = piv((seeded(flow) + 60 * pattern(5.1, 0)).astype("f4"), *words, "--device", device)
    assert wrong_share(rows, flow) < 0.01


@pytest.mark.parametrize(
    "still", [35 * blotches(SHAPE, 1.5), 120 * mesh(19, 0.3)], ids=["texture", "mesh"]
)
@pytest.mark.parametrize(
    ("flow", "words"),
    [
        ((46, -5), ()),
        ((-70, 18), ()),
        ((46, -5), ("--passes", "128,64,32")),
        ((46, -5), ("--dense",)),
    ],
)
def test_a_fast_flow_behind_still_things_is_not_taken_for_rest(device, still, flow, words):
    pair = (seeded(flow, rim=60) + still) * [[[1]], [[0.7]]]  # the second pulse is weaker
    assert wrong_share(piv(pair.astype("f4"), *words, "--device", device), flow) < 0.01


@pytest.mark.parametrize("lost", [0, 0.15])
@pytest.mark.variations
def test_fluid_at_rest_beside_a_fast_jet_stays_trusted(device, lost):
    rows = piv(
        seeded(lambda x, y: (46.0 * (y < 100), 0 * x), rim=60, lost=lost), "--device", device
    )
    at_rest = rows[rows["y"] > 185]
    assert_right(at_rest, (0, 0), 1)


def test_a_fast_jet_casts_no_doubt_on_the_far_side_of_a_large_frame(device):
    pair = particles(
        lambda x, y: (90.0 * (y < 400), 0 * x), (1024, 1024), density=0.015, lost=0.1, rim=50
    )
    rows = piv(pair, "--device", device)
    assert_right(rows[rows["y"] > 530], (0, 0), 0.99)


@pytest.mark.parametrize("sigma", [2, 4])
@pytest.mark.parametrize("flow", [(1.2, 0.3), (-1.6, 1), (2.4, -0.5)])
def test_a_smooth_texture_that_moves_slowly_is_not_taken_for_a_still_one(sigma, flow):
    texture = 30 * blotches((276, 340), sigma)
    pair = [ndimage.shift(texture, np.multiply(flow, t)[::-1])[10:-10, 10:-10] for t in (-0.5, 0.5)]
    noise = np.random.default_rng(2).normal(100, 1.5, (2, *SHAPE))
    assert_right(piv((noise + pair).astype("f4")), flow, 0.98)


def test_a_slow_flow_behind_a_bright_grating_is_flagged(device):
    flow = 1.5, 1.2
    rows = piv((seeded(flow) + 130 * grating(27.4, 0.3)).astype("f4"), "--device", device)
    assert wrong_share(rows, flow) < 0.02
