"""Every reader gives the values that tifffile, Pillow and mrcfile give, or names the cause."""

import resource
import struct
import subprocess
import zlib
from pathlib import Path

import mrcfile
import numpy as np
import pytest
import tifffile
from helpers import converted, moving_frames, pgm, subpix, unsanitized, write_stack
from PIL import Image, ImageSequence

LUMA = np.array([0.299, 0.587, 0.114])


def noise(top, shape=(45, 67)):
    return np.random.default_rng(top).integers(0, top, shape, np.min_scalar_type(top), True)


def by_pillow(path):
    frames = []
    for frame in ImageSequence.Iterator(Image.open(path)):
        in_colour = frame.mode in ("P", "RGB", "RGBA")
        frames.append(np.asarray(frame.convert("RGB")) @ LUMA if in_colour else np.array(frame))
    return np.stack(frames)


def mrc_header(width, height, frames, mode=6, extension=0):
    header = bytearray(1024)
    struct.pack_into("<4i", header, 0, width, height, frames, mode)
    struct.pack_into("<i", header, 92, extension)
    header[208:212] = b"MAP "
    return bytes(header)


def bmp(width, height, coding=0, bits=8, pixels=b""):
    palette = bytes(np.repeat(np.arange(1 << bits, dtype=np.uint8), 4))
    start = 54 + len(palette)
    header = struct.pack("<2s8xIIiiHHI20x", b"BM", start, 40, width, height, 1, bits, coding)
    return header + palette + pixels


@pytest.mark.parametrize("top", [127, 255, 2047, 4095, 65535])
def test_every_ordinary_form(yardstick, top):
    image = noise(top)
    for path in yardstick("formats").write_formats(image, Path("forms")):
        frames, _ = converted(path)
        assert len(frames) == (3 if "stack" in path.name else 1), path
        wanted = by_pillow(path) if "lossy" in path.name else image
        assert np.abs(frames - wanted).max() < 1e-9, path


def test_real_images(reference):
    paths = sorted((reference / "data" / "images").iterdir())
    assert paths
    for path in paths:
        beyond_pillow = "16bit_RGB" in path.name
        wanted = np.tensordot(LUMA, tifffile.imread(path), 1) if beyond_pillow else by_pillow(path)
        frames, _ = converted(path)
        assert np.allclose(frames, wanted.reshape(frames.shape), rtol=1e-6, atol=0), path


def test_real_mrc_files(reference):
    false_counts = 0
    for path in sorted((reference / "data" / "mrc").iterdir()):
        frames, log = converted(path)
        if "false frame count" in log:
            false_counts += 1
            wanted = np.fromfile(path, "<f4", offset=1024)
        else:
            with mrcfile.open(path, permissive=True) as theirs:
                wanted = theirs.data
        assert np.array_equal(frames.ravel(), wanted.ravel()), path
    assert false_counts == 1


@pytest.mark.parametrize("kind", ["i1", "i2", "i4", "u4", "f2", "f8"])
def test_other_tiff_samples(kind):
    image = (noise(200).astype(int) - (0 if kind == "u4" else 100)).astype(kind)
    tifffile.imwrite("a.tif", image, byteorder=">", tile=(16, 32))
    assert np.array_equal(converted("a.tif")[0][0], image)


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.bmp", "a.ppm", "jpeg.tif"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_colour_becomes_luma(name, mode):
    plain_only = name in ("a.ppm", "jpeg.tif")
    image = Image.fromarray(noise(255, (32, 48, 3))).convert("RGB" if plain_only else mode)
    image.save(name, **({"compression": "jpeg"} if name == "jpeg.tif" else {}))
    assert np.allclose(converted(name)[0], by_pillow(name), rtol=1e-6, atol=0)


def test_one_bit_and_run_length_images():
    bits = noise(1).astype(bool)
    Image.fromarray(bits).save("a.png")
    Image.fromarray(bits).save("a.bmp")
    assert np.array_equal(converted("a.png", "a.bmp")[0], [bits, bits * 255])
    runs = bytes([3, 0x12, 0, 3, 0x34, 0x50, 0, 0, 0, 2, 2, 0, 2, 0x77, 0, 1])
    Path("runs.bmp").write_bytes(bmp(6, 2, coding=2, bits=4, pixels=runs))
    assert converted("runs.bmp")[0].tolist() == [[[0, 0, 7, 7, 0, 0], [1, 2, 1, 3, 4, 5]]]


