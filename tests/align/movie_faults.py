"""Movies as laboratories record them. Each kind draws its sizes and strengths from a generator, and
gives the frames and their true drift."""

import numpy as np
from scipy.ndimage import map_coordinates

MARGIN = 96


def blurred(image, deviation):
    fy, fx = np.fft.fftfreq(len(image))[:, None], np.fft.rfftfreq(image.shape[1])
    weights = np.exp(-2 * (np.pi * deviation) ** 2 * (fx**2 + fy**2))
    return np.fft.irfft2(np.fft.rfft2(image) * weights, image.shape)


def texture(rng, shape, grain):
    image = blurred(rng.normal(size=shape), grain)
    return image / image.std()


def spots(rng, shape, count, radius):
    """Gaussian spots, up to 1 high."""
    points = np.zeros(shape)
    points[rng.integers(0, shape[0], count), rng.integers(0, shape[1], count)] = rng.uniform(
        0.4, 1, count
    )
    return blurred(points, radius) * 2 * np.pi * radius**2


def padded(shape, margin=MARGIN):
    return shape[0] + 2 * margin, shape[1] + 2 * margin


def tissue(rng, shape, margin=MARGIN):
    """Grainy cells, over more than a frame."""
    size, radius = padded(shape, margin), rng.uniform(2.5, 5)
    cells = spots(rng, size, int(size[0] * size[1] / rng.uniform(600, 1400)), radius)
    return cells * np.maximum(1 + 0.3 * texture(rng, size, 1.2), 0)


def filmed(scene, drift, margin=MARGIN):
    spectrum = np.fft.rfft2(scene)
    fy, fx = np.fft.fftfreq(len(scene))[:, None], np.fft.rfftfreq(scene.shape[1])
    ramps = (np.exp(-2j * np.pi * fx * dx) * np.exp(-2j * np.pi * fy * dy) for dx, dy in drift)
    inside = slice(margin, -margin)
    return np.array([np.fft.irfft2(spectrum * ramp, scene.shape)[inside, inside] for ramp in ramps])


def heading(rng):
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([np.cos(angle), np.sin(angle)])


def any_drift(rng, count=None):
    """A creep, a settling, a random walk or a tremor."""
    count = count or rng.integers(14, 36)
    time, travel = np.linspace(0, 1, count), rng.uniform(5, 18) * heading(rng)
    return [
        np.outer(time, travel),
        np.outer(1 - np.exp(-4 * time), travel),
        np.cumsum(rng.normal(0, 1, (count, 2)), 0),
        rng.normal(0, 2.5, (count, 2)),
    ][rng.integers(4)]


def any_shape(rng):
    return tuple(rng.integers(190, 290, 2))


def specimen(rng, count=None):
    shape, drift = any_shape(rng), any_drift(rng, count)
    return filmed(tissue(rng, shape), drift), drift


def radius_of(rng, shape):
    """From a place near the middle, in half widths."""
    y, x = np.indices(shape) - (np.array(shape) / 2 + rng.normal(0, 8, 2))[:, None, None]
    return np.hypot(x, y) / (np.mean(shape) / 2)


def counted(rng, light):
    return rng.poisson(np.maximum(light, 0)).astype("u2")


def sparse_counts(rng):
    """The light on a counting camera."""
    drift, shape = any_drift(rng, 20), (384, 400)
    return rng.uniform(1, 2) * (1 + 0.13 * filmed(texture(rng, padded(shape), 2), drift)), drift


def vignetting(rng):
    cells, drift = specimen(rng)
    light = rng.uniform(0.4, 0.9) ** (radius_of(rng, cells[0].shape) ** 2)
    return counted(
        rng, rng.uniform(800, 3000) * (1 + rng.uniform(0.06, 0.2) * cells) * light
    ), drift


def field_stop(rng):
    cells, drift = specimen(rng)
    opening = blurred(1.0 * (radius_of(rng, cells[0].shape) < rng.uniform(0.8, 1.15)), 1.5)
    return counted(rng, 100 + (rng.uniform(300, 900) + 300 * cells) * opening), drift


def dust(rng):
    cells, drift = specimen(rng)
    shadows = spots(rng, cells[0].shape, rng.integers(4, 30), rng.uniform(2, 6))
    return counted(rng, 6000 * (1 - rng.uniform(0.03, 0.1) * cells) * (1 - 0.2 * shadows)), drift


def doming(rng, count=16):
    """The corners move outwards by 3 px, in step with the drift. The drift is the middle's."""
    shape, drift = (330, 350), np.outer(np.linspace(0, 1, count), 9 * heading(rng))
    places, middle = np.indices(shape), (np.array(shape)[:, None, None] - 1) / 2
    scene, frames = tissue(rng, shape), []
    for time, moved in zip(np.linspace(0, 1, count), drift, strict=True):
        sources = middle + (places - middle - moved[::-1, None, None]) / (1 + time * 3 / 240)
        frames.append(map_coordinates(scene, sources + MARGIN))
    return np.array(frames), drift


