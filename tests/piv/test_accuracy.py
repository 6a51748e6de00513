"""PIV on images that another program drew, and on real ones. Run with -s to see the figures."""

import numpy as np
import pytest
from helpers import measure, write_stack
from particle_helpers import errors, piv, share_held

pytestmark = [pytest.mark.on_device, pytest.mark.sweep]

LIMITS = {
    "uniform": 0.032,
    "small_particles": 0.035,
    "noisy": 0.10,
    "vortex": 0.14,
    "wave": 0.265,
    "turbulence": 0.665,
}
DENSE_LIMITS = dict(zip(LIMITS, [0.005, 0.010, 0.025, 0.015, 0.028, 0.11], strict=True))
UNIFORM_CASES = ["uniform", "small_particles", "noisy"]
WELL_SEEDED = ["jet_pairs", "odd_size_bmp", "sand_colour", "wake_sequence", "wingtip_vortex"]


def distance(a, b):
    return np.hypot(a["u"] - b["u"], a["v"] - b["v"])


def assert_agrees_with_cpu(rows, *words):
    on_cpu = measure(*words, "--device", "cpu", env={"SUBPIX_ISA": "baseline"})
    trusted = (rows["flag"] == 0) | (on_cpu["flag"] == 0)
    alike = (distance(rows, on_cpu) < 0.01) & (rows["flag"] == on_cpu["flag"])
    print(f"agreement {alike[trusted].mean():.5f}")
    assert alike[trusted].mean() >= 0.999


@pytest.mark.parametrize("case", LIMITS)
def test_error_on_known_flows(yardstick, device, case):
    particles = yardstick("particles")
    flow, options = particles.CASES[case]
    words = write_stack("pair.tif", particles.pair(flow, **options)), "--passes", "64,32"
    rows = measure(*words, "--device", device)
    error = particles.error(flow, *(rows[name] for name in "xyuv"))
    print(f"\n{device} {case}: {error:.4f} px,", end=" ")
    assert error <= LIMITS[case]
    assert_agrees_with_cpu(rows, *words)


def dense_field(particles, device, flow, options, limit):
    """Checks its error, its uncertainty and its agreement with the CPU."""
    rows = piv(particles.pair(flow, **options), "--dense", "--uncertainty", "--device", device)
    error = particles.error(flow, *(rows[name] for name in "xyuv"))
    held = share_held(rows, flow)
    print(f"\n{device} dense: {error:.4f} px, {held:.3f} held,", end=" ")
    assert error <= limit and 0.55 <= held <= 0.80
    on_cpu = piv("pair.tif", "--dense")
    alike = (distance(rows, on_cpu) < 0.01) & (rows["flag"] == on_cpu["flag"])
    alike = alike[(rows["flag"] == 0) | (on_cpu["flag"] == 0)]
    print(f"agreement {alike.mean():.5f}")
    assert alike.mean() >= 0.999
    return rows


@pytest.mark.parametrize("case", LIMITS)
def test_error_of_the_dense_field(yardstick, device, case):
    particles = yardstick("particles")
    dense_field(particles, device, *particles.CASES[case], DENSE_LIMITS[case])


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_error_of_the_dense_field_in_eddies(yardstick, device, seed):
    particles = yardstick("particles")
    flow = particles.eddies(seed)
    rows = dense_field(particles, device, flow, {"density": 0.07, "lost": 0.02}, 0.09)
    assert np.isfinite(rows["u"]).all()
    assert np.mean(errors(rows, flow)[rows["flag"] == 0] > 1) < 0.0005


@pytest.mark.parametrize("case", LIMITS)
def test_the_uncertainty_holds_two_thirds_of_the_errors(yardstick, device, case):
    particles = yardstick("particles")
    flow, options = particles.CASES[case]
    rows = piv(particles.pair(flow, **options), "--uncertainty", "--device", device)
    rows = rows[rows["flag"] == 0]
    for name, truth in zip("uv", flow(rows["x"], rows["y"]), strict=True):
        held = np.mean(abs(rows[name] - truth) < rows[name + "_uncertainty"])
        print(f"\n{device} {case} {name}: {held:.3f} held", end="")
        assert 0.60 <= held <= 0.76 if case in UNIFORM_CASES else 0.55 <= held <= 0.80


def test_empty_parts_of_real_pairs_are_flagged(reference):
    for words in (), ("--dense",):
        rows = piv(str(reference / "data/piv/droplet_16bit"), *words)
        # Here the texture runs one way, so the motion along it is unknown.
        rows = rows[np.hypot(rows["x"] - 143.5, rows["y"] - 127.5) > 12]
        radius = np.hypot(rows["x"] - 172, rows["y"] - 165)
        shares = [np.mean(rows["flag"][part] != 0) for part in (radius < 65, radius > 120)]
        print(f"\nflagged in and around the droplet: {np.round(shares, 3)}")
        assert shares[0] < 0.02 and shares[1] > 0.9
        rows = piv(str(reference / "data/piv/wingtip_vortex"), *words)
        assert rows["flag"][np.hypot(rows["x"] - 578, rows["y"] - 528) < 6].all()


def test_bias_over_uniform_shifts(yardstick, device):
    particles = yardstick("particles")
    shifts = [(u, -u / 3) for u in [*np.arange(0, 2, 0.125), *np.arange(2, 8.01, 0.3)]]
    pairs = [particles.pair(particles.uniform(*d), seed=k) for k, d in enumerate(shifts)]
    stack = write_stack("sweep.tif", np.concatenate(pairs))
    rows = measure(stack, "--pairs", "alternate", "--device", device).reshape(len(shifts), -1)
    bias = np.abs(np.c_[rows["u"].mean(1), rows["v"].mean(1)] - shifts).max()
    print(f"\n{device} bias: {bias:.4f} px")
    assert bias < 0.01


def test_a_level_near_60000_changes_nothing(yardstick, device):
    particles = yardstick("particles")
    flow, options = particles.CASES["noisy"]
    pair = particles.pair(flow, **options)
    rows = measure(write_stack("bright.tif", pair + np.uint16(60000)), "--device", device)
    assert_agrees_with_cpu(rows, write_stack("plain.tif", pair))


@pytest.mark.parametrize("name", [*WELL_SEEDED, "droplet_16bit", "bubbles_with_mask"])
def test_real_pairs(reference, device, name):
    folder = reference / "data" / "piv" / name
    words = folder, "--frames", "0:2"
    rows = measure(*words, "--device", device)
    theirs = np.genfromtxt(folder / "openpiv_reference.csv", delimiter=",", names=True)
    assert np.array_equal(rows["x"], theirs["x"]) and np.array_equal(rows["y"], theirs["y"])
    trusted = rows["flag"] == 0
    median = np.median(distance(rows, theirs)[trusted & (theirs["flag"] == 0)])
    print(f"\n{device} {name}: {median:.3f} px, {trusted.mean():.3f} trusted,", end=" ")
    if name in WELL_SEEDED:
        assert median < 0.15
        assert trusted.mean() >= 0.9
    assert_agrees_with_cpu(rows, *words)
