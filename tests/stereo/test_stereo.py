"""subpix stereo and piv --camera: what they measure, on images that are traced independently."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import subpix, under_oclgrind, write_stack
from particle_helpers import EDGE, MASKED, OUTLIER, particles, piv, table
from stereo_helpers import (
    LEFT,
    PLANES,
    RIGHT,
    SHEET,
    Camera,
    calibrate,
    camera_files,
    errors_of,
    number_after,
    plate,
    record,
    sheet_found,
    sheet_images,
    stereo,
    swirl,
)


def assert_right(rows, limits=(0.005, 0.005, 0.008), trusted=0.8):
    assert np.mean(rows["flag"] == 0) > trusted, stereo.log
    assert np.mean(rows["flag"][rows["flag"].astype(int) & (MASKED | EDGE) == 0] == 0) > 0.97
    errors = errors_of(rows)
    assert (np.sqrt((errors**2).mean(1)) < limits).all() and abs(errors).max() < 6 * max(limits)


def assert_sheet(sheet, limit=0.05):
    assert abs(sheet_found(stereo.log) - sheet) @ [1, 12, 12] < limit, stereo.log


def test_three_components_on_a_misplaced_sheet(device):
    record()
    rows = stereo("--device", device, "--uncertainty", "--derivatives")
    assert rows.dtype.names[:8] == ("pair", "x", "y", "u", "v", "w", "flag", "residual")
    assert_right(rows)
    assert_sheet(SHEET)
    trusted = rows[rows["flag"] == 0]
    assert np.median(trusted["residual"]) < 0.03
    held = abs(errors_of(rows)) < [trusted[f"{name}_uncertainty"] for name in "uvw"]
    assert (held.mean(1) > 0.5).all() and (held.mean(1) < 0.9).all()
    middle = rows[(rows["x"] == 0) & (rows["y"] == 0)]
    assert middle["vorticity"] == pytest.approx(0.06, rel=0.1)
    assert np.isnan(rows["w"][rows["flag"] == MASKED]).all()

    on_cpu = stereo()
    both = (rows["flag"] == 0) & (on_cpu["flag"] == 0)
    assert max(abs(rows[name] - on_cpu[name])[both].max() for name in "uvw") < 0.001


@pytest.mark.sweep
def test_the_sheet_matters_and_can_be_given():
    record()
    on_plate = stereo("--sheet", "plate")
    assert "sheet lies" not in stereo.log
    given = stereo("--sheet", ",".join(map(str, SHEET)))
    assert_right(given)
    assert errors_of(on_plate)[2].std() > 1.5 * errors_of(given)[2].std()


RIGS = {
    "above_and_square_on": (Camera(0, 40), Camera(3, zoom=10), []),
    "opposite_sides": (LEFT, Camera(145, roll=2), ["--behind"]),
    "on_its_side": (LEFT, replace(RIGHT, roll=93), ["--turn", 270]),
    "turned_without_saying": (LEFT, replace(RIGHT, roll=-88), []),
    "upside_down_in_water": (Camera(35, wall=30), Camera(-35, roll=178, wall=30), []),
    "steep": (Camera(55, tilt=0.3), Camera(-55, 10, 20, tilt=-0.3), []),
    "other_sensor": (LEFT, replace(RIGHT, shape=(251, 397)), []),
}


@pytest.mark.variations
@pytest.mark.parametrize("name", RIGS)
def test_other_rigs(name):
    *cameras, words = RIGS[name]
    for file, camera, own in zip("ab", cameras, ([], words), strict=True):
        calibrate(file, [plate(camera, z) for z in PLANES], *own)
    first, second = sheet_images(tuple(cameras), sheet=SHEET)
    write_stack("a.tif", first), write_stack("b.tif", second.astype("u2") * 100)
    assert_right(stereo(), (0.007, 0.007, 0.012), 0.65)
    assert_sheet(SHEET, 0.08)
    assert ("turned" in stereo.log) == (name in ("turned_without_saying", "upside_down_in_water"))


@pytest.mark.sweep
def test_a_camera_behind_with_its_own_z_is_turned_round():
    behind = Camera(150)
    record((LEFT, behind))
    calibrate("b", [plate(behind, z) for z in PLANES], z=(2, 0, -2))
    assert_right(stereo())


@pytest.mark.sweep
@pytest.mark.parametrize(
    "sheet, thickness",
    [((-8, 0, 0), 1.2), ((0.5, 0.08, -0.05), 1.2), ((1, 0, 0), 5), ((1, 0, 0), 0.3)],
)
def test_far_tilted_thick_and_thin_sheets_are_found(sheet, thickness):
    record(sheet=sheet, thickness=thickness, pairs=2)
    rows = stereo("--pairs", "alternate")
    assert_sheet(sheet, 0.05 * max(thickness, 1.5))
    assert abs(np.mean(errors_of(rows), 1)).max() < 0.003


@pytest.mark.variations
@pytest.mark.parametrize(
    "words",
    [
        ["--dense", "--uncertainty"],
        ["--passes", "32"],
        ["--passes", "48,24", "--overlap", 0.75],
        ["--high-pass", 3, "--cap", 4],
        ["--first-blur", 1],
        ["--ensemble"],
        ["--roi", "60,40,200,180"],
    ],
    ids=lambda words: words[0],
)
def test_pivs_options(words):
    record()
    rows = stereo(*words)
    loose = (0.012, 0.012, 0.02) if words[1:] == ["32"] else (0.006, 0.006, 0.009)
    assert_right(rows, (0.003, 0.003, 0.005) if "--dense" in words else loose, 0.7)
    if "--roi" in words:
        column, row = LEFT.project(rows["x"], rows["y"], SHEET[0])
        assert 50 < column.min() < 90 and 230 < column.max() < 270 and row.max() < 230


@pytest.mark.sweep
def test_faint_sparse_particles_need_more_pairs():
    record(pairs=24, thickness=4, count=500, noise=30)
    rows = stereo("--pairs", "alternate", "--ensemble", "--passes", "64")
    assert "more pairs" in stereo.log and np.median(abs(errors_of(rows))) < 0.03
    assert_sheet(SHEET, 0.6)


def test_dense_fields_and_masks_on_each_device(device):
    record()
    rows = stereo("--dense", "--mask", "circle 100,150,30", "--device", device)
    column, row = LEFT.project(rows["x"], rows["y"], SHEET[0])
    assert (rows["flag"][np.hypot(column - 100, row - 150) < 26] == MASKED).all()
    assert errors_of(rows).std(1).max() < 0.005 and np.mean(rows["flag"] == 0) > 0.7


@pytest.mark.sweep
def test_large_motion():
    def fast(x, y):
        return 4.5 + 0 * x, -1 + 0 * x, 0.1 + 0 * x

    record(flow=fast)
    rows = stereo()
    assert np.mean(rows["flag"] == 0) > 0.6 and abs(errors_of(rows, fast)).max() < 0.05


def test_cameras_that_disagree_are_flagged():
    """One camera sees a smooth false motion, which no test of neighbours can notice."""

    def false(x, y):
        u, v, w = swirl(x, y)
        return u, v + 0.25 * np.exp(-(x**2 + y**2) / 8**2), w

    record()
    write_stack("b.tif", sheet_images((RIGHT,), false, SHEET)[0])
    rows = stereo()
    near = np.hypot(rows["x"], rows["y"]) < 5
    assert (rows["flag"][near] == OUTLIER).all() and np.isnan(rows["u"][near]).all()
    assert (rows["residual"][near] > 0.8).all()
    assert not stereo("--residual-limit", 3)["flag"][near].any()


@pytest.mark.sweep
def test_the_better_camera_counts_for_more():
    record()
    write_stack("b.tif", sheet_images((RIGHT,), sheet=SHEET, noise=25)[0])
    errors = errors_of(stereo()).std(1)
    assert errors[1] < 0.75 * errors[0]  # with equal weights they would be about alike


@pytest.mark.variations
@pytest.mark.parametrize(
    "moved, message",
    [
        (replace(RIGHT, slip=5), "a camera has moved"),
        (replace(RIGHT, roll=1), "a camera has moved"),
        (replace(RIGHT, slip=60), "sheet is not found"),
    ],
)
def test_a_camera_that_moved_is_refused(moved, message):
    record()
    write_stack("b.tif", sheet_images((moved,), sheet=SHEET)[0])
    stereo(status=2)
    assert message in stereo.log


@pytest.mark.sweep
def test_exchanged_cameras_are_refused():
    record()
    stereo("--cameras", "b.yaml,a.yaml", status=2)
    assert "order" in stereo.log


def test_one_camera_measures_on_the_plate(device):
    def flat(x, y):
        return *swirl(x, y)[:2], 0 * x

    calibrate("a", [plate(LEFT)])
    frames = sheet_images((LEFT,), flat, thickness=0.3)[0]
    words = ["--camera", "a.yaml", "--device", device]
    rows = piv(frames, *words, "--dt", 0.5)
    trusted = rows[rows["flag"] == 0]
    assert len(trusted) > 0.8 * len(rows) and set(rows["flag"]) == {0, MASKED}
    for name, true in zip("uv", flat(trusted["x"], trusted["y"])[:2], strict=True):
        assert np.sqrt(np.mean((trusted[name] / 2 - true) ** 2)) < 0.004
    assert (
        "calibrated for 320 x 288"
        in subpix("piv", write_stack("cut.tif", frames[:, 1:]), "-o", "-", *words, status=2).log
    )


@pytest.mark.sweep
def test_a_camera_square_on_has_no_bias():
    """Its pixels and the plane's stay in step, so errors of interpolation do not average out."""
    camera = Camera(zoom=10, distortion=0)
    calibrate("a", [plate(camera)])
    for shift in np.arange(0, 2, 0.25):
        rows = piv(particles((shift, 1.3), camera.shape), "--camera", "a.yaml")
        assert abs(10 * np.nanmean(rows["u"]) - shift) < 0.003


