"""HDF5 stacks give the values that h5py stored, or a refusal that names the cause."""

import json
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import converted, moving_frames, subpix, write_stack

STORAGES = {
    "contiguous": {},
    "frames": {"chunks": (1, 20, 27)},
    "tiles": {"chunks": (2, 8, 16)},
    "packed": {"chunks": (2, 8, 16), "compression": "gzip", "shuffle": True},
}


def stack(kind="<u2", shape=(6, 20, 27)):
    kind = np.dtype(kind)
    low, high = 0 if kind.kind == "u" else -100, 127 if kind.itemsize == 1 else 30000
    return np.random.default_rng(1).uniform(low, high, shape).astype("f4").astype(kind)


def write(data, labels="", attributes=None, user_block=0, **options):
    with h5py.File("in.h5", "w", userblock_size=user_block) as file:
        dataset = file.create_dataset("entry/data", data=data, **options)
        dataset.attrs.update(attributes or {})
        for axis, label in zip(dataset.dims, labels, strict=False):
            axis.label = label
    return "in.h5"


def refusal(*words):
    log = subpix("convert", *words, "-o", "out.tif", status=(1, 2)).log
    assert all(line.startswith("subpix: ") for line in log.splitlines())
    return log


@pytest.mark.parametrize("kind", "u1 i1 >u2 <i2 >i2 <u4 <i4 <i8 >u8 <f2 >f4 <f8".split())
@pytest.mark.parametrize("storage", ["contiguous", "packed"])
def test_every_type_keeps_its_values(kind, storage):
    frames, _ = converted(write(stack(kind), user_block=2048, **STORAGES[storage]))
    assert np.array_equal(frames, stack(kind))


@pytest.mark.parametrize("storage", STORAGES)
def test_many_readers_give_what_a_tiff_does(storage):
    frames = moving_frames(24)
    ours = subpix("piv", write(frames, **STORAGES[storage]), "-o", "-", "--threads", 8).out
    assert ours == subpix("piv", write_stack("in.tif", frames), "-o", "-").out


def test_a_folder_of_single_images():
    Path("in").mkdir()
    for k, frame in enumerate(stack()):
        os.rename(write(frame), f"in/{k}.h5")
    assert np.array_equal(converted("in")[0], stack())


def test_the_only_stack_is_taken_and_several_are_named():
    with h5py.File(write(stack()), "a") as file:
        file["alias"], file["soft"] = file["entry/data"], h5py.SoftLink("/entry/data")
        file["flat"], file["times"] = stack()[0], np.arange(6.0)
    assert np.array_equal(converted("in.h5")[0], stack())
    with h5py.File("in.h5", "a") as file:
        file["dark"] = stack()[:2]
    assert "--dataset from /alias (6 x 20 x 27), /dark (2 x 20 x 27)" in refusal("in.h5")
    assert np.array_equal(converted("in.h5", "--dataset", "dark")[0], stack()[:2])
    assert np.array_equal(converted("in.h5", "--dataset", "/soft")[0], stack())
    assert "no data set 'entry'; it has /alias" in refusal("in.h5", "--dataset", "entry")
    assert "fewer axes" in refusal("in.h5", "--dataset", "times")


@pytest.mark.parametrize("storage", ["contiguous", "packed"])
@pytest.mark.parametrize("kind", ["u1", "<u2", "<f8"])
def test_matlabs_columns_become_rows(storage, kind):
    frames = stack(kind, (4, 70, 131))
    path = write(frames.swapaxes(1, 2), user_block=512, **STORAGES[storage])
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    assert np.array_equal(converted(Path(path).rename("in.mat"))[0], frames)


@pytest.mark.parametrize("shape", [(6, 1, 20, 27), (6, 20, 27, 1), (1, 6, 1, 20, 27)])
def test_axes_of_length_one_are_passed_over(shape):
    assert np.array_equal(converted(write(stack().reshape(shape)))[0], stack())


@pytest.mark.parametrize("labels", ["tczyx", "zctyx", "ctzxy"])
def test_labels_tell_channels_and_planes_from_time(labels):
    data = stack(shape=(4, 2, 3, 20, 27))
    path = write(np.einsum(f"tczyx->{labels}", data), labels, chunks=(2, 2, 2, 8, 16))
    assert "2 channels" in refusal(path)
    assert np.array_equal(converted(path, "--channel", 1, "--plane", 2)[0], data[:, 1, 2])


