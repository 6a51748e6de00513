"""Movies with a known drift, and the commands that take them."""

import numpy as np
import tifffile
from helpers import read_csv, subpix, write_stack

DRIFT_HEADER = "frame,dx,dy,score,flag"
SHAPE = (96, 128)


def fourier_shift(image, dx, dy):
    ramps = []
    for length, shift in zip(image.shape, (dy, dx), strict=True):
        frequency = np.fft.fftfreq(length)
        ramp = np.exp(-2j * np.pi * frequency * shift)
        ramps.append(np.where(frequency == -0.5, ramp.real, ramp))
    return np.fft.ifft2(np.fft.fft2(image.astype(float)) * np.outer(*ramps)).real


def scene(shape=SHAPE, seed=0, b_factor=60):
    """A smooth texture about 1000, which reaches 64 px beyond each side."""
    size = np.add(shape, 128)
    squared = np.add.outer(*(np.fft.fftfreq(length) ** 2 for length in size))
    noise = np.fft.fft2(np.random.default_rng(seed).normal(size=size))
    texture = np.fft.ifft2(noise * np.exp(-b_factor * squared)).real
    return 1000 + 100 * texture / texture.std()


def drifting(drift, shape=SHAPE, seed=0, noise=2):
    whole, rng = scene(shape, seed), np.random.default_rng(seed + 1)
    frames = np.array([fourier_shift(whole, dx, dy)[64:-64, 64:-64] for dx, dy in drift])
    return (frames + rng.normal(0, noise, frames.shape)).astype(np.float32)


def wander(count, seed=0):
    path = np.cumsum(np.random.default_rng(seed).normal(0, 0.8, (count, 2)), 0)
    return path - path[0]


def align(frames, *words, **options):
    """The drift's rows, with the sum in sum.tif and the messages in `align.log`."""
    source = frames if isinstance(frames, str) else write_stack("movie.tif", frames)
    done = subpix("align", source, "-o", "sum.tif", "--drift", "-", "--force", *words, **options)
    align.log = done.log
    return read_csv(done.out, DRIFT_HEADER)


def drift_of(rows):
    return np.c_[rows["dx"], rows["dy"]]


def shifted(frames, *words):
    subpix("shift", write_stack("in.tif", frames), "-o", "out.tif", "--force", *words)
    with tifffile.TiffFile("out.tif") as stack:
        return np.stack([page.asarray() for page in stack.pages])


def rms(values):
    return np.sqrt(np.mean(np.square(values, dtype=float)))


def inner(image, margin=12):
    return image[..., margin:-margin, margin:-margin]
