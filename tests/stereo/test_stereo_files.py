"""subpix stereo's inputs and outputs: recordings, masks, formats, resuming and shards."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
import xarray
from helpers import BUILD, subpix, write_folder, write_stack
from particle_helpers import MASKED, table
from scipy.io import loadmat
from stereo_helpers import (
    LEFT,
    RIGHT,
    SHEET,
    calibrate,
    errors_of,
    plate,
    record,
    sheet_found,
    stereo,
    swirl,
)

ALTERNATE = ["--pairs", "alternate"]
QUICK = ["--sheet", ",".join(map(str, SHEET)), *ALTERNATE]


def same(first, second):
    return all(
        np.array_equal(first[name], second[name], equal_nan=True) for name in first.dtype.names
    )


def test_the_sample_is_measured_as_its_truth_says():
    subpix("synth", "stereo", "-o", ".", "--width", 320, "--height", 256)
    for name, side in (("a", "left"), ("b", "right")):
        subpix("plate", f"{side}_plate.tif", "-o", f"{name}.yaml", "--spacing", 5, "--z", "-2,0,2")
    rows = stereo(inputs=["left.tif", "right.tif"])
    assert sheet_found(stereo.log) == pytest.approx([0.8, 0.01, -0.005], abs=0.02)
    truth = table(Path("truth.csv").read_text())
    true, own = (each[(each["x"] == 0) & (each["y"] == 0)] for each in (truth, rows))
    assert own["w"] == pytest.approx(true["w"], abs=0.015) and true["w"] == 0.3


@pytest.mark.slow
def test_the_benchmark_checks_its_answers():
    done = subpix("stereo", "--size", 384, "--rounds", 1, program=BUILD / "subpix-bench")
    assert 0 < json.loads(done.out)["error_mm"] < 0.01


def test_cameras_come_as_folders_or_channels():
    frames = record(pairs=3)
    stacks = stereo(*QUICK)
    assert set(stacks["pair"]) == {0, 1, 2}
    folders = [write_folder(name, own) for name, own in zip("ab", frames, strict=True)]
    assert same(stereo(*QUICK, inputs=folders), stacks)
    both = np.stack([*frames, frames[0]], 1)
    tifffile.imwrite("both.tif", both, imagej=True, metadata={"axes": "TCYX"})
    assert same(stereo(*QUICK, inputs=["both.tif"]), stacks)
    assert same(stereo(*QUICK, "--channels", "2,1", inputs=["both.tif"]), stacks)
    Path("b/3.tif").write_bytes(b"damaged")
    assert set(stereo(*ALTERNATE, inputs=folders, status=3)["pair"]) == {0, 2}


def test_recordings_out_of_step_are_refused():
    frames = record(pairs=3)
    write_stack("short.tif", frames[1][:4])
    stereo(inputs=["a.tif", "short.tif"], status=2)
    assert "6 in a.tif and 4 in short.tif" in stereo.log
    assert len(stereo(*QUICK, "--frames", "0:4", inputs=["a.tif", "short.tif"]))

    def timed(name, own, times):
        planes = {"DeltaT": list(times), "DeltaTUnit": ["s"] * 6}
        tifffile.imwrite(name, own, ome=True, metadata={"axes": "TYX", "Plane": planes})
        return name

    first = timed("a.ome.tif", frames[0], range(6))
    assert len(stereo(*QUICK, inputs=[first, timed("b.ome.tif", frames[1], range(50, 56))]))
    for times in ([0, 1, 3, 4, 5, 6], range(0, 12, 2)):
        stereo(*QUICK, inputs=[first, timed("b.ome.tif", frames[1], times)], status=2)
        assert "times differ" in stereo.log
    gaps = [[1, 2, 3, 4, 7, 8], [1, 2, 5, 6, 7, 8]]
    folders = [
        write_folder(name, own, [f"{k}.tif" for k in gap])
        for name, own, gap in zip("ab", frames, gaps, strict=True)
    ]
    stereo(inputs=folders, status=2)
    assert "out of step" in stereo.log


@pytest.mark.parametrize(
    "words, message",
    [
        (["--cameras", "a.yaml"], "two camera files"),
        (["--cameras", "a.yaml,none.yaml"], "cannot read none.yaml"),
        (["--cameras", "a.yaml,a.yaml", "--sheet", "plate"], "look along one line"),
        (["--cameras", "a.yaml,flat.yaml"], "flat.yaml was calibrated on one flat plane"),
        (["--cameras", "a.yaml,cut.yaml"], "cut.yaml has no row_correction"),
        (["--cameras", "a.yaml,later.yaml"], "format_version 2 is newer"),
        (["--cameras", "a.yaml,inches.yaml"], "units are mm and in"),
        (["--cameras", "a.yaml,wider.yaml"], "wider.yaml was calibrated for 321 x 288"),
        (["--sheet", "flat"], "give auto, plate or three numbers"),
        (["--scale", 2], "sets the scale"),
        (["--channels", "0,0.5"], "whole numbers"),
        (["a.tif"], "there are 3 inputs"),
    ],
)
def test_mistakes_are_refused_by_name(words, message):
    record()
    text = Path("b.yaml").read_text()
    Path("cut.yaml").write_text(text[: text.index("row_correction")])
    Path("later.yaml").write_text(text.replace("format_version: 1", "format_version: 2"))
    Path("inches.yaml").write_text(text.replace('"mm"', "in"))
    Path("wider.yaml").write_text(text.replace("[320,", "[321,"))
    if "flat.yaml" in message:
        calibrate("flat", [plate(RIGHT)])
    stereo(*words, status=2)
    assert message in stereo.log


def test_each_camera_has_its_own_masks():
    record(pairs=3)
    moving = np.zeros((3, *LEFT.shape), "u1")
    for pair, own in enumerate(moving):
        own[:, : 60 + 40 * pair] = 1
    top = np.zeros_like(moving)
    top[:, :70] = 1
    write_stack("moving.tif", moving), write_stack("top.tif", top), write_stack("still.tif", top[0])
    for first in ("top.tif", "still.tif"):
        rows = stereo(*ALTERNATE, "--mask", first, "--second-mask", "moving.tif")
        row = LEFT.project(rows["x"], rows["y"], SHEET[0])[1]
        column = RIGHT.project(rows["x"], rows["y"], SHEET[0])[0]
        depth = np.maximum(70 - row, 60 + 40 * rows["pair"] - column)
        assert (rows["flag"][depth > 4] == MASKED).all()
        assert np.mean(rows["flag"][depth < -12] == 0) > 0.85
        assert errors_of(rows).std() < 0.006


def test_each_camera_has_its_own_background():
    frames = record(pairs=3)
    stains = np.random.default_rng(0).random((2, *LEFT.shape)) ** 8 * 900
    for name, own, stain in zip("ab", frames, stains, strict=True):
        write_stack(f"{name}.tif", (own + stain).astype("f4"))
        write_stack(f"{name}_stain.tif", stain.astype("f4"))
    for words in (["min"], ["a_stain.tif", "--second-background", "b_stain.tif"]):
        rows = stereo(*ALTERNATE, "--background", *words)
        assert np.mean(rows["flag"] == 0) > 0.8 and errors_of(rows).std() < 0.008


def test_every_format_holds_w():
    record()
    units = ["--dt", 0.5, "--time-unit", "s", *QUICK]
    rows = stereo(*units)
    for ending in ("nc", "txt", "vec", "dat", "vtk", "mat"):
        stereo(*units, output=f"out.{ending}")
    with xarray.open_dataset("out.nc") as stored:
        assert np.allclose(stored.w.values.ravel(), rows["w"], equal_nan=True)
        assert (stored.w.units, stored.x.units, stored.residual.units) == ("mm/s", "mm", "pixel")
        assert stored.sheet_plane == "1.2,0.015,-0.01"
    assert np.nanmax(rows["w"]) == pytest.approx(0.5, abs=0.03)
    for up in (np.loadtxt("out.txt"), np.loadtxt("out.vec", delimiter=",", skiprows=1)):
        assert np.allclose(up[:, [1, -1]].T, [-rows["y"], -rows["w"]], atol=1e-3, equal_nan=True)
    assert np.allclose(loadmat("out.mat")["subpix_w"].ravel(), rows["w"], equal_nan=True)
    assert (
        '"w [mm/s]"' in Path("out.dat").read_text() and b"residual" in Path("out.vtk").read_bytes()
    )


def test_statistics_and_pictures():
    record(pairs=3)
    pictures = ["--plot", "w.png", "--plot-column", "w", "--report", "report.png"]
    stereo(*QUICK, "--statistics", "mean.csv", *pictures, output=None)
    mean = table(Path("mean.csv").read_text())
    assert np.nanstd(mean["w"] - swirl(mean["x"], mean["y"])[2]) < 0.005
    assert {"uw", "vw", "ww"} <= set(mean.dtype.names)
    assert all(Path(name).read_bytes().startswith(b"\x89PNG") for name in ("w.png", "report.png"))


@pytest.mark.variations
@pytest.mark.parametrize("ending", ["csv", "nc"])
def test_resuming_and_shards_give_the_unbroken_run(ending):
    frames = record(pairs=3)
    whole, cut, joined = (Path(f"{name}.{ending}") for name in ("whole", "cut", "joined"))

    def values(path):
        if ending == "csv":
            return path.read_text()
        with xarray.open_dataset(path) as stored:
            return stored.w.values.tobytes(), stored.trusted_vectors

    stereo(*ALTERNATE, output=whole)
    summary = stereo.log.splitlines()[-1]
    stereo(*ALTERNATE, output=cut)
    os.truncate(cut, cut.stat().st_size - 2000)
    stereo(*ALTERNATE, "--resume", output=cut)
    assert "resuming after pair 1" in stereo.log and summary in stereo.log
    assert values(cut) == values(whole)
    for shard in range(2):
        stereo(*ALTERNATE, "--shard", f"{shard}/2", output=f"part.{ending}")
    subpix("merge", f"part.{ending}", "-o", joined)
    assert values(joined) == values(whole)

    changed = frames[1].copy()
    changed[2, 77, 5] += 1
    write_stack("b.tif", changed)
    stereo(*QUICK[2:], "--resume", output=cut, status=2)
    write_stack("b.tif", frames[1])
    Path("b.yaml").write_text(Path("b.yaml").read_text() + "# edited\n")
    stereo(*ALTERNATE, "--resume", output=cut, status=2)
    assert "another second_camera file" in stereo.log