def test_ilastiks_labels():
    tags = json.dumps({"axes": [{"key": key, "typeFlags": 2} for key in "txyc"]})
    path = write(stack().swapaxes(1, 2)[..., None], attributes={"axistags": tags})
    assert np.array_equal(converted(path)[0], stack())


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((4, 2, 20, 27), {}, "(4 x 2 x 20 x 27) does not say which axis is time"),
        ((4, 20, 27, 3), {}, "colours"),
        ((20, 27, 3), {}, "colours"),
        ((3, 27, 20), {"attributes": {"MATLAB_class": "uint16"}}, "colours"),
        ((20, 27, 9), {"labels": "yxt"}, "order yxt"),
        ((0, 20, 27), {}, "limits"),
        ((6, 20, 27), {"compression": "lzf"}, "LZF (HDF5 filter 32000), whose plug-in is missing"),
        ((6, 20, 27), {"external": "raw.bin"}, "another file, raw.bin"),
    ],
)
def test_other_contents_are_named(shape, options, cause):
    assert cause in refusal(write(stack(shape=shape), **options))


def test_other_files_are_never_read():
    write(stack())
    layout = h5py.VirtualLayout((6, 20, 27), "u2")
    layout[:] = h5py.VirtualSource("in.h5", "entry/data", (6, 20, 27))
    with h5py.File("virtual.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    with h5py.File("linked.h5", "w") as file:
        file["outside"] = h5py.ExternalLink("in.h5", "/entry")
        file["soft"] = h5py.SoftLink("/outside/data")
    assert "virtual" in refusal("virtual.h5") and "in.h5" in refusal("virtual.h5")
    for choice in ([], ["--dataset", "outside/data"], ["--dataset", "soft"]):
        assert "in another file, in.h5" in refusal("linked.h5", *choice)


def test_frames_that_were_never_written_are_not_zeros():
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("early", (10**6, 20, 27), "u2", chunks=(1, 20, 27))[:6] = stack()
        gap = file.create_dataset("gap", (3, 20, 27), "u2", chunks=(1, 10, 27))
        gap[0], gap[1, :10], gap[2] = stack()[0], 1, stack()[2]
        file.create_dataset("blank", (3, 20, 27), "u2")
        file.create_dataset("huge", (10**6, 16000, 16000), "f4", chunks=(1, 500, 500))
    frames, log = converted("in.h5", "--dataset", "early", status=3)
    assert np.array_equal(frames[:6], stack()) and "only 6 of the 1000000" in log
    assert "never written" in converted("in.h5", "--dataset", "gap", status=3)[1]
    for name in ("blank", "huge"):
        assert "never written" in refusal("in.h5", "--dataset", name)


@pytest.mark.parametrize(
    ("storage", "whole"), [("contiguous", 5), ("frames", 5), ("tiles", 4), ("packed", 4)]
)
def test_a_cut_file_gives_its_whole_frames(storage, whole):
    path = write(stack(), user_block=512, **STORAGES[storage])
    os.truncate(path, os.path.getsize(path) - 1)
    frames, log = converted(path, status=3)
    assert np.array_equal(frames[:whole], stack()[:whole])
    assert f"cut short, and only {whole} of the 6" in log
    os.truncate(path, 700)
    refusal(path)


def test_a_damaged_chunk_is_skipped_quietly():
    with h5py.File(write(stack(), chunks=(1, 20, 27), compression="gzip"), "a") as file:
        file["entry/data"].id.write_direct_chunk((2, 0, 0), b"not deflated")
    _, log = converted("in.h5", status=3)
    assert "in.h5[2]" in log and "HDF5-DIAG" not in log and "infinite loop" not in log


def test_chunks_that_are_larger_than_a_frame_are_refused():
    whole = Path(write(stack(), **STORAGES["packed"])).read_bytes()
    stated, absurd = (np.array([2, rows, 16, 2], "<u4").tobytes() for rows in (8, 40000))
    Path("in.h5").write_bytes(whole.replace(stated, absurd))
    assert "chunks do not fit" in refusal("in.h5")


def test_our_own_results_are_not_taken_for_it():
    subpix("piv", write_stack("in.tif", moving_frames(2)), "-o", "field.nc")
    assert "in none of the formats" in refusal("field.nc")


@pytest.mark.parametrize("words", [(), ("--dataset", "entry/data")])
def test_the_latest_format_is_read_or_named(words):
    with h5py.File("in.h5", "w", libver="latest") as file:
        file.create_dataset("entry/data", data=stack(), compression="gzip")
    env = {"LSAN_OPTIONS": "detect_leaks=0"}  # libhdf5 1.10 leaks when it gives up on a data set
    log = subpix("convert", "in.h5", *words, "-o", "out.tif", status=(0, 2), env=env).log
    assert "newer format" in log or np.array_equal(converted("in.h5", *words)[0], stack())
