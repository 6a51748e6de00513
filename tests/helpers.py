"""Running the command, making its input and reading its output."""

import contextlib
import functools
import io
import json
import os
import pty
import resource
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile

BUILD = Path(os.environ.get("SUBPIX_BUILD", Path(__file__).parents[1] / "build")).resolve()
SUBPIX = BUILD / "subpix"
EMULATOR = os.environ.get("SUBPIX_EMULATOR", "").split()  # of a build for another processor
HEADER = "pair,x,y,u,v,flag,correlation,peak_ratio"
FOCUS_HEADER = "frame,distance,score,defocus,flag"
PATIENCE = 600

unsanitized = pytest.mark.skipif(
    bool(os.environ.get("SUBPIX_SANITIZED")), reason="a sanitizer changes how memory is used"
)


def start(*words, env=None, limits=(), program=SUBPIX, **streams):
    def set_limits():
        for kind, value in limits:
            resource.setrlimit(kind, (value, value))

    return subprocess.Popen(
        [*EMULATOR, program, *map(str, words)],
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        preexec_fn=set_limits if limits else None,
        **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        | streams,
    )


def finish(process, status=0, feed=None):
    """Wait for the command, check its exit status, and give it `out` and `log` as text."""
    out, log = process.communicate(feed, timeout=PATIENCE)
    process.out, process.log = ((text or b"").decode(errors="replace") for text in (out, log))
    assert process.returncode in np.atleast_1d(status), process.log
    return process


def subpix(*words, status=0, feed=None, **options):
    return finish(start(*words, **options), status, feed)


def on_terminal(*words, typed=b"", feed=None):
    """Return the exit status and what a terminal showed. `feed` writes to a piped input."""
    ours, theirs = pty.openpty()
    process = start(*words, stdin=subprocess.PIPE if feed else theirs, stderr=theirs)
    os.close(theirs)
    os.write(ours, typed)
    if feed:
        feed(process.stdin)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    return process.wait(PATIENCE), shown.decode()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@functools.cache
def available_backends():
    return {entry["backend"] for entry in json.loads(subpix("devices", "--json").out)["devices"]}


def under_oclgrind(*words):
    """Run the command on a simulated GPU, which must find no race or stray access."""
    runtime = next(Path("/usr/lib").glob("oclgrind/liboclgrind-rt.so"), None)
    if not runtime:
        pytest.skip("oclgrind is not installed")
    env = {
        "SUBPIX_OPENCL_RUNTIME": runtime,
        "SUBPIX_CACHE_ENABLE": 0,
        "OCLGRIND_DATA_RACES": 1,
        "OCLGRIND_CHECK_API": 0,
        "OCLGRIND_LOG": "oclgrind.log",
    }
    done = subpix(*words, "--device", "opencl", env=env)
    assert "Oclgrind" in done.log and Path("oclgrind.log").read_text() == ""
    return done


def read_csv(source, header=HEADER):
    text = source if "\n" in str(source) else Path(source).read_text()
    assert text.startswith(header + "\n") and text.endswith("\n")
    columns = [(name, float) for name in header.split(",")]
    return np.loadtxt(io.StringIO(text), columns, delimiter=",", skiprows=1, ndmin=1)


def measure(*words, **options):
    return read_csv(subpix("piv", *words, "-o", "-", **options).out)


def focus(frames, *words, **options):
    source = frames if isinstance(frames, str) else write_stack("frames.tif", frames)
    return read_csv(subpix("focus", source, "-o", "-", *words, **options).out, FOCUS_HEADER)


def shifts_by_pair(rows):
    return {int(k): round(np.median(rows["u"][rows["pair"] == k])) for k in np.unique(rows["pair"])}


def moving_frames(count, shape=(80, 96)):
    """A texture that moves right by 1, 2, 3, 1, 2, 3... px, so a result shows which frames met."""
    noise = np.random.default_rng(1).random(shape) ** 6
    texture = sum(np.roll(noise, (y, x), (0, 1)) for y in (0, 1) for x in (0, 1))
    texture = (texture * 250 / texture.max()).astype(np.uint8)
    return np.stack([np.roll(texture, position(k), 1) for k in range(count)])


def position(frame):
    return 6 * (frame // 3) + (0, 1, 3)[frame % 3]


def pgm(frame):
    height, width = frame.shape
    header = b"P5\n%d %d\n%d\n" % (width, height, np.iinfo(frame.dtype).max)
    return header + frame.astype(frame.dtype.newbyteorder(">")).tobytes()


def write_stack(path, frames):
    tifffile.imwrite(path, np.asarray(frames), photometric="minisblack")
    return path


def write_folder(folder, frames, names=None):
    Path(folder).mkdir()
    for index, frame in enumerate(frames):
        write_stack(Path(folder, names[index] if names else f"{index}.tif"), frame)
    return folder


def converted(*inputs, status=0, **options):
    """The frames as the command reads them, and its log."""
    done = subpix("convert", *inputs, "-o", "as_read.tif", "--force", status=status, **options)
    with tifffile.TiffFile("as_read.tif") as stack:
        return np.stack([page.asarray() for page in stack.pages]), done.log
