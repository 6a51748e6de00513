"""Programs that shift, align and focus through whole-image transforms."""

import importlib
from typing import Any

import numpy as np
from clock import Array, Figures, timed


def ramps(shape: tuple[int, ...], shift: Array) -> tuple[Array, Array]:
    across = np.exp(-2j * np.pi * shift[0] * np.fft.rfftfreq(shape[-1]))
    down = np.exp(-2j * np.pi * shift[1] * np.fft.fftfreq(shape[-2]))[:, None]
    return across.astype(np.complex64), down.astype(np.complex64)


def shift_error(found: Array, wanted: Array) -> Figures:
    return {"relative_error": float(np.std(found - wanted) / np.std(wanted))}


def scipy_shift(images: Array, shift: Array, wanted: Array) -> Figures:
    fft = importlib.import_module("scipy.fft")
    across, down = ramps(images.shape, shift)

    def job() -> Any:
        spectrum = fft.rfft2(images[0])
        spectrum *= across
        spectrum *= down
        return fft.irfft2(spectrum, images.shape[1:], overwrite_x=True)

    return shift_error(job(), wanted) | timed(job)


def torch_shift(images: Array, shift: Array, wanted: Array) -> Figures:
    torch = importlib.import_module("torch")
    batch = torch.tensor(images, device="cuda")
    ramp = torch.tensor(np.multiply(*ramps(images.shape, shift)), device="cuda")

    def job() -> Any:
        return torch.fft.irfft2(torch.fft.rfft2(batch).mul_(ramp), images.shape[1:])

    error = shift_error(job()[0].cpu().numpy(), wanted)
    return error | {"median_ms": timed(job, torch.cuda.synchronize)["median_ms"] / len(images)}


def bare_cufft(images: Array, *_: Array) -> Figures:
    """Forward and back with nothing between, as one batch or image by image if that is faster."""
    cupy = importlib.import_module("cupy")
    planner = importlib.import_module("cupyx.scipy.fft")
    source = cupy.asarray(images)
    target = cupy.empty_like(source)
    times = []
    for batch in 1, len(images):
        spectra = cupy.fft.rfft2(source[:batch])
        forward = planner.get_fft_plan(source[:batch], axes=(1, 2), value_type="R2C")
        back = planner.get_fft_plan(spectra, images.shape[1:], axes=(1, 2), value_type="C2R")
        parts = [
            (source[i : i + batch], target[i : i + batch]) for i in range(0, len(images), batch)
        ]

        def both_ways(plans: Any = (forward, back, spectra, parts)) -> None:
            for pixels, result in plans[3]:
                plans[0].fft(pixels, plans[2], -1)
                plans[1].fft(plans[2], result, 1)

        both_ways()
        times.append(timed(both_ways, cupy.cuda.Device().synchronize)["median_ms"])
    return {"median_ms": min(times) / len(images)}


def skimage_align(frames: Array, truth: Array, _: Array) -> Figures:
    """Each frame against the first, without whitening, and without a sum."""
    register = importlib.import_module("skimage.registration").phase_cross_correlation
    movie = frames.astype(np.float32)

    def drift() -> Array:
        options = {"upsample_factor": 100, "normalization": None}
        return -np.array([register(movie[0], frame, **options)[0][::-1] for frame in movie])

    error = drift() - truth.reshape(-1, 2)
    return timed(drift) | {"error_px": float(np.sqrt(error.var(0).sum()))}


def bare_fftw(frames: Array, _: Array) -> Figures:
    """One real transform of floats, by the plan that FFTW measures to be its fastest."""
    builders = importlib.import_module("pyfftw.builders")
    transform = builders.rfft2(frames[0].astype(np.float32), planner_effort="FFTW_MEASURE")
    transform.execute()
    return timed(transform.execute)


def two_transforms(arrays: str, transforms: str, frames: Array, truth: Array) -> Figures:
    """The forerunner's steps, each waited for: floats on the host, up, two FFTs, two rows down."""
    xp, fft = importlib.import_module(arrays), importlib.import_module(transforms)

    def distance(frame: Array) -> float:
        twice = abs(fft.fft2(abs(fft.fft2(xp.asarray(frame.astype(np.float32))))))
        rows = twice[-1] + twice[0]
        row = (rows.get() if arrays == "cupy" else rows)[: frame.shape[1] // 2]
        peaks = 1 + np.flatnonzero((row[1:-1] > row[:-2]) & (row[1:-1] > row[2:]))
        return float(peaks[row[peaks].argmax()])

    error = np.array([distance(frame) for frame in frames]) - truth
    return timed(lambda: distance(frames[0])) | {"error_px": float(np.abs(error).max())}
