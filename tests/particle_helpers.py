"""Particle images of a known flow, and PIV runs with more than the usual columns."""

import io

import numpy as np
from helpers import subpix, write_stack
from scipy import ndimage

REPLACED, MASKED, NO_SIGNAL, EDGE, OUT_OF_RANGE, OUTLIER = 1, 2, 4, 8, 16, 64


def particles(flow, shape=(160, 192), seed=0, density=0.05, noise=1.0):
    """Two float frames. `flow` is (u, v), or gives that from the x and y of a path's midpoint."""
    rng = np.random.default_rng(seed)
    size = np.add(shape, 40)
    y, x = (rng.random((int(density * size.prod()), 2)) * size - 20).T
    u, v = flow(x, y) if callable(flow) else flow
    frames = []
    for half in -0.5, 0.5:
        rows = np.exp(-((np.arange(shape[0])[:, None] - y - half * v) ** 2))
        columns = np.exp(-((np.arange(shape[1])[:, None] - x - half * u) ** 2))
        frames.append(100 * rows @ columns.T + rng.normal(10, noise, shape))
    return np.array(frames, "f4")


def table(text):
    return np.genfromtxt(io.StringIO(text), delimiter=",", names=True, ndmin=1)


def piv(frames, *words, **options):
    source = frames if isinstance(frames, str) else write_stack("pair.tif", frames)
    done = subpix("piv", source, "-o", "-", *words, **options)
    piv.log = done.log
    return table(done.out)


def errors(rows, flow):
    u, v = flow(rows["x"], rows["y"]) if callable(flow) else flow
    return np.hypot(rows["u"] - u, rows["v"] - v)


def blotches(shape, sigma, seed=1):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return (smooth / smooth.std()).astype("f4")
