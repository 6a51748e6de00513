"""The statistics of a recording, through the command. test_statistics.c tests their arithmetic."""

import functools
import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import xarray as xr
import yaml
from helpers import finish, pgm, start, subpix, write_folder, write_stack
from particle_helpers import MASKED, NO_SIGNAL, particles, table

SHAPE, PAIRS = (64, 96), 150
WORDS = "--pairs", "alternate", "--passes", "32,32", "--background", "off"
SPOILT = {20: 0, 70: 2, 71: 0, 149: -1}  # what these pairs' flow is multiplied by


@functools.cache
def recording():
    """A shear flow that fluctuates, with a few frames that came at the wrong time."""
    gusts = np.random.default_rng(0).normal(0, 0.1, (PAIRS, 2))

    def pair(k):
        def flow(x, y):
            return SPOILT.get(k, 1) * np.array([2 + y / 50 + gusts[k, 0], 0 * x + gusts[k].sum()])

        return particles(flow, SHAPE, seed=k, rim=8)

    return np.concatenate([pair(k) for k in range(PAIRS)]).clip(0, 255).astype("u1")


@pytest.fixture
def stack():
    return write_stack("in.tif", recording())


def read(path):
    return table(Path(path).read_text())


def assert_same(first, second):
    first, second = read(first), read(second)
    assert first.dtype == second.dtype
    for name in first.dtype.names:
        assert np.allclose(first[name], second[name], rtol=1e-6, atol=0, equal_nan=True), name


def assert_same_notes(first, second):
    first, second = (
        yaml.safe_load(Path(f"{own}.meta.yaml").read_text()) for own in (first, second)
    )
    for name in "jobs", "vectors", "trusted_vectors", "frames_checksum", "shard":
        assert first[name] == second[name]


def test_statistics_leave_out_mistimed_pairs_and_nothing_else(stack, device):
    words = stack, *WORDS, "--device", device, "--scale", 2, "--dt", 0.5
    done = subpix("piv", *words, "-o", "all.csv", "--statistics", "mean.csv")
    subpix("piv", *words, "--statistics", "plain.csv", "--plain-statistics")
    assert "pair 20 and 3 more" in done.log and "record for longer" not in done.log
    rows = read("all.csv").reshape(PAIRS, -1)
    for name, left_out in ("mean.csv", list(SPOILT)), ("plain.csv", []):
        found = read(name)
        unused = (rows["flag"] != 0) | np.isin(rows["pair"], left_out)
        u, v = (np.ma.array(rows[component], mask=unused) for component in "uv")
        covariance = ((u - u.mean(0)) * (v - v.mean(0))).sum(0) / (u.count(0) - 1)
        assert np.array_equal(found["count"], u.count(0))
        assert np.array_equal(found["count"] + found["outliers"], (rows["flag"] == 0).sum(0))
        for column, wanted in ("u", u.mean(0)), ("vv", v.var(0, ddof=1)), ("uv", covariance):
            assert np.allclose(found[column], wanted, atol=1e-4)
    found = read("mean.csv")
    assert np.allclose(found["uu"], 0.16, rtol=0.25) and read("plain.csv")["uu"].min() > 2
    assert np.allclose(
        np.log2(found["u_error"] / np.sqrt(found["uu"] / found["count"])), 0.5, atol=0.501
    )
    assert np.allclose(found["vorticity"], -2 / 50, atol=0.004)
    assert np.allclose(found["shear_strain"], 1 / 50, atol=0.002)
    assert np.allclose(found["divergence"], 0, atol=0.004)


