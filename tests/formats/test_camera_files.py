"""The files of camera makers give their stored values and times, or name the cause."""

import json
import resource
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from camera_writers import (
    b16,
    cih,
    cihx,
    cine,
    im7,
    im7_record,
    mraw,
    per_frame,
    pulse_gap,
    seq,
    stamped,
)
from helpers import converted, measure, moving_frames, shifts_by_pair, subpix, unsanitized
from numpy.testing import assert_allclose, assert_array_equal

LUMA = np.array([0.299, 0.587, 0.114])


def noise(bits, shape=(4, 18, 23)):
    top = (1 << bits) - 1
    return np.random.default_rng(bits).integers(0, top, shape, np.min_scalar_type(top), True)


def save(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content)
    return name


def save_photron(stem, frames, bits, header=cihx, **options):
    save(f"{stem}.{header.__name__}", header(frames.shape, bits, **options))
    return save(f"{stem}.mraw", mraw(frames, bits))


def info(*words):
    return json.loads(subpix("info", "--json", *words).out)


def refusal(*words):
    return subpix("convert", *words, "-o", "refused.tif", status=2).log


def cameras(*numbers):
    return per_frame("CameraName", [f"{number}: Imager" for number in numbers])


def acquired(*microseconds):
    return per_frame("AcqTimeSeries", [f"{time} \xb5s" for time in microseconds])


# The checksums are of what pims, pyMRAW, pco-tools and lvpyio read, as 16-bit values. The
# interval of the .seq file is the slope of a line through the times that pims reads.
@pytest.mark.parametrize(
    "name, shape, checksum, interval",
    [
        ("cine_781.cine", (15, 256, 256), 0xA02478E7, 10 / 90000),
        ("beam.cihx", (4, 80, 1024), 0x3B769B7D, 0.05),
        ("sample_norpix6.seq", (6, 32, 36), 0x83D52723, 0.03387),
        ("Cam1_0001B.b16", (1, 1040, 1392), 0x2CED746A, None),
        ("test_IMX.IM7", (1, 1024, 1376), 0xF1423254, None),
    ],
)
def test_real_files(reference, name, shape, checksum, interval):
    path = reference / "data/cameras" / name
    frames, _ = converted(path)
    assert (frames.shape, zlib.crc32(frames.astype("<u2"))) == (shape, checksum)
    found = info(path)
    assert found["dt_s"] == (interval and pytest.approx(interval, rel=1e-3))
    assert found["pixel_size_um"] is None


def test_a_real_mosaic_is_refused(reference):
    assert "colour mosaic" in refusal(reference / "data/cameras/chart1.cine")


@pytest.mark.parametrize("bits, packing", [(8, 0), (16, 0), (10, 10), (12, 12)])
def test_cine(bits, packing):
    frames = noise(bits, (2, 261, 257))
    read, log = converted(save("a.cine", cine(frames, packing)))
    assert_array_equal(read, frames)
    assert ("not proportional" in log) == (packing == 10)


@pytest.mark.parametrize("write, bits", [(cine, 8), (cine, 16), (seq, 8)])
def test_colour_becomes_luma(write, bits):
    frames = noise(bits, (2, 6, 7, 3))
    assert_allclose(converted(save("colour", write(frames)))[0], frames @ LUMA, rtol=1e-6)


def test_cine_times_go_before_the_rate_and_keep_their_precision():
    timed = save("a.cine", cine(noise(8), times=0.999999 + 1.1e-6 * np.arange(4)))
    assert info(timed)["dt_s"] == pytest.approx(1.1e-6, rel=1e-3)
    assert info(save("b.cine", cine(noise(8), decimation=5)))["dt_s"] == pytest.approx(0.005)


def test_a_damaged_cine_frame_costs_only_itself():
    frames = noise(8, (4, 8, 8))
    content = bytearray(cine(frames))
    struct.pack_into("<q", content, struct.unpack_from("<I", content, 32)[0] + 8, 1 << 40)
    assert_array_equal(converted(save("a.cine", content), status=3)[0], frames[[0, 2, 3]])


