"""Print how fast one thread reads each uncompressed format, and how its memory grows with frames.

Usage: reading.py BUILD, in the Python of the tests, whose writers make the files.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Frames = NDArray[np.uint16]
SIDE, COUNTS, ROUNDS = 1024, (8, 80), 9
ADDRESS_WORDS = 8  # room for an spx_image, which starts with the address of its pixels


def read_all(build: Path, path: str) -> None:
    """Print the least CPU time for a frame, the last one's first pixel, and peak memory."""
    library = ctypes.CDLL(str(build / "libsubpix-io.so"))
    source, image = ctypes.c_void_p(), (ctypes.c_void_p * ADDRESS_WORDS)()
    least, corner = np.inf, 0
    for _ in range(ROUNDS):
        start, count = time.process_time(), 0
        inputs = (ctypes.c_char_p * 1)(os.fsencode(path))
        if library.spx_source_open(inputs, 1, ctypes.byref(source)):
            sys.exit(f"cannot open {path}")
        while library.spx_source_read(source, image) == 0:
            corner = ctypes.c_uint16.from_address(image[0] or 0).value
            count += 1
        least = min(least, (time.process_time() - start) / count)
        library.spx_source_close(ctypes.byref(source))
    status = Path("/proc/self/status").read_text()
    print(least, corner, status.split("VmHWM:")[1].split()[0])


def list_writers() -> dict[str, Callable[[Frames], str]]:
    """Give each format's name, and a function that writes frames in it and returns their path."""
    tests = Path(__file__).resolve().parent.parent / "tests"
    sys.path[:0] = [str(tests), str(tests / "formats")]
    camera, gatan = import_module("camera_writers"), import_module("test_gatan")
    write_stk = import_module("test_tiff_stacks").write_stk

    def save(name: str, content: bytes) -> str:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content)
        return name

    def tiff(frames: Frames) -> str:
        import_module("tifffile").imwrite("a.tif", frames)
        return "a.tif"

    def mrc(frames: Frames) -> str:
        import_module("mrcfile").write("a.mrc", frames)
        return "a.mrc"

    def hdf5(frames: Frames, chunks: tuple[int, ...] | None = None) -> str:
        with import_module("h5py").File("a.h5", "w") as file:
            file.create_dataset("data", data=frames, chunks=chunks)
        return "a.h5"

    def mraw(frames: Frames, bits: int) -> str:
        save("a.cih", camera.cih(frames.shape, bits))
        return save("a.mraw", b"".join(camera.mraw(frame, bits) for frame in frames))

    def folder(frames: Frames, ending: str, write: Callable[[Frames], bytes]) -> str:
        for index, frame in enumerate(frames):
            save(f"in/{index}.{ending}", write(frame))
        return "in"

    return {
        "TIFF": tiff,
        "MRC": mrc,
        "MetaMorph": lambda frames: write_stk("a.stk", frames),
        "Gatan": lambda frames: gatan.write(gatan.image(frames)),
        "HDF5": hdf5,
        "HDF5 in chunks": lambda frames: hdf5(frames, (1, SIDE, SIDE)),
        "Phantom": lambda frames: save("a.cine", camera.cine(frames)),
        "Phantom, 10 bits": lambda frames: save("a.cine", camera.cine(frames, 10)),
        "Phantom, 12 bits": lambda frames: save("a.cine", camera.cine(frames, 12)),
        "Photron": lambda frames: mraw(frames, 16),
        "Photron, 12 bits": lambda frames: mraw(frames, 12),
        "Norpix": lambda frames: save("a.seq", camera.seq(frames)),
        "PCO": lambda frames: folder(frames, "b16", camera.b16),
        "LaVision": lambda frames: folder(frames, "im7", lambda frame: camera.im7(frame[None])),
        "LaVision, 12 bits": lambda frames: folder(frames, "im7", lambda f: camera.im7(f[None], 3)),
    }


def measure(build: Path, write: Callable[[Frames], str], count: int) -> tuple[float, float]:
    """Return the seconds for a frame and the peak megabytes, of a process that only reads."""
    frames = np.random.default_rng(0).integers(0, 1024, (count, SIDE, SIDE), np.uint16)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        command = [sys.executable, __file__, str(build), write(frames)]
        seconds, corner, kilobytes = subprocess.check_output(command).split()
    if int(corner) != frames[-1, 0, 0]:
        sys.exit("the last frame is not the one that was written")
    return float(seconds), int(kilobytes) / 1024


def main(build: Path) -> None:
    """Print a row for each format."""
    print(f"| Format | ms a frame | Rate over TIFF's | MB more for {COUNTS[1]} frames |")
    print("|---|---|---|---|")
    of_tiff = 0.0
    for name, write in list_writers().items():
        (_, few), (seconds, many) = (measure(build, write, count) for count in COUNTS)
        of_tiff = of_tiff or seconds
        print(f"| {name} | {1e3 * seconds:.2f} | {of_tiff / seconds:.2f} | {many - few:.1f} |")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        read_all(Path(sys.argv[1]), sys.argv[2])
    else:
        main(Path(sys.argv[1]).resolve())
