"""Tethered beads with known forces, in micrometres and piconewtons, and the command on them."""

import io

import numpy as np
import scipy.signal
import xarray as xr
from helpers import subpix

THERMAL = 1.380649e-5 * 298.15
SUBSTEPS = 8


def drag_of(length, radius):
    near = radius / (radius + length)
    faxen = 1 - 9 / 16 * near + near**3 / 8 - 45 / 256 * near**4 - near**5 / 16
    return 6 * np.pi * 0.89e-3 * radius / faxen


def swing(rng, stiffness, drag, rate, shape):
    """Brownian motion by frame and bead, averaged over exposures that fill the frames."""
    steps = max(SUBSTEPS, int(10 * stiffness / drag / rate))
    kept = np.exp(-stiffness / drag / rate / steps)
    kicks = rng.normal(0, np.sqrt(THERMAL / stiffness), (shape[1], shape[0] * steps))
    kicks[:, 1:] *= np.sqrt(1 - kept**2)
    return scipy.signal.lfilter([1], [1, -kept], kicks).reshape(shape[1], -1, steps).mean(2).T


def tether(force, length, rate, frames, beads=8, radius=1.0, drag=1.0, seed=0):
    """x along the field, y across it, and z, each by frame and bead."""
    rng, drag = np.random.default_rng(seed), drag * drag_of(length, radius)
    x, y = (swing(rng, force / (length + arm), drag, rate, (frames, beads)) for arm in (0, radius))
    return np.array([x, y, 0 * x + length])


def save(places, rate, noise=0.002, flag=0, frames=None):
    """Write traces.nc, with tracking noise in every value."""
    places = places + np.random.default_rng(99).normal(0, noise, places.shape)
    over, (count, beads) = ("frame", "bead"), places.shape[1:]
    columns = {name: (over, own) for name, own in zip("xyz", places, strict=True)}
    columns["flag"] = over, (flag + np.zeros((count, beads))).astype("i4")
    axes = {"frame": np.arange(count) if frames is None else frames, "bead": np.arange(beads)}
    notes = {"position_units": "um", "height_units": "um", "dt": repr(1 / rate), "time_unit": "s"}
    xr.Dataset(columns, axes, notes).to_netcdf("traces.nc", format="NETCDF3_64BIT")
    return "traces.nc", "--exposure", 1 / rate, "--bead-radius", 1


def force(*words, **options):
    """The command's rows, and its log."""
    done = subpix("force", *words, "-o", "-", **options)
    return np.genfromtxt(io.StringIO(done.out), delimiter=",", names=True, ndmin=1), done.log


def assert_right(rows, truth, spread):
    """All are trusted, within 3.5 stated deviations, and those are under `spread` of the truth."""
    assert not rows["flag"].any()
    assert np.all(abs(rows["force_pN"] - truth) < 3.5 * rows["uncertainty_pN"])
    assert np.all(rows["uncertainty_pN"] < spread * truth)


def assert_flagged(words, bit, cause):
    rows, log = force(*words, status=3)
    assert np.all(rows["flag"].astype(int) & bit) and cause in log
