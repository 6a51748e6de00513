"""Cameras that look at a plate and at a light sheet, traced ray by ray apart from the product."""

import functools
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml
from helpers import subpix, write_folder, write_stack
from particle_helpers import blotches, table
from scipy.spatial.transform import Rotation

SPACING = 4.0
PLANES = (-2, 0, 2)
SHEET = (1.2, 0.015, -0.01)


@dataclass(frozen=True)
class Camera:
    """Turned by degrees about y, x and its own axis. With a `wall`, water begins that far ahead
    of z = 0. It shows `zoom` px a mm, square on."""

    yaw: float = 0
    pitch: float = 0
    roll: float = 0
    distance: float = 200
    zoom: float = 8
    distortion: float = -0.5
    tilt: float = 0
    wall: float = 0
    slip: float = 0  # px by which the image has moved down
    shape: tuple = (288, 320)

    def meet(self, column, row, z):
        """The x and y at which a pixel's ray reaches z."""
        focal = self.zoom * self.distance
        s, t = (
            (column - self.shape[1] / 2 - 3) / focal,
            (row - self.shape[0] / 2 - self.slip) / focal,
        )
        s, t = np.array([s, t]) / (1 - self.tilt * s)
        bend = 1 - self.distortion * (s**2 + t**2)
        turn = Rotation.from_euler("YXZ", [self.yaw, self.pitch, self.roll], degrees=True)
        ray = np.tensordot(turn.as_matrix(), [s * bend, t * bend, np.ones_like(s)], 1)
        ray /= np.linalg.norm(ray, axis=0)
        eye = turn.apply([0, 0, -self.distance])
        if not self.wall:
            return [eye[k] + (z - eye[2]) * ray[k] / ray[2] for k in (0, 1)]
        bent = ray[:2] / 1.33
        slope = bent / np.sqrt(1 - (bent**2).sum(0))
        return [
            eye[k] + (-self.wall - eye[2]) * ray[k] / ray[2] + (z + self.wall) * slope[k]
            for k in (0, 1)
        ]

    def project(self, x, y, z):
        """The pixel that shows each point, or NaN if that is far outside the frame."""
        x, y, z = np.broadcast_arrays(x, y, z)
        pixel = np.zeros((2, *x.shape)) + np.reshape(self.shape[::-1], (2,) + (1,) * x.ndim) / 2
        for _ in range(6):
            here = np.array(self.meet(*pixel, z))
            (a, c), (b, d) = (self.meet(*(pixel.T + step).T, z) - here for step in np.eye(2))
            dx, dy = [x, y] - here
            step = np.array([d * dx - b * dy, a * dy - c * dx]) / (a * d - b * c)
            pixel = np.clip(pixel + step, -50, max(self.shape) + 50)
        return np.where(abs(step).max(0) < 1e-3, pixel, np.nan)


LEFT, RIGHT = Camera(35, roll=1, tilt=0.15), Camera(-30, roll=-2, distance=220, tilt=-0.1)


@functools.cache
def plate(
    camera, z=0, mark="larger", dark=False, radius=0.14, level=0, missing=0, noise=2, edge=99
):
    """`mark` is "larger", "two", "shapes" or None.

    A `level` adds dots that much deeper, between these. Beyond an x of `edge` there are blotches.
    """
    rng = np.random.default_rng(1)
    is_there = rng.random((64, 64)) >= missing
    is_there[0, 0] = True
    row, column = np.indices(camera.shape)
    x, y = np.array(camera.meet(column, row, z)) / SPACING
    i, j = np.rint([x, y]).astype(int)
    size = (
        np.where((j == 0) & np.isin(i, {"larger": [0], "two": [0, 3]}.get(mark, [])), 1.6, 1)
        * radius
    )
    outside = np.where(is_there[i % 64, j % 64], np.hypot(x - i, y - j) - size, 1)
    if level:
        deep = np.array(camera.meet(column, row, z + level)) / SPACING
        outside = np.minimum(outside, np.hypot(*(deep % 1 - 0.5)) - radius)
    if mark == "shapes":
        square = np.maximum(abs(x), abs(y + 0.5)) - radius
        triangle = np.maximum(y, 0.866 * abs(x - 0.5) - y / 2) - 0.7 * radius
        outside = np.minimum(outside, np.minimum(square, triangle))
    dot = 0.5 - 0.5 * np.tanh(outside * SPACING * camera.zoom)
    light = 0.25 + 0.75 * np.exp(-((column - 60) ** 2 + (row - 200) ** 2) / 220**2)
    image = 20 + 200 * light * (1 - dot if dark else dot) + rng.normal(0, noise, dot.shape)
    image = np.where(x * SPACING > edge, 60 + 25 * blotches(dot.shape, 3, round(z) + 9), image)
    return np.clip(np.rint(image), 0, 255).astype("u1")


def calibrate(name, images, *words, z=PLANES, **options):
    """Run `plate` on the images, for the camera file NAME.yaml."""
    if not Path(f"{name}_plate").exists():
        write_folder(f"{name}_plate", images)
    planes = ["--z", ",".join(map(str, z))] if len(images) > 1 else []
    given = ["-o", f"{name}.yaml", "--spacing", SPACING, "--force", *planes, *words]
    return subpix("plate", f"{name}_plate", *given, **options)


