"""Autofocus on frames that another program drew. Run with -s to see the figures."""

import numpy as np
import pytest
from helpers import focus
from movie_helpers import rms

pytestmark = [pytest.mark.on_device, pytest.mark.sweep]

DISTANCES = [8, 9.6, 14.3, 27.75, 63.5, 120]
CASES = {
    "2448 x 2048": ((2048, 2448), {}),
    "unequal copies": ((2048, 2448), {"balance": 0.7}),
    "1391 x 1037": ((1037, 1391), {}),
    "tilted by 2 degrees": ((1037, 1391), {"angle": 2}),
}


@pytest.mark.parametrize("case", CASES)
def test_error_on_known_distances(yardstick, device, case):
    maker = yardstick("focus")
    shape, options = CASES[case]
    scene = maker.make_scene(0, tuple(np.add(shape, 128)))
    frames = [maker.make_focus(scene, d, k, 2, **options) for k, d in enumerate([*DISTANCES, 0])]
    rows = focus(frames, "--device", device)
    error = rms(rows["distance"][:-1] - DISTANCES)
    print(f"\n{device} {case}: {error:.4f} px")
    assert error < 0.03 and rows["flag"].tolist() == [0] * len(DISTANCES) + [4]
    on_cpu = focus("frames.tif", env={"SUBPIX_ISA": "baseline"})
    assert np.allclose(rows["distance"], on_cpu["distance"], 0, 0.01, equal_nan=True)


@pytest.mark.parametrize("blur", [0.5, 1, 2, 4])
def test_no_distance_is_wrong_and_trusted(yardstick, blur):
    maker = yardstick("focus")
    distances = np.r_[0:8, 8.5:30:3]
    frames = [maker.make_focus(maker.make_scene(k), d, k, blur) for k, d in enumerate(distances)]
    rows = focus(frames)
    assert (np.abs(rows["distance"] - distances)[rows["flag"] == 0] < 1.5).all()
    assert not rows["flag"][distances > 5 * blur + 5].any() and rows["flag"][:4].all()
