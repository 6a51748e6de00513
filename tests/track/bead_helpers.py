"""Drawing beads, and tracking them with the command."""

from pathlib import Path

import numpy as np
from helpers import read_csv, subpix, write_stack

TRACK_HEADER = "frame,bead,x,y,z,flag,mean,match"
HEIGHTS = np.arange(16, 40.1, 1.0)
PLACES = np.array([[44.2, 47.6], [124.7, 45.1], [206.4, 49.3]])
SHAPE = 96, 256


def draw(beads, shape=SHAPE, rng=None):
    """A frame of rings around each (x, y, z), with shot noise if there is a generator."""
    rows, columns = np.indices(shape)
    light = np.ones(shape)
    for x, y, z in beads:
        squared = (columns - x) ** 2 + (rows - y) ** 2
        distance = np.sqrt(squared + z * z)
        envelope = 12 / distance * np.exp(-squared / (0.4 * z * z))
        light += envelope * np.cos((distance - z) * np.pi / 2)
    return (rng.poisson(1e4 * light) if rng else np.rint(1e4 * light)).astype(np.uint16)


def at_height(z, places=PLACES):
    return np.c_[places, np.broadcast_to(z, len(places))]


def record(paths, name="in.tif", shape=SHAPE):
    """Write a recording of paths[frame][bead], and the beads' first places as beads.csv."""
    rng = np.random.default_rng(1)
    np.savetxt("beads.csv", np.rint(paths[0])[:, :2], "%d", ",", header="x,y", comments="")
    return write_stack(name, [draw(beads, shape, rng) for beads in paths])


def wander(frames):
    steps = np.random.default_rng(2).normal(0, 0.15, (frames, len(PLACES), 3))
    return at_height(27) + steps.cumsum(0)


def make_table(*words, name="table.nc"):
    write_stack("stack.tif", [draw(at_height(z)) for z in HEIGHTS])
    np.savetxt("places.csv", PLACES, delimiter=",", header="x,y", comments="")
    start = "stack.tif", "-o", name, "--z-start", 16, "--z-step", 1, "--beads", "places.csv"
    subpix("zlut", *start, *words)
    return Path(name)


def read_traces(source):
    """Rows by frame and bead."""
    rows = read_csv(source, TRACK_HEADER)
    return rows.reshape(-1, int(rows["bead"].max()) + 1)


def track(*words, **options):
    return read_traces(subpix("track", *words, "-o", "-", **options).out)


def xyz(rows):
    return np.stack([rows[axis] for axis in "xyz"], -1)
