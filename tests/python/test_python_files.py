"""The Python functions on files, by way of the command's driver."""

import inspect
import json
import logging
import os
import pickle
import pydoc
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import subpix as spx
import tifffile
import xarray as xr
import yaml
from helpers import BUILD, available_backends, moving_frames, subpix, write_folder, write_stack
from python_helpers import UNITS, assert_same, run_python, words_of
from stereo_helpers import LEFT, PLANES, RIGHT, SPACING, calibrate, plate, sheet_images

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def leaves_no_temporary_files(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert not list(folder.iterdir())


def write_video(path, frames):
    size = f"{frames.shape[2]}x{frames.shape[1]}"
    line = f"ffmpeg -v error -f rawvideo -pix_fmt gray -s {size} -r 20 -i - -c:v ffv1 {path}"
    subprocess.run(line.split(), input=frames.tobytes(), check=True)
    return path


def test_every_kind_of_input_gives_the_commands_fields(device):
    frames, options = moving_frames(5), {"passes": 32, "device": device, "gap": 2, **UNITS}
    subpix("piv", write_folder("in", frames), "-o", "out.nc", *words_of(options))
    assert_same(spx.piv("in", **options), "out.nc")
    wanted = xr.load_dataset("out.nc").u
    for inputs in (
        [sorted(Path("in").iterdir())],
        [spx.open("in")],
        [frames],
        [iter(frames)],
        [write_stack("-start.tif", frames[:2]), *frames[2:]],
        [write_video("in.mkv", frames)],
    ):
        assert np.array_equal(spx.piv(*inputs, **options).u, wanted)


def test_two_images_give_one_field_however_they_come():
    frames, mask = moving_frames(2), np.indices((80, 96))[1] < 30
    a, b = write_stack("a.tif", frames[0]), write_stack("b.tif", frames[1])
    wanted = spx.piv(*frames, mask=mask)
    for field in (
        spx.piv(a, Path(b), mask=mask),
        spx.piv(*frames, mask=write_stack("mask.tif", mask.astype("u1"))),
        spx.piv(*frames, mask=~mask, mask_keeps=True),
        spx.piv(a, b, mask="polygon 0,0 29,0 29,79 0,79"),
    ):
        for name in "x", "y", "u", "flag":
            np.testing.assert_array_equal(getattr(field, name), getattr(wanted, name), strict=True)
    assert spx.piv(moving_frames(4), ensemble=True).u.shape == wanted.u.shape


def test_settings_files_outputs_statistics_and_plots():
    write_folder("in", moving_frames(6))
    Path("own.yaml").write_text(spx.settings("piv", passes=[32, 16], roi=(0, 0, 64, 64), scale=2))
    words = "--config own.yaml --roi none --frames 1:5 --statistics mean.nc".split()
    subpix("piv", "in", "-o", "out.nc", *words)
    options = {"config": "own.yaml", "roi": None, "frames": (1, 5)}
    field = spx.piv("in", statistics=True, **options)
    assert_same(field, "out.nc", but=["statistics_file"])
    assert_same(
        spx.Statistics(field.statistics.layout, field.statistics.columns, 0),
        "mean.nc",
        but=["statistics_file"],
    )
    alone = spx.piv("in", statistics=True, output=False, **options)
    assert np.array_equal(alone.uu, field.statistics.uu) and alone.u.ndim == 2
    assert field.plot().has_data() and field.statistics.plot().has_data()

    kept = spx.piv("in", output="ours.nc", plot="ours.png", **options)
    assert "peak_ratio" in repr(kept) and "u" not in vars(kept), "a column is read when asked for"
    assert_same(pickle.loads(pickle.dumps(kept)), "out.nc")
    assert Path("ours.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(spx.ArgumentError, match="exists"):
        spx.piv("in", output="ours.nc")
    spx.piv("in", output="ours.nc", force=True)
    assert np.array_equal(kept.v, field.v), "a result outlasts the replacing of its file"

    for shard in "0/2", "1/2":
        assert spx.piv("in", output="part.csv", shard=shard, **options) is None
    spx.merge("part.csv")
    assert len(Path("part.csv").read_text().splitlines()) == 1 + field.u.size


def test_beads_from_files_to_forces():
    spx.synth("beads", output="s", frames=300)
    table = spx.zlut("s/stack.tif", "s/heights.csv", "s/beads.csv", z_unit="um", output="table.nc")
    heights = np.loadtxt("s/heights.csv", skiprows=1)
    places = np.loadtxt("s/beads.csv", delimiter=",", skiprows=1)
    mixed = spx.zlut("s/stack.tif", heights, beads=places)
    assert np.array_equal(mixed.profile, table.profile, equal_nan=True) and table.z_unit == "um"

    options = {"beads": "auto", "reference": 0, **UNITS}
    subpix("track", "s/recording.tif", "-o", "traces.nc", "--zlut", "table.nc", *words_of(options))
    traces = spx.track("s/recording.tif", zlut=table, **options)
    assert_same(traces, "traces.nc", but=["zlut", "zlut_checksum"])
    assert spx.find_beads("s/recording.tif").shape == (3, 2) and traces.plot().has_data()

    options = {"z_surface": 0, "bead_radius": 0.5, "exposure": 0.02}
    subpix("force", "traces.nc", "-o", "forces.nc", *words_of(options))
    for forces in (
        spx.force("traces.nc", **options),
        spx.force(traces, **options),
        spx.force(traces, plot="forces.png", **options | {"z_surface": [0, 0, 0]}),
    ):
        assert np.allclose(forces.force_pN, xr.load_dataset("forces.nc").force_pN, equal_nan=True)
        assert forces.plot().has_data()
    halves = [(0, 150), (150, 300)]
    ours, theirs = (spx.force(own, plateaus=halves, **options) for own in (traces, "traces.nc"))
    assert np.allclose(ours.variance, theirs.variance, equal_nan=True) and theirs.plot().has_data()


def test_movies_and_focus_from_files():
    spx.synth("movie", output=".", width=128, height=96, counts=500)
    movie = tifffile.imread("movie.tif")
    found, wanted = spx.align("movie.tif"), spx.align(movie)
    assert np.array_equal(found.dx, wanted.dx) and np.array_equal(found.sum, wanted.sum)
    by = -np.c_[found.dx, found.dy]
    assert np.allclose(spx.shift("movie.tif", by), spx.shift(movie, by), atol=0.01)
    assert np.array_equal(spx.shift(movie, by=(2, 0), output="m.mrc")[3, :, 2:], movie[3, :, :-2])
    both = np.stack([movie, 2 * movie], 1).astype("f4")
    tifffile.imwrite("two.tif", both, imagej=True, metadata={"axes": "TCYX"})
    sums = spx.align(spx.open("two.tif", channel=1)).to_xarray()["sum"]
    assert sums.dims == ("channel", "y", "x") and np.allclose(sums[1], 2 * sums[0], rtol=1e-3)

    spx.synth("focus", output=".", force=True)
    line = spx.calibrate("stack.tif", "heights.csv", z_unit="µm", output="line.yaml")
    assert line == yaml.safe_load(Path("line.yaml").read_text())
    subpix("focus", "frames.tif", "--calibration", "line.yaml", "-o", "out.nc")
    assert_same(
        spx.focus("frames.tif", calibration=line),
        "out.nc",
        but=["calibration", "calibration_checksum"],
    )
    from_array = spx.focus(tifffile.imread("frames.tif"), calibration="line.yaml")
    assert_same(from_array, "out.nc", but=["inputs", "input_dates", "input_fingerprints"])


def test_a_plate_gives_the_commands_camera():
    images = [plate(LEFT, z) for z in PLANES]
    calibrate("left", images)
    camera = spx.plate(images, spacing=SPACING, z=PLANES)
    assert camera == yaml.safe_load(Path("left.yaml").read_text())


@pytest.mark.slow
def test_stereo_gives_the_commands_fields():
    cameras = [
        spx.plate([plate(own, z) for z in PLANES], spacing=SPACING, z=PLANES, output=f"{k}.yaml")
        for k, own in enumerate((LEFT, RIGHT))
    ]
    frames = np.array(sheet_images((LEFT, RIGHT), pairs=2))
    left, right = write_folder("left", frames[0]), write_folder("right", frames[1])
    subpix(
        "stereo", left, right, "--cameras", "0.yaml,1.yaml", "--pairs", "alternate", "-o", "out.nc"
    )
    field = spx.stereo(left, right, cameras=["0.yaml", Path("1.yaml")], pairs="alternate")
    assert_same(field, "out.nc")
    assert np.nanmax(field.w) > 0.2 and field.plot().has_data()
    tifffile.imwrite(
        "both.tif", frames[::-1].swapaxes(0, 1), imagej=True, metadata={"axes": "TCYX"}
    )
    for inputs in frames, [spx.open("both.tif", channel=own) for own in (1, 0)]:
        found = spx.stereo(*inputs, cameras=cameras, pairs="alternate", statistics=True)
        assert np.array_equal(found.w, field.w, equal_nan=True) and found.statistics.ww.ndim == 2
    with pytest.raises(spx.ArgumentError, match="one folder"):
        spx.stereo(["left/0.tif", "left/1.tif"], cameras=cameras)
    flat = spx.piv(*frames[0, :2], camera=cameras[0])
    assert flat.layout.units["x"] == "mm" and flat.u.ndim == 2


def test_a_camera_is_measured_until_it_is_stopped(request):
    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, former))
    found = spx.focus("camera:fake", frames=(0, 3)).to_xarray()
    assert found.timestamp.dims == ("frame",) and np.isfinite(found.distance).all()

    def interrupt(done, total):
        assert total is None
        if done:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        spx.focus("camera:fake", output="kept.nc", progress=interrupt)
    spx.synth("piv", output=".")  # which waits for its turn
    assert len(xr.load_dataset("kept.nc").frame) > 0