def doming_behind_dust(rng):
    cells, drift = doming(rng)
    shadows = spots(rng, cells[0].shape, 20, 3)
    return counted(rng, 6000 * (1 - 0.05 * cells) * (1 - 0.2 * shadows)), drift


def overlay(rng):
    """A scale bar and lettering, which replace the pixels under them."""
    cells, drift = specimen(rng)
    frames, white = counted(rng, 30 + 60 * cells), rng.choice([255, 1000, 4095])
    frames[:, -20:-15, -90:-20] = white
    frames[:, 8:22, 10:90][:, rng.random((7, 40)).repeat(2, 0).repeat(2, 1) < 0.4] = white
    return frames, drift


def running_clock(rng):
    """An overlay whose last digits change with every frame."""
    frames, drift = overlay(rng)
    digits, white = rng.random((10, 7, 5)).repeat(2, 1).repeat(2, 2) < 0.5, frames.max()
    for number, frame in enumerate(frames):
        frame[8:22, 94:104][digits[number // 10 % 10]] = white
        frame[8:22, 106:116][digits[number % 10]] = white
    return frames, drift


def line_offsets(rng):
    cells, drift = specimen(rng)
    height, width = cells[0].shape
    offsets = rng.normal(0, rng.uniform(0.7, 3), [(1, width), (height, 1)][rng.integers(2)])
    frames = counted(rng, 5 + 10 * cells) + offsets + rng.normal(100, 1.5, cells.shape)
    return frames.astype("f4"), drift


def hot_clusters(rng):
    light, drift = sparse_counts(rng)
    for y, x in rng.integers(20, 360, (rng.integers(1, 7), 2)):
        light[:, y : y + rng.integers(2, 5), x : x + rng.integers(2, 5)] = rng.uniform(20, 200)
    return counted(rng, light), drift


def bright_and_dead_lines(rng):
    light, drift = sparse_counts(rng)
    for start in rng.integers(20, 360, rng.integers(1, 4)):
        lines = light.swapaxes(1, 2) if rng.random() < 0.6 else light
        lines[:, start : start + rng.integers(1, 3)] = rng.choice([0, 6, 40])
    return counted(rng, light), drift


def bleaching_behind_dust(rng):
    cells, drift = specimen(rng)
    fading = np.geomspace(1, rng.uniform(0.4, 0.8), len(cells))[:, None, None]
    shadows = 1 - 0.3 * spots(rng, cells[0].shape, 15, 3)
    return counted(rng, 100 + fading * (1500 + 200 * cells) * shadows), drift


def specimen_at_rest(rng):
    shape, drift = any_shape(rng), np.zeros((rng.integers(6, 30), 2))
    light = 0.7 ** (radius_of(rng, shape) ** 2) * (1 - 0.2 * spots(rng, shape, 10, 4))
    fading = np.geomspace(1, rng.uniform(0.6, 1), len(drift))[:, None, None]
    return counted(rng, light * (200 + 300 * fading * filmed(tissue(rng, shape), drift))), drift


def swimmer_before_a_specimen_at_rest(rng):
    frames, drift = specimen_at_rest(rng)
    y, x = np.indices(frames[0].shape)
    path = 100 + np.outer(range(len(frames)), 2 * heading(rng))
    swimmer = [400 * np.exp(-((x - a) ** 2 + (y - b) ** 2) / 18) for a, b in path]
    return frames + counted(rng, np.array(swimmer)), drift


def flashing_cells(rng):
    shape, count, cells = (128, 160), rng.integers(60, 160), rng.integers(20, 45)
    drift, size = np.cumsum(rng.normal(0, 0.5, (count, 2)), 0), padded(shape, 32)
    resting = 2 + 1.5 * spots(rng, size, 200, 2)
    where = rng.integers(32, size[0] - 32, cells), rng.integers(32, size[1] - 32, cells)
    level, peak, frames = np.zeros(cells), rng.uniform(10, 50), []
    for step in drift:
        level = 0.9 * level + peak * (rng.random(cells) < 0.008)
        points = np.zeros(size)
        points[where] = 50 * (1 + level)
        frames.append(filmed(resting + blurred(points, 3), [step], 32)[0])
    return counted(rng, np.array(frames)), drift


def stimulation_bands(rng):
    cells, drift = specimen(rng, rng.integers(30, 60))
    light, (height, width) = 20 + 100 * cells, cells[0].shape
    stripes = np.sin(np.arange(width) / rng.uniform(2, 8)) > rng.choice([-2, 0])
    for frame in light[rng.integers(4) :: rng.integers(6, 12)]:
        top = rng.integers(height - 60)
        frame[top : top + rng.integers(15, 60)] += rng.uniform(500, 4000) * stripes
    return counted(rng, light), drift


def stage_jump(rng):
    shape, drift = any_shape(rng), any_drift(rng) / 2
    drift[rng.integers(3, len(drift) - 3) :] += rng.uniform(25, 80) * heading(rng)
    return counted(rng, 100 + 200 * filmed(tissue(rng, shape), drift)), drift


def stage_jump_behind_dust(rng):
    frames, drift = stage_jump(rng)
    shadows = 1 - 0.3 * spots(rng, frames[0].shape, 15, 3)
    return counted(rng, (frames + 2000.0) * shadows), drift


def lattice(rng):
    """Wells or pillars, a few of which hold cells."""
    shape, period, angle = any_shape(rng), rng.uniform(12, 28), rng.uniform(0, 1.5)
    drift = np.outer(np.linspace(0, 1, 20), rng.uniform(15, 35) * heading(rng))
    y, x = np.indices(padded(shape)) * 2 * np.pi / period
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    wells = blurred(1.0 * (np.cos(along) + np.cos(across) > 1), 1)
    scene = wells + rng.uniform(0.15, 0.5) * spots(rng, wells.shape, 50, 4)
    return counted(rng, 100 + 200 * filmed(scene, drift)), drift


def rim_of_nan(rng):
    cells, drift = specimen(rng)
    frames = counted(rng, 20 + 100 * cells).astype("f4")
    for frame in frames:
        top, bottom, left, right = rng.integers(0, 9, 4)
        frame[:top] = frame[len(frame) - bottom :] = np.nan
        frame[:, :left] = frame[:, frame.shape[1] - right :] = np.nan
    return frames, drift


def long_travel(rng):
    """Over more than a frame's side."""
    shape, count = (96, 112), rng.integers(20, 40)
    drift = np.outer(np.linspace(-0.5, 0.5, count), rng.uniform(100, 180) * heading(rng))
    return counted(rng, 1000 + 100 * filmed(texture(rng, padded(shape), 2), drift)), drift


def bead_that_leaves(rng):
    drift = np.outer(np.linspace(0, 1, 24), [rng.uniform(25, 40), rng.uniform(-8, 8)])
    y, x = np.indices((128, 128))
    beads = np.array([rng.uniform(30, 60, 2), [rng.uniform(100, 115), rng.uniform(70, 100)]])
    light = [
        sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / 18) for a, b in beads + step) for step in drift
    ]
    return counted(rng, 50 + 2000 * np.array(light)), drift


