"""Time OpenPIV's passes of 64 and 32 px, with deformation and validation, for subpix-bench.

Usage: openpiv_peer.py SIZE ROUNDS. Standard input holds two square 8-bit frames. Standard output
gets each round's seconds as float64, then u and v as float32, with y running down.
"""

import contextlib
import sys
import time

import numpy as np
from openpiv import windef


def main(size: int, rounds: int) -> None:
    first, second = np.frombuffer(sys.stdin.buffer.read(), np.uint8).reshape(2, size, size)
    settings = windef.PIVSettings()
    settings.windowsizes = (64, 32)
    settings.overlap = (32, 16)
    settings.num_iterations = 2
    seconds = np.zeros(rounds)
    for index in range(rounds):
        start = time.perf_counter()
        with contextlib.redirect_stdout(sys.stderr):
            _, _, u, v_up, _ = windef.simple_multipass(first, second, settings)
        seconds[index] = time.perf_counter() - start
    sys.stdout.buffer.write(seconds.tobytes() + np.array([u, -v_up], np.float32).tobytes())


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
