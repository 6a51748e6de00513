"""Time other programs on the images of a subpix-bench workload, on one thread or on the GPU.

Usage: peers.py WORKLOAD cpu|gpu WIDTH HEIGHT TRUTH... Standard input holds the images. Standard
output gets one more entry for the workload's line of JSON.
"""

import importlib
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Figures = dict[str, float]
Peer = Callable[[NDArray[Any], NDArray[np.float64]], Figures]


def timed(job: Callable[[], object], finish: Callable[[], object] = lambda: None) -> Figures:
    """Warm up, and then take the median of rounds that each last at least 20 ms."""
    seconds: list[float] = []
    repeats = 1
    while len(seconds) < 7:
        start = time.perf_counter()
        for _ in range(repeats):
            job()
        finish()
        taken = time.perf_counter() - start
        if taken < 0.02:
            repeats *= 2
        else:
            seconds.append(taken / repeats)
    return {"median_ms": 1e3 * float(np.median(seconds[2:]))}


def ramps(shape: tuple[int, ...]) -> tuple[NDArray[np.complex64], NDArray[np.complex64]]:
    across = np.exp(-2j * np.pi * 5.3 * np.fft.rfftfreq(shape[-1]))
    down = np.exp(2j * np.pi * 7.6 * np.fft.fftfreq(shape[-2]))[:, None]
    return across.astype(np.complex64), down.astype(np.complex64)


def scipy_shift(images: NDArray[Any], _: NDArray[np.float64]) -> Figures:
    fft = importlib.import_module("scipy.fft")
    across, down = ramps(images.shape)

    def shift() -> object:
        spectrum = fft.rfft2(images[0])
        spectrum *= across
        spectrum *= down
        return fft.irfft2(spectrum, images.shape[1:], overwrite_x=True)

    return timed(shift)


def torch_shift(images: NDArray[Any], _: NDArray[np.float64]) -> Figures:
    torch = importlib.import_module("torch")
    batch = torch.tensor(images, device="cuda")
    ramp = torch.tensor(np.multiply(*ramps(images.shape)), device="cuda")
    whole = timed(
        lambda: torch.fft.irfft2(torch.fft.rfft2(batch).mul_(ramp), images.shape[1:]),
        torch.cuda.synchronize,
    )
    return {"median_ms": whole["median_ms"] / len(images)}


def bare_cufft(images: NDArray[Any], _: NDArray[np.float64]) -> Figures:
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

        times.append(timed(both_ways, cupy.cuda.Device().synchronize)["median_ms"])
    return {"median_ms": min(times) / len(images)}


def skimage_align(frames: NDArray[Any], truth: NDArray[np.float64]) -> Figures:
    """Each frame against the first, without whitening, and without a sum."""
    register = importlib.import_module("skimage.registration").phase_cross_correlation
    movie = frames.astype(np.float32)

    def drift() -> NDArray[np.float64]:
        options = {"upsample_factor": 100, "normalization": None}
        return -np.array([register(movie[0], frame, **options)[0][::-1] for frame in movie])

    error = drift() - truth.reshape(-1, 2)
    return timed(drift) | {"error_px": float(np.sqrt(error.var(0).sum()))}


def two_transforms(arrays: str, transforms: str) -> Peer:
    """The forerunner's steps, each waited for: floats on the host, up, two FFTs, two rows down."""

    def peer(frames: NDArray[Any], truth: NDArray[np.float64]) -> Figures:
        xp, fft = importlib.import_module(arrays), importlib.import_module(transforms)

        def distance(frame: NDArray[Any]) -> float:
            twice = abs(fft.fft2(abs(fft.fft2(xp.asarray(frame.astype(np.float32))))))
            rows = twice[-1] + twice[0]
            row = (rows.get() if arrays == "cupy" else rows)[: frame.shape[1] // 2]
            peaks = 1 + np.flatnonzero((row[1:-1] > row[:-2]) & (row[1:-1] > row[2:]))
            return float(peaks[row[peaks].argmax()])

        error = np.array([distance(frame) for frame in frames]) - truth
        return timed(lambda: distance(frames[0])) | {"error_px": float(np.abs(error).max())}

    return peer


PEERS: dict[tuple[str, str], dict[str, Peer]] = {
    ("shift", "cpu"): {"scipy": scipy_shift},
    ("shift", "gpu"): {"cufft_alone": bare_cufft, "pytorch": torch_shift},
    ("align", "cpu"): {"scikit_image": skimage_align},
    ("focus", "cpu"): {"forerunner": two_transforms("numpy", "scipy.fft")},
    ("focus", "gpu"): {"forerunner": two_transforms("cupy", "cupy.fft")},
}


def main(workload: str, processor: str, width: str, height: str, *truth: str) -> None:
    pixel = np.float32 if workload == "shift" else np.uint8
    images = np.frombuffer(sys.stdin.buffer.read(), pixel).reshape(-1, int(height), int(width))
    found: dict[str, Figures | str] = {}
    for name, peer in PEERS.get((workload, processor), {}).items():
        try:
            found[name] = peer(images, np.array(truth, float))
        except ImportError as error:
            found[name] = f"not run: {error}"
    print(f', "peers": {json.dumps(found)}', end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
