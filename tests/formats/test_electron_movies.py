"""What electron cameras write: EER, 4-bit TIFF, and MRC with bytes, half bytes and wrong counts."""

import os
import struct
from pathlib import Path

import mrcfile
import numpy as np
import pytest
import tifffile
from helpers import converted, subpix
from test_formats import mrc_header, noise
from test_tiff_stacks import info, refusal

CODES = {65000: (8, 2), 65001: (7, 2), 65002: (7, 1)}  # bits of a skip, and of x or y


def electrons(count, shape=(48, 64)):
    """Which of its 4 x 4 cells each pixel's electron hit, counted along the rows, or -1."""
    random = np.random.default_rng(3)
    density = np.geomspace(0.002, 0.3, shape[0])[:, None]
    cells = np.where(random.random((count, *shape)) < density, 1, 0)
    cells[:, : shape[0] // 4] = 0
    cells[::2, -1, -1] = 1
    return np.where(cells, random.integers(0, 16, cells.shape), -1)


def summed(cells, group=1, upsample=1):
    count, height, width = cells.shape
    sums = np.zeros((count // group, height * upsample, width * upsample))
    frame, y, x = np.nonzero(cells[: len(sums) * group] >= 0)
    fine_y, fine_x = (part * upsample // 4 for part in divmod(cells[frame, y, x], 4))
    np.add.at(sums, (frame // group, y * upsample + fine_y, x * upsample + fine_x), 1)
    return sums


def encode(cells, code, filler):
    skip_bits, bits = CODES[code]
    longest, fields, done = (1 << skip_bits) - 1, [], 0
    for pixel in [*np.flatnonzero(cells >= 0), cells.size]:
        jumps, rest = divmod(int(pixel) - done, longest)
        fields += [(longest, skip_bits + 4 * filler)] * jumps + [(rest, skip_bits)]
        if pixel < cells.size:
            y, x = divmod(int(cells.flat[pixel]), 4)
            fields += [((cell ^ 2) >> (2 - bits), bits) for cell in (x, y)]
        done = int(pixel) + 1
    stream = "".join(f"{value:0{width}b}" for value, width in reversed(fields))
    return int(stream, 2).to_bytes(-(-len(stream) // 16) * 2, "little")


def write_eer(path, cells, code=65001, filler=False, strips=1, joined=False, with_sum=False):
    count, height, width = cells.shape
    items = {"numberOfFrames": count, "exposureTime": count / 250, "sensorPixelSize.width": 8e-11}
    xml = "".join(f'<item name="{name}">{value}</item>' for name, value in items.items())
    xml = f"<metadata>{xml}</metadata>".encode()
    tags = [(65001, 7, len(xml), xml)]
    tags += [(65007, 3, 1, 7), (65008, 3, 1, 1), (65009, 3, 1, 1)] * (code == 65002)
    options = {"metadata": None, "extratags": tags, "rowsperstrip": height // strips}
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        if with_sum:
            file.write(summed(cells, count)[0].astype("u2"), **options)
        for frame in cells:
            parts = [encode(part, code, filler) for part in np.split(frame, strips)]
            if joined:
                whole = np.frombuffer(encode(frame, code, filler), "u1")
                parts = [part.tobytes() for part in np.array_split(whole, strips)]
            file.write(
                iter(parts), shape=(height, width), dtype="u1", compression="zlib", **options
            )
    with tifffile.TiffFile(path, mode="r+") as file:
        for page in list(file.pages)[with_sum:]:
            page.tags["Compression"].overwrite(code)
            page.tags["BitsPerSample"].overwrite(1)
    return path


@pytest.mark.parametrize(
    ("code", "upsample", "strips"), [(65000, 4, 1), (65001, 1, 3), (65001, 2, 1), (65002, 2, 1)]
)
def test_eer_agrees_with_tifffile(code, upsample, strips):
    cells = electrons(7)
    write_eer("a.eer", cells, code, strips=strips)
    with tifffile.TiffFile("a.eer", superres=upsample // 2) as file:
        theirs = np.stack([page.asarray() for page in file.pages])
    assert np.array_equal(theirs, summed(cells, 1, upsample))
    assert np.array_equal(converted("a.eer", "--upsample", upsample)[0], theirs)
    words = "a.eer", "--upsample", upsample, "--group", 3
    assert np.array_equal(converted(*words)[0], summed(cells, 3, upsample))
    found = info(*words)
    assert (found["dt_s"], found["pixel_size_um"]) == pytest.approx((0.012, 8e-5 / upsample))


@pytest.mark.parametrize(
    "options", [{"code": 65000, "filler": True}, {"strips": 3, "joined": True}, {"with_sum": True}]
)
def test_eer_dialects(options):
    write_eer("a.tif", electrons(4), **options)
    assert np.array_equal(converted("a.tif", "--upsample", 4)[0], summed(electrons(4), 1, 4))


def test_a_large_eer_group_does_not_overflow():
    write_eer("a.eer", np.zeros((260, 2, 2), int))
    assert converted("a.eer", "--group", 260)[0].tolist() == [[[260, 260], [260, 260]]]


def test_eer_that_is_cut_damaged_or_asked_too_much():
    cells = electrons(7)
    write_eer("a.eer", cells, 65002)
    assert "--upsample 2 at most" in refusal("a.eer", "--upsample", 4)
    assert "1, 2 or 4" in refusal("a.eer", "--upsample", 3)
    assert "--group of 8" in refusal("a.eer", "--group", 8)
    with tifffile.TiffFile("a.eer") as file:
        starts = [page.dataoffsets[0] for page in file.pages]
    whole = bytearray(Path("a.eer").read_bytes())
    Path("a.eer").write_bytes(whole[: starts[5] + 9])
    found, log = converted("a.eer", "--group", 2, status=3)
    assert np.array_equal(found, summed(cells[:4], 2)) and "cut short" in log
    whole[starts[6] : starts[6] + 90] = b"\xff" * 90
    Path("a.eer").write_bytes(whole)
    found, log = converted("a.eer", status=3)
    assert np.array_equal(found, summed(cells[:6])) and "last pixel" in log
    with tifffile.TiffFile("a.eer", mode="r+") as file:
        for tag in "ImageWidth", "ImageLength":
            file.pages[0].tags[tag].overwrite(20000)
    assert "larger than its events" in refusal("a.eer")


def test_an_eer_gain_is_an_image():
    gain = (1 + noise(255) / 999).astype("f4")
    tags = [(65001, 7, 11, b"<metadata/>"), (274, 3, 1, 2)]
    tifffile.imwrite("a.gain", gain, compression="lzw", metadata=None, extratags=tags)
    assert np.array_equal(converted("a.gain")[0], [gain])


def packed(frames):
    padded = np.pad(frames, [(0, 0)] * (frames.ndim - 1) + [(0, frames.shape[-1] % 2)])
    return padded[..., ::2] | padded[..., 1::2] << 4


@pytest.mark.parametrize("width", [10, 11])
def test_mrc_mode_101(width):
    frames = noise(15, (3, 8, width))
    Path("a.mrc").write_bytes(mrc_header(width, 8, 3, 101) + packed(frames).tobytes())
    assert np.array_equal(converted("a.mrc")[0], frames)
    assert np.array_equal(converted("a.mrc", "--group", 3)[0], [frames.sum(0)])
    if width % 2:
        Path("a.mrc").write_bytes(mrc_header(width, 8, 3, 101) + packed(frames.ravel()).tobytes())
        assert "not padded" in refusal("a.mrc")


def test_serialem_half_bytes():
    frames, stated = noise(15, (2, 9, 12)), "SerialEMCCD. Dose frac. image, 4 bits packed"
    tifffile.imwrite("a.tif", packed(frames), description=stated, metadata=None, compression="lzw")
    assert np.array_equal(converted("a.tif")[0], frames)
    tifffile.imwrite("k2.tif", shape=(7420, 3838), dtype="u1", metadata=None)
    assert (info("k2.tif")["width"], info("k2.tif")["height"]) == (7676, 7420)


@pytest.mark.parametrize(
    ("limits", "version", "kind"),
    [((0, 255), 0, "u1"), ((0, 255), 20140, "u1"), ((-128, 127), 0, "i1"), ((0, -1), 20140, "i1")],
)
def test_the_sign_of_mrc_bytes(limits, version, kind):
    frames, header = noise(255, (2, 8, 9)), bytearray(mrc_header(9, 8, 2, 0))
    struct.pack_into("<2f24xi", header, 76, *limits, version)
    Path("a.mrc").write_bytes(header + frames.tobytes())
    assert np.array_equal(converted("a.mrc")[0], frames.view(kind))


def test_mrc_bytes_of_no_stated_sign_are_read_only_where_it_does_not_matter():
    low, high = noise(127, (8, 9)), noise(255, (8, 9))
    Path("a.mrc").write_bytes(mrc_header(9, 8, 2, 0) + high.tobytes() + low.tobytes())
    assert "signed or unsigned" in refusal("a.mrc")
    Path("a.mrc").write_bytes(mrc_header(9, 8, 2, 0) + low.tobytes() + high.tobytes())
    found, log = converted("a.mrc", status=3)
    assert np.array_equal(found, [low]) and "signed or unsigned" in log


@pytest.mark.parametrize(
    ("claimed", "tail", "count", "status", "cause"),
    [
        (0, b"", 4, 0, "stale frame count"),
        (1, b"", 4, 0, "stale frame count"),
        (2, b"\1", 2, 3, "may be stale"),
        (4, bytes(288), 4, 0, "room for 6"),
        (5, b"", 4, 3, "cut short"),
    ],
    ids=["none", "one", "ragged", "padded", "cut"],
)
def test_a_wrong_mrc_frame_count(claimed, tail, count, status, cause):
    frames = noise(65535, (4, 8, 9))
    Path("a.mrc").write_bytes(mrc_header(9, 8, claimed) + frames.tobytes() + tail)
    found, log = converted("a.mrc", status=status)
    assert np.array_equal(found, frames[:count]) and cause in log


def test_an_mrc_stack_cut_after_its_first_frame_is_reported():
    frames = noise(65535, (4, 8, 9))
    mrcfile.write("a.mrc", frames)
    os.truncate("a.mrc", 1024 + frames[0].nbytes)
    assert "cut short" in subpix("convert", "a.mrc", "-o", "b.tif", status=3).log


def test_a_stack_of_mrc_volumes_has_planes():
    volumes = noise(65535, (4, 3, 8, 9))
    mrcfile.write("a.mrc", volumes)
    assert "has 3 planes" in refusal("a.mrc")
    assert np.array_equal(converted("a.mrc", "--plane", 1)[0], volumes[:, 1])
