"""What subpix align reads and writes, for one movie and for many."""

import os
import resource
import shlex
from pathlib import Path

import mrcfile
import numpy as np
import pytest
import tifffile
import xarray
from helpers import pgm, read_csv, subpix, write_stack
from movie_helpers import DRIFT_HEADER, align, drift_of, drifting, wander
from PIL import Image

DRIFT = wander(5)
FRAMES = drifting(DRIFT)


@pytest.mark.parametrize(
    ("words", "size"),
    [
        ((), 0.8),
        (("--bin", 2), 1.6),
        (("--pixel-size", 1.5), 1.5),
        (("--scale", 0.2, "--length-unit", "nm", "--bin", 2), 4),
    ],
)
def test_mrc_files_are_valid_and_have_the_pixel_size(words, size):
    mrcfile.write("in.mrcs", FRAMES, voxel_size=0.8)
    subpix("align", "in.mrcs", "-o", "sum.mrc", "--aligned", "all.mrcs", *words)
    for path, frames in ("sum.mrc", 1), ("all.mrcs", 5):
        with mrcfile.open(path) as stack:
            assert mrcfile.validate(path) and stack.header.nz == frames
            assert np.allclose([stack.voxel_size.x, stack.voxel_size.y], size)


def test_drift_as_netcdf_in_physical_units():
    write_stack("in.tif", FRAMES)
    words = "--scale", 0.5, "--length-unit", "um", "--frames", "1:", "--plot", "plot.png"
    subpix("align", "in.tif", "-o", "sum.tif", "--drift", "drift.nc", *words)
    with xarray.open_dataset("drift.nc") as drift:
        assert drift.frame.values.tolist() == [1, 2, 3, 4] and drift.dx.units == "um"
        assert np.allclose(drift.dy, (DRIFT[1:, 1] - DRIFT[1, 1]) / 2, atol=0.01)
        assert drift.attrs["b_factor"] == "100" and "not the correction" in drift.axis_convention
    assert np.asarray(Image.open("plot.png")).std() > 20


def test_star_holds_the_correction_from_frame_1():
    frames = FRAMES.copy()
    frames[3] = 0
    write_stack("my movie.tif", frames)
    subpix("align", "my movie.tif", "-o", "sum.mrc", "--drift", "drift.star", "--bin", 2)
    general, shifts = Path("drift.star").read_text().split("data_global_shift")
    words = shlex.split(general)
    values = dict(zip(words[1::2], words[2::2], strict=True))
    assert words[0] == "data_general" and values["_rlnMicrographMovieName"] == "my movie.tif"
    assert [values["_rlnImageSize" + axis] for axis in "XYZ"] == ["128", "96", "5"]
    wanted = np.c_[1:6, DRIFT * (-1, 1)]  # RELION counts the rows of a TIFF from the last
    wanted[3, 1:] = -9999
    assert np.allclose(np.loadtxt(shifts.splitlines()[6:]), wanted, 0, 0.02)


@pytest.mark.parametrize("chunk", [0, 2, 5])
def test_a_pipe_of_unknown_length(chunk):
    rows = align("-", "--chunk", chunk, feed=b"".join(map(pgm, FRAMES.astype("u2"))))
    assert np.allclose(drift_of(rows), DRIFT, 0, 0.02)


def test_each_file_is_a_movie_and_resuming_passes_over_the_finished():
    Path("movies").mkdir()
    write_stack("movies/a.tif", FRAMES)
    mrcfile.write("movies/b.mrcs", drifting(-DRIFT[:4], (64, 80)))
    Path("movies/c.tif").write_text("not yet copied")
    write_stack("movies/d.tif", np.where(np.arange(5)[:, None, None] == 1, np.inf, FRAMES))
    write_stack("movies/e.tif", FRAMES)
    words = "align", "movies", "--each", "-o", "out/sums", "--drift", "drift", "--chunk", 3
    words += "--aligned", "stacks", "--plot", "plots"
    log = subpix(*words, status=3).log
    assert "c.tif" in log and "d.tif: frame 1" in log and "3 movies" in log
    assert np.allclose(drift_of(read_csv("drift/b.csv", DRIFT_HEADER)), -DRIFT[:4], 0, 0.03)
    assert mrcfile.read("stacks/b_aligned.mrcs").shape == (4, 64, 80)
    assert np.array_equal(*(tifffile.imread(f"out/sums/{name}.tif") for name in "ae"))
    assert sorted(path.stem for path in Path("plots").iterdir()) == ["a", "b", "e"]

    assert "exists" in subpix(*words, status=2).log
    assert "bin '1', not '2'" in subpix(*words, "--resume", "--bin", 2, status=2).log
    written = Path("out/sums/a.tif").stat().st_mtime_ns
    for name in "cd":
        write_stack(f"movies/{name}.tif", FRAMES)
    assert "2 movies" in subpix(*words, "--resume").log
    assert Path("out/sums/a.tif").stat().st_mtime_ns == written
    assert "complete already" in subpix(*words, "--resume").log