def test_progress_is_told_and_shown(monkeypatch, capsys):
    frames, told = moving_frames(6), []
    spx.piv(frames, progress=lambda *state: told.append(state))
    spx.track(frames, progress=lambda *state: told.append(state))
    assert (5, 5) in told and told[-1] == (6, 6)
    monkeypatch.setattr("subpix._waiting.BAR_DELAY_SECONDS", 0)
    spx.piv(frames)
    assert capsys.readouterr().err == "", "there is no terminal"
    spx.piv(frames, progress=True)
    assert "pair/s" in capsys.readouterr().err


def test_frames_may_be_given_by_name():
    frames = moving_frames(3, (128, 128))
    assert len(spx.align(frames=frames).dx) == len(spx.focus(frames=frames).distance) == 3
    assert (
        spx.track(frames=frames).x.shape
        == (3, 1)
        == spx.shift(images=frames, by=(1, 0))[:, :1, 0].shape
    )
    assert np.array_equal(spx.locate(write_stack("in.tif", frames)).flag, spx.locate(frames).flag)


@pytest.mark.slow
def test_the_cache_is_listed_and_cleared(monkeypatch):
    if "opencl" not in available_backends():
        pytest.skip("there is no opencl device")
    monkeypatch.setenv("SUBPIX_CACHE_DIR", os.path.abspath("kernels"))
    subpix(
        "shift",
        write_stack("in.tif", moving_frames(1)),
        "--by=1,0",
        "-o",
        "out.tif",
        "--device=opencl",
    )
    entries = spx.cache()
    assert entries and entries == spx.cache("clear") and not spx.cache()


