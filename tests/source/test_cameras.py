"""Live runs, from the fake camera alone."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import xarray
from helpers import (
    BUILD,
    FOCUS_HEADER,
    HEADER,
    finish,
    read_csv,
    start,
    subpix,
    unsanitized,
    wait_until,
)
from PIL import ImageGrab

STAMPS = ",camera_frame,timestamp"
SMALL = "--camera-region", "0,0,128,64"


def live(method, *words, header, frames=40, **options):
    done = subpix(method, "camera:fake", "-o", "-", "--frames", f"0:{frames}", *words, **options)
    return read_csv(done.out, header + STAMPS), done.log


def counts(log):
    """All frames, whole, incomplete and dropped ones, and jobs that were passed over."""
    return [int(n) for n in re.findall(r"\d+", re.search("of the camera's.*", log)[0])]


def with_fault(fault):
    return {
        "LD_PRELOAD": BUILD / "libstand_in_camera.so",
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        "STAND_IN_FAULT": fault,
    }


def test_focus_follows_the_fake_stage(device):
    rows, log = live("focus", "--device", device, header=FOCUS_HEADER)
    assert np.allclose(rows["distance"], 40 + 20 * np.sin(np.pi * rows["frame"] / 16), 0, 0.1)
    assert rows["camera_frame"].tolist() == list(range(1, 41))
    assert (np.diff(rows["timestamp"]) > 0).all() and abs(rows["timestamp"][0] - time.time()) < 600
    assert counts(log) == [40, 40, 0, 0, 0]


@pytest.mark.parametrize("name", ["Mono8", "Mono10", "Mono16", "Mono12Packed", "Mono12p"])
def test_piv_in_every_pixel_format(name):
    words = "--camera-region", "0,0,132,96", "--camera-format", name
    rows, log = live("piv", *words, header=HEADER, frames=4)
    assert np.allclose(np.median([rows["u"], rows["v"]], 1), [3, -2], 0, 0.03)
    assert set(rows["pair"]) == {0, 1, 2} and name in log


def test_track_finds_its_bead_and_writes_stamps_to_netcdf():
    words = "--beads", "auto", "--camera-exposure", 500, "--camera-features", "GainRaw=3"
    subpix("track", "camera:fake", "-o", "live.nc", "--frames", "5:25", "--roi", 48, *words)
    with xarray.open_dataset("live.nc", decode_timedelta=False) as traces:
        assert np.allclose(traces.x[:, 0], 47.5 + 2 * np.cos(np.pi * traces.frame / 16), 0, 0.05)
        assert np.array_equal(traces.camera_frame, range(6, 26))
        assert (np.diff(traces.timestamp) > 0).all() and "500 us, gain 3" in traces.camera


@pytest.mark.parametrize(("fault", "lost"), [("damage", [2, 0]), ("silence", [0, 2])])
@pytest.mark.parametrize(
    ("pairs", "kept"), [("consecutive", [0, 1, 5, 6, 7, 8]), ("alternate", [0, 3, 4])]
)
def test_lost_frames_are_counted_and_never_bridged(fault, lost, pairs, kept):
    env = with_fault(f"{fault}:3:1:2")
    rows, log = live("piv", *SMALL, "--pairs", pairs, header=HEADER, frames=10, env=env, status=3)
    assert np.unique(rows["pair"]).tolist() == kept and counts(log) == [10, 8, *lost, 0]
    assert all(abs(np.median(rows["u"][rows["pair"] == pair]) - 3) < 0.1 for pair in kept)


@pytest.mark.parametrize("fault", ["silence", "damage"])
def test_a_camera_that_stops_answering_ends_the_run(fault):
    words = "focus", "camera:fake", "-o", "out.csv", "--camera-timeout", 1
    log = subpix(*words, env=with_fault(f"{fault}:7:1"), status=1).log
    assert "no whole frame for 1 s" in log and "--resume" not in log
    assert read_csv("out.csv", FOCUS_HEADER + STAMPS)["frame"].tolist() == list(range(7))


@pytest.mark.parametrize("keep", ["every", "newest"])
def test_a_reader_that_falls_behind(keep):
    """A pipe that is not read holds the run back, for longer than the camera may be silent."""
    words = "--keep", keep, "--camera-buffers", 1, "--camera-timeout", 0.7, "--frames", "0:150"
    process = start("piv", "camera:fake", "-o", "-", "--passes", 32, *words, bufsize=0)
    first = process.stdout.read(1).decode()
    time.sleep(1)
    finish(process, 3 if keep == "every" else 0)
    rows = read_csv(first + process.out, HEADER + STAMPS)
    total, whole, _, dropped, passed_over = counts(process.log)
    assert total == whole + dropped == 150 and np.percentile(abs(rows["u"] - 3), 90) < 0.2
    if keep == "newest":
        assert len(set(rows["pair"])) + passed_over == 149 and passed_over > 0
    else:
        assert dropped > 0 and passed_over == 0


@unsanitized
def test_ten_thousand_frames_leave_memory_flat():
    words = "--frames", "0:10000", "--camera-rate", 1000, "--camera-region", "0,0,256,32"
    process = start("focus", "camera:fake", "-o", "out.csv", "--keep", "newest", *words)
    sizes = []
    while process.poll() is None:
        sizes += re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        time.sleep(0.2)
    total, whole, _, dropped, passed_over = counts(finish(process, process.returncode).log)
    assert process.returncode == (3 if dropped else 0) and total == whole + dropped == 10000
    assert len(read_csv("out.csv", FOCUS_HEADER + STAMPS)) + passed_over == whole
    assert int(sizes[-2]) - int(sizes[len(sizes) // 4]) < 500


def test_each_line_is_flushed_and_a_signal_ends_the_run():
    process = start("focus", "camera:fake", "-o", "-", "--camera-rate", 10)
    assert process.stdout.readline().startswith(b"frame,")
    assert process.stdout.readline().startswith(b"0,")
    process.send_signal(signal.SIGINT)
    finish(process, 130)


def test_cameras_are_listed_and_opened_by_name():
    assert "camera:Fake_1" in subpix("devices", "--cameras").out
    assert len(subpix("focus", "camera:Fake_1", "-o", "-", "--frames", "0:2").out.split()) == 3
    assert "--cameras" in subpix("focus", "camera:absent", "-o", "-", status=2).log


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--camera-features", "Nonesuch=1"), "no feature Nonesuch"),
        (("--camera-features", "PixelFormat=RGB8"), "cannot be read as RGB8"),
        (("--camera-features", "GainAuto=Sometimes"), "cannot set a feature"),
        (("--camera-format", "BayerRG8"), "Mono12Packed"),
        (("--camera-region", "0,0,9000,100"), "that region"),
        (("--resume",), "cannot be resumed"),
        (("camera:fake",), "only input"),
        (("--show",), "cannot open a window"),
    ],
)
def test_bad_requests_are_named(monkeypatch, words, cause):
    for name in "DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER":
        monkeypatch.delenv(name, raising=False)
    assert cause in subpix("focus", "camera:fake", "-o", "out.csv", *words, status=2).log
    assert not list(Path().iterdir())


@pytest.fixture
def display():
    # Without -noreset the server restarts after each screenshot, and refuses a window meanwhile.
    words = "Xvfb -displayfd 1 -screen 0 900x800x24 -nolisten tcp -noreset".split()
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        yield {"DISPLAY": ":" + server.stdout.readline().decode().strip()}
        server.terminate()


@unsanitized
@pytest.mark.parametrize(("method", "channel"), [("focus", 2), ("piv", 1), ("track", 1)])
def test_the_window_shows_the_result_until_q(display, method, channel):
    words = "-o", "out.csv", "--show", "--keep", "newest", "--camera-rate", 20
    process = start(method, "camera:fake", *words, env=display)

    def shows_result():
        screen = ImageGrab.grab(xdisplay=display["DISPLAY"])
        screen.save("screen.png")
        pixels = np.asarray(screen).astype(int)
        return process.poll() is not None or (pixels[..., channel] > pixels[..., 0] + 80).sum() > 99

    wait_until(shows_result)
    subprocess.run(["xdotool", "mousemove", "99", "99", "key", "q"], env=os.environ | display)
    finish(process)
    assert len(Path("out.csv").read_text().splitlines()) > 1