def test_a_scale_and_an_origin_from_two_points():
    frames = particles((2, -1))
    plain = piv(frames)
    rows = piv(
        frames, "--scale-from", "10,20,40,60,5", "--origin", "95.5,80", "--length-unit", "mm"
    )
    assert np.allclose(rows["x"], (plain["x"] - 95.5) / 10)
    assert np.allclose(rows["y"], (plain["y"] - 80) / 10) and np.allclose(
        rows["u"], plain["u"] / 10
    )
    subpix("piv", "pair.tif", "-o", "up.txt", "--origin", "0,0", "--plot", "up.png")
    assert np.allclose(np.loadtxt("up.txt")[:, 1], -plain["y"])
    camera_files()
    for words, message in [
        (["--scale-from", "1,1,1,1,5"], "a pixel or more apart"),
        (["--scale-from", "0,0,9,9,5", "--scale", 2], "not both"),
        (["--camera", "a.yaml", "--scale", 2], "sets the scale"),
        (["--camera", "a.yaml", "--origin", "1,2"], "plate's origin"),
    ]:
        assert message in subpix("piv", "pair.tif", "-o", "-", *words, status=2).log


@pytest.mark.sweep
@pytest.mark.parametrize("seed, sheet", [(0, (1.5, 0.017, 0)), (1, (-1.5, -0.012, 0.012))])
def test_yardstick_jet(yardstick, seed, sheet):
    own = yardstick("stereo")
    pairs = own.pairs(own.jet(), seed=seed, sheet=sheet)
    for name, camera, pair in zip("ab", (own.LEFT, own.RIGHT), pairs, strict=True):
        calibrate(name, [own.plate(camera, z) for z in PLANES], "--spacing", 5)
        write_stack(f"{name}.tif", pair)
    rows = stereo()
    assert (own.error(own.jet(), *(rows[name] for name in "xyuvw")) < [0.0013, 0.0013, 0.002]).all()
    assert abs(sheet_found(stereo.log) - sheet) @ [1, 30, 30] < 0.03


@pytest.mark.sweep
def test_the_real_pair(reference):
    first, second = (reference / f"data/stereo/camera{number}" for number in (1, 3))
    for name, folder in (("a", first), ("b", second)):
        subpix("plate", folder / "plate", "-o", f"{name}.yaml", "--spacing", 15, "--z", "3,0,-3")
    rows = stereo(inputs=[first / "particles", second / "particles"])
    assert np.mean(rows["flag"] == 0) > 0.95 and np.nanmedian(rows["residual"]) < 0.1
    assert number_after("aligned to", stereo.log) < 1


@pytest.mark.slow
def test_the_kernels_have_no_race_or_stray_access():
    small = [replace(camera, shape=(90, 101), zoom=4) for camera in (LEFT, RIGHT)]
    record(small)
    words = ["a.tif", "b.tif", "--cameras", "a.yaml,b.yaml", "--sheet", "plate", "-o", "-"]
    rows = table(under_oclgrind("stereo", *words, "--passes", "16,16", "--overlap", 0).out)
    assert (rows["flag"] == 0).any()
