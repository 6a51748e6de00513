"""One pair through the command: options, units, plots and refusals."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
import tifffile
from helpers import BUILD, measure, moving_frames, read_csv, subpix, write_stack
from PIL import Image


@pytest.fixture
def pair():
    first, second = moving_frames(3)[1:]
    return write_stack("a.tif", first), write_stack("b.tif", second)


def test_a_generated_pair_gives_its_truth_and_a_plot(device):
    subpix("synth", "piv", "-o", "new/sample")
    done = subpix("piv", "new/sample", "-o", "out.csv", "--plot", "out.png", "--device", device)
    rows, truth = read_csv("out.csv"), np.loadtxt("new/sample/truth.csv", delimiter=",", skiprows=1)
    assert np.array_equal(np.c_[rows["x"], rows["y"]], truth[:, :2])
    assert np.sqrt(np.mean((np.c_[rows["u"], rows["v"]] - truth[:, 2:]) ** 2)) < 0.06
    assert not rows["flag"].any() and rows["correlation"].min() > 0.5
    assert f"measuring on {device}" in done.log and "pairs/s" in done.log
    assert len(Image.open("out.png").getcolors(1 << 24)) > 200
    assert "--force" in subpix("synth", "piv", "-o", "new/sample", status=2).log


def test_two_files_and_a_two_page_tiff_agree(pair):
    rows = measure(*pair)
    assert np.array_equal(rows, measure(write_stack("both.tif", moving_frames(3)[1:])))
    assert np.allclose(rows["u"], 2, atol=0.05) and np.allclose(rows["v"], 0, atol=0.05)
    assert (rows["x"][0], rows["y"][0], rows["x"][1], rows["y"][1]) == (15.5, 15.5, 31.5, 15.5)


def test_scale_applies_to_positions_and_motion_and_dt_to_motion(pair):
    plain, scaled = measure(*pair), measure(*pair, "--scale=2.5e-7", "--dt", "0.002")
    for name, factor in [("x", 2.5e-7), ("y", 2.5e-7), ("u", 1.25e-4), ("v", 1.25e-4)]:
        assert np.allclose(scaled[name], plain[name] * factor, rtol=2e-6, atol=0)
    assert np.array_equal(scaled["peak_ratio"], plain["peak_ratio"])


def test_the_plot_marks_flagged_vectors():
    def red_pixels(name):
        subpix("piv", write_stack(f"{name}.tif", frames), "-o", "-", "--plot", f"{name}.png")
        red, green, _ = np.asarray(Image.open(f"{name}.png"), int).transpose(2, 0, 1)
        return np.sum((red > 200) & (green < 60))

    frames = moving_frames(2, (256, 256))
    clean = red_pixels("clean")
    for corner in 48, 112, 176:
        patch = np.s_[corner : corner + 32, corner : corner + 32]
        frames[1][patch] = np.roll(frames[0][patch], (-5, -6), (0, 1))
    assert red_pixels("spoilt") > clean + 100


def test_blank_frames_are_a_result_without_numbers():
    stack = write_stack("blank.tif", np.full((2, 64, 64), 9, np.uint8))
    rows = measure(stack, "--plot", "p.png", status=3)
    assert (rows["flag"] == 4).all() and np.isnan(rows["u"]).all() and Path("p.png").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("a.tif missing.tif", "missing.tif: No such file"),
        ("a.tif cut.tif", "cut.tif"),
        ("empty.png a.tif", "empty.png: it is empty"),
        ("a.tif text.tif", "text.tif: it is in none of the formats"),
        ("a.tif small.tif", "small.tif: its size is 50 x 40"),
        ("small.tif small.tif", "larger than the image"),
        ("a.tif", "too few frames"),
        ("", "no input"),
        ("a.tif b.tif --frames 1:", "too few frames"),
        ("a.tif b.tif --frames 2:1", "END above FIRST"),
        ("a.tif b.tif --passes 64,7", "from 8 to 256"),
        ("a.tif b.tif --passes 64,,32", "passes"),
        ("a.tif b.tif --overlap 50", "0 to 0.95"),
        ("a.tif b.tif --overlap 0,5", "decimal point"),
        ("a.tif b.tif --dt -1", "dt cannot be '-1'"),
        ("a.tif b.tif --scale nan", "scale"),
        ("a.tif b.tif --scale 0", "scale"),
        ("a.tif b.tif --threads -2", "threads"),
        ("a.tif b.tif --length-unit mm", "scale"),
        ("a.tif b.tif --overlab 0.5", "nearest is 'overlap'"),
        ("a.tif b.tif -x", "-x is not an option"),
        ("a.tif b.tif --gap", "--gap needs a value"),
        ("a.tif b.tif --device tpu", "not a device"),
        ("a.tif b.tif --plot out.pdf", ".png"),
        ("a.tif b.tif --plot nowhere/out.png", "nowhere"),
        ("a.tif b.tif -o nowhere/out.csv", "nowhere"),
        ("a.tif b.tif -o out.xlsx", "end it in .csv"),
        ("a.tif b.tif -o - --resume", "cannot be resumed"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(pair, words, cause):
    Path("cut.tif").write_bytes(Path("b.tif").read_bytes()[:3000])
    Path("empty.png").touch()
    Path("text.tif").write_text("not an image")
    write_stack("small.tif", np.zeros((40, 50), np.uint8))
    before = set(os.listdir())
    done = subpix("piv", "-o", "out.csv", "--plot", "out.png", *words.split(), status=2)
    assert cause in done.log.splitlines()[-1]
    assert set(os.listdir()) == before


@pytest.mark.parametrize("name", ["out.csv", "out.nc", "out.png"])
def test_an_output_is_replaced_only_by_force_and_only_by_a_result(pair, name):
    words = ("-o", "other.csv", "--plot", name) if name.endswith("png") else ("-o", name)
    Path(name).write_bytes(b"precious" * 10000)
    assert "--force" in subpix("piv", *pair, *words, status=2).log
    Path("cut.tif").write_bytes(Path("b.tif").read_bytes()[:-9])
    subpix("piv", "a.tif", "cut.tif", *words, "--force", status=2)
    assert Path(name).read_bytes() == b"precious" * 10000
    subpix("piv", *pair, *words, "--force")
    assert b"precious" not in Path(name).read_bytes()


def test_an_input_is_never_an_output(pair):
    Image.fromarray(tifffile.imread("b.tif")).save("b.png")
    os.link("a.tif", "linked.csv")
    before = [Path(name).read_bytes() for name in ("a.tif", "b.png")]
    for words in (
        ["piv", "-o", "linked.csv"],
        ["piv", "-o", "out.csv", "--plot", "./b.png"],
        ["convert", "-o", "a.tif"],
    ):
        assert "also the input" in subpix(*words, "a.tif", "b.png", "--force", status=2).log
    assert before == [Path(name).read_bytes() for name in ("a.tif", "b.png")]


def test_names_may_look_like_options_or_formats(pair):
    os.rename("a.tif", "-%s%n $(x).tif")
    done = subpix("piv", "-o", "%s.csv", "--quiet", "--", "-%s%n $(x).tif", "b.tif")
    assert done.log == "" and len(read_csv("%s.csv")) == 20


def test_help_and_version():
    assert re.fullmatch(r"subpix \d+\.\d+\.\d+\n", subpix("--version").out)
    for command in ("piv", "convert", "synth", "devices", "cache"):
        assert command in subpix("--help").out
        assert subpix(command, "--help").out.startswith(f"Usage: subpix {command}")
    assert "[64,32,32]" in subpix("piv", "--help").out
    assert "Usage" in subpix(status=2).log and "not a command" in subpix("fly", status=2).log


def test_the_example_measures_its_pair(device):
    done = subpix(program=BUILD / "example-piv_pair", env={"SUBPIX_DEVICE": device})
    assert re.match(rf"{device}\S* measured \(3\.2\d, -1\.[45]\d\) px with flag 0", done.out)


@pytest.mark.parametrize("workload", ["piv", "recording"])
def test_the_benchmark_checks_its_answers(workload):
    words = workload, "--size", 256, "--rounds", 1, "--folder", "."
    report = json.loads(subpix(*words, program=BUILD / "subpix-bench").out)
    assert report["workload"] == workload and 0 < report["error_px"] < 0.25
    assert os.listdir() == []