def test_thumbnails_are_passed_over_and_types_widen():
    with tifffile.TiffWriter("a.tif") as stack:
        for top in (255, 65535):
            stack.write(noise(255, (8, 8)), subfiletype=1)
            stack.write(noise(top))
    Path("two.pgm").write_bytes(pgm(noise(255)) + pgm(noise(65535)) + b"\n")
    assert np.array_equal(converted("a.tif", "two.pgm")[0], [noise(255), noise(65535)] * 2)


def test_a_long_folder_with_a_bad_file_keeps_its_order():
    frames = noise(255, (70, 6, 5))
    for index, frame in enumerate(frames):
        Path(f"{index}.pgm").write_bytes(pgm(frame)[: 5 if index == 41 else None])
    found, log = converted(*(f"{index}.pgm" for index in range(70)), status=3)
    assert np.array_equal(found, np.delete(frames, 41, 0)) and "41.pgm" in log


def test_a_long_tiff_keeps_its_order():
    frames = noise(65535, (700, 6, 5))
    assert np.array_equal(converted(write_stack("long.tif", frames))[0], frames)


@pytest.mark.parametrize("name", ["out.mrc", "out.mrcs"])
def test_convert_writes_valid_mrc(name):
    frames = noise(65535, (5, 9, 7) if name == "out.mrc" else (5, 515, 511))
    subpix("convert", write_stack("in.tif", frames), "-o", name, "--frames", "1:4")
    assert mrcfile.validate(name)
    assert np.array_equal(mrcfile.read(name), frames[1:4])


@pytest.mark.parametrize("name", ["out.mrc", "out.tif"])
def test_convert_keeps_whole_frames_on_a_full_disk(name):
    frames = moving_frames(9)
    limits = [(resource.RLIMIT_FSIZE, 100_000)]
    done = subpix("convert", write_stack("in.tif", frames), "-o", name, status=1, limits=limits)
    assert "cannot write" in done.log
    assert np.array_equal(converted(name)[0], frames[:3])