def specimen_that_turns_over(rng):
    """Its last frames share nothing with its first."""
    shape, drift, pace = (160, 176), any_drift(rng, 48), rng.uniform(8, 16)
    scenes = np.array([texture(rng, padded(shape, 32), 2) for _ in range(8)])
    frames = []
    for number, step in enumerate(drift):
        index, angle = int(number / pace), number / pace % 1 * np.pi / 2
        scene = np.cos(angle) * scenes[index] + np.sin(angle) * scenes[index + 1]
        frames.append(filmed(scene, [step], 32)[0])
    return counted(rng, 1000 + 100 * np.array(frames)), drift


def blinking_molecules(rng):
    """No two frames share any."""
    count, radius = rng.integers(2, 30), rng.uniform(1, 2.5)
    light = [spots(rng, (128, 144), count, radius) for _ in range(rng.integers(10, 50))]
    return counted(rng, 20 + 300 * np.array(light)), np.zeros((len(light), 2))


def unrelated_textures(rng):
    grain = rng.uniform(1, 10)
    light = [texture(rng, (128, 144), grain) for _ in range(rng.integers(2, 40))]
    return counted(rng, 1000 + 100 * np.array(light)), np.zeros((len(light), 2))


def glow(rng):
    cells, drift = specimen(rng)
    light = np.exp(-rng.uniform(0.7, 1.3) * radius_of(rng, cells[0].shape) ** 2)
    return counted(rng, (150 + 30 * cells) * light), drift


def blazing_cluster(rng):
    """Its shot noise alone outweighs the specimen."""
    light, drift = sparse_counts(rng)
    light[:, 100:105, 200:205] = 400
    return counted(rng, light), drift


def two_beads_in_a_field_stop(rng):
    drift, (y, x) = any_drift(rng), np.indices((160, 160))
    beads = rng.uniform(50, 65, 2), rng.uniform(95, 110, 2)
    light = [
        sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / 7) for a, b in beads + step) for step in drift
    ]
    opening = blurred(1.0 * (np.hypot(x - 80, y - 80) < 78), 2)
    return counted(rng, 100 + (500 + 800 * np.array(light)) * opening), drift


def blinking_molecules_under_a_glow(rng):
    frames, drift = blinking_molecules(rng)
    return counted(rng, (frames + 50.0) * 0.6 ** (radius_of(rng, frames[0].shape) ** 2)), drift