def modelled(path, x, y, z):
    """The pixels by the manual's formula."""
    own = {key: np.array(value) for key, value in yaml.safe_load(Path(path).read_text()).items()}
    own = {key: value if key == "unit" else value.astype(float) for key, value in own.items()}
    a, b, c = own["projection"].reshape(3, 4) @ np.broadcast_arrays(x, y, z, 1)
    unit, centre = np.hypot(*own["frame_size"]) / 2, own["distortion_centre"][:, None]
    s = ([a / c, b / c] - centre) / unit
    lens = s / (1 - own["sensor_tilt"] @ s)
    square = (lens**2).sum(0)
    lens *= 1 + own["radial"][0] * square + own["radial"][1] * square**2
    x, y, z = (
        (value - own[key].mean()) / (np.ptp(own[key]) / 2 or np.inf) + 0 * a
        for key, value in (("x_range", x), ("y_range", y), ("z_range", z))
    )
    terms = [1 + 0 * x, x, y, z, x * x, x * y, y * y, x * z, y * z, z * z, x**3, x * x * y]
    terms += [x * y * y, y**3, x * x * z, x * y * z, y * y * z, x * z * z, y * z * z]
    correction = np.array([own["column_correction"], own["row_correction"]]) @ terms
    return centre + unit * lens / (1 + own["sensor_tilt"] @ lens) + correction


def model_error(path, camera, z=1.0):
    """RMS px between a camera file and the true camera, over the frame less a border."""
    row, column = np.mgrid[25 : camera.shape[0] - 25 : 9, 25 : camera.shape[1] - 25 : 9]
    pixel = np.array([column.ravel(), row.ravel()])
    return np.sqrt(((modelled(path, *camera.meet(*pixel, z), z) - pixel) ** 2).sum(0).mean())


def swirl(x, y):
    """A vortex with flow through its core, in mm a frame."""
    core = np.exp(-((x - 1) ** 2 + y**2) / 14**2)
    return 0.1 - 0.03 * y * core, 0.03 * (x - 1) * core - 0.05, 0.25 * core


def spots(shape, column, row, light):
    seen = (abs(column - shape[1] / 2) < shape[1] / 2 + 3) & (
        abs(row - shape[0] / 2) < shape[0] / 2 + 3
    )
    column, row, light = (own[seen, None, None] for own in (column, row, light))
    x, y = np.rint(column) + np.arange(-3, 4), np.rint(row) + np.arange(-3, 4)[:, None]
    image = np.zeros(np.add(shape, 16))
    weights = light * np.exp(-((x - column) ** 2) / 1.2) * np.exp(-((y - row) ** 2) / 1.2)
    np.add.at(
        image.ravel(), ((y + 8) * image.shape[1] + x + 8).astype(int).ravel(), weights.ravel()
    )
    return image[8:-8, 8:-8]


@functools.cache
def sheet_images(
    cameras, flow=swirl, sheet=(0, 0, 0), pairs=1, thickness=1.2, noise=2, count=14_000
):
    """Frames by camera, of alternate pairs. The sheet's middle is z = a + b x + c y."""
    rng = np.random.default_rng(2)
    frames = [[] for _ in cameras]
    for _ in range(pairs):
        x, y, across = rng.uniform(-1, 1, (3, count)) * [[36], [26], [0.7 * thickness]]
        z = sheet[0] + sheet[1] * x + sheet[2] * y + across
        u, v, w = flow(x, y)
        for camera, own in zip(cameras, frames, strict=True):
            for half in (-0.5, 0.5):
                column, row = camera.project(x + half * u, y + half * v, z + half * w)
                light = 150 * np.exp(-8 * ((across + half * w) / thickness) ** 2)
                image = spots(camera.shape, column, row, light)
                own.append(np.clip(np.rint(image + rng.normal(10, noise, camera.shape)), 0, 255))
    return [np.array(own, "u1") for own in frames]


def number_after(words, log):
    return float(re.search(re.escape(words) + r" ?([-+]?[\d.]+(e-?\d+)?)", log)[1])


@functools.cache
def camera_text(camera):
    with tempfile.TemporaryDirectory() as folder:
        behind = ["--behind"] * (abs(camera.yaw) > 90)
        calibrate(f"{folder}/own", [plate(camera, z) for z in PLANES], *behind)
        return Path(folder, "own.yaml").read_text()


def camera_files(cameras=(LEFT, RIGHT)):
    for name, camera in zip("ab", cameras, strict=True):
        Path(f"{name}.yaml").write_text(camera_text(camera))


def record(cameras=(LEFT, RIGHT), sheet=SHEET, **scene):
    """Write a.yaml, b.yaml, a.tif and b.tif, and return the frames."""
    camera_files(cameras)
    frames = sheet_images(tuple(cameras), sheet=sheet, **scene)
    for name, own in zip("ab", frames, strict=True):
        write_stack(f"{name}.tif", own)
    return frames


def stereo(*words, inputs=("a.tif", "b.tif"), output="-", **options):
    given = ["--cameras", "a.yaml,b.yaml", *(["-o", output] if output else []), *words]
    done = subpix("stereo", *inputs, *given, **options)
    stereo.log = done.log
    return table(done.out) if done.out else None


def errors_of(rows, flow=swirl):
    """Of the trusted vectors' u, v and w."""
    rows = rows[rows["flag"] == 0]
    return np.array([rows[name] for name in "uvw"]) - flow(rows["x"], rows["y"])


def sheet_found(log):
    return np.array(re.search(r"z = (\S+) (\S+) x (\S+) y", log).groups(), float)
