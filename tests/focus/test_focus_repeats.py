"""A specimen's own period is never trusted as the distance between its copies."""

import numpy as np
import pytest
from helpers import focus
from scipy import ndimage

SHAPE, MARGIN = (448, 768), 64
Y, X = np.indices(SHAPE)
DISTANCES = np.r_[0, 13:120:6.3]


def along(degrees):
    return X * np.cos(np.radians(degrees)) + Y * np.sin(np.radians(degrees))


def wells(period, degrees=0):
    """Each well has its own depth."""
    (column, x), (row, y) = divmod(along(degrees), period), divmod(along(degrees + 90), period)
    depths = np.random.default_rng(period).uniform(0.3, 0.6, (99, 99))
    inside = np.clip(0.28 * period - np.hypot(x - period / 2, y - period / 2), 0, 1)
    return inside * depths[row.astype(int), column.astype(int)]


def walls(*places):
    return sum(0.6 * np.exp(-(((along(1) - place) / 2) ** 2)) for place in places)


def photograph(absorbed, distance):
    rng = np.random.default_rng(round(distance))
    grain = sum(size * ndimage.gaussian_filter(rng.normal(size=SHAPE), size) for size in (1, 4))
    scene = ndimage.gaussian_filter((0.9 - absorbed) * (1 + 0.03 * grain), 1.3)
    copies = scene + ndimage.shift(scene, (0, distance), order=3, mode="mirror")
    return (rng.poisson(2000 * copies[:, 2 * MARGIN :]) / 17).clip(0, 255).astype("u1")


SPECIMENS = {
    "wells": lambda: wells(46),
    "wide wells": lambda: wells(72),
    "turned wells": lambda: wells(37, 6),
    "a channel": lambda: walls(400, 466),
    "a grating": lambda: walls(*range(200, 700, 54)),
}


@pytest.mark.parametrize("kind", SPECIMENS)
@pytest.mark.variations
def test_the_copies_are_found_or_flagged(device, kind):
    absorbed = SPECIMENS[kind]()
    rows = focus([photograph(absorbed, distance) for distance in DISTANCES], "--device", device)
    trusted = rows["flag"] == 0
    assert np.abs(rows["distance"] - DISTANCES)[trusted].max() < 1
    assert trusted.mean() >= 0.25 and not trusted[0]