@pytest.mark.parametrize("header, bits", [(cih, 8), (cihx, 12), (cih, 16)])
def test_mraw(header, bits):
    frames = noise(bits)
    frames[0, 0, :3] = 0xFF, 0xD8, 0xFF  # as a JPEG file starts
    assert_array_equal(converted(save_photron("a", frames, bits, header, step=3))[0], frames)
    assert info(f"a.{header.__name__}")["dt_s"] == pytest.approx(3 / 2000)


@pytest.mark.parametrize(
    "inputs", [["run"], ["run/a.cih"], ["run/a.cih", "run/a.cihx", "run/a.mraw"]]
)
def test_a_photron_recording_counts_once(inputs):
    for header in (cih, cihx):
        save_photron("run/a", noise(12), 12, header)
    assert_array_equal(converted(*inputs)[0], noise(12))


def test_a_changed_photron_header_is_noticed():
    frames = moving_frames(3)
    words = "piv", save_photron("a", frames, 8), "-o", "out.csv"
    subpix(*words)
    subpix(*words, "--resume")
    save("a.cihx", cihx((3, 96, 80), 8))
    assert "input" in subpix(*words, "--resume", status=(1, 2)).log
    save("a.cihx", cihx(frames.shape, 8, rate=500))
    assert "input" in subpix(*words, "--resume", status=(1, 2)).log


def test_photron_headers_that_do_not_fit():
    assert "without a .mraw file" in refusal(save("a.cihx", cihx((4, 18, 23), 8)))
    assert "is missing" in refusal(save("b.mraw", mraw(noise(8), 8)))
    for header, cause in [
        (cihx((4, 9, 23), 8), "describes only"),
        (cihx((4, 18, 23), 8)[:-20], "no whole <cih>"),
        (cihx((4, 18, "wide"), 8), "Image Width"),
        (cihx((4, 18, 23), 8, model="C"), "colour mosaic"),
        (cihx((4, 18, 23), 24, colour="Color"), "colour type is Color"),
    ]:
        save("b.cihx", header)
        assert cause in refusal("b.mraw")
    save("b.cihx", cihx((4, 18, 23), 8))
    save("b.cih", cih((4, 23, 18), 8))
    assert "disagree" in refusal("b.cih")


@pytest.mark.parametrize("shift", [0, 2])
def test_b16_with_time_stamps(shift):
    frames = [stamped(frame, 7.999995 + 3e-6 * k, shift) for k, frame in enumerate(noise(16))]
    for index, frame in enumerate(frames):
        save(f"run/{index}.b16", b16(frame))
    assert_array_equal(converted("run")[0], frames)
    assert info("run")["dt_s"] == pytest.approx(3e-6, rel=1e-3)


@pytest.mark.parametrize("version, bits, interval", [(3, 8, 0.004), (5, 16, 0.004321)])
def test_seq(version, bits, interval):
    frames = noise(bits)
    save("a.seq", seq(frames, 0.995 + interval * np.arange(4), version))
    assert_array_equal(converted("a.seq")[0], frames)
    assert info("a.seq")["dt_s"] == pytest.approx(interval)


def test_seq_without_stamps_has_its_stated_rate():
    found = info(save("a.seq", seq(noise(8))))
    assert found["dt_s"] == pytest.approx(0.1) and not found["has_times"]


@pytest.mark.parametrize("claimed, spare", [(0, 0), (2, 0), (9, 0), (4, 1024)])
def test_a_stale_seq_count_gives_the_recorded_frames(claimed, spare):
    content = seq(noise(8), range(4), claimed=claimed) + bytes(spare)
    read, log = converted(save("a.seq", content))
    assert_array_equal(read, noise(8))
    assert "false frame count" in log


