"""z is right or flagged: outside a table, in saturation, beside a neighbour and after a drift."""

from pathlib import Path

import numpy as np
import pytest
from bead_helpers import HEIGHTS, draw, track
from helpers import subpix, write_stack

OUT_OF_RANGE = 16
REGION = 64, 64


def alone(heights, rng=None):
    return [draw([[32.2, 31.7, z]], REGION, rng) for z in heights]


def table_of(frames, heights, *words):
    np.savetxt("z.csv", heights)
    stack = write_stack("stack.tif", frames)
    subpix("zlut", stack, "-o", "z.nc", "--z-file", "z.csv", "--force", *words)
    return "--zlut", "z.nc"


def rows_of(frames, *words):
    return track(write_stack("in.tif", frames), *words)[:, 0]


def test_a_bead_that_leaves_a_rough_table_is_flagged():
    rng = np.random.default_rng(1)
    heights, z = np.arange(24, 32.1, 0.2), np.arange(14, 45, 0.3)
    frames = alone(z, rng)
    for _ in range(8):
        trembling = alone(heights + rng.normal(0, 0.2, len(heights)), rng)
        rows = rows_of(frames, *table_of(trembling, heights))
        assert np.abs(rows["z"] - z)[rows["flag"] == 0].max() < 1
        assert not rows["flag"][(z > 24.6) & (z < 31.4)].any()


@pytest.mark.parametrize("bead", [1, 3, 5])
def test_a_real_bead_outside_its_table_is_flagged(reference, bead):
    """Bead 1 trembles, bead 3 is lost near focus, and bead 5 looks alike at both ends."""
    path = reference / "data" / "beads" / "1x.radialzlut"
    profiles = np.fromfile(path, "<f4", offset=12).reshape(10, 150, 116)[bead]
    distances = np.hypot(*(np.indices((80, 80)) - 39.8))
    radii, planes = 1 + np.arange(116) * 39 / 116, np.arange(150)
    frames = np.float32([np.interp(distances, radii, profile) for profile in profiles])
    frames += np.random.default_rng(1).normal(0, 0.08, frames.shape)
    for first, end in (50, 100), (100, 150), (30, 130):
        header = np.int32([1, end - first, 116]).tobytes()
        Path("t.radialzlut").write_bytes(header + profiles[first:end].tobytes())
        table = "--zlut", "t.radialzlut", "--roi", 80, "--zlut-radial-coverage", 2.98
        rows = rows_of(frames, *table, "--z-start", first, "--z-step", 1)
        assert np.abs(rows["z"] - planes)[rows["flag"] == 0].max() < 7
        assert not rows["flag"][first + 6 : end - 6].any()


@pytest.mark.parametrize("white", [13001, 11500, 10500])
def test_saturated_rings_are_left_out(white, device):
    z = np.linspace(20, 36, 30)
    frames = np.minimum(alone(z, np.random.default_rng(1)), white)
    rows = rows_of(frames, *table_of(alone(HEIGHTS), HEIGHTS), "--device", device)
    assert not rows["flag"].any() and np.abs(rows["z"] - z).max() < 0.08


def test_saturation_is_seen_before_the_gain_is_applied():
    z, rng = np.linspace(20, 36, 30), np.random.default_rng(1)
    response = rng.uniform(0.97, 1.03, REGION)
    frames = np.uint16(np.minimum(alone(z, rng) * response, 11500))
    gain = "--gain", write_stack("gain.tif", np.float32(1 / response))
    rows = rows_of(frames, *table_of(alone(HEIGHTS), HEIGHTS), *gain)
    assert not rows["flag"].any() and np.abs(rows["z"] - z).max() < 0.08


def test_a_saturated_background_flags_z():
    frames = np.minimum(alone([22, 26, 30], np.random.default_rng(1)), 9000)
    rows = rows_of(frames, *table_of(alone(HEIGHTS), HEIGHTS))
    assert (rows["flag"] == OUT_OF_RANGE).all() and np.abs(rows["x"] - 32.2).max() < 0.05


