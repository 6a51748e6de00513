"""Forces from traces whose statistics are known, and from generated frames."""

from pathlib import Path

import numpy as np
import pytest
import scipy.signal
from helpers import read_csv, subpix, unsanitized
from PIL import Image

HEADER = "bead,force_pN,flag,uncertainty_pN,extension,variance,blur,frames,misfit,drag"
THERMAL = 1.380649e-5 * 298.15  # pN um
LENGTH, RADIUS, FORCE = 1.5, 0.5, 2.0
GEOMETRY = "--tether-length", LENGTH, "--bead-radius", RADIUS


def force(*words, **options):
    return read_csv(subpix("force", *words, "-o", "-", **options).out, HEADER)


def write_traces(beads, frames, interval, exposed=0.0):
    """Beads in a well, with water's drag near a wall to 15%, seen for a share of each frame."""
    nearness = RADIUS / (LENGTH + RADIUS)
    drag = 6 * np.pi * 0.89e-3 * RADIUS / (1 - 9 / 16 * nearness + nearness**3 / 8)
    rng = np.random.default_rng(6)
    paths = [
        scipy.signal.lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=40 * frames + 400))
        for kept in np.exp(-interval / 40 * FORCE / LENGTH / drag / rng.lognormal(0, 0.15, beads))
    ]
    seen = np.reshape(paths, (beads, -1, 40))[:, 10:, : max(1, round(40 * exposed))].mean(2).T
    frame, bead = np.indices(seen.shape)
    x = 7 + seen * np.sqrt(THERMAL * LENGTH / FORCE)
    rows = np.stack([frame, bead, x, 0 * x, 0 * x + LENGTH + 3, 0 * x], -1).reshape(-1, 6)
    np.savetxt("traces.csv", rows, "%.7g", ",", header="frame,bead,x,y,z,flag", comments="")
    return "traces.csv", "--length-unit", "um", "--dt", interval


@pytest.mark.parametrize(("interval", "exposed"), [(0.02, 0), (0.02, 1), (0.005, 0.5)])
def test_blur_is_corrected_and_the_uncertainty_is_the_scatter(interval, exposed):
    words = write_traces(40, 2000, interval, exposed)
    rows = force(*words, *GEOMETRY, "--exposure", interval * exposed)
    assert not rows["flag"].any() and abs(rows["force_pN"].mean() / FORCE - 1) < 0.03
    assert 0.7 < rows["force_pN"].std() / rows["uncertainty_pN"].mean() < 1.4


def test_the_surface_gives_the_length():
    words = *write_traces(2, 500, 0.02, 1), "--exposure", 0.02
    by_height = force(*words, "--z-surface", 3, "--z-unit", "um", "--bead-radius", RADIUS)
    assert np.allclose(by_height["force_pN"], force(*words, *GEOMETRY)["force_pN"])


def test_motion_beyond_the_tethers_reach_is_flagged():
    words = *write_traces(1, 500, 0.02), "--tether-length", 0.001, "--bead-radius", RADIUS
    rows = force(*words, status=3)
    assert int(rows["flag"][0]) & 16 and np.isnan(rows["force_pN"])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--tether-length 1 --bead-radius 1", "no physical unit"),
        ("--tether-length 1 --bead-radius 1 --length-unit cubit", "cubit"),
        ("--z-surface 0 --bead-radius 1 --length-unit um", "--z-unit"),
        ("--bead-radius 1 --length-unit um", "tether_length"),
        ("--tether-length 1 --length-unit um", "bead_radius"),
    ],
)
def test_what_is_missing_is_named(words, cause):
    write_traces(1, 50, 0.02)
    assert cause in subpix("force", "traces.csv", "-o", "-", *words.split(), status=2).log


def test_a_unit_of_time_that_is_unknown_is_not_taken_for_seconds():
    write_traces(1, 50, 0.02)
    Path("traces.csv.meta.yaml").write_text("position_units: um\ndt: 2\ntime_unit: jiffy\n")
    assert "'jiffy'" in subpix("force", "traces.csv", "-o", "-", *GEOMETRY, status=2).log


@unsanitized
@pytest.mark.slow
def test_three_commands_recover_the_force_of_generated_tethers():
    subpix("synth", "beads", "-o", ".")
    subpix(*"zlut stack.tif -o z.nc --z-file heights.csv --z-unit um --beads auto".split())
    words = "track recording.tif --beads auto --zlut z.nc --reference 0 --dt 0.02 -o".split()
    subpix(*words, "traces.nc", "--scale", 0.1, "--length-unit", "um")
    tether = "--z-surface", 0, "--bead-radius", 0.5, "--exposure", 0.02
    rows = force("traces.nc", *tether, "--plot", "force.png")
    assert rows["flag"][0] and not rows["flag"][1:].any()
    assert np.allclose(rows["force_pN"][1:], 2, rtol=0.05)
    assert Image.open("force.png").size == (900, 520)

    subpix(*words, "pixels.csv", "--frames", ":50")
    assert "in pixels" in subpix("force", "pixels.csv", "-o", "-", *tether, status=2).log