def mixed_steps():
    """Values that need each code of LaVision's packing 1, also across rows and frames."""
    random = np.random.default_rng(7)
    sizes = np.repeat(random.choice([3, 60, 1500], 400), random.integers(1, 12, 400))[:1656]
    values = 2000 + random.integers(-sizes, sizes + 1)
    values[300:700] = np.tile([0, 4095], 200)
    values[820:840] = 17
    return values.astype(np.uint16).reshape(2, 36, 23)


@pytest.mark.parametrize("pack", [0, 1, 2, 3, 20])
def test_im7_packings(pack):
    frames = mixed_steps()
    save("a.im7", im7(frames, pack, attributes=acquired(100, 350)))
    assert_array_equal(converted("a.im7")[0], frames)
    assert info("a.im7")["dt_s"] == pytest.approx(250e-6)


@pytest.mark.parametrize("kind, pack", [("u1", 0), ("f4", 2), ("f8", 20), ("i4", 2)])
def test_im7_samples(kind, pack):
    frames = (noise(7)[:2].astype(int) - (kind != "u1") * 50).astype(kind)
    assert_array_equal(converted(save("a.im7", im7(frames, pack)))[0], frames)


def test_narrow_frames_widen_among_floats():
    frames = noise(12)[:1]
    names = [save(f"{pack}.im7", im7(frames, pack)) for pack in (1, 2, 3)]
    names += [save("a.cine", cine(frames, 12)), save("f.im7", im7(frames.astype("f4")))]
    assert_array_equal(converted(*names)[0], np.repeat(frames, 5, 0))


@pytest.mark.parametrize("order, second", [((1, 1, 2, 2), [2, 3]), ((1, 2, 1, 2), [1, 3])])
def test_im7_cameras_are_channels(order, second):
    frames = noise(12)
    slopes = [0.01 * camera for camera in order]
    attributes = cameras(*order) | per_frame("FrameScaleX", [f"{s}\n5\nmm\n" for s in slopes])
    attributes |= per_frame("FrameScaleY", [f"{-s}\n5\nmm\n" for s in slopes])
    save("a.im7", im7(frames, 1, attributes=attributes))
    assert "2 channels" in subpix("convert", "a.im7", "-o", "no.tif", status=(1, 2)).log
    assert_array_equal(converted("a.im7", "--channel", 1)[0], frames[second])
    assert info("a.im7", "--channel", 1)["pixel_size_um"] == pytest.approx(20)


def test_im7_planes():
    frames = noise(12, (6, 5, 7))
    save("a.im7", im7(frames, 2, planes=3))
    assert_array_equal(converted("a.im7", "--plane", 1)[0], frames[[1, 4]])


@pytest.mark.parametrize(
    "y, size", [(b"-0.05 9\0[mm]\0", 50), (b"0.06 0\0mm\0", None), (b"1 0\0pixel\0", None)]
)
def test_im7_has_a_pixel_size_only_if_it_is_square(y, size):
    records = im7_record(1, b"0.05 -3\0[mm]\0x\0") + im7_record(2, y)
    found = info(save("a.im7", im7(noise(12)[:1], records=records)))
    assert found["pixel_size_um"] == pytest.approx(size)


@pytest.mark.parametrize(
    "records, interval", [(pulse_gap(80), 80e-6), (b"", None)], ids=["dt", "no dt"]
)
def test_double_frames_are_paired_within_their_files(records, interval):
    for index, pair in enumerate(moving_frames(6).reshape(3, 2, 80, 96).astype(np.uint16)):
        attributes = cameras(1, 1) | acquired(index * 100000, index * 100000)
        save(f"run/B{index:05}.im7", im7(pair, 2, attributes=attributes, records=records))
    assert shifts_by_pair(measure("run")) == {0: 1, 1: 3, 2: 2}
    assert info("run")["dt_s"] == pytest.approx(interval)
    save("run/B00001.im7", Path("run/B00001.im7").read_bytes()[:500])
    assert shifts_by_pair(measure("run", status=3)) == {0: 1, 2: 2}