def test_threads_may_run_at_once():
    stacks = [moving_frames(6)[k : k + 2] for k in range(3)] * 2
    with ThreadPoolExecutor(3) as pool:
        found = [round(np.median(field.u)) for field in pool.map(spx.piv, stacks)]
    assert found == [1, 2, 3] * 2


def test_a_damaged_frame_is_skipped_with_a_warning(caplog):
    write_folder("in", moving_frames(5))
    Path("in/4.tif").write_bytes(b"II*\0")
    with caplog.at_level(logging.WARNING, "subpix"):
        assert spx.piv("in").layout.axes["pair"].tolist() == [0, 1, 2] and "4.tif" in caplog.text
    with pytest.raises(spx.InputError, match="4.tif"):
        spx.open("in")[4]


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda: spx.piv("absent"), spx.InputError, "absent"),
        (lambda: spx.piv("in.tif", pases=32), spx.ArgumentError, "nearest is 'passes'"),
        (lambda: spx.piv("in.tif", frames=2), spx.ArgumentError, "first, end"),
        (lambda: spx.piv("in.tif", resume=True), spx.ArgumentError, "name that as output"),
        (lambda: spx.piv("in.tif", mask=np.ones((4, 4))), spx.InputError, "mask is 4 x 4"),
        (lambda: spx.piv("in.tif", output="no/out.nc"), spx.Error, "no/"),
        (lambda: spx.piv("in.tif\0"), spx.ArgumentError, "NUL"),
        (lambda: spx.piv(Path().glob("*.tif")), spx.ArgumentError, "sorted list"),
        (lambda: spx.piv(None), spx.ArgumentError, "neither frames"),
        (lambda: spx.piv("in.tif", print_config=True), spx.ArgumentError, "settings"),
        (lambda: spx.settings(""), spx.ArgumentError, "not a command"),
        (lambda: spx.piv([]), spx.ArgumentError, "no frames"),
        (lambda: spx.piv(*np.ones((2, 80, 96, 3))), spx.ArgumentError, "colour"),
        (lambda: spx.piv(spx.open("in.tif", group=2), "in.tif"), spx.ArgumentError, "group=2"),
        (lambda: spx.track("in.tif", [1, 2, 3]), spx.ArgumentError, "rows of x,y"),
        (lambda: spx.track("in.tif", "auto", beads="auto.csv"), spx.ArgumentError, "twice"),
        (lambda: spx.open("in.tif", channel=1), spx.ArgumentError, "channel"),
        (lambda: spx.open("camera:fake"), spx.Error, "camera"),
        (lambda: spx.open("in.tif")[4], IndexError, "no frame 4"),
        (lambda: spx.settings("piv", mask=np.ones((4, 4))), spx.ArgumentError, "save it"),
    ],
)
def test_bad_requests_raise(call, kind, cause):
    write_stack("in.tif", moving_frames(4))
    with pytest.raises(kind, match=cause):
        call()


