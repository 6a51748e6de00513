"""STAR files, and a movie's frames and motion as RELION takes them from one."""

import shlex
from pathlib import Path

import mrcfile
import numpy as np
import tifffile


def read_star(path):
    """Each block as a dictionary: of values for a list, and of columns for a table."""
    blocks = {}
    for block in ("\n" + Path(path).read_text()).split("\ndata_")[1:]:
        (name,), *rows = filter(None, (shlex.split(line, True) for line in block.splitlines()))
        labels = [row[0].removeprefix("_rln") for row in rows if row[0].startswith("_")]
        if rows[0] == ["loop_"]:
            cells = np.array(rows[1 + len(labels) :]).reshape(-1, len(labels)).T
        else:
            cells = [np.array(row[1]) for row in rows]
        blocks[name] = dict(zip(labels, map(as_numbers, cells), strict=True))
    return blocks


def as_numbers(cells):
    try:
        return cells.astype(float)
    except ValueError:
        return cells.tolist()


def write_star(path, **blocks):
    """Tables, in which a single value stands for a whole column."""
    with Path(path).open("w") as file:
        for name, columns in blocks.items():
            print(f"# version 30001\n\ndata_{name}\n\nloop_", file=file)
            print(*(f"_rln{label}" for label in columns), sep="\n", file=file)
            for row in zip(
                *np.broadcast_arrays(*map(np.atleast_1d, columns.values())), strict=True
            ):
                print(*row, file=file)
            print(file=file)


def as_relion_reads(path):
    is_tiff = str(path).endswith(".tif")
    return tifffile.imread(path)[..., ::-1, :] if is_tiff else mrcfile.read(path)


def save_for_relion(path, images):
    """Write the file that RELION reads as these images."""
    if str(path).endswith(".tif"):
        tifffile.imwrite(path, images[..., ::-1, :], photometric="minisblack", metadata=None)
    else:
        mrcfile.write(path, images, overwrite=True)
    return path


def global_shifts(star):
    return np.c_[star["global_shift"]["MicrographShiftX"], star["global_shift"]["MicrographShiftY"]]


def shifts_at(star, x, y):
    """The correction of each frame at a pixel."""
    general = star["general"]
    shifts = global_shifts(star)
    if not general["MotionModelVersion"]:
        return shifts
    x, y = x / general["ImageSizeX"] - 0.5, y / general["ImageSizeY"] - 0.5
    time = np.arange(len(shifts)) + 1 - general["MicrographStartFrame"]
    factors = star["local_motion_model"]["MotionModelCoeff"].reshape(2, 6, 3)
    space = [1, x, x * x, y, y * y, x * y]
    return shifts + np.einsum("ask,s,tk->ta", factors, space, time[:, None] ** [1, 2, 3])


def correlation(a, b):
    return np.corrcoef(np.ravel(a), np.ravel(b))[0, 1]


def write_eer(path, hits):
    """Frames of electrons in the 7-bit code, each at a random place within its pixel."""
    random = np.random.default_rng(0)
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for frame in hits:
            jumps, rests = np.divmod(np.diff(np.r_[-1, np.flatnonzero(frame), frame.size]) - 1, 127)
            ends = np.cumsum(7 * jumps + 11)
            bits = np.ones(ends[-1], np.uint8)
            fields = rests | random.integers(0, 16, len(rests)) << 7
            for bit in range(11):
                bits[ends - 11 + bit] = fields >> bit & 1
            code = np.packbits(bits, bitorder="little").tobytes()
            options = {"compression": "zlib", "rowsperstrip": len(frame), "metadata": None}
            file.write(iter([code]), shape=frame.shape, dtype="u1", **options)
    with tifffile.TiffFile(path, mode="r+") as file:
        for page in list(file.pages):
            page.tags["Compression"].overwrite(65001)
