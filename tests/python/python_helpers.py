"""Comparing the Python package with the command."""

import os
import subprocess
import sys

import numpy as np
import xarray as xr
from helpers import BUILD

UNITS = {"scale": 0.1, "length_unit": "um", "dt": 0.02, "time_unit": "s"}


def words_of(options):
    return [f"--{name}={','.join(map(str, np.ravel(value)))}" for name, value in options.items()]


def assert_same(result, path, rtol=1e-6, but=()):
    ours, theirs = result.to_xarray(), xr.load_dataset(path)
    for name, wanted in theirs.variables.items():
        np.testing.assert_allclose(ours[name].squeeze(), wanted.squeeze(), rtol, err_msg=name)
        assert ours[name].units == wanted.attrs["units"], name
    shared = set(ours.attrs) & set(theirs.attrs)
    assert "method" in shared
    differing = {name for name in shared if ours.attrs[name] != theirs.attrs[name]}
    assert differing <= set(but), differing


def run_python(code, packages=BUILD / "python"):
    env = os.environ | {"PYTHONPATH": str(packages)}
    return subprocess.run(
        [sys.executable, "-c", code], env=env, timeout=300, capture_output=True, text=True
    )
