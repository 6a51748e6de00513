"""Alignment of movies that another program drew, and a real one. Run with -s to see the figures."""

import numpy as np
import pytest
import tifffile
from helpers import read_csv, subpix
from movie_helpers import align, drift_of, inner, rms, shifted

pytestmark = [pytest.mark.on_device, pytest.mark.sweep]

CASES = {
    "1 count": ({}, 0.15),
    "half the contrast": ({"contrast": 0.05}, 0.45),
    "1000 counts": ({"dose": 1000}, 0.012),
    "fixed pattern": ({"dose": 1000, "fixed_pattern": 0.05}, 0.015),
    "odd size": ({"dose": 1000, "shape": (24, 511, 509)}, 0.012),
}


def distance(found, wanted):
    error = found - wanted
    return np.sqrt(2) * rms(error - error.mean(0))


@pytest.mark.parametrize("case", CASES)
def test_error_on_known_drift(yardstick, device, case):
    options, limit = CASES[case]
    counts, drift, _ = yardstick("movies").make_movie(**options)
    rows = align(counts, "--device", device)
    error = distance(drift_of(rows), drift[:, ::-1])
    print(f"\n{device} {case}: {error:.4f} px")
    assert error <= limit and not rows["flag"].any() and not drift_of(rows)[0].any()
    on_cpu = align("movie.tif", env={"SUBPIX_ISA": "baseline"})
    assert np.abs(drift_of(rows) - drift_of(on_cpu)).max() < 0.01


@pytest.mark.parametrize("border", ["wrap", "pad"])
def test_a_movie_without_its_drift_has_none(yardstick, device, border):
    counts, _, _ = yardstick("movies").make_movie(dose=1000, shape=(8, 512, 512))
    np.savetxt("drift.txt", drift_of(align(counts, "--device", device)))
    words = "--shifts", "drift.txt", "--undo", "--border", border, "--fill", 1000
    left = np.abs(drift_of(align(shifted(counts, *words), "--device", device))).max()
    print(f"\n{device} {border}: {left:.4f} px are left")
    assert left < 0.05


@pytest.mark.parametrize(("counts", "chunk"), [(10, 0), (1000, 0), (1000, 8)])
def test_patches_follow_a_swelling_movie(device, counts, chunk):
    subpix("synth", "movie", "-o", ".", "--swell", 5, "--counts", counts)
    truth = read_csv("local_truth.csv", "frame,x,y,dx,dy")
    rigid = drift_of(align("movie.tif")).repeat(25, 0)
    blurred = tifffile.imread("sum.tif")
    align(
        "movie.tif",
        "--patches",
        "5,5",
        "--local",
        "local.csv",
        "--chunk",
        chunk,
        "--device",
        device,
    )
    local = read_csv("local.csv", "frame,x,y,dx,dy,score,flag")
    assert np.allclose(local["x"], truth["x"]) and np.allclose(local["y"], truth["y"])
    errors = [np.sqrt(2) * rms(found - drift_of(truth)) for found in (rigid, drift_of(local))]
    print(f"\n{device} {counts} counts: {errors[0]:.3f} px rigid, {errors[1]:.3f} px with patches")
    assert errors[1] < errors[0] / 3
    first = tifffile.imread("movie.tif")[0].astype(float)
    misfits = [
        rms(inner(total / 24 - first, 20)) for total in (blurred, tifffile.imread("sum.tif"))
    ]
    assert misfits[1] < min(misfits[0], 1.02 * np.sqrt(counts))


def test_a_two_photon_series_gets_sharper(reference, device):
    path = str(reference / "data" / "movies" / "two_photon.tif")
    rows = align(path, "--aligned", "aligned.tif", "--device", device)

    def shared_detail(frames):
        """Of odd and even frames, so that noise does not count."""
        halves = [np.gradient(inner(frames[k::2].astype(float)).mean(0)) for k in (0, 1)]
        return np.mean(np.multiply(*halves))

    gain = shared_detail(tifffile.imread("aligned.tif")) / shared_detail(tifffile.imread(path))
    print(f"\n{device}: {gain:.2f} times the squared gradient")
    assert gain > 1.2 and not rows["flag"].any()
