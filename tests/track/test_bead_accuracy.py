"""Beads that another program drew, and real ones. Run with -s to see the figures."""

import functools

import numpy as np
import pytest
from bead_helpers import track, xyz
from helpers import subpix, write_stack
from PIL import Image

pytestmark = [pytest.mark.on_device, pytest.mark.sweep]

REGIONS = 300
OPTICS = {
    "64 px": {},
    "100 px": {"size": 100},
    "47 px": {"size": 47},
    "faint": {"contrast": 0.1},
    "dark centre": {"contrast": -0.4},
    "narrow fringes": {"wavelength": 3.0},
    "wide fringes": {"wavelength": 7.0},
    "dim": {"photons": 300.0},
}


@functools.cache
def exposures(beads, case):
    model = beads.Model(**OPTICS[case])
    regions, truth = beads.make_stack(model, REGIONS, seed=5)
    bound = np.sqrt(np.mean(beads.cramer_rao(model, truth[:40]) ** 2, 0))
    return beads.make_z_stack(model)[0].astype(np.float32), regions, truth, bound


@pytest.mark.parametrize("case", OPTICS)
def test_error_is_near_the_photon_limit(yardstick, device, case):
    stack, regions, truth, bound = exposures(yardstick("beads"), case)
    heights = "--z-start", 16, "--z-step", 0.5
    subpix("zlut", write_stack("stack.tif", stack), "-o", "z.nc", *heights, "--device", device)
    words = write_stack("in.tif", regions), "--zlut", "z.nc"
    rows = track(*words, "--device", device)[:, 0]
    ratios = np.sqrt(np.mean((xyz(rows) - truth) ** 2, 0)) / bound
    slopes = [
        np.polyfit(true, found, 1)[0] for true, found in zip(truth.T, xyz(rows).T, strict=True)
    ]
    print(f"\n{device} {case}: {ratios.round(2)} of the bound, slopes {np.round(slopes, 4)}")
    assert not rows["flag"].any()
    assert (ratios < 1.3).all() and np.allclose(slopes, 1, atol=0.005, rtol=0)
    assert np.abs(xyz(rows) - xyz(track(*words)[:, 0])).max() < 0.01


@pytest.mark.parametrize("with_sample", [False, True])
def test_the_beads_of_a_real_field_are_found(reference, device, with_sample):
    folder = reference / "data" / "beads" / "field"
    words = folder / "00008153.jpg", "--beads", "auto", "--roi", 80, "--device", device
    rows = track(*words, *(["--sample", folder / "00008153-s.jpg"] if with_sample else []))[0]
    apart = np.hypot(*(rows[axis] - rows[axis][:, None] for axis in "xy"))
    assert len(rows) > 40 and not rows["flag"].any()
    assert np.sort(apart, 1)[:, 1].min() > 55


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_colloids_move_as_trackpy_finds(reference, device):
    """They are lopsided in x, so a centroid and a centre of symmetry differ by a constant."""
    trackpy = pytest.importorskip("trackpy")
    folder = reference / "data" / "beads" / "colloids"
    ours = xyz(rows := track(folder, "--beads", "auto", "--roi", 40, "--device", device))[..., :2]
    assert rows.shape == (20, 5) and not rows["flag"].any()
    theirs = np.empty_like(ours)
    for frame, path in enumerate(sorted(folder.glob("*.png"))):
        spots = trackpy.locate(np.array(Image.open(path).convert("L")), 21)[["x", "y"]].to_numpy()
        theirs[frame] = spots[np.linalg.norm(spots - ours[frame][:, None], axis=2).argmin(1)]
    offset = np.sqrt(np.mean((ours - theirs) ** 2))
    scatter, motion = (ours - theirs).std(0).mean(), ours.std(0).mean()
    print(f"\n{device} colloids: {offset:.3f} px apart, {scatter:.3f} of {motion:.3f} px of motion")
    assert offset < 0.5 and scatter < 0.15
