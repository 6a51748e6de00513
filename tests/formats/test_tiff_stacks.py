"""A TIFF's channels, planes and positions are never taken for time, and what it states is read."""

import json
import os
import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile
from helpers import converted, subpix

GREY = {"photometric": "minisblack"}
SIZES = {"T": 5, "Z": 3, "C": 2, "Y": 18, "X": 21}


def values(axes, kind="u2"):
    shape = [SIZES[axis] for axis in axes]
    return np.random.default_rng(1).integers(0, np.iinfo(kind).max, shape, kind, True)


def info(*words):
    return json.loads(subpix("info", *words, "--json").out)


def refusal(*words):
    return subpix("convert", *words, "-o", "refused.tif", status=2).log


def check_choices(path, stored, axes):
    """The file is refused until each of its other axes is chosen, and then gives that series."""
    words, index = [], dict.fromkeys(axes, slice(None))
    for axis, option, chosen in ("C", "channel", 1), ("Z", "plane", 2):
        if axis in axes:
            assert f"has {SIZES[axis]} {option}s" in refusal(path, *words)
            words += [f"--{option}", chosen]
            index[axis] = chosen
    wanted = stored[tuple(index.values())].reshape(-1, SIZES["Y"], SIZES["X"])
    assert np.array_equal(converted(path, *words)[0], wanted)


def write_ome(path, pages, channels, times, inner, uuid="a"):
    xml = (
        f'<?xml version="1.0"?><OME UUID="urn:uuid:{uuid}"><Image><Pixels DimensionOrder="XYTCZ" '
        f'SizeC="{channels}" SizeZ="1" SizeT="{times}">{inner}</Pixels></Image></OME>'
    )
    tifffile.imwrite(path, pages, description=xml, metadata=None, **GREY)
    return path


def write_stk(path, frames, z_step=0, wavelengths=None):
    """A directory and MetaMorph's tables, and then the pixels. Frames are 40 ms apart."""
    count, height, width = frames.shape
    start = 8 + 2 + 11 * 12 + 4
    times = (divmod(86_399_950 + 40 * k, 86_400_000) for k in range(count))
    tables = struct.pack("<2II3sx", 13, 100, 3, b"um")
    tables += struct.pack("<8I", 3, 1, 4, start, 5, start, 6, start + 8)
    tables += b"".join(struct.pack("<6I", z_step, 1, 2458000 + d, ms, 0, 0) for d, ms in times)
    tables += b"".join(struct.pack("<2I", nm, 1) for nm in wavelengths or [0] * count)
    plain = {256: width, 257: height, 258: 16, 259: 1, 262: 1, 273: start + len(tables)}
    plain |= {278: height, 279: frames[0].nbytes}
    tags = [(tag, 4, 1, value) for tag, value in plain.items()]
    tags += [(33628, 4, 4, start + 16), (33629, 5, count, start + 48)]
    tags += [(33630, 5, count, start + 48 + 24 * count)]
    directory = b"".join(struct.pack("<HHII", *tag) for tag in tags) + bytes(4)
    header = b"II*\0" + struct.pack("<IH", 8, len(tags))
    Path(path).write_bytes(header + directory + tables + frames.tobytes())
    return path


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        ("TZCYX", {"imagej": True}),
        ("TCYX", {"imagej": True, "truncate": True, "byteorder": ">"}),
        ("ZCYX", {"imagej": True}),
        ("TZCYX", {"ome": True}),
        ("CTZYX", {"ome": True, "compression": "zlib"}),
        ("ZCTYX", {"ome": True, "bigtiff": True}),
        ("ZYX", {"ome": True}),
        ("CZTYX", {}),
        ("ZTCYX", {"truncate": True}),
        ("TZCYX", {"planarconfig": "separate", "rowsperstrip": 4}),
        ("TYXC", {"planarconfig": "contig", "tile": (16, 16)}),
        ("CTYX", {"planarconfig": "separate"}),
        ("TZYX", {"volumetric": True}),
        ("TZYXC", {"volumetric": True, "planarconfig": "contig", "tile": (2, 16, 16)}),
        ("TZYX", {"volumetric": True, "tile": (2, 16, 16), "compression": "zlib"}),
        ("TCZYX", {"volumetric": True, "planarconfig": "separate", "compression": "lzw"}),
        ("ZYX", {"volumetric": True, "rowsperstrip": 5, "compression": "zlib", "predictor": True}),
    ],
)
def test_named_axes(axes, options):
    tifffile.imwrite("a.tif", values(axes), metadata={"axes": axes}, **GREY, **options)
    check_choices("a.tif", values(axes), axes)


@pytest.mark.parametrize("axes", ["TCYX", "TZCYX"])
def test_unnamed_axes_are_in_the_usual_order(axes):
    tifffile.imwrite("a.tif", values(axes), metadata={"note": {"axes": "CTYX"}}, **GREY)
    check_choices("a.tif", values(axes), axes)


