"""Our own decoders of LZW and of PNG's rows, against files that other programs encode."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from helpers import converted, subpix
from imagecodecs import png_decode
from PIL import Image

CHANNELS_OF_TYPE = {0: 1, 4: 2, 2: 3, 6: 4}


def scenes(kind):
    """Noise fills LZW's table, sparse counts give long strings, and a blank repeats the newest."""
    rng, shape = np.random.default_rng(0), (150, 301)
    noise = rng.integers(0, np.iinfo(kind).max, shape, endpoint=True)
    stripes = np.resize([1, 2, 3], shape)
    frames = noise, rng.poisson(1, shape), rng.poisson(0.01, shape), np.zeros(shape), stripes
    return np.array(frames).astype(kind)


@pytest.mark.parametrize("kind", ["u1", "u2", "i4"])
def test_lzw_in_every_layout(kind):
    frames, names = scenes(kind), []
    for layout in {"rowsperstrip": 1}, {"rowsperstrip": 140}, {"tile": (64, 48)}:
        for order in "<>":
            for predictor in False, True:
                names.append(f"{len(names)}.tif")
                options = {"byteorder": order, "predictor": predictor, **layout}
                tifffile.imwrite(names[-1], frames, compression="lzw", **options)
    assert np.array_equal(converted(*names)[0], np.tile(frames.astype("f4"), (len(names), 1, 1)))


def test_lzw_as_libtiff_writes_it():
    pages = [Image.fromarray(frame) for frame in scenes("u1")]
    pages[0].save("a.tif", compression="tiff_lzw", save_all=True, append_images=pages[1:])
    assert np.array_equal(converted("a.tif")[0], scenes("u1"))


@pytest.mark.parametrize("filler", [b"\xff", b"\x80\x40\x40"], ids=["unknown code", "early end"])
def test_damaged_lzw_is_named(filler):
    tifffile.imwrite("a.tif", scenes("u1")[1], compression="lzw", rowsperstrip=150)
    with tifffile.TiffFile("a.tif") as file:
        start = file.pages[0].dataoffsets[0]
    with Path("a.tif").open("r+b") as file:
        file.seek(start)
        file.write(filler * 8)
    assert "damaged TIFF" in subpix("convert", "a.tif", "-o", "out.tif", status=2).log


def chunk(kind, contents):
    checksum = zlib.crc32(kind + contents)
    return struct.pack(">I", len(contents)) + kind + contents + struct.pack(">I", checksum)


def random_png(width, height, bits, colour_type, filters=(0, 1, 2, 3, 4)):
    """Any bytes are a filtered image. Small ones make the ties that Paeth's filter must break."""
    rng = np.random.default_rng([width, height])
    row_bytes = -(-width * bits * CHANNELS_OF_TYPE[colour_type] // 8)
    rows = rng.choice(np.array([0, 0, 1, 2, 255, 254, 130], "u1"), (height, 1 + row_bytes))
    rows[:, 0] = rng.choice(filters, height)
    data = zlib.compress(rows.tobytes())
    header = struct.pack(">IIBB3x", width, height, bits, colour_type)
    parts = [chunk(b"IDAT", data[start : start + 999]) for start in range(0, len(data), 999)]
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + b"".join(parts) + chunk(b"IEND", b"")


@pytest.mark.parametrize(
    ("bits", "colour_type"), [(1, 0), (8, 0), (16, 0), (8, 4), (8, 2), (16, 6)]
)
@pytest.mark.parametrize("size", [(3, 70), (530, 33)])
def test_every_filter_of_png(bits, colour_type, size):
    Path("a.png").write_bytes(random_png(*size, bits, colour_type))
    wanted = (
        np.asarray(Image.open("a.png")) if bits == 1 else png_decode(Path("a.png").read_bytes())
    )
    if wanted.ndim == 3:
        wanted = wanted[..., :3] @ [0.299, 0.587, 0.114] if colour_type & 2 else wanted[..., 0]
    assert np.allclose(converted("a.png")[0][0], wanted, rtol=1e-6, atol=0)


def test_damaged_png_is_named():
    spoilt = bytearray(random_png(90, 70, 8, 0))
    spoilt[33 + 8 + 999] ^= 1  # the first chunk's checksum
    for content in spoilt, random_png(90, 70, 8, 0, filters=[4, 5]):
        Path("a.png").write_bytes(content)
        assert "damaged PNG" in subpix("convert", "a.png", "-o", "out.tif", status=2).log
