"""RELION's own motion correction, which is a command and so starts from a file."""

import struct
import subprocess
import time
from pathlib import Path

import numpy as np
from clock import Array

PROGRAM = "relion_run_motioncorr"
OPTIONS = "--use_own --j 1 --skip_logfile --angpix 1 --voltage 300 --bfactor 150"


def write_mrc(path: str, frames: Array) -> None:
    """Of 8-bit counts."""
    header = bytearray(1024)
    struct.pack_into("<3i", header, 0, *frames.shape[::-1])
    struct.pack_into("<3i", header, 64, 1, 2, 3)
    header[208:216] = b"MAP DD\0\0"
    Path(path).write_bytes(bytes(header) + frames.tobytes())


def global_shifts(star: str) -> Array:
    block = Path(star).read_text().split("data_global_shift")[1].split("# version")[0]
    rows = [line.split()[1:] for line in block.splitlines() if line.strip()[:1].isdigit()]
    return np.array(rows, float)


def relion(frames: Array, truth: Array, patches: Array) -> dict[str, float | str]:
    """From a movie in the page cache to its sum, without dose weights. The error is the drift's."""
    write_mrc("movie.mrcs", frames)
    words = f"{PROGRAM} --i movie.mrcs {OPTIONS} --patch_x {patches[0]} --patch_y {patches[1]}"
    times = []
    for turn in range(2):
        start = time.perf_counter()
        subprocess.run([*words.split(), "--o", f"{turn}/"], check=True, capture_output=True)
        times.append(1e3 * (time.perf_counter() - start))
    error = global_shifts("0/movie.star") + truth.reshape(-1, 2)
    version = subprocess.check_output([PROGRAM, "--version"], text=True).split()[2]
    figures = {"fastest_ms": min(times), "median_ms": float(np.median(times))}
    return {**figures, "error_px": float(np.sqrt(error.var(0).sum())), "version": version}
