"""Gatan's DM3 and DM4 files give their stored values, or a refusal that names what they hold."""

import json
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from helpers import converted, subpix

TAG_TYPES = {"i2": 2, "i4": 3, "u2": 4, "u4": 5, "f4": 6, "f8": 7, "i1": 9, "u1": 10, "i8": 11}
PIXEL_TYPES = {"i2": 1, "f4": 2, "u1": 6, "i4": 7, "i1": 9, "u2": 10, "u4": 11, "f8": 12}


def dm_file(root, version=4, order="<"):
    """Dicts and lists are groups. A tuple is a value's type words and its bytes."""

    def words(*numbers):
        return struct.pack(f">{len(numbers)}{'Q' if version == 4 else 'I'}", *numbers)

    def value(item):
        if isinstance(item, str):
            item = np.array([ord(letter) for letter in item], "u2")
        if isinstance(item, int | float):
            item = np.uint32(item) if isinstance(item, int) else np.float32(item)
        if not isinstance(item, tuple):
            kind = item.dtype.str[1:]
            types = (20, TAG_TYPES[kind], item.size) if item.ndim else (TAG_TYPES[kind],)
            item = types, np.asarray(item, order + kind).tobytes()
        return b"%%%%" + words(len(item[0]), *item[0]) + item[1]

    def entry(name, item):
        is_group = isinstance(item, dict | list)
        body = group(item) if is_group else value(item)
        start = struct.pack(">BH", 20 if is_group else 21, len(name)) + name.encode()
        return start + (words(len(body)) if version == 4 else b"") + body

    def group(items):
        named = items.items() if isinstance(items, dict) else [("", item) for item in items]
        return b"\0\0" + words(len(items)) + b"".join(entry(*pair) for pair in named)

    body = group(root)
    start = struct.pack(">I", version) + words(len(body)) + struct.pack(">I", order == "<")
    return start + body + bytes(8)


def image(pixels, axes=(), tags=None, **changes):
    data = {
        "Calibrations": {"Dimension": [{"Scale": scale, "Units": unit} for scale, unit in axes]},
        "Data": pixels,
        "DataType": PIXEL_TYPES[pixels.dtype.str[1:]],
        "Dimensions": list(pixels.shape[::-1]),
    }
    return {"ImageData": data | changes, "ImageTags": tags or {}}


def document(*images):
    point = 15, 0, 2, 0, 2, 0, 6
    return {
        "Bounds": (point, bytes(6)),
        "Colours": ((20, *point, 3), bytes(18)),
        "Comment with a name that is longer than any that matters": ((18, 5), b"hello"),
        "ImageList": [image(np.ones((2, 3), "i4"), DataType=23), *images],
        "Thumbnails": [{"ImageIndex": 0}],
    }


def write(*images, **form):
    Path("in.dm4").write_bytes(dm_file(document(*images), **form))
    return "in.dm4"


def stack(kind="u2", shape=(3, 9, 13)):
    low = 0 if kind[0] == "u" else -100
    values = np.random.default_rng(1).uniform(low, 127 if kind[1] == "1" else 30000, shape)
    return values.astype("f4").astype(kind)


def info(path):
    return json.loads(subpix("info", path, "--json").out)


def refusal(path):
    return subpix("convert", path, "-o", "out.tif", status=(1, 2)).log


@pytest.mark.parametrize("kind", PIXEL_TYPES)
@pytest.mark.parametrize(("version", "order"), [(3, ">"), (4, "<")])
def test_every_type_keeps_its_values(kind, version, order):
    frames, _ = converted(write(image(stack(kind)), version=version, order=order))
    assert np.array_equal(frames, stack(kind))


def test_a_folder_of_single_images():
    Path("in").mkdir()
    for k, frame in enumerate(stack()):
        Path(f"in/{k}.dm3").write_bytes(dm_file(document(image(frame)), 3))
    assert np.array_equal(converted("in")[0], stack())


@pytest.mark.parametrize(
    ("name", "shape", "checksum"),
    [("image_float32.dm3", (1, 64, 128), 3911362301), ("stack_int16.dm4", (66, 65, 64), 295561618)],
)
def test_real_files_have_the_values_that_ncempy_gives(reference, name, shape, checksum):
    frames, _ = converted(reference / "data" / "cameras" / name)
    assert (frames.shape, zlib.crc32(frames.astype("<f4").tobytes())) == (shape, checksum)


@pytest.mark.parametrize(
    ("x", "y", "angstrom"),
    [
        ((0.25, "nm"), (0.25, "nm"), 2.5),
        ((0.5, "\u00b5m"), (500.0, "nm"), 5000),
        ((2.0, "\u00c5"), (2.0, "\u00c5"), 2),
        ((1.0, "nm"), (2.0, "nm"), None),
        ((1.0, "1/nm"), (1.0, "1/nm"), None),
        ((1.0, ""), (1.0, ""), None),
    ],
)
def test_only_a_square_pixel_has_a_size(x, y, angstrom):
    found = info(write(image(stack(), [x, y, (25.0, "ms")])))
    assert found["pixel_size_um"] == pytest.approx(angstrom and angstrom / 1e4)
    assert found["dt_s"] == pytest.approx(0.025)


def test_depths_are_not_time():
    path = write(image(stack(), [(5.0, "nm"), (5.0, "nm"), (50.0, "nm")]))
    assert "3 planes" in refusal(path)
    assert np.array_equal(converted(path, "--plane", 2)[0], stack()[2:])


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        ([image(stack(shape=(50,)))], "spectrum"),
        ([image(stack(), [(1.0, "nm"), (1.0, "nm"), (0.1, "eV")])], "spectrum"),
        ([image(stack()[0], [(0.01, "keV"), (1.0, "nm")])], "spectrum"),
        ([image(stack(), tags={"Meta Data": {"Format": "Spectrum image"}})], "spectrum"),
        ([image(stack(), [(1.0, "nm"), (1.0, "nm"), (2.0, "deg")])], "steps in 'deg'"),
        ([image(stack(shape=(2, 3, 8, 8)))], "4 dimensions"),
        ([image(stack("f8"), DataType=3)], "complex"),
        ([image(stack("i4"), DataType=23)], "colours"),
        ([image(stack()), image(stack())], "several"),
        ([], "no image"),
        ([image(stack(), Dimensions=[13, 9, 2**31])], "do not match"),
        ([image(stack(), Dimensions=[13, 9, 2])], "do not match"),
        ([image(stack(), Data=((20, 4, 2**63), b""))], "damaged"),
    ],
)
def test_other_contents_are_named(images, cause):
    assert cause in refusal(write(*images))


def test_endless_nesting_is_refused():
    level = b"\0\0" + struct.pack(">IBH", 2**32 - 1, 20, 0)
    Path("deep.dm3").write_bytes(struct.pack(">3I", 3, 0, 1) + level * 100_000)
    assert "nested" in refusal("deep.dm3")


def test_a_cut_file_is_read_only_if_its_dimensions_are_left():
    whole = Path(write(image(stack()))).read_bytes()
    Path("late.dm4").write_bytes(whole[: whole.rindex(b"ImageTags")])
    frames, log = converted("late.dm4", status=3)
    assert np.array_equal(frames[:3], stack()) and "cut short" in log
    Path("early.dm4").write_bytes(whole[: whole.index(stack()[2].tobytes())])
    assert "after the pixels" in refusal("early.dm4")