def test_statistics_need_no_output_and_tell_masked_places_from_empty_ones():
    frames = recording()[:16].copy()
    frames[:, :, 60:] = 0
    words = write_stack("in.tif", frames), *WORDS, "--mask", "circle 0,0,25"
    done = subpix("piv", *words, "--statistics", "mean.nc")
    assert sorted(os.listdir()) == ["in.tif", "mean.nc"] and "record for longer" in done.log
    mean = xr.load_dataset("mean.nc").isel(pair=0)
    assert (mean.flag[0, 0], mean.flag[1, 1], mean.flag[1, -1]) == (MASKED, 0, NO_SIGNAL)
    assert np.array_equal(np.isnan(mean.u_error), mean.flag != 0)
    assert mean.uv_error.units == "(pixel)^2" and mean.jobs == "8"
    assert "vectors are trusted" in done.log
    piped = table(subpix("piv", *words, "--statistics", "-").out)
    assert np.allclose(piped["normal_strain"], mean.normal_strain.values.ravel(), equal_nan=True)


def test_statistics_go_to_other_programs_with_their_signs():
    words = "piv", write_stack("in.tif", recording()[:24]), *WORDS, "--statistics"
    for ending in "csv", "dat", "mat", "txt", "vec", "vtk":
        subpix(*words, f"mean.{ending}")
    ours = read("mean.csv").reshape(3, 5)
    header, zone = Path("mean.dat").read_text().split("F=POINT\n")
    names = [name.split(" [")[0] for name in header.split("\n")[1].split('"')[1::2]]
    upright = dict(zip(names, np.loadtxt(zone.split("\n")).T.reshape(-1, 3, 5), strict=True))
    matlab, vtk = scipy.io.loadmat("mean.mat"), Path("mean.vtk").read_bytes()
    for name in ours.dtype.names[5:]:
        sign = -1 if name in ("uv", "vorticity", "shear_strain") else 1
        in_vtk = vtk.split(b"SCALARS %s float 1\nLOOKUP_TABLE default\n" % name.encode())[1]
        assert np.allclose(upright[name][::-1], sign * ours[name])
        assert np.allclose(np.frombuffer(in_vtk, ">f4", 15), upright[name].ravel())
        assert np.allclose(matlab[f"subpix_{name}"], ours[name])
    for found in np.loadtxt("mean.txt"), np.loadtxt("mean.vec", delimiter=",", skiprows=1):
        assert np.allclose(found[:, 2:4], np.c_[ours["u"].flat, -ours["v"].ravel()], rtol=1e-3)


@pytest.mark.parametrize(
    ("count", "ending", "output"), [(3, "csv", ()), (4, "vtk", ("-o", "all.nc")), (7, "nc", ())]
)
def test_shards_merge_into_the_numbers_of_one_run(count, ending, output):
    folder = write_folder("in", recording())
    Path("in/130.tif").write_bytes(Path("in/130.tif").read_bytes()[:-9])
    words = "piv", folder, *WORDS, "--frames", "10:", "--scale", 3
    subpix(*words, "--statistics", "whole.csv", status=3)
    for shard in range(count):
        own = *output, "--statistics", f"mean.{ending}", "--shard", f"{shard}/{count}"
        subpix(*words, *own, status=(0, 3))
    subpix(*words, *own, "--resume")
    assert "pair 20 and 3 more" in subpix("merge", f"mean.{ending}", "-o", "mean.csv", status=3).log
    assert_same("mean.csv", "whole.csv")
    assert_same_notes("mean.csv", "whole.csv")
    assert "y down" in Path("mean.csv.meta.yaml").read_text()
    if output:
        subpix("merge", "all.nc", status=3)
        assert len(xr.load_dataset("all.nc").pair) == PAIRS - 6


def test_a_shard_without_its_own_sums_is_not_merged():
    words = "piv", write_stack("in.tif", recording()[:16]), *WORDS, "--shard"
    for shard in "0/2", "1/2":
        subpix(*words, shard, "--statistics", "mean.csv")
    sums = Path("mean.1.csv.state")
    whole = sums.read_bytes()
    for content in (
        whole[:-9],
        whole[:-999] + b"?" + whole[-998:],
        Path("mean.0.csv.state").read_bytes(),
    ):
        sums.write_bytes(content)
        log = subpix("merge", "mean.csv", status=2).log
        assert "mean.1.csv.state" in log and "--force" in log
    sums.unlink()
    assert "mean.1.csv.state is missing" in subpix("merge", "mean.csv", status=2).log
    assert not Path("mean.csv").exists()


