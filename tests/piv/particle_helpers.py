"""Particle images of a known flow, and PIV runs with more than the usual columns."""

import io

import numpy as np
from helpers import subpix, write_stack
from scipy import ndimage

REPLACED, MASKED, NO_SIGNAL, EDGE, OUT_OF_RANGE, OUTLIER = 1, 2, 4, 8, 16, 64


def spots(shape, x, y, peak=100, radius=1):
    rows = np.exp(-(((np.arange(shape[0])[:, None] - y) / radius) ** 2))
    columns = np.exp(-(((np.arange(shape[1])[:, None] - x) / radius) ** 2))
    return (peak * rows) @ columns.T


def particles(
    flow, shape=(160, 192), seed=0, density=0.05, noise=1.0, lost=0, times=(-0.5, 0.5), rim=20
):
    """A float frame for each time. `flow` is (u, v), or gives that from a place at time 0.

    The share `lost` of the particles is missing from each frame. They start up to `rim` px outside.
    """
    rng = np.random.default_rng(seed)
    size = np.add(shape, 2 * rim)
    y, x = (rng.random((int(density * size.prod()), 2)) * size - rim).T
    u, v = flow(x, y) if callable(flow) else flow
    frames = []
    for time in times:
        peak = 100 * (rng.random(len(x)) >= lost) if lost else 100
        frames.append(spots(shape, x + time * u, y + time * v, peak) + rng.normal(10, noise, shape))
    return np.array(frames, "f4")


def independent_pairs(count, *words, **options):
    return np.concatenate([particles(*words, seed=k, **options) for k in range(count)])


def table(text):
    return np.genfromtxt(io.StringIO(text), delimiter=",", names=True, ndmin=1)


def piv(frames, *words, **options):
    source = frames if isinstance(frames, str) else write_stack("pair.tif", frames)
    done = subpix("piv", source, "-o", "-", *words, status=(0, 3), **options)
    piv.log = done.log
    rows = table(done.out)
    assert (done.returncode == 3) == rows["flag"].all(), done.log
    return rows


def errors(rows, flow):
    u, v = flow(rows["x"], rows["y"]) if callable(flow) else flow
    return np.hypot(rows["u"] - u, rows["v"] - v)


def assert_right(rows, flow, trusted):
    """At least the share `trusted` has no flag, and at most 1% of those are over 0.5 px wrong."""
    own = errors(rows, flow)[rows["flag"] == 0]
    assert len(own) >= trusted * len(rows)
    assert np.sum(own > 0.5) <= 0.01 * len(own)


def share_held(rows, flow):
    """Of the trusted vectors' errors in u and in v, by their uncertainties, which must be there."""
    rows = rows[rows["flag"] == 0]
    u, v = flow(rows["x"], rows["y"]) if callable(flow) else flow
    bounds = np.r_[rows["u_uncertainty"], rows["v_uncertainty"]]
    assert (bounds > 0).all()
    return np.mean(abs(np.r_[rows["u"] - u, rows["v"] - v]) <= bounds)


def blotches(shape, sigma, seed=1):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return (smooth / smooth.std()).astype("f4")