REFUSED = {
    "mosaic.cine": (cine(noise(8), kind=2, mosaic=3), "colour mosaic"),
    "jpeg.cine": (cine(noise(8), kind=1), "compressed"),
    "mosaic.b16": (b16(noise(16)[0], colour=1), "colour mosaic"),
    "cut.b16": (b16(noise(16)[0])[:-1], "cut short"),
    "mosaic.seq": (seq(noise(8), form=101), "colour mosaic"),
    "jpeg.seq": (seq(noise(8), form=102), "image format is 102"),
    "compressed.seq": (seq(noise(8), compression=1), "compressed"),
    "loop.seq": (seq(noise(8), [3, 4, 1, 2], origin=2), "in a loop"),
    "mosaic.im7": (im7(noise(12)[:1], attributes={"RGBFrame0": 1}), "colour mosaic"),
    "unnamed.im7": (im7(noise(12)), "other cameras"),
    "uneven.im7": (im7(noise(12), attributes=cameras(1, 1, 1, 2)), "other cameras"),
    "no_records.im7": (im7(noise(12)[:1], attributes=cameras(1))[:-12], "lost the records"),
    "cut.im7": (im7(noise(12)[:2], 2)[:900], "cut short"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_cause(name):
    content, cause = REFUSED[name]
    assert cause in refusal(save(name, content))


@pytest.mark.parametrize("pack", [2, 20])
def test_a_damaged_im7_stream_gives_no_frame(pack):
    content = bytearray(im7(noise(12)[:1], pack))
    struct.pack_into("<i", content, 12, 19)
    good = save("a.im7", im7(noise(12, (1, 19, 23))))
    read, log = converted(good, save("b.im7", content), status=3)
    assert len(read) == 1 and "compressed pixels are damaged" in log


@pytest.mark.parametrize(
    "name, write, lost, whole",
    [
        ("a.cine", cine, 1, 3),
        ("a.cine", lambda frames: cine(frames, 12), 700, 2),
        ("a.mraw", lambda frames: mraw(frames, 12), 100, 3),
        ("a.mraw", lambda frames: mraw(frames, 12), 621, 3),
        ("a.seq", lambda frames: seq(frames, range(4)), 500, 3),
        ("a.seq", lambda frames: seq(frames, range(4), claimed=0), 500, 3),
        ("a.im7", lambda frames: im7(frames[:2]), 100, 1),
        ("a.im7", lambda frames: im7(frames[:2], 1), 100, 1),
        ("a.im7", lambda frames: im7(frames[:2], 2, attributes=cameras(1, 2)), 12, 1),
    ],
)
def test_a_cut_file_gives_its_whole_frames(name, write, lost, whole):
    frames = noise(12)
    save("a.cih", cih(frames.shape, 12))
    read, log = converted(save(name, write(frames)[:-lost]), status=3)
    assert_array_equal(read, frames[:whole])
    assert "cut short" in log


@unsanitized
@pytest.mark.parametrize("side", [23000, 2_000_000_000])
def test_a_lying_header_is_refused_before_allocating(side):
    frames = noise(12)[:1]
    liars = [("cine", cine(frames), 48), ("b16", b16(frames[0]), 12), ("seq", seq(frames), 548)]
    liars += [("im7", im7(frames, pack), 8) for pack in (0, 1, 2, 3, 20)]
    liars += [("im7", im7(frames, 2), 16), ("cine", cine(frames), 16), ("mraw", bytes(999), 0)]
    save("liar.cih", cih((1, side, side), 16))
    for ending, content, place in liars:
        name = save(
            f"liar.{ending}",
            content[:place] + struct.pack("<2i", side, side) + content[place + 8 :],
        )
        limits = [(resource.RLIMIT_AS, 1 << 30)]
        log = subpix("convert", name, "-o", "out.tif", status=2, limits=limits).log
        assert name in log and "memory" not in log