@pytest.mark.parametrize("is_video", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_recording_is_indexed_like_its_frames(is_video):
    frames = moving_frames(7, (16, 24))
    write = write_video if is_video else write_stack
    ending = "mkv" if is_video else "tif"
    recording = spx.open(write(f"a.{ending}", frames[:3]), write(f"b.{ending}", frames[3:]))
    assert (recording.shape, recording.dtype) == (frames.shape, frames.dtype)
    os.chdir("..")
    keys = np.s_[5, -7, 3, 4, ::-2, 1:1, [6, 0, 6], (2, 3), (..., 4), (..., 1, 2, 3), None]
    more = np.s_[([1, 2], [3, 4]), (slice(1, 3), [3, 4], 5), (slice(4), 2), frames[:, 0, 0] > 9]
    for key in keys + more[: 1 if is_video else None]:
        np.testing.assert_array_equal(recording[key], frames[key], strict=True)
    assert np.array_equal(pickle.loads(pickle.dumps(recording)), frames)
    assert np.allclose(recording.times[:3], [0, 0.05, 0.1] if is_video else np.nan, equal_nan=True)


def test_a_recording_has_what_its_file_states():
    frames = moving_frames(6).reshape(3, 2, 80, 96)
    stated = {"axes": "TCYX", "finterval": 0.25, "unit": "um"}
    tifffile.imwrite("in.tif", frames, imagej=True, resolution=(2, 2), metadata=stated)
    assert spx.info("in.tif") == json.loads(subpix("info", "in.tif", "--json").out)
    with spx.open("in.tif", channel=1) as recording:
        assert np.array_equal(list(recording), frames[:, 1])
    assert recording.times.tolist() == [0, 0.25, 0.5] and recording.pixel_size == 0.5
    assert spx.piv(recording, scale="auto", dt="auto").layout.units["u"] == "um/s"


def test_a_keyword_without_effect_is_refused_for_arrays_too():
    frames = np.zeros((3, 64, 64), np.uint8)
    with pytest.raises(spx.ArgumentError, match="scale has no effect"):
        spx.calibrate(frames, [0, 1, 2], scale=3)
    with pytest.raises(spx.ArgumentError, match="dt has no effect"):
        spx.focus(frames, dt=2)


def test_the_keywords_are_the_commands_options():
    written = run_python((ROOT / "python/tools/write_keywords.py").read_text()).stdout
    assert written == (ROOT / "python/subpix/_keywords.py").read_text(), "run make keywords"
    assert "how much of a window the next one covers [0.5]" in pydoc.render_doc(spx.piv)
    assert {"zlut", "channel", "config"} < set(inspect.signature(spx.track).parameters)


@pytest.mark.slow
def test_a_type_checker_knows_the_keywords():
    Path("mine.py").write_text(
        "import subpix\n"
        "subpix.piv('run', passes=(64, 32), dt='auto', frames=(0, 9)).u.mean()\n"
        "subpix.piv('run', pases=32)\n"
        "subpix.track('run', method='best')\n"
    )
    words = sys.executable, "-m", "mypy", "--follow-imports=silent", "mine.py"
    env = os.environ | {"MYPYPATH": str(BUILD / "python")}
    lines = subprocess.run(words, env=env, capture_output=True, text=True).stdout.splitlines()
    assert [line[:9] for line in lines if ": error" in line] == ["mine.py:3", "mine.py:4"]


def test_without_the_file_libraries_arrays_are_still_measured():
    absent = shutil.ignore_patterns("libsubpix-*", "caller.h")
    shutil.copytree(BUILD / "python", "bare", ignore=absent)
    spx.synth("beads", output=".", frames=2, beads=1)
    spx.zlut("stack.tif", "heights.csv", output="table.nc")
    code = """if True:
        import subpix, subpix_native, tifffile
        frames = tifffile.imread("recording.tif")
        print(subpix.track(frames, zlut="table.nc").flag.sum(), subpix.piv(*frames).u.ndim)
        print(subpix_native.main())
        subpix.piv("recording.tif")"""
    done = run_python(code, "bare")
    assert done.stdout.split() == ["0", "2", "2"]
    assert "ArgumentError" in done.stderr and done.stderr.count("libtiff-dev") == 2
