"""Plateaus, each bead's own surface, and force-extension curves."""

from pathlib import Path

import numpy as np
import pytest
import scipy.optimize
import xarray as xr
from force_helpers import THERMAL, assert_flagged, assert_right, force, save, tether
from helpers import subpix
from PIL import Image

RATE, FRAMES = 100, 3000
FORCES = 0.3, 0.7, 1.5, 3, 6
SURFACES = np.array([-2.5, 0.4, 7])
CONTOURS, PERSISTENCES = np.array([1.5, 2.2, 3]), np.array([0.045, 0.045, 0.025])


def extension_of(force, contour, persistence):
    """Bouchiat and others 1999, with the stretch of DNA."""
    terms = -0.25, 1, -0.5164228, -2.737418, 16.07497, -38.87607, 39.49944, -14.17718

    def excess(share):
        return 0.25 / (1 - share) ** 2 + np.polyval(terms[::-1], share) - reduced

    reduced = force * persistence / THERMAL
    return contour * (scipy.optimize.brentq(excess, 0, 0.9999) + force / 1000)


def plateau(force, frames, seed):
    beads = [
        tether(force, extension_of(force, *chain), RATE, frames, 1, seed=3 * seed + bead)
        for bead, chain in enumerate(zip(CONTOURS, PERSISTENCES, strict=True))
    ]
    places = np.concatenate(beads, 2)
    places[2] += SURFACES + np.random.default_rng(seed).normal(
        0, 0.02 / force**0.75, places[2].shape
    )
    return places


def scan(*first):
    """The plateaus of FORCES after those given, and their file."""
    parts = [*first, *(plateau(own, FRAMES, seed) for seed, own in enumerate(FORCES))]
    ends = np.cumsum([part.shape[1] for part in parts])[len(first) :]
    rows = np.c_[ends - FRAMES, ends, 10 - np.arange(len(FORCES))][::-1]
    np.savetxt("plateaus.csv", rows, "%d", ",", header="first,end,magnet", comments="")
    Path("surfaces.csv").write_text("bead,z_surface\n2,7\n0,-2.5\n1,0.4\n")
    return save(np.concatenate(parts, 1), RATE)


def resting():
    places = np.zeros((3, 400, 3))
    places[2] = SURFACES
    return places


def assert_chains(rows):
    for name, truth, limit in ("contour", CONTOURS, 0.02), ("persistence", PERSISTENCES, 0.15):
        truth = truth[rows["bead"].astype(int)]
        error = abs(rows[f"{name}_length"] - truth)
        assert np.all(error < 3 * rows[f"{name}_uncertainty"]) and np.all(error < limit * truth)


def test_files_give_the_plateaus_and_the_surfaces():
    words = *scan(), "--plateaus", "plateaus.csv", "--z-surface", "surfaces.csv", "--fit", "wlc"
    rows, _ = force(*words)
    assert_right(rows, np.tile(FORCES, 3), 0.13)
    assert_chains(rows)
    assert np.array_equal(rows["magnet"], 10 - rows["plateau"])
    subpix("force", *words, "-o", "forces.nc", "--plot", "forces.png")
    stored = xr.load_dataset("forces.nc")
    assert np.allclose(stored.force_pN.transpose("bead", "plateau").values.flat, rows["force_pN"])
    assert stored.z_surface == "surfaces.csv" and stored.contour_length.units == "um"
    assert Image.open("forces.png").width > 900
    assert "plateaus" in subpix("force", *words, "-o", "plateaus.csv", "--force", status=2).log


def test_a_bead_that_rests_on_the_glass_shows_its_surface():
    words = *scan(resting()), "--plateaus", "plateaus.csv", "--z-surface", "lowest", "--fit", "wlc"
    rows, _ = force(*words)
    assert_right(rows, np.tile(FORCES, 3), 0.13)
    assert_chains(rows)
    lengths = [extension_of(6, *chain) for chain in zip(CONTOURS, PERSISTENCES, strict=True)]
    assert np.allclose(rows["extension"][rows["plateau"] == 4], lengths, atol=0.003)


def test_a_bead_that_never_touches_the_glass_has_no_lowest_z():
    assert_flagged((*scan(), "--plateaus", "plateaus.csv", "--z-surface", "lowest"), 128, "touch")


def test_a_wrong_surface_spoils_all_of_its_beads_plateaus():
    words = *scan(), "--plateaus", "plateaus.csv", "--z-surface", "surfaces.csv", "--fit", "wlc"
    Path("surfaces.csv").write_text("-1.8\n0.4\nNaN\n")
    rows = force(*words)[0].reshape(3, -1)
    assert rows["flag"][0].all() and not rows["flag"][1].any() and np.all(rows["flag"][2] == 128)
    assert np.array_equal(np.isnan(rows["contour_length"][:, 0]), [True, False, True])