@pytest.mark.parametrize(("distance", "flagged"), [(42, False), (22, True), (7, True)])
def test_a_neighbour_is_taken_off_or_flagged(distance, flagged, device):
    rng = np.random.default_rng(1)
    places = 32 + 32j + distance * np.exp(1j * np.arange(40))
    others = np.c_[places.real, places.imag, np.linspace(22, 36, 40)]
    frames = [draw([[32, 32, 30], other], REGION, rng) for other in others]
    rows = rows_of(frames, *table_of(alone(HEIGHTS), HEIGHTS), "--device", device)
    assert ((rows["flag"] != 0) == flagged).all()
    assert flagged or np.abs(rows["z"] - 30).max() < 0.08


def test_an_oval_bead_is_not_taken_for_one_with_a_neighbour():
    across = (np.arange(64) > 32.2) ^ (np.arange(64) > 31.7)[:, None]
    rng, z = np.random.default_rng(1), np.linspace(20, 36, 30)

    def astigmatic(heights):
        return np.where(across, alone(heights - 0.5, rng), alone(heights + 0.5, rng))

    rows = rows_of(astigmatic(z), *table_of(astigmatic(HEIGHTS), HEIGHTS))
    assert not rows["flag"].any() and np.abs(rows["z"] - z).max() < 0.08


SWEEPS = {
    "twice": np.r_[HEIGHTS, HEIGHTS],
    "up and down": np.r_[HEIGHTS, HEIGHTS[::-1]],
    "back to the start": np.r_[HEIGHTS, HEIGHTS[0]],
    "between the first sweep's planes": np.r_[HEIGHTS, HEIGHTS[1:] - 0.5],
    "home after each step": np.c_[HEIGHTS, 0 * HEIGHTS + 28].ravel(),
}


@pytest.mark.parametrize("sweep", SWEEPS)
def test_drift_is_taken_off_a_stack_whose_heights_repeat(sweep):
    heights, z = SWEEPS[sweep], np.linspace(20, 36, 20)
    stack = alone(heights + np.linspace(0, 2, len(heights)), np.random.default_rng(1))
    rows = rows_of(alone(z), *table_of(stack, heights))
    assert not rows["flag"].any() and np.abs(rows["z"] - z).max() < 0.1


def test_a_reference_is_what_the_drift_of_a_stack_is_measured_on():
    """The other two beads rise on their tethers."""
    heights, shape = SWEEPS["twice"], (64, 192)
    drift = np.linspace(0, 1, len(heights))
    stack = [
        draw([[32, 32, z + own], [96, 32, z + 3 * own], [160, 32, z + 3 * own]], shape)
        for z, own in zip(heights, drift, strict=True)
    ]
    Path("beads.csv").write_text("x,y\n32,32\n96,32\n160,32\n")
    beads = "--beads", "beads.csv"
    table = table_of(stack, heights, *beads, "--reference", 0)
    rows = rows_of([draw([[32, 32, z]], shape) for z in (22, 34)], *table, *beads)
    assert np.abs(rows["z"] - [22, 34]).max() < 0.05


@pytest.mark.parametrize(
    "words", ["--reference 0", "--reference 1", "--z-factor 0.9", "--scale 0.1", "--dt 1"]
)
def test_zlut_refuses_what_it_cannot_use(words):
    stack = write_stack("stack.tif", alone(HEIGHTS))
    start = "zlut", stack, "-o", "z.nc", "--z-start", 16, "--z-step", 1
    log = subpix(*start, *words.split(), status=2).log
    assert words.split()[0][2:] in log and not Path("z.nc").exists()


def test_beads_that_hardly_show_in_the_first_frame_get_a_table():
    rng = np.random.default_rng(1)
    stack = [draw([[50, 48, z]] if z > 17 else [], (96, 96), rng) for z in HEIGHTS]
    table = table_of(stack, HEIGHTS, "--beads", "auto")
    assert (
        abs(rows_of([draw([[50, 48, 30]], (96, 96))], *table, "--beads", "auto")["z"] - 30) < 0.05
    )
