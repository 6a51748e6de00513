"""subpix plate: finding the dots, fitting a camera, and the camera file."""

import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import subpix
from particle_helpers import blotches, particles
from stereo_helpers import (
    LEFT,
    PLANES,
    Camera,
    calibrate,
    model_error,
    modelled,
    number_after,
    plate,
)

WIDE = {"shape": (400, 480), "zoom": 6, "distance": 90}

VIEWS = {
    "plain": (LEFT, {}, []),
    "dark": (LEFT, {"dark": True}, []),
    "large_dark_dots": (LEFT, {"dark": True, "radius": 0.26}, []),
    "small_dots": (Camera(20, zoom=5), {"radius": 0.11}, []),
    "noisy": (LEFT, {"noise": 7}, []),
    "missing_dots": (Camera(25, zoom=6), {"missing": 0.2}, []),
    "square_on": (Camera(), {}, []),
    "steep": (Camera(62, tilt=0.3), {}, []),
    "steep_on_the_diagonal": (Camera(45, 40, -25), {}, []),
    "rolled": (Camera(0, 30, 38), {}, []),
    "on_its_side": (Camera(30, 0, -92), {}, ["--turn", 90]),
    "upside_down": (Camera(30, 0, 175), {}, ["--turn", 180]),
    "behind": (Camera(150), {}, ["--behind"]),
    "telecentric": (Camera(30, distance=1e6, distortion=0), {}, []),
    "through_a_wall": (Camera(40, wall=30, **WIDE), {}, []),
    "shapes": (LEFT, {"mark": "shapes"}, []),
    "two_levels": (LEFT, {"mark": "shapes", "level": 0.5}, []),
    "two_levels_square_on": (Camera(), {"level": 1}, []),
    "two_levels_nearly_square_on": (Camera(8, 3), {"level": 1}, []),
    "two_levels_with_little_parallax": (Camera(-12, 0, 16), {"level": 1}, []),
    "in_clutter": (Camera(30, 0, 19), {"dark": True, "edge": 14}, []),
    "two_levels_from_behind": (Camera(205), {"mark": "shapes", "level": -1}, ["--behind"]),
}


def planes_of(camera, z=PLANES, **look):
    return [plate(camera, own, **look) for own in z]


@pytest.mark.variations
@pytest.mark.parametrize("name", VIEWS)
def test_the_fitted_camera_is_the_true_one(name):
    camera, look, words = VIEWS[name]
    done = calibrate("a", planes_of(camera, **look), *words)
    assert model_error("a.yaml", camera) < (0.1 if camera.wall else 0.06), done.log
    assert number_after("residual of", done.log) < (0.25 if name == "noisy" else 0.1)
    assert "warning" not in done.log
    assert ("polynomial" in done.log) == (name == "through_a_wall")
    if "level" in look:
        assert number_after("z of", done.log) == pytest.approx(look["level"], abs=0.05)


@pytest.mark.parametrize("given", [1.5, -1.5])
def test_one_image_of_two_levels_gives_depth(given):
    calibrate("a", [plate(LEFT, level=1.5)], "--second-level", given)
    assert model_error("a.yaml", LEFT) < 0.06


@pytest.mark.parametrize("seed", [0, 1, 12, 15, 18, 27, 30, 54])
def test_clutter_around_a_plate_changes_neither_its_scale_nor_its_origin(seed):
    rng = np.random.default_rng(seed)
    camera = Camera(rng.uniform(-45, 45), roll=rng.uniform(-20, 20), zoom=9, shape=(400, 480))
    image = plate(camera, dark=seed % 2, radius=0.13, level=seed % 3 == 0, missing=0.05)
    x, y = camera.meet(*np.indices(camera.shape)[::-1], 0)
    clutter = np.clip(60 + 25 * blotches(camera.shape, rng.uniform(2, 5), seed), 0, 255)
    is_off = (x < -19) | (x > 14) | (y < -14)
    calibrate("a", [np.where(is_off, clutter, image).astype("u1")])
    points = np.array([[0, 8, -8], [0, 8, 8.0]])
    assert abs(modelled("a.yaml", *points, 0) - camera.project(*points, 0)).max() < 0.3


