"""A movie as a counting camera saves it: 8-bit counts in a TIFF with LZW, drifting and doming."""

import io
import multiprocessing
from importlib import import_module
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FRAMES, HEIGHT, WIDTH = 40, 4092, 5760
TRAVEL, SWELL, MARGIN = (14, -9), 2, 32  # px: of the centre, of the edges outwards, and to spare
LEVELS, CONTRAST = 16, 0.1  # of the scene, which has one count a pixel and frame

scene: NDArray[np.uint8]  # of a worker


def drift_of(frame: int) -> NDArray[np.float64]:
    return np.array([length * frame / (FRAMES - 1) for length in TRAVEL])


def draw_scene() -> NDArray[np.uint8]:
    noise = np.random.default_rng(0).standard_normal(
        (HEIGHT // 2 + MARGIN, WIDTH // 2 + MARGIN), np.float32
    )
    smooth = import_module("scipy.ndimage").gaussian_filter(noise, 1)
    levels = np.clip(smooth * (LEVELS / 6 / smooth.std()) + LEVELS / 2, 0, LEVELS - 1)
    return np.asarray(levels.astype(np.uint8).repeat(2, 0).repeat(2, 1))


def take_scene(drawn: NDArray[np.uint8]) -> None:
    global scene
    scene = drawn


def encoded_frame(frame: int) -> bytes:
    """Counts are looked up by level and a random byte, which is many times faster than drawing."""
    rng = np.random.default_rng([1, frame])
    means = 1 + CONTRAST * (np.arange(LEVELS) - (LEVELS - 1) / 2) * 6 / LEVELS
    quantiles = np.sort(rng.poisson(means[:, None], (LEVELS, 256 * 64)))[:, 32::64]
    swell = SWELL * frame / (FRAMES - 1)
    columns, rows = (
        np.rint(MARGIN + np.arange(side) - moved - np.linspace(-swell, swell, side)).astype(int)
        for side, moved in zip((WIDTH, HEIGHT), drift_of(frame), strict=True)
    )
    counts = np.frombuffer(bytearray(rng.bytes(HEIGHT * WIDTH)), np.uint8).reshape(HEIGHT, WIDTH)
    table = quantiles.astype(np.uint8).ravel()
    for row, source in zip(counts, rows, strict=True):
        row[:] = table.take(scene[source].take(columns) * np.uint16(256) + row)
    file = io.BytesIO()
    import_module("PIL.Image").fromarray(counts).save(file, "TIFF", compression="tiff_lzw")
    return file.getvalue()


def write_counting_movie(path: Path) -> None:
    appender = import_module("PIL.TiffImagePlugin").AppendingTiffWriter
    with (
        multiprocessing.Pool(initializer=take_scene, initargs=[draw_scene()]) as pool,
        appender(str(path), True) as movie,
    ):
        for page in pool.imap(encoded_frame, range(FRAMES)):
            movie.write(page)
            movie.newFrame()


def drift_error(table: Path) -> float:
    """The RMS distance of a table of drifts from the truth, about its mean."""
    found = np.loadtxt(table, delimiter=",", skiprows=1, usecols=(1, 2))
    return float(np.sqrt((found - [drift_of(frame) for frame in range(FRAMES)]).var(0).sum()))
