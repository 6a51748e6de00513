"""With no option given, a trusted drift is right on what laboratories record."""

import movie_faults as faults
import numpy as np
import pytest
import tifffile
from helpers import subpix
from movie_helpers import align, drift_of

pytestmark = pytest.mark.slow

# px of RMS distance from the true drift, about its mean.
LIMITS = {
    faults.vignetting: 0.15,
    faults.glow: 0.3,
    faults.field_stop: 0.1,
    faults.two_beads_in_a_field_stop: 0.1,
    faults.dust: 0.2,
    faults.bleaching_behind_dust: 0.2,
    faults.doming_behind_dust: 0.2,
    faults.overlay: 0.1,
    faults.running_clock: 0.2,
    faults.line_offsets: 0.2,
    faults.hot_clusters: 0.3,
    faults.blazing_cluster: 0.3,
    faults.bright_and_dead_lines: 0.3,
    faults.specimen_at_rest: 0.05,
    faults.swimmer_before_a_specimen_at_rest: 0.05,
    faults.flashing_cells: 0.5,
    faults.stimulation_bands: 0.2,
    faults.stage_jump: 0.05,
    faults.stage_jump_behind_dust: 0.2,
    faults.lattice: 0.05,
    faults.rim_of_nan: 0.05,
    faults.long_travel: 0.1,
    faults.bead_that_leaves: 0.1,
    faults.specimen_that_turns_over: 0.2,
}


def name_of(kind):
    return kind.__name__


def movie_of(kind):
    return kind(np.random.default_rng(list(name_of(kind).encode())))


def assert_right(kind, *words):
    frames, drift = movie_of(kind)
    rows = align(frames, *words)
    trusted = rows["flag"] == 0
    assert trusted.mean() >= 0.9
    assert np.sqrt((drift_of(rows) - drift)[trusted].var(0).sum()) <= LIMITS[kind]
    return rows


@pytest.mark.parametrize("kind", LIMITS, ids=name_of)
@pytest.mark.sweep
def test_the_specimen_is_measured(kind):
    assert_right(kind)


@pytest.mark.parametrize(
    "kind",
    [faults.dust, faults.running_clock, faults.stimulation_bands, faults.stage_jump],
    ids=name_of,
)
@pytest.mark.sweep
def test_the_specimen_is_measured_in_chunks(kind):
    assert_right(kind, "--chunk", 10)


@pytest.mark.parametrize("kind", [faults.running_clock, faults.stimulation_bands], ids=name_of)
def test_back_ends_agree(device, kind):
    rows = assert_right(kind, "--device", device)
    baseline = align("movie.tif", env={"SUBPIX_ISA": "baseline"})
    assert np.allclose(drift_of(rows), drift_of(baseline), 0, 0.01, equal_nan=True)


@pytest.mark.parametrize(
    "kind",
    [faults.blinking_molecules, faults.blinking_molecules_under_a_glow, faults.unrelated_textures],
    ids=name_of,
)
@pytest.mark.variations
def test_frames_that_share_nothing_are_flagged(kind):
    assert align(movie_of(kind)[0], status=3)["flag"].all()


def test_doming_is_not_taken_for_something_still():
    """The drift is then that of a run which looks for nothing still."""
    subpix("synth", "movie", "-o", ".", "--swell", 2, "--counts", 10)
    usual, plain = (drift_of(align("movie.tif", *words)) for words in ([], ["--no-fixed-pattern"]))
    assert np.abs(usual - plain).max() < 0.005


def test_a_rim_of_nan_stays_out_of_the_sum():
    align(movie_of(faults.rim_of_nan)[0])
    assert np.isfinite(tifffile.imread("sum.tif")).all()


@pytest.mark.parametrize(("peak", "deviation"), [(2000, 0.35), (500, 0.4)])
@pytest.mark.variations
def test_point_sources_survive_beside_hot_pixels(peak, deviation):
    rng, (y, x) = np.random.default_rng(0), np.indices((160, 160))
    places = rng.permutation(np.mgrid[10:150:12, 10:150:12].reshape(2, -1).T)
    sources, hot = tuple(places[:20].T), tuple(places[20:30].T)
    truth = 100 + 100 * faults.spots(rng, y.shape, 30, 4)
    for row, column in places[:20]:
        truth += peak * np.exp(-((y - row) ** 2 + (x - column) ** 2) / (2 * deviation**2))
    frames = faults.counted(rng, np.array([truth] * 10))
    frames[:, hot[0], hot[1]] += 3000
    align(frames)
    kept = tifffile.imread("sum.tif") / 10 / truth
    assert kept[sources].min() > 0.9 and kept[hot].max() < 1.3
