"""Time other programs on the images of a subpix-bench workload, on one thread or on the GPU.

Usage: WORKLOAD BACKEND. Standard input holds the workload's arrays, each after a line with its type
and shape. Standard output gets more entries for the workload's line of JSON.
"""

import importlib.metadata
import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial

os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "NUMBA", "RAYON")})

import beads
import flow
import fourier
import motioncorr
import numpy as np
from clock import Array

Peer = Callable[..., Mapping[str, float | str]]

# For each workload and back end: a peer's name, its package and its function. A peer that is no
# package gives its own version.
PEERS: dict[tuple[str, str], list[tuple[str, str, Peer]]] = {
    ("piv", "cpu"): [
        ("openpiv", "openpiv", partial(flow.openpiv, "scipy", (64, 32))),
        ("openpiv_rust", "openpiv_rust", partial(flow.openpiv, "auto", (64, 32))),
        ("pivtools", "pivtools", flow.pivtools),
        ("ffpiv", "ffpiv", flow.ffpiv),
        ("dpivsoft", "dpivsoft", flow.dpivsoft_on_cpu),
    ],
    ("piv", "opencl"): [("dpivsoft", "dpivsoft", flow.dpivsoft_on_gpu)],
    ("dense", "cpu"): [
        ("openpiv", "openpiv", partial(flow.openpiv, "scipy", (64, 32, 16, 16))),
        ("openpiv_rust", "openpiv_rust", partial(flow.openpiv, "auto", (64, 32, 16, 16))),
    ],
    ("stereo", "cpu"): [("pivtools", "pivtools", flow.pivtools_stereo)],
    ("track", "cpu"): [("magtrack", "magtrack", partial(beads.magtrack, "numpy"))],
    ("track", "cuda"): [("magtrack", "magtrack", partial(beads.magtrack, "cupy"))],
    ("shift", "cpu"): [("scipy", "scipy", fourier.scipy_shift)],
    ("shift", "cuda"): [
        ("cufft_alone", "cupy", fourier.bare_cufft),
        ("pytorch", "torch", fourier.torch_shift),
    ],
    ("align", "cpu"): [("scikit_image", "skimage", fourier.skimage_align)],
    ("patches", "cpu"): [("relion", "", motioncorr.relion)],
    ("focus", "cpu"): [
        ("fftw_alone", "pyfftw", fourier.bare_fftw),
        ("forerunner", "scipy", partial(fourier.two_transforms, "numpy", "scipy.fft")),
    ],
    ("focus", "cuda"): [
        ("forerunner", "cupy", partial(fourier.two_transforms, "cupy", "cupy.fft"))
    ],
}


def read_arrays() -> Iterator[Array]:
    while line := sys.stdin.buffer.readline().decode():
        kind, *sizes = line.split()
        array = np.empty([int(size) for size in sizes], kind)
        array.data.cast("B")[:] = sys.stdin.buffer.read(array.nbytes)
        yield array


def try_peer(package: str, peer: Peer, arrays: list[Array]) -> dict[str, object] | str:
    try:
        figures = peer(*arrays)
    except Exception as error:  # whatever stops one peer, the others are still timed
        return f"not run: {type(error).__name__}: {str(error)[:200]}"
    if not package:
        return dict(figures)
    name = importlib.metadata.packages_distributions().get(package, [package])[0]
    return {**figures, "version": importlib.metadata.version(name)}


def openpiv_entries(frames: Array, truth: Array, ours: Array) -> dict[str, object]:
    """What --openpiv adds. `ours` holds subpix's seconds."""
    found = flow.openpiv("scipy", (64, 32), frames, truth)
    taken = found["median_ms"]
    return {
        "openpiv": {"median_ms": taken, "spread_ms": [found["fastest_ms"], found["slowest_ms"]]},
        "openpiv_error_px": found["error_px"],
        "times_openpiv": taken / 1e3 / float(ours[0]),
    }


def main(workload: str, backend: str) -> None:
    arrays = list(read_arrays())
    # Peers print, and leave logs and caches where they run.
    with os.fdopen(os.dup(1), "w") as report, tempfile.TemporaryDirectory() as folder:
        os.dup2(2, 1)
        os.chdir(folder)
        if workload == "openpiv":
            entries = openpiv_entries(*arrays)
        else:
            peers = PEERS.get((workload, backend), [])
            entries = {"peers": {name: try_peer(of, job, arrays) for name, of, job in peers}}
        report.write(", " + json.dumps(entries)[1:-1])


if __name__ == "__main__":
    main(*sys.argv[1:])