def test_a_volume_without_a_description_has_planes():
    tifffile.imwrite("a.tif", values("TZYX"), volumetric=True, metadata=None, **GREY)
    check_choices("a.tif", values("TZYX"), "TZYX")


def test_frames_saved_as_the_colours_of_one_page():
    frames, options = values("ZYX"), {"photometric": "rgb", "planarconfig": "separate"}
    tifffile.imwrite("a.tif", frames, **options)
    assert "has 3 channels" in refusal("a.tif")
    assert np.array_equal(converted("a.tif", "--channel", 2)[0], frames[2:])
    tifffile.imwrite("a.tif", frames, metadata={"axes": "TYX"}, **options)
    assert np.array_equal(converted("a.tif")[0], frames)
    tifffile.imwrite("a.tif", frames, metadata={"axes": "SYX"}, **options)
    assert np.allclose(converted("a.tif")[0], np.tensordot([0.299, 0.587, 0.114], frames, 1))


@pytest.mark.parametrize("lines", ["images=5", "images=5\nslices=5", "images=2\nframes=2"])
def test_a_plain_imagej_stack_is_a_time_series(lines):
    frames = values("TYX")
    tifffile.imwrite("a.tif", frames, description=f"ImageJ=1.54\n{lines}\n", metadata=None)
    assert np.array_equal(converted("a.tif")[0], frames)
    if "slices" in lines:
        assert np.array_equal(converted("a.tif", "--plane", 3)[0], frames[3:4])


def test_a_page_copied_out_of_a_stack_is_one_frame():
    tifffile.imwrite("a.tif", values("YX"), description="ImageJ=1.54\nimages=5\n", metadata=None)
    found, log = converted("a.tif")
    assert np.array_equal(found, [values("YX")]) and "false frame count" in log


def test_arrays_added_to_a_file_continue_it_only_if_they_agree():
    stored = values("TCYX")
    for pair in stored:
        tifffile.imwrite("a.tif", pair, metadata={"axes": "CYX"}, append=True, **GREY)
    check_choices("a.tif", stored, "TCYX")
    tifffile.imwrite("a.tif", values("TYX"), append=True)
    assert "several arrays" in refusal("a.tif", "--channel", 0)


def test_scanimage_channels_and_volumes():
    settings = "SI.hChannels.channelSave = [1;3]\nSI.hStackManager.numSlices = 5\n"
    flat = settings + "SI.hStackManager.enable = false\n"
    tifffile.imwrite("a.tif", values("TCYX"), software=flat, metadata=None, **GREY)
    check_choices("a.tif", values("TCYX"), "TCYX")
    tifffile.imwrite("a.tif", values("TCYX"), software=settings, metadata=None, **GREY)
    assert "volume of 5 planes" in refusal("a.tif", "--channel", 0)


def test_positions_are_refused():
    with tifffile.TiffWriter("a.ome.tif") as file:
        for _ in range(2):
            file.write(values("TYX"), metadata={"axes": "TYX"})
    assert "2 OME positions" in refusal("a.ome.tif")
    tifffile.imwrite("a.tif", values("CTYX"), metadata={"axes": "RTYX"})
    assert "positions" in refusal("a.tif")


def test_tiffdata_is_followed_or_refused():
    stored = values("TCYX")
    order = np.random.default_rng(2).permutation(10)
    pages = stored.reshape(10, 18, 21)[order]
    runs = [
        f'<TiffData IFD="{i}" FirstC="{k % 2}" FirstT="{k // 2}"/>' for i, k in enumerate(order)
    ]
    check_choices(write_ome("a.tif", pages, 2, 5, "".join(runs)), stored, "TCYX")
    for wrong in runs[1:], [*runs, runs[0]]:
        assert "TiffData" in refusal(write_ome("a.tif", pages, 2, 5, "".join(wrong)))
    assert "damaged" in refusal(write_ome("a.tif", pages, 2_000_000_000, 5, ""))


def test_a_file_of_an_ome_set_gives_only_its_own_channel():
    stored = values("CTYX")
    run = '<TiffData FirstC="{0}" IFD="0" PlaneCount="5"><UUID>urn:uuid:{0}</UUID></TiffData>'
    for channel in 0, 1:
        write_ome(f"{channel}.tif", stored[channel], 2, 5, run.format(0) + run.format(1), channel)
    check_choices("1.tif", stored, "CTYX")
    assert "holds only channel 0" in refusal("0.tif", "1.tif", "--channel", 1)


def test_metamorph():
    frames = values("TYX")
    assert np.array_equal(tifffile.imread(write_stk("a.stk", frames)), frames)
    assert np.array_equal(converted("a.stk")[0], frames)
    found = info("a.stk")
    assert found["has_times"] and found["dt_s"] == pytest.approx(0.04, rel=1e-5)
    assert found["pixel_size_um"] == pytest.approx(0.13)
    os.truncate("a.stk", os.path.getsize("a.stk") - frames[0].nbytes)
    assert np.array_equal(converted("a.stk", status=3)[0], frames[:4])
    check_choices(write_stk("z.stk", values("ZYX"), z_step=2), values("ZYX"), "ZYX")
    write_stk("c.stk", values("TCYX").reshape(10, 18, 21), wavelengths=[488, 561] * 5)
    check_choices("c.stk", values("TCYX"), "TCYX")