def test_dirt_is_left_out_and_plotted():
    images = np.array(planes_of(LEFT))
    column, row = np.rint(LEFT.project(8.0, 4.0, 0.0)).astype(int)
    images[1][row - 2 : row + 3, column : column + 8] = 150
    done = calibrate("a", images, "--plot", "a.png")
    assert model_error("a.yaml", LEFT) < 0.05
    used, found = map(int, re.search(r"fits (\d+) of (\d+)", done.log).groups())
    assert used == found - 1
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("camera", [LEFT, Camera(0, -40)])
def test_an_unmarked_plate_needs_its_origin(camera):
    images = planes_of(camera, (-3, 0, 3), mark=None)
    assert "origin is unclear in a_plate/0.tif" in calibrate("a", images, status=2).log
    each = [",".join(f"{value:.0f}" for value in camera.project(0.0, 0.0, z)) for z in (-3, 0, 3)]
    for origin in (each[0], each[1], ",".join(each)):
        calibrate("a", images, "--origin", origin, z=(-3, 0, 3))
        assert model_error("a.yaml", camera) < 0.05


def test_one_unmarked_image_takes_the_middle_dot():
    assert "middle one" in calibrate("a", [plate(LEFT, mark=None)], "--length-unit", "cm").log
    assert model_error("a.yaml", LEFT, z=0) < 0.05
    stored = yaml.safe_load(Path("a.yaml").read_text())
    assert (stored["format_version"], stored["unit"], stored["z_range"]) == (1, "cm", [0, 0])


def test_a_given_origin_beats_the_mark():
    column, row = LEFT.project(8.0, -4.0, -2.0)
    calibrate("a", planes_of(LEFT), "--origin", f"{column},{row}")
    assert modelled("a.yaml", [0], 0, -2).ravel() == pytest.approx([column, row], abs=0.05)


@pytest.mark.parametrize(
    "z, words, message",
    [
        ((2, 0, -2), [], "wrong order: from a_plate/0.tif to a_plate/2.tif the plate moves away"),
        ((-2, 2, 0), [], "wrong order"),
        ((-2, 0, 6), [], "a_plate/1.tif is at about 2, not 0"),
        ((-2, 0), [], "2 planes for 3 images"),
        (PLANES, ["--behind"], "leave out --behind"),
        (PLANES, ["--second-level", 1], "put the second level at a depth of"),
        (PLANES, ["--origin", "900,5"], "no whole dot at 900,5"),
        (PLANES, ["--origin", "9"], "X,Y"),
        (PLANES, ["--scale", 2], "--scale has no effect"),
        (PLANES, ["--spacing", "none"], "--spacing"),
    ],
)
def test_mistakes_are_refused_by_name(z, words, message):
    assert message in calibrate("a", planes_of(LEFT), *words, z=z, status=2).log
    assert not Path("a.yaml").exists()


def test_images_that_are_no_calibration_are_refused():
    good = planes_of(LEFT)
    twice = plate(LEFT, mark="two")
    noise = np.random.default_rng(0).integers(0, 255, LEFT.shape, "u1")
    cases = [
        (
            [good[0], particles((0, 0), LEFT.shape)[0].clip(0, 255).astype("u1"), good[2]],
            "no plate is found in 0_plate/1.tif",
        ),
        ([noise], "no plate is found"),
        ([noise * 0], "no plate is found"),
        ([good[0], twice, good[2]], "are both larger"),
        ([good[1]] * 3, "do not move"),
    ]
    for number, (images, message) in enumerate(cases):
        assert message in calibrate(number, images, status=2).log


@pytest.mark.sweep
@pytest.mark.parametrize("dark", [False, True])
def test_yardstick_plates(yardstick, dark):
    stereo = yardstick("stereo")
    x, y = (own.ravel() for own in np.mgrid[-35:36:2.5, -30:31:2.5])
    for name, camera in (("a", stereo.LEFT), ("b", stereo.RIGHT)):
        images = [stereo.plate(camera, z, dark=dark) for z in PLANES]
        done = calibrate(name, images, "--spacing", 5)
        assert number_after("residual of", done.log) < 0.05
        miss = modelled(f"{name}.yaml", x, y, 1) - camera.project(x, y, 1)
        assert np.sqrt((miss**2).sum(0).mean()) < 0.02


@pytest.mark.variations
@pytest.mark.parametrize("number", [3, 1])
def test_the_real_plate(reference, number):
    folder = reference / "data/stereo"
    words = [folder / f"camera{number}/plate", "-o", "a.yaml", "--spacing", 15]
    assert "wrong order" in subpix("plate", *words, "--z", "-3,0,3", status=2).log
    done = subpix("plate", *words, "--z", "3,0,-3")
    assert number_after("residual of", done.log) < 0.5
    dots = np.loadtxt(folder / "dots.csv", delimiter=",", skiprows=1)
    x, y, z, column, row = dots[dots[:, 0] == number, 1:].T
    assert np.median(np.hypot(*(modelled("a.yaml", x, -y, -z) - [column - 1, row - 1]))) < 0.7
