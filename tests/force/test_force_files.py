"""The same traces give the same forces, in every format."""

import struct
from pathlib import Path

import numpy as np
import pytest
from force_helpers import assert_right, force, tether
from helpers import subpix

PLACES = tether(3, 2, 100, 1500, 2).transpose(1, 2, 0).round(5) + np.array([40, 30, 0])
FRAMES = np.arange(len(PLACES))
WORDS = "--length-unit um --bead-radius 1 --exposure 0.01 --tether-length 2".split()


def from_table(header, *columns):
    np.savetxt("traces.csv", np.column_stack(columns), "%.8g", ",", header=header, comments="")
    return force("traces.csv", *WORDS, "--dt", 0.01)[0]


@pytest.fixture
def wanted():
    frame, bead = np.indices(PLACES.shape[:2]).reshape(2, -1)
    rows = from_table("frame,bead,x,y,z,flag", frame, bead, PLACES.reshape(-1, 3), 0 * bead)
    assert_right(rows, 3, 0.1)
    return rows["force_pN"]


def test_a_table_needs_no_frames_z_or_flags(wanted):
    bead = np.repeat([0, 1], len(PLACES))
    rows = from_table("y,Particle,x", PLACES[..., 1].T.ravel(), bead, PLACES[..., 0].T.ravel())
    assert np.allclose(rows["force_pN"], wanted)


@pytest.mark.parametrize(("header", "axes"), [("", 1), ("x", 1), ("", 2), ("# x y z", 3)])
def test_a_plain_table_is_one_bead(header, axes):
    np.savetxt("trace.txt", PLACES[:, 0, :axes], header=header, comments="")
    assert_right(force("trace.txt", *WORDS, "--dt", 0.01)[0], 3, 0.12)


def test_a_time_is_not_taken_for_x():
    np.savetxt("trace.txt", np.c_[FRAMES / 100, PLACES[:, 0, :2]])
    assert "as a time does" in subpix("force", "trace.txt", *WORDS, "-o", "-", status=2).log


def test_qtrks_text_gives_its_own_dt(wanted):
    rows = np.c_[FRAMES, 10 * FRAMES, PLACES.reshape(len(FRAMES), -1)]
    np.savetxt("traces.txt", rows, ["%d"] + 7 * ["%.7f"], "\t", "\t\r\n")
    np.savetxt("traces.txt.info.txt", rows[:, :4], ["%d"] + 3 * ["%.7f"], "\t")
    assert np.allclose(force("traces.txt", *WORDS, "--time-unit", "ms")[0]["force_pN"], wanted)
    with Path("traces.txt").open("a") as file:
        file.write("1500\t15000\t1\t2\n")
    assert "line 1501" in subpix("force", "traces.txt", *WORDS, "-o", "-", status=2).log


@pytest.mark.parametrize("version", [2, 3])
def test_qtrks_binary_may_have_motors_and_be_cut_short(wanted, version):
    records = [
        struct.pack("<Idf6f2i", frame, frame / 100, 7, *PLACES[frame].flat, 0, 0)
        + bytes(8 * (version - 2))
        for frame in FRAMES
    ]
    header = struct.pack("<4i", version, 2, 1, 23) + b"magnet\0"
    Path("traces.bin").write_bytes(header + b"".join(records) + records[0][:9])
    assert np.allclose(force("traces.bin", *WORDS)[0]["force_pN"], wanted, 1e-4)
    Path("traces.bin").write_bytes(b"\x09" + header[1:] + b"".join(records))
    assert "QTrk" in subpix("force", "traces.bin", *WORDS, "-o", "-", status=2).log


def test_what_track_writes_for_qtrk_is_read_with_its_flags():
    subpix("synth", "beads", "-o", ".", "--frames", 200, "--beads", 2)
    words = "track recording.tif --beads beads.csv --dt 0.02 --scale 0.1 --length-unit um".split()
    tethers, found = "--tether-length 2 --bead-radius 0.5 --exposure 0.02".split(), []
    for name in "traces.csv", "traces.txt", "traces.bin":
        subpix(*words, "-o", name)
        found.append(force(name, *tethers)[0][1])
    assert np.allclose([row["force_pN"] for row in found], found[0]["force_pN"], 1e-3)
    info = Path("traces.txt.info.txt")
    info.write_text(info.read_text().replace("\t0\n", "\t8\n", 20))
    assert int(force("traces.txt", *tethers, status=3)[0]["flag"][1]) & 8


def test_the_cameras_exposure_is_taken_from_the_notes(wanted):
    notes = "position_units: um\ndt: 10\ntime_unit: ms\ncamera_exposure: 10000\n"
    Path("traces.csv.meta.yaml").write_text(notes)
    rows, _ = force("traces.csv", "--bead-radius", 1, "--tether-length", 2)
    assert np.allclose(rows["force_pN"], wanted)
