"""The kernel cache, on each driver that compiles."""

import os
import resource
import shutil
import stat
import time
from pathlib import Path

import pytest
from helpers import BUILD, finish, moving_frames, start, subpix, write_stack

CACHE = Path("cache")
PROGRAMS = 5  # that one pass needs
MONTH = 30 * 86400


@pytest.fixture
def job(device, monkeypatch):
    if device == "cpu":
        pytest.skip("the CPU path compiles nothing")
    monkeypatch.setenv("SUBPIX_CACHE_DIR", str(CACHE.absolute()))
    monkeypatch.setenv("SUBPIX_DEBUG", "1")
    stack = write_stack("in.tif", moving_frames(2))
    return "piv", stack, "-o", "-", "--passes", 16, "--device", device


def entries(folder=CACHE):
    return sorted(folder.glob("*.kernel"))


def compilations(done):
    return done.log.count("compiled a program")


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def test_a_second_run_compiles_nothing_and_other_options_do(job):
    first, second = subpix(*job), subpix(*job)
    assert (compilations(first), compilations(second)) == (PROGRAMS, 0) and first.out == second.out
    assert compilations(subpix(*job, "--passes", 32)) == 1
    listing = subpix("cache", "list").out
    assert (
        "-DWINDOW_WIDTH=16" in listing
        and "-DWINDOW_WIDTH=32" in listing
        and f"{PROGRAMS + 1} entries" in listing
    )
    assert all(stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in [CACHE, *CACHE.iterdir()])


def test_a_damaged_entry_is_rebuilt(job):
    wanted = subpix(*job).out
    one, other, *_ = entries()
    whole = one.read_bytes()
    flipped = whole[:-40] + bytes([whole[-40] ^ 1]) + whole[-39:]
    for content in (b"", whole[:20], whole[:-1], flipped, other.read_bytes()):
        one.write_bytes(content)
        assert ("  damaged\n" in subpix("cache", "list").out) == (content != other.read_bytes())
        done = subpix(*job)
        assert compilations(done) == 1 and done.out == wanted
    assert compilations(subpix(*job)) == 0


def test_an_entry_that_the_driver_rejects_is_replaced(job):
    wanted = subpix(*job).out
    entry = entries()[0]
    body = b"\0".join(entry.read_bytes()[16:].split(b"\0", 4)[:4]) + b"\0" + b"no binary" * 99
    checksum = 0xCBF29CE484222325
    for byte in body:
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    entry.write_bytes(b"SPXKERN1" + checksum.to_bytes(8, "little") + body)
    done = subpix(*job)
    assert "rejects" in done.log and compilations(done) == 1 and done.out == wanted
    assert compilations(subpix(*job)) == 0


def test_an_entry_that_others_could_write_is_not_trusted(job):
    subpix(*job)
    entries()[0].chmod(0o666)
    assert compilations(subpix(*job)) == 1


@pytest.mark.parametrize("locking", [1, 0])
def test_eight_processes_start_on_an_empty_cache(job, locking):
    wanted = subpix(*job, env={"SUBPIX_CACHE_ENABLE": 0}).out
    assert not CACHE.exists()
    processes = [start(*job, env={"SUBPIX_CACHE_LOCK_ENABLE": locking}) for _ in range(8)]
    assert [finish(process).out for process in processes] == [wanted] * 8
    assert len(entries()) == len(os.listdir(CACHE)) == PROGRAMS
    assert compilations(subpix(*job)) == 0


def test_the_switches(job):
    assert compilations(subpix(*job, env={"SUBPIX_CACHE_WRITE": "false"})) == PROGRAMS
    assert not CACHE.exists()
    subpix(*job)
    assert compilations(subpix(*job, env={"SUBPIX_CACHE_WRITE": "false"})) == 0
    assert compilations(subpix(*job, env={"SUBPIX_CACHE_ENABLE": "0"})) == PROGRAMS


def test_a_folder_that_cannot_be_written_costs_only_time(job):
    wanted = subpix(*job).out
    for folder in ("in.tif/below", "/proc/read-only"):
        assert subpix(*job, env={"SUBPIX_CACHE_DIR": folder}).out == wanted


def test_a_full_folder_costs_only_time():
    """The stand-in, because a real compiler needs room of its own."""
    library = BUILD / "libstand_in_cuda.so"
    env = {
        "SUBPIX_CUDA_RUNTIME": library,
        "SUBPIX_NVRTC_RUNTIME": library,
        "SUBPIX_CACHE_DIR": CACHE,
    }
    words = "piv", write_stack("in.tif", moving_frames(2)), "-o", "-", "--device", "cuda"
    subpix(*words, env=env, limits=[(resource.RLIMIT_FSIZE, 1000)], status=3)  # it computes nothing
    assert os.listdir(CACHE) == []


def test_the_default_folder_follows_xdg():
    def folder(**env):
        return subpix("cache", "list", env={"SUBPIX_CACHE_DIR": "", **env}).out.split()[-1]

    assert folder(XDG_CACHE_HOME="/no/xdg") == "/no/xdg/subpix"
    assert folder(XDG_CACHE_HOME="", HOME="/no/home") == "/no/home/.cache/subpix"


def test_cleaning_removes_the_least_used_and_never_a_strangers_file(job):
    CACHE.mkdir()
    Path("thesis").write_text("mine")
    strangers = {"notes.txt", "subpix-results.kernel", "subpix-0123456789abcdef.kernel.bak"}
    old, recent, part = (CACHE / f"subpix-{digit * 16}.kernel" for digit in "123")
    part = part.with_suffix(".part.abcdef")
    for path in (old, recent, part, *(CACHE / name for name in strangers)):
        path.write_bytes(bytes(12_000_000))
        age(path, 60 if path == recent else MONTH)
    (CACHE / f"subpix-{'4' * 16}.kernel").symlink_to(Path("thesis").absolute())
    strangers.add(f"subpix-{'4' * 16}.kernel")

    subpix(*job, env={"SUBPIX_CACHE_LIMIT_MB": 20, "SUBPIX_CACHE_CLEANUP": 0})
    assert old.exists() and part.exists()
    subpix(*job, "--passes", 32, env={"SUBPIX_CACHE_LIMIT_MB": 20})
    assert recent.exists() and not old.exists() and not part.exists()
    assert f"removed {PROGRAMS + 2} entries" in subpix("cache", "clear").out
    assert set(os.listdir(CACHE)) == strangers and Path("thesis").read_text() == "mine"
    shutil.rmtree(CACHE)
    assert "removed 0" in subpix("cache", "clear").out


def test_another_driver_has_its_own_entries_and_stale_ones_go(job):
    if job[-1] != "opencl":
        pytest.skip("only the OpenCL stand-in can change its driver's version")

    def run_with(driver):
        runtime = BUILD / "libstand_in_opencl.so"
        return subpix(*job, env={"SUBPIX_OPENCL_RUNTIME": runtime, "STAND_IN_DRIVER": driver})

    run_with("1.0")
    stale, used, *_ = entries()
    age(stale, MONTH)
    assert compilations(run_with("2.0")) == PROGRAMS
    assert used.exists() and not stale.exists()