def test_sums_that_are_written_beside_the_next_movie_are_its_own():
    Path("movies").mkdir()
    for index, name in enumerate("abcd"):
        frames = FRAMES + 100 * index
        write_stack(f"movies/{name}.tif", frames * (np.inf if name == "c" else 1))
    words = "align", "movies", "--each", "--image-format", "mrc", "-o"
    assert "3 movies" in subpix(*words, "sums", status=3).log
    for name in "abd":
        subpix("align", f"movies/{name}.tif", "-o", f"{name}.mrc")
        assert np.array_equal(mrcfile.read(f"sums/{name}.mrc"), mrcfile.read(f"{name}.mrc"))
    assert "complete already" in subpix(*words, "sums", "--resume", status=3).log

    limits = [(resource.RLIMIT_FSIZE, FRAMES[0].size * 2)]
    assert "cannot write" in subpix(*words, "full", status=1, limits=limits).log
    assert not [path for path in Path("full").iterdir() if path.suffix != ".yaml"]


def test_a_mosaic_in_a_series_is_skipped():
    Path("movies").mkdir()
    frames = drifting(DRIFT[:3], (256, 256))
    write_stack("movies/a.tif", frames)
    write_stack("movies/b.tif", frames * np.tile([[0.3, 1], [1, 0.5]], (128, 128)))
    assert (
        "b.tif is a colour camera"
        in subpix("align", "movies", "--each", "-o", "sums", status=3).log
    )
    assert [path.name for path in Path("sums").glob("*.tif")] == ["a.tif"]


def test_movies_of_one_name_are_refused():
    write_stack("a.tif", FRAMES)
    mrcfile.write("a.mrc", FRAMES)
    assert "share" in subpix("align", "a.tif", "a.mrc", "--each", "-o", "out", status=2).log


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--gain", "turned.tif"), "96 x 128 px, but 128 x 96"),
        (("--dark", "in.tif"), "not a single image"),
        (("--gain", "turned.tif", "--aligned", "turned.tif"), "is also the"),
        (("--aligned", "sum.tif"), "is also the"),
        (("--aligned", "all.png"), "no known format"),
        (("--drift", "drift.txt"), ".star"),
        (("--dose", 1), "pixel_size"),
        (("--bin", 1.03), "the nearest is 1.05"),
        (("--patches", 5), "two numbers"),
        (("--patches", "9,9"), "ask for fewer"),
        (("--local", "local.csv"), "--patches"),
        (("--frames", "4:"), "under 2 frames"),
    ],
)
def test_bad_requests_lose_nothing(words, cause):
    write_stack("in.tif", FRAMES)
    write_stack("turned.tif", FRAMES[0].T)
    Path("sum.tif").write_text("precious")
    assert cause in subpix("align", "in.tif", "-o", "sum.tif", "--force", *words, status=2).log
    assert Path("sum.tif").read_text() == "precious" and len(list(Path().iterdir())) == 3


def test_a_gain_whose_header_claims_more_frames(reference):
    path = reference / "data" / "mrc" / "test.seq.gain.mrc"
    gain = np.fromfile(path, "f4", offset=1024).reshape(128, 256)
    rows = align(drifting(DRIFT, gain.shape) / gain, "--gain", path)
    assert np.allclose(drift_of(rows), DRIFT, 0, 0.02) and "32766" in align.log


def test_a_table_of_a_later_run_that_did_not_end_is_written_again():
    words = "align", write_stack("in.tif", drifting(wander(4))), "-o", "sum.tif", "--drift", "d.csv"
    subpix(*words)
    whole = Path("d.csv").read_text()
    Path("d.csv").write_text(whole[: whole.index("\n2,") + 1])
    os.utime("sum.tif", (0, 0))
    subpix(*words, "--resume")
    assert Path("d.csv").read_text() == whole


@pytest.mark.parametrize("has_sum", [False, True])
@pytest.mark.parametrize(
    ("option", "name"),
    [("--drift", "d.csv"), ("--drift", "d.star"), ("--aligned", "raw.tif"), ("--plot", "p.png")],
)
def test_resuming_replaces_no_file_of_another_origin(option, name, has_sum):
    words = "align", write_stack("in.tif", FRAMES), "-o", "sum.tif"
    Path(name).write_text("precious")
    if has_sum:
        subpix(*words)
    assert name in subpix(*words, option, name, "--resume", status=2).log
    assert Path(name).read_text() == "precious"
    subpix(*words, option, name, "--resume", "--force")
    assert Path(name).read_bytes() != b"precious"


@pytest.mark.parametrize("table", ["d.csv", "d.nc", "d.star"])
def test_resuming_replaces_what_a_stopped_run_left(table):
    words = "align", write_stack("in.tif", FRAMES), "-o", "sum.tif", "--drift", table
    words += "--aligned", "all.tif", "--plot", "p.png"
    subpix(*words)
    Path("sum.tif").unlink()
    subpix(*words, "--resume")
    assert "complete already" in subpix(*words, "--resume").log


@pytest.mark.parametrize("option", ["--gain", "--dark"])
def test_each_keeps_its_calibration(option):
    Path("out").mkdir()
    kept = Path(write_stack("out/a.tif", np.ones_like(FRAMES[0]))).read_bytes()
    words = write_stack("a.tif", FRAMES), "--each", "-o", "./out", option, "out/a.tif", "--force"
    assert f"also the {option[2:]} file" in subpix("align", *words, status=2).log
    assert Path("out/a.tif").read_bytes() == kept


def test_each_writes_no_two_outputs_to_one_file():
    movies = [write_stack(name, FRAMES) for name in ("a.tif", "a_aligned.tif")]
    words = "--each", "-o", "out", "--aligned", "out/.", "--force"
    assert "out/a_aligned.tif" in subpix("align", *movies, *words, status=2).log
    assert not list(Path("out").iterdir())