@pytest.mark.parametrize("has_z", [True, False])
def test_plateaus_are_found_without_the_moves_between_them(has_z):
    levels, parts, moves = (0.5, 2, 8, 1), [], []
    for index, level in enumerate(levels):
        for step, own in enumerate(np.geomspace(levels[index - 1], level, 10) if index else ()):
            parts.append(plateau(own, 15, 100 * index + step))
        parts.append(plateau(level, FRAMES, index))
        moves.append((FRAMES + 150) * index)
    places = np.concatenate([np.concatenate(parts, 1), np.zeros((3, moves[-1] + FRAMES, 2))], 2)
    places[:2] += 0.1 * np.sin(np.arange(places.shape[1]) / 3000)[:, None]
    places[2] *= 1 if has_z else np.nan
    np.savetxt("lengths.txt", [1.3, 1.9, 2.5, 1, 1])
    rows, _ = force(*save(places, RATE), "--plateaus", "auto", "--tether-length", "lengths.txt")
    found = rows[rows["bead"] == 0]
    assert len(found) == len(levels) and np.all(found["frames"] > 0.8 * FRAMES)
    assert np.all(found["first"] >= moves) and np.all(found["end"] <= np.add(moves, FRAMES + 30))


def test_drift_makes_no_plateaus():
    places = tether(2, 2, RATE, 20000, 4) + 0.1 * np.sin(np.arange(20000) / 2000)[:, None]
    rows, _ = force(*save(places, RATE), "--plateaus", "auto", "--tether-length", 2)
    assert np.all(rows["frames"] == 20000)
    assert_right(rows, 2, 0.04)


@pytest.mark.parametrize("second", [1.5, 10])
def test_magnets_that_move_need_plateaus(second):
    places = np.concatenate([tether(own, 2, RATE, FRAMES, seed=7) for own in (1, second)], 1)
    assert_flagged((*save(places, RATE), "--tether-length", 2), 64, "--plateaus")


@pytest.mark.sweep
def test_a_high_force_takes_the_drag_from_the_beads_lower_ones():
    parts = [tether(own, 1, 200, 6000, drag=1.4, seed=own) for own in (2, 25)]
    Path("plateaus.txt").write_text("0 6000\n6000 12000\n")
    words = *save(np.concatenate(parts, 1), 200), "--plateaus", "plateaus.txt"
    rows, _ = force(*words, "--tether-length", 1)
    assert_right(rows, np.tile([2, 25], 8), 0.15)
    assert np.allclose(rows["drag"].reshape(8, 2).mean(0), 1.4, 0.1)


@pytest.mark.parametrize(
    ("words", "text", "cause"),
    [
        ("--z-surface 0 --plateaus list.csv", "first,end\n0,60\n50,90\n", "starts before"),
        ("--z-surface 0 --plateaus list.csv", "first,end\n0,1.5\n", "numbers of frames"),
        ("--z-surface list.csv", "0.5\n", "1 rows for 2 beads"),
        ("--z-surface list.csv", "bead,z\n2,0\n", "no bead 2"),
        ("--z-surface list.csv", "bead,z\n1,0\n1,2\n", "twice"),
        ("--z-surface list.csv", "0,5\n1,5\n", "one number or two"),
        ("--tether-length list.csv", "1\n-1\n", "above 0"),
        ("--tether-length 1,5", "", "decimal point"),
        ("--tether-length absent.csv", "", "absent.csv"),
        ("--tether-length 1 --z-down", "", "z_down"),
        ("--tether-length 1 --plateaus auto --fit wlc", "", "z_surface"),
        ("--z-surface 0 --fit wlc", "", "plateaus"),
    ],
)
def test_a_mistake_is_named(words, text, cause):
    Path("list.csv").write_text(text)
    traces = save(tether(1, 1, RATE, 100, 2), RATE)
    assert cause in subpix("force", *traces, *words.split(), "-o", "-", status=2).log


def test_a_generated_scan_has_the_forces_that_it_states():
    subpix(*"synth beads --scan -o . --frames 140 --beads 2".split())
    truth = np.genfromtxt("truth.csv", delimiter=",", names=True)[1::2]
    plateaus = np.loadtxt("plateaus.csv", int, delimiter=",", skiprows=1)
    levels = [np.unique(truth["force_pN"][first:end]).item() for first, end in plateaus]
    assert len(levels) == 7 and levels == sorted(levels) and levels[-1] == 2