@pytest.mark.parametrize("name", ["pages.tif", "imagej.tif", "stack.mrc", "many.pgm"])
def test_a_stack_that_is_cut_short_gives_its_whole_frames(name):
    frames = moving_frames(6).astype(np.uint16)
    with tifffile.TiffWriter("pages.tif") as stack:
        for frame in frames:
            stack.write(frame, contiguous=False)
    tifffile.imwrite("imagej.tif", frames, imagej=True, metadata={"axes": "TYX"})
    mrcfile.write("stack.mrc", frames)
    Path("many.pgm").write_bytes(b"".join(map(pgm, frames)))
    Path(name).write_bytes(Path(name).read_bytes()[: frames[0].nbytes * 7 // 2])
    found, log = converted(name, status=3)
    assert np.array_equal(found, frames[:3]) and f"{name}[3]" in log


@pytest.mark.parametrize("name", ["a.tif", "lzw.tif", "a.png", "a.jpg", "a.bmp", "a.pgm"])
def test_an_image_that_is_cut_short_is_never_filled_in(name):
    Image.fromarray(noise(255)).save(name, compression="tiff_lzw" if "lzw" in name else None)
    whole = Path(name).read_bytes()
    for length in (3, 20, len(whole) // 2, len(whole) - 150):
        Path(name).write_bytes(whole[:length])
        assert name in subpix("convert", name, "-o", "out.tif", status=2).log
        assert not Path("out.tif").exists()


def lying_file(kind, side):
    if kind == "png":
        chunks = b"IHDR" + struct.pack(">IIB4x", side, side, 16), b"IDAT" + zlib.compress(b"\0")
        framed = (
            struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
        )
        return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
    if kind == "jpg":
        Image.fromarray(noise(255)).save("honest.jpg")
        size = struct.pack(">HH", *[min(side, 65000)] * 2)
        return Path("honest.jpg").read_bytes().replace(struct.pack(">HH", 45, 67), size, 1)
    if "tif" in kind:
        tifffile.imwrite("honest.tif", noise(65535), compression="zlib" if "zip" in kind else None)
        with tifffile.TiffFile("honest.tif", mode="r+") as honest:
            for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                honest.pages[0].tags[tag].overwrite(side, dtype=4)
        return Path("honest.tif").read_bytes()
    return {
        "pgm": b"P5 %d %d 65535 " % (side, side),
        "bmp": bmp(side, side),
        "rle.bmp": bmp(side, side, coding=1, pixels=b"\0\1"),
        "mrc": mrc_header(side, side, 1, mode=2),
    }[kind] + bytes(100)


@unsanitized
@pytest.mark.parametrize("side", [23000, 2_000_000_000])
@pytest.mark.parametrize("kind", ["pgm", "bmp", "rle.bmp", "mrc", "png", "jpg", "tif", "zip.tif"])
def test_a_lying_header_is_refused_before_allocating(kind, side):
    Path(f"liar.{kind}").write_bytes(lying_file(kind, side))
    words = "piv", f"liar.{kind}", f"liar.{kind}", "-o", "out.csv"
    done = subpix(*words, status=2, limits=[(resource.RLIMIT_AS, 2 << 30)])
    assert f"liar.{kind}" in done.log and "memory" not in done.log


@unsanitized
def test_a_lying_header_in_a_pipe_is_refused():
    limits = [(resource.RLIMIT_AS, 1 << 30)]
    done = subpix("piv", "-", "-o", "-", feed=lying_file("pgm", 23000), status=2, limits=limits)
    assert "standard input: it ends in the middle of a frame" in done.log


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (mrc_header(4, 4, 2**31 - 1) + bytes(32), "outside the limits"),
        (mrc_header(4, 4, -1) + bytes(32), "outside the limits"),
        (mrc_header(4, 4, 1, extension=-1024) + bytes(32), "cannot hold"),
        (mrc_header(4, 4, 1, mode=4) + bytes(128), "mode is 4"),
        (bmp(4, -(2**31), pixels=bytes(16)), "outside the limits"),
        (bmp(4, 4, coding=1, pixels=b"\4\1\0\0\0\4\1"), "cut short"),
        (b"P2 2 2 255 1 2 3 4", "binary PGM"),
        (b"P5 2 2 0 1234", "damaged"),
        (b"P5 99999999999999999999 2 255 1234", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_senseless_headers(content, cause):
    Path("image").write_bytes(content)
    assert cause in subpix("convert", "image", "-o", "out.tif", status=2).log


def write_video(name, frames, *options):
    source = "ffmpeg", "-v", "error", "-f", "image2pipe", "-c:v", "pgm", "-i", "-"
    stream = b"".join(map(pgm, frames))
    subprocess.run([*source, *options, "-c:v", "ffv1", f"file:{name}"], input=stream, check=True)
    return name


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_video_gives_every_frame_once(kind):
    frames = moving_frames(9).astype(kind) * (np.iinfo(kind).max // 255)
    uneven = "-vf", "setpts=N*N/25/TB", "-fps_mode", "passthrough"
    name = write_video("concat:a $(b) é.MKV", frames, *uneven)
    found, _ = converted(name, write_stack("more.tif", frames[0]), name, "--frames", "2:12")
    assert np.array_equal(found, [*frames[2:], frames[0], *frames[:2]])


def test_a_damaged_video_is_reported():
    frames = moving_frames(30)
    whole = Path(write_video("a.mkv", frames)).read_bytes()
    Path("a.mkv").write_bytes(whole[: len(whole) // 2])
    found, log = converted("a.mkv", status=3)
    assert 5 < len(found) < 30 and np.array_equal(found, frames[: len(found)]) and "a.mkv" in log
    Path("a.mkv").write_text("not a video")
    assert "ffmpeg cannot decode" in subpix("convert", "a.mkv", "-o", "b.tif", status=2).log
    without = subpix("convert", "a.mkv", "-o", "b.tif", status=2, env={"PATH": "/nowhere"})
    assert "install ffmpeg" in without.log


def test_a_tifffile_stack_with_one_directory_is_read_whole():
    frames = moving_frames(5)
    tifffile.imwrite("in.tif", frames, photometric="minisblack", truncate=True)
    assert np.array_equal(converted("in.tif")[0], frames)
