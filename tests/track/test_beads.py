"""subpix track on whole frames: finding, following, references, corrections and devices."""

from pathlib import Path

import numpy as np
import pytest
from bead_helpers import (
    HEIGHTS,
    PLACES,
    SHAPE,
    at_height,
    draw,
    make_table,
    read_traces,
    record,
    track,
    wander,
    xyz,
)
from helpers import pgm, subpix, under_oclgrind, unsanitized, write_stack
from PIL import Image

LISTED = "--beads", "beads.csv"
NO_SIGNAL, AT_EDGE, OUT_OF_RANGE, NO_REFERENCE = 4, 8, 16, 128


def test_positions_are_in_the_frame_and_z_in_the_table(device):
    paths = wander(12)
    rows = track(record(paths), *LISTED, "--zlut", make_table(), "--device", device)
    assert not rows["flag"].any() and np.abs(xyz(rows) - paths).max() < 0.06
    assert rows["frame"][:, 0].tolist() == list(range(12))


def test_many_regions_are_cut_as_few_are(device):
    """For a GPU, a large batch is cut on several threads, and only when it is started."""
    subpix("synth", "beads", "-o", ".", "--beads", 40, "--frames", 12)
    words = "recording.tif", *LISTED, "--no-follow", "--device", device
    together, singly = (track(*words, "--batch-size", size) for size in (480, 1))
    assert not together["flag"].any() and np.array_equal(xyz(together), xyz(singly), equal_nan=True)


def test_scale_leaves_z_alone_and_z_factor_the_rest():
    words = record(wander(2)), *LISTED, "--zlut", make_table()
    scaled = track(*words, "--scale", 0.1, "--z-factor", 0.88)
    assert np.allclose(xyz(scaled), xyz(track(*words)) * [0.1, 0.1, 0.88], rtol=1e-5)


def test_regions_follow_a_drift_beyond_their_size():
    paths = np.array([[[40 + 2.5 * k, 48 - 0.1 * k, 25]] for k in range(60)])
    rows = track(record(paths), *LISTED)
    assert not rows["flag"].any() and np.abs(xyz(rows) - paths)[..., :2].max() < 0.05
    flags = track("in.tif", *LISTED, "--no-follow")["flag"][:, 0]
    assert flags[0] == 0 and flags[8] == AT_EDGE and flags[12:].all()


def test_a_lost_bead_is_flagged_and_found_again():
    paths = [np.delete(beads, 1, 0) if 4 <= k < 8 else beads for k, beads in enumerate(wander(12))]
    rows = track(record(paths), *LISTED, "--zlut", make_table())
    lost = np.zeros(rows.shape, bool)
    lost[4:8, 1] = True
    assert np.array_equal(rows["flag"], lost * NO_SIGNAL)
    assert np.array_equal(np.isnan(xyz(rows)).all(-1), lost)


def test_heights_in_the_wrong_order_are_pointed_out():
    make_table()
    words = "zlut", "stack.tif", "-o", "z.nc", "--beads", "places.csv", "--z-file", "z.csv"
    np.savetxt("z.csv", HEIGHTS)
    assert "warning" not in subpix(*words).log
    np.savetxt("z.csv", np.random.default_rng(0).permutation(HEIGHTS))
    assert "does not follow the heights" in subpix(*words, "--force").log


def test_z_outside_the_table_is_flagged():
    rows = track(record([at_height([13, 27, 45])]), *LISTED, "--zlut", make_table())[0]
    assert rows["flag"].tolist() == [OUT_OF_RANGE, 0, OUT_OF_RANGE]
    assert np.isnan(rows["z"][::2]).all() and np.abs(rows["x"] - PLACES[:, 0]).max() < 0.05


def test_a_reference_takes_off_the_drift_and_its_loss_is_flagged():
    own = wander(10)
    own[:, 0] = own[0, 0]
    paths = list(own + np.arange(10)[:, None, None] * [0.4, -0.3, 0.5])
    paths[6] = paths[6][1:]
    rows = track(record(paths), *LISTED, "--zlut", make_table(), "--reference", 0)
    assert np.abs(np.delete(xyz(rows) - own, 6, 0)).max() < 0.1
    assert (rows["flag"][6, 1:] == NO_REFERENCE).all() and np.isnan(xyz(rows[6])).all()
    assert (
        "reference" in subpix("track", "in.tif", *LISTED, "-o", "-", "--reference", 3, status=2).log
    )


@pytest.mark.parametrize("with_sample", [False, True])
def test_the_finder_drops_beads_that_overlap_or_touch_the_edge(with_sample):
    good, bad = [[60.3, 50.6], [170.8, 150.1]], [[200, 50], [236, 56], [14, 150]]
    frame = draw(at_height(22, good + bad), (200, 300), np.random.default_rng(1))
    sample = "--sample", write_stack("one.tif", draw([[23.5, 19.5, 22]], (40, 48)))
    rows = track(write_stack("in.tif", frame), "--beads", "auto", *sample[: 2 * with_sample])[0]
    assert np.allclose(xyz(rows)[:, :2], good, atol=0.05, rtol=0)


@pytest.mark.parametrize("slope", [(0.002, 0), (-0.004, 0.006)])
def test_a_faint_bead_is_located_on_sloping_light(slope, device):
    rng, faint = np.random.default_rng(1), 1e4 + 0.13 * (draw([[48.3, 50.6, 16]], (100, 100)) - 1e4)
    light = 1 + np.tensordot(slope, np.indices((100, 100)) - 50, 1)
    frames = np.uint16(rng.poisson(faint * light, (10, 100, 100)))
    rows = track(write_stack("in.tif", frames), "--device", device)
    assert not rows["flag"].any() and np.abs(xyz(rows)[..., :2] - [48.3, 50.6]).max() < 0.12