def imagej(**stated):
    return {"imagej": True, "metadata": {"axes": "TYX", **stated}}


def ome(**stated):
    return {"ome": True, "metadata": {"axes": "TYX", **stated}}


@pytest.mark.parametrize(
    ("options", "dt", "size"),
    [
        (imagej(finterval=0.25, unit="\\u00B5m") | {"resolution": (8, 8)}, 0.25, 0.125),
        (imagej(finterval=20, tunit="ms", unit="nm") | {"resolution": (2, 2)}, 0.02, 5e-4),
        (imagej(fps=7, unit="pixel") | {"resolution": (2, 2)}, None, None),
        (imagej(unit="inch") | {"resolution": (72, 72)}, None, None),
        (imagej(unit="um") | {"resolution": (2, 3)}, None, None),
        (ome(TimeIncrement=5, TimeIncrementUnit="ms", PhysicalSizeX=0.3), 0.005, 0.3),
        (ome(PhysicalSizeX=1.1, PhysicalSizeXUnit="Å"), None, 1.1e-4),
        (ome(TimeIncrement=9, Plane={"DeltaT": [1, 1.5, 2, 3, 3.5]}), 0.5, None),
        (ome(TimeIncrement=9, Plane={"DeltaT": [0] * 5}), 9, None),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None, None),
        ({"resolution": (28.35, 28.35), "resolutionunit": "centimeter"}, None, None),
        ({"resolution": (2500, 2500), "resolutionunit": "centimeter"}, None, 4),
    ],
)
def test_stated_times_and_sizes(options, dt, size):
    tifffile.imwrite("a.tif", values("TYX"), **options)
    found = info("a.tif")
    assert (found["dt_s"], found["pixel_size_um"]) == pytest.approx((dt, size))


def test_times_follow_the_chosen_channel_and_the_size_survives_conversion():
    times = [0, 2, 4, 6, 8, 10, 13, 16, 19, 22]
    stated = {"axes": "CTYX", "PhysicalSizeX": 0.3, "Plane": {"DeltaT": times}}
    tifffile.imwrite("a.ome.tif", values("CTYX"), metadata=stated)
    assert [info("a.ome.tif", "--channel", c)["dt_s"] for c in (0, 1)] == [2, 3]
    converted("a.ome.tif", "--channel", 0)
    assert info("as_read.tif")["pixel_size_um"] == pytest.approx(0.3)


@pytest.mark.parametrize("options", [imagej(), ome(), {}, {"metadata": None}])
def test_a_display_palette_leaves_the_values(options):
    table = np.tile(np.arange(256, dtype="u2") * 257, (3, 1))
    table[:, 0], table[:, 255] = (0, 0, 65535), (65535, 0, 0)
    frames = values("TYX", "u1")
    tifffile.imwrite("a.tif", frames, colormap=table, **options)
    assert np.array_equal(converted("a.tif")[0], frames)


def test_an_inverted_display_in_imagej_leaves_the_values():
    frames, lines = values("TYX"), "ImageJ=1.54\nimages=5\n"
    tifffile.imwrite("a.tif", frames, photometric="miniswhite", description=lines, metadata=None)
    assert np.array_equal(converted("a.tif")[0], frames)


@pytest.mark.parametrize("options", [{"imagej": True}, {}, {"truncate": True}])
@pytest.mark.parametrize("extra", [0, 100])
def test_a_cut_hyperstack_gives_its_whole_frames(options, extra):
    stored = values("TCYX")
    tifffile.imwrite("a.tif", stored, metadata={"axes": "TCYX"}, **GREY, **options)
    with tifffile.TiffFile("a.tif") as file:
        start = file.pages[0].dataoffsets[0]
    os.truncate("a.tif", start + 7 * stored[0, 0].nbytes + extra)
    found, log = converted("a.tif", "--channel", 1, status=3)
    assert np.array_equal(found, stored[:3, 1]) and "cut short" in log


def test_a_cut_ome_tiff_is_not_taken_for_a_time_series():
    tifffile.imwrite("a.ome.tif", values("TCYX"), metadata={"axes": "TCYX"}, compression="zlib")
    os.truncate("a.ome.tif", os.path.getsize("a.ome.tif") * 3 // 4)
    assert "cut short before the description" in refusal("a.ome.tif")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("images=10\nchannels=2\nframes=5", "stale"),
        ("images=5\nchannels=2\nframes=5", "make 10"),
        ("channels=99999\nframes=99999999999", "outside the limits"),
    ],
)
def test_a_hyperstack_whose_counts_are_wrong_is_refused(lines, cause):
    tifffile.imwrite("a.tif", values("TYX"), description=f"ImageJ=1.54\n{lines}\n", metadata=None)
    assert cause in refusal("a.tif", "--channel", 0)