def piped(pairs):
    return b"".join(map(pgm, recording()[: 2 * pairs]))


def stop_part_way(words, how):
    """Feed the run slowly, until it has saved its sums."""
    run, fed = start(*words), 90
    run.stdin.write(piped(fed))
    while not Path("mean.csv.state").exists() and fed < PAIRS - 1:
        run.stdin.write(b"".join(map(pgm, recording()[2 * fed : 2 * fed + 2])))
        run.stdin.flush()
        fed += 1
        time.sleep(0.25)
    run.send_signal(how)
    run.wait()
    finish(run, (-how, 128 + how))


@pytest.mark.parametrize("output", [(), ("-o", "all.csv")])
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_a_resumed_run_gives_the_numbers_of_an_unbroken_one(output, how):
    subpix("piv", "-", *WORDS, "-o", "each.csv", "--statistics", "whole.csv", feed=piped(PAIRS))
    words = "piv", "-", *WORDS, *output, "--statistics", "mean.csv"
    stop_part_way(words, how)
    assert Path("mean.csv").exists() == (how == signal.SIGTERM)
    assert "--force" in subpix(*words, feed=piped(PAIRS), status=2).log
    assert "overlap" in subpix(*words, "--resume", "--overlap", 0, feed=piped(PAIRS), status=2).log
    log = subpix(*words, "--resume", feed=piped(PAIRS)).log
    assert "resuming after pair" in log and "measured again" not in log
    assert Path("mean.csv").read_text() == Path("whole.csv").read_text()
    assert_same_notes("mean.csv", "whole.csv")
    assert not Path("mean.csv.state").exists()
    assert not output or Path("all.csv").read_text() == Path("each.csv").read_text()
    assert "complete already" in subpix(*words, "--resume", feed=piped(PAIRS)).log
    assert Path("mean.csv").read_text() == Path("whole.csv").read_text()


def test_statistics_can_be_added_to_a_run_that_had_none(stack):
    words = "piv", stack, *WORDS, "--frames", ":40"
    subpix(*words, "--statistics", "whole.csv")
    subpix(*words, "-o", "all.csv")
    rows = Path("all.csv").read_text()
    for kept in rows, rows[: len(rows) // 2]:
        Path("all.csv").write_text(kept)
        log = subpix(*words, "-o", "all.csv", "--statistics", "mean.csv", "--resume").log
        assert "measured again" in log and Path("all.csv").read_text() == rows
        assert Path("mean.csv").read_text() == Path("whole.csv").read_text()
        os.remove("mean.csv")


def test_saved_sums_are_not_continued_with_other_frames():
    """A shard keeps its sums, so without its table it is a run that has not finished."""
    frames = recording()[:40].copy()
    words = "piv", write_stack("in.tif", frames), *WORDS, "--statistics", "mean.csv"
    words += "--shard", "0/1", "--resume"
    subpix(*words)
    os.rename("mean.0.csv", "whole.csv")
    write_stack("in.tif", frames)
    assert "resuming after pair 19" in subpix(*words).log
    assert_same("mean.0.csv", "whole.csv")
    os.remove("mean.0.csv")
    frames[13, 30, 30] += 1
    write_stack("in.tif", frames)
    assert "cannot resume" in subpix(*words, status=2).log
    Path("mean.0.csv.state").write_bytes(b"cut")
    assert "start again" in subpix(*words).log


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "there is no output"),
        ("--statistics mean.xls", "no known format"),
        ("--statistics mean.csv -o out.csv --ensemble", "an ensemble gives one"),
        ("-o out.csv --plain-statistics", "add --statistics"),
        ("-o - --statistics -", "cannot share"),
        ("--statistics - --resume", "cannot be resumed"),
    ],
)
def test_bad_requests_for_statistics_are_named(words, cause):
    write_stack("in.tif", recording()[:4])
    assert cause in subpix("piv", "in.tif", *words.split(), status=2).log
    assert os.listdir() == ["in.tif"]
