"""The dense field."""

import numpy as np
import pytest
from particle_helpers import EDGE, OUTLIER, errors, particles, piv


def test_limits_hold_for_dense_vectors(device):
    pair = particles(lambda x, y: (x / 50, 0 * y))
    rows = piv(pair, "--dense", "--u-limits", "1,3", "--device", device)
    trusted = rows["u"][rows["flag"] == 0]
    assert 1 <= trusted.min() < 1.1 and 2.9 < trusted.max() <= 3
    assert (rows["flag"][rows["x"] < 40].astype(int) & OUTLIER).all()
    assert piv(pair, "--dense", "--least-peak-ratio", 900, "--device", device)["flag"].all()


def test_a_dense_field_is_not_trusted_in_the_margins(device):
    def flow(x, y):
        return 6 * np.sin(x / 30), 0 * y

    rows = piv(particles(flow), "--dense", "--margins-x", 48, "--device", device)
    trusted = rows["flag"] == 0
    assert trusted.mean() > 0.4 and errors(rows, flow)[trusted].max() < 0.3


@pytest.mark.parametrize("step", [1, 7])
def test_a_dense_field_at_any_step_under_unequal_light(step):
    def wave(x, y):
        return 1 + np.sin(y / 8), 0.5 * np.cos(x / 10)

    pair = particles(wave, (127, 161))
    pair[1] = pair[1] * np.linspace(0.3, 2, 161) + 60000
    rows = piv(pair, "--dense", "--step", step)
    assert len(rows) == (127 // step) * (161 // step) and rows["x"][0] == (step - 1) / 2
    assert np.sqrt(np.mean(errors(rows, wave)[rows["flag"] == 0] ** 2)) < 0.1
    border = np.min([rows["x"], rows["y"], 160 - rows["x"], 126 - rows["y"]], axis=0)
    assert (rows["flag"][border < 3].astype(int) & EDGE).all()
    assert (rows["flag"][border > 8] == 0).mean() > 0.95
    assert f"{rows['smoothness'][0]:.3g}" in piv.log


def test_a_dense_field_that_fits_worse_keeps_the_windows():
    def wave(x, y):
        return 2 * np.sin(y / 25), 0 * x

    pair = particles(wave)
    rows = piv(pair, "--dense", "--smoothness", 1e7)
    kept = rows["flag"] == 32
    assert rows["smoothness"][0] == 1e7 and kept.mean() > 0.1
    assert np.median(errors(rows, wave)[kept]) < 0.1