def test_the_finder_allows_for_vignetting():
    light = np.interp(np.arange(SHAPE[1]), [40, 210], [1, 0.15])
    frame = np.uint16(np.random.default_rng(1).poisson(draw(at_height(25)) * light))
    rows = track(write_stack("in.tif", frame), "--beads", "auto")[0]
    assert rows.shape == (3,) and np.abs(np.sort(rows["x"]) - PLACES[:, 0]).max() < 0.2


@pytest.mark.parametrize(("radius", "depth"), [(2, 0.1), (27, 0.4)])
def test_the_finder_sees_small_and_large_beads_in_focus(radius, depth):
    distance = np.hypot(*(np.indices((160, 160)) - 80.3))
    light = 1e4 * (1 - depth / (1 + np.exp(2 * (distance - radius))))
    frame = np.uint16(np.random.default_rng(1).poisson(light))
    rows = track(write_stack("in.tif", frame), "--beads", "auto")[0]
    assert rows.shape == (1,) and np.abs(xyz(rows)[:, :2] - 80.3).max() < 0.3


def test_noise_holds_no_bead():
    write_stack("in.tif", draw([], rng=np.random.default_rng(1)))
    assert "no bead" in subpix("track", "in.tif", "--beads", "auto", "-o", "-", status=2).log


def test_gain_and_offset_undo_the_camera(device):
    rng = np.random.default_rng(3)
    response, dark = rng.uniform(0.7, 1.3, SHAPE), rng.uniform(0, 900, SHAPE)
    clean = track(record(paths := wander(2)), *LISTED)
    write_stack("raw.tif", np.float32([draw(beads) * response + dark for beads in paths]))
    gain = "--gain", write_stack("gain.tif", np.float32(1 / response))
    offset = "--offset", write_stack("dark.tif", np.float32(dark)), "--offset-factor", -1
    rows = track("raw.tif", *LISTED, *gain, *offset, "--device", device)
    assert np.abs(xyz(rows) - xyz(clean))[..., :2].max() < 0.02
    assert np.allclose(rows["mean"], clean["mean"], rtol=1e-3)
    write_stack("gain.tif", np.ones((64, 64), np.float32))
    assert "64 x 64" in subpix("track", "raw.tif", *LISTED, *gain, "-o", "-", status=2).log


def test_a_pipe_gives_what_a_file_does():
    frames = [draw(beads) for beads in wander(5)]
    from_file = track(write_stack("in.tif", frames), "--beads", "auto")
    from_pipe = track("-", "--beads", "auto", feed=b"".join(map(pgm, frames)))
    assert from_file.shape == (5, 3) and from_pipe.tobytes() == from_file.tobytes()


@pytest.mark.slow
@pytest.mark.on_device
def test_two_devices_share_a_run():
    env = {"POCL_DEVICES": "pthread pthread"}
    if subpix("devices", env=env).out.count("pthread-") < 2:
        pytest.skip("PoCL does not offer two devices")
    words = record(wander(9)), *LISTED, "--zlut", make_table()
    done = subpix("track", *words, "-o", "-", "--device", "opencl:0,opencl:1", env=env)
    assert "opencl:0" in done.log and "opencl:1" in done.log
    assert np.abs(xyz(read_traces(done.out)) - xyz(track(*words))).max() < 0.001


@unsanitized
@pytest.mark.parametrize("method", ["qi", "xcor1d", "gauss2d"])
@pytest.mark.slow
def test_the_kernel_has_no_race_under_oclgrind(method):
    write_stack("stack.tif", [draw([[15.4, 15.7, z]], (32, 32)) for z in range(8, 15)])
    subpix("zlut", "stack.tif", "-o", "z.nc", "--z-start", 8, "--z-step", 1)
    beads = [[15.4, 15.7, 11]], [[15.4, 15.7, 11], [34, 17, 12]], [[4, 15.7, 9]]
    write_stack("in.tif", [np.minimum(draw(own, (32, 32)), 15000) for own in beads])
    words = "in.tif", "--zlut", "z.nc", "--method", method, "--batch-size", 1
    rows = read_traces(under_oclgrind("track", *words, "-o", "-").out)
    assert np.allclose(xyz(rows), xyz(track(*words)), atol=1e-3, rtol=0, equal_nan=True)


def test_the_plots_are_drawn():
    table = make_table("--plot", "table.png")
    track(record(wander(20)), *LISTED, "--zlut", table, "--plot", "traces.png")
    for name in ("table.png", "traces.png"):
        assert len(Image.open(name).convert("RGB").getcolors(1 << 20)) > 100


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "say where the beads are"),
        ("--beads beads.csv --roi 200", "larger than the frame"),
        ("--beads beads.csv --roi 8", "roi"),
        ("--beads far.csv", "bead 1"),
        ("--beads absent.csv", "absent.csv"),
        ("--beads beads.csv --z-step 1", "radialzlut"),
        ("--beads beads.csv --similarity 0.5", "add --beads auto"),
        ("--beads beads.csv --z-factor 0.9", "z_factor is only for"),
        ("--beads beads.csv --offset-factor -1", "offset_factor is only for"),
        ("--beads beads.csv --gauss2d-sigma 2", "gauss2d_sigma is only for"),
        ("--beads beads.csv --no-follow --follow-lag 3", "follow_lag is only for"),
    ],
)
def test_bad_settings_are_named_and_nothing_is_written(words, cause):
    record(wander(1), shape=(96, 300))
    Path("far.csv").write_text("x,y\n40,40\n400,40\n")
    assert cause in subpix("track", "in.tif", "-o", "out.csv", *words.split(), status=2).log
    assert not Path("out.csv").exists()
