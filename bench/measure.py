"""Run every workload on every back end beside its peers, and print a line of JSON for each figure.

Usage: measure.py BUILD [PART]..., in the Python that holds the peers. The parts are gpu, cpu,
settings, growth, starts, commands and python.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any

from commands import commands
from programs import Line, Programs, finish

Call = Callable[[], object]

ODD_SIZE, SMALL_SIZE = "--width 3838 --height 3710", "--width 512 --height 512"
ON_EVERY_DEVICE = ["floors", "piv", "dense", "stereo", "track", "shift", "focus"]
ON_A_GPU = [*ON_EVERY_DEVICE, f"shift {ODD_SIZE}", "align", "recording"]
ON_THE_CPU = [
    *ON_EVERY_DEVICE,
    f"align {SMALL_SIZE}",
    "align --width 2048 --height 2048 --patches 5,5",
]
SETTINGS = [
    "--passes 64,32,32",
    "--weighting gaussian",
    "--search 16,8",
    "--mask",
    "--high-pass 8",
    "--uncertainty",
    "--derivatives",
    "--passes 48,24",
    "--passes 96,48,24",
    "--passes 128,64,32",
    "--passes 64,32,16,16 --overlap 0.75",
    "--pageable",
    "--size 1024",
    "--size 256",
    "--size 256 --dense --passes 64,32,32",
]
TENFOLD_SIDE = 6476


Part = Callable[[Programs], Iterator[Line]]


def gpu(programs: Programs) -> Iterator[Line]:
    for device in programs.backends()[:-1]:
        for words in ON_A_GPU:
            yield programs.bench(f"{words} --peers", device)


def cpu(programs: Programs) -> Iterator[Line]:
    for words in ON_THE_CPU:
        yield programs.bench(f"{words} --peers", "cpu")


def settings(programs: Programs) -> Iterator[Line]:
    """PIV a step away from its workload. The CPU's runs go on beside those of the GPU."""
    for words in "", *SETTINGS:
        on_cpu = programs.start(f"stream {words}", "cpu")
        lines = [programs.bench(f"stream {words}", device) for device in programs.backends()[:-1]]
        for line in *lines, finish(on_cpu):
            yield line | {"workload": "setting", "options": words}


def growth(programs: Programs) -> Iterator[Line]:
    best, cores = programs.backends()[0], len(os.sched_getaffinity(0))
    for device in programs.backends():
        for side in 2048, TENFOLD_SIDE:
            yield programs.bench(f"piv --size {side}", device) | {"workload": "pixels"}
    for threads in (2**power for power in range(cores.bit_length())):
        yield programs.bench("piv", "cpu", threads) | {"workload": "threads"}
    apart = [programs.start("piv", "cpu") for _ in range(cores)]
    rate = sum(1e3 / finish(process)["resident"]["median_ms"] for process in apart)
    yield {"workload": "processes", "count": cores, "pairs_per_s": rate}
    yield programs.bench("memory" if best != "cpu" else "memory --size 256", best, cores)
    programs.subpix("synth piv -o large --width 5000 --height 5000")
    for words in "", "--dense":
        run = programs.subpix(f"piv large -o large.nc --force --device cpu {words}")
        yield run | {"workload": "large", "options": words}


def starts(programs: Programs) -> Iterator[Line]:
    """One small pair from start to exit, after a run that fills the kernel cache."""
    programs.subpix("synth piv -o small")
    for device in programs.backends():
        runs = [
            programs.subpix(f"piv small -o out.csv --force --device {device}") for _ in range(4)
        ]
        seconds = statistics.median(run["seconds"] for run in runs[1:])
        yield {"workload": "start", "device": device, "seconds": seconds}


def python(programs: Programs) -> Iterator[Line]:
    """What a call on a plan costs beyond the library's own submit and fetch on that plan."""
    sys.path.insert(0, str(programs.build / "python"))
    np = import_module("numpy")
    for device in dict.fromkeys([programs.backends()[0], "cpu"]):
        for side in (256,) if device == "cpu" else (256, 2048):
            frames = np.random.default_rng(0).integers(0, 256, (2, side, side), np.uint8)
            extras = {}
            for name, calls in call_pairs(device, *frames):
                rounds = [[seconds_in_a_loop(call) for call in calls] for _ in range(40)]
                ours, theirs = 1e6 * np.median(rounds, axis=2).T
                extras[name] = median_with_error(ours - theirs)
            yield {"workload": "python", "device": device, "size": side, "extra_us": extras}


def median_with_error(values: Any) -> tuple[float, float]:
    """The error is the standard one of a median, with the spread taken from the quartiles."""
    low, median, high = statistics.quantiles(values)
    return median, 0.93 * (high - low) / len(values) ** 0.5


def seconds_in_a_loop(call: Call) -> list[float]:
    times = [time.perf_counter()]
    for _ in range(10):
        call()
        times.append(time.perf_counter())
    return [end - start for start, end in pairwise(times)]


def call_pairs(device: str, first: Any, second: Any) -> Iterator[tuple[str, tuple[Call, Call]]]:
    """For each kind of plan, a call in Python and the same work with nothing around it."""
    package = import_module("subpix")
    lib, ffi = package._library.lib, package._library.ffi
    a, b = (package._images.Pixels(frame).view() for frame in (first, second))

    def queued(plan: Any) -> None:
        plan._method.submit(plan._handle, a, 0)
        plan._method.fetch(plan._handle, -1, plan._record)

    piv = package.Piv(passes=(64, 32), device=device)
    piv(first, second)
    yield "piv", (partial(piv, first, second), partial(lib.spx_piv_run, piv._piv, a, b, piv._field))
    track = package.Track([(64, 64), (160, 160)], follow=False, device=device)
    for name, plan in ("track", track), ("focus", package.Focus(device=device)):
        plan(first)
        yield name, (partial(plan, first), partial(queued, plan))
    shift, by = package.Shift(device=device), (1.5, 2.5)
    shift(first, by)
    in_c = partial(lib.spx_shift_run, shift._handle, a, ffi.new("double[]", by), 1, shift._fetched)
    yield "shift", (partial(shift, first, by), in_c)

    np, align = import_module("numpy"), package.Align(device=device)
    movie = np.array([np.roll(first, 3 * step, 0) for step in range(3)])
    align(movie)
    views = ffi.new("spx_image[]", [package._images.Pixels(frame).view()[0] for frame in movie])

    def aligned() -> None:
        lib.spx_align_reset(align._handle)
        lib.spx_align_run(align._handle, views, len(views), align._found)
        lib.spx_align_sum(align._handle, align._image)
        lib.spx_array_host(align._image.array, lib.SPX_READ, align._address)

    yield "align", (partial(align, movie), aligned)


def main(build: str, *names: str) -> None:
    programs = Programs(Path(build).resolve())
    parts: list[Part] = [gpu, cpu, settings, growth, starts, commands, python]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in parts:
            for line in part(programs) if part.__name__ in names or not names else ():
                print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
