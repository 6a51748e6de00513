"""Time whole commands from outside, beside their floors, and print a line of JSON for each.

Usage: commands.py BUILD [ROW]..., in a Python with NumPy, SciPy and Pillow. ROWS has their names.
Each command runs on a few and on many copies of an input in the page cache, and the difference
leaves out its start.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import counting_movie
from programs import Line, Programs

LARGEST_DRIFT_ERROR = 0.3  # px
CPU_SHARE = 200  # the CPU gets so many times fewer copies


def particles(programs: Programs, ending: str = "tif") -> list[str]:
    if not Path("piv").exists():
        programs.subpix("synth piv -o piv --width 2048 --height 2048")
    return [f"piv/frame_{side}.{ending}" for side in "ab"]


def saved_again(programs: Programs, ending: str, **options: str) -> list[str]:
    for plain, name in zip(particles(programs), particles(programs, ending), strict=True):
        import_module("PIL.Image").open(plain).save(name, **options)
    return particles(programs, ending)


def particles_as_png(programs: Programs) -> list[str]:
    return saved_again(programs, "png")


def particles_with_lzw(programs: Programs) -> list[str]:
    return saved_again(programs, "lzw.tif", compression="tiff_lzw")


def beads(programs: Programs) -> list[str]:
    programs.subpix("synth beads -o beads --beads 64 --frames 100")
    programs.subpix(
        "zlut beads/stack.tif --z-file beads/heights.csv --beads beads/beads.csv -o table.nc"
    )
    return ["beads/recording.tif"]


def floats(programs: Programs) -> list[str]:
    programs.subpix("synth piv -o tall --width 2048 --height 3072")
    programs.subpix("convert tall/frame_a.tif -o floats.tif")
    return ["floats.tif"]


def counts(_: Programs) -> list[str]:
    counting_movie.write_counting_movie(Path("counts.tif"))
    return ["counts.tif"]


def doubled_images(programs: Programs) -> list[str]:
    programs.subpix("synth focus -o focus --width 2448 --height 2048 --blur 2")
    return ["focus/frames.tif"]


@dataclass
class Row:
    words: str  # its outputs are in the folder `out`
    make_input: Callable[[Programs], list[str]]
    copies: tuple[int, int]
    frames: int = 1  # of a job
    copies_output: bool = False  # its floor is then copying the file, and else decoding


FLOW = "piv --pairs alternate"
PAIRS = f"{FLOW} --passes 64,32"
SUMMARIES = "--statistics out/mean.nc --report out/report.png"
BEADS = "track -o out/a.nc --beads beads/beads.csv --zlut table.nc"
MOVIES = "align --each -o out --drift out/drift"
ROWS = {
    "piv": Row(f"{PAIRS} -o out/a.nc", particles, (100, 5000), 2),
    "piv_csv": Row(f"{PAIRS} -o out/a.csv", particles, (100, 2000), 2),
    "piv_statistics": Row(f"{PAIRS} {SUMMARIES}", particles, (100, 2000), 2),
    "piv_png": Row(f"{PAIRS} -o out/a.nc", particles_as_png, (100, 600), 2),
    "piv_lzw": Row(f"{PAIRS} -o out/a.nc", particles_with_lzw, (100, 1500), 2),
    "dense": Row(f"{FLOW} --dense -o out/a.nc", particles, (10, 200), 2),
    "track": Row(f"{BEADS} --no-follow", beads, (1, 400)),
    "track_following": Row(BEADS, beads, (1, 150)),
    "shift": Row("shift -o out/a.mrcs --by 5.3,-7.6", floats, (10, 80), copies_output=True),
    "align": Row(MOVIES, counts, (3, 15), counting_movie.FRAMES),
    "align_patches": Row(f"{MOVIES} --patches 7,5", counts, (3, 13), counting_movie.FRAMES),
    "focus": Row("focus -o out/a.nc", doubled_images, (1, 400)),
}


def linked(files: list[str], copies: int) -> str:
    folder = tempfile.mkdtemp(prefix="in", dir=".")
    for index, path in enumerate(files * copies):
        os.link(path, f"{folder}/{index}{Path(path).suffix}")
    return os.path.basename(folder)


def run_afresh(programs: Programs, words: str) -> Line:
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    return programs.subpix(words)


def floor_of(programs: Programs, row: Row, folder: str, jobs: int) -> Line:
    if row.copies_output:
        start = time.perf_counter()
        subprocess.run(["cp", "--reflink=never", "out/a.mrcs", "out/copy"], check=True)
        return {"floor": "copying the file", "floor_ms": 1e3 * (time.perf_counter() - start) / jobs}
    words = [str(programs.build / "subpix-bench"), "decoding", "--folder", folder, "--rounds", "3"]
    frame = json.loads(subprocess.check_output(words))["frame"]
    return {"floor": "decoding on all cores", "floor_ms": row.frames * frame["median_ms"]}


def check_drifts() -> Line:
    errors = [counting_movie.drift_error(table) for table in Path("out/drift").glob("*.csv")]
    if not all(error < LARGEST_DRIFT_ERROR for error in errors):
        raise RuntimeError(f"the drifts are wrong, by {errors} px")
    return {"error_px": max(errors)} if errors else {}


def commands(programs: Programs, names: Iterable[str] = ROWS) -> Iterator[Line]:
    device = programs.backends()[0]
    inputs: dict[object, list[str]] = {}
    for name in names:
        row = ROWS[name]
        if row.make_input not in inputs:
            inputs[row.make_input] = row.make_input(programs)
        copies = row.copies if device != "cpu" else (1, max(row.copies[1] // CPU_SHARE, 2))
        folders = [linked(inputs[row.make_input], count) for count in (1, *copies)]
        _, few, many = (  # the first fills the caches
            run_afresh(programs, f"{row.words} --device {device} {folder}") for folder in folders
        )
        each = (many["seconds"] - few["seconds"]) / (many["jobs"] - few["jobs"])
        figures = {"start_s": few["seconds"] - few["jobs"] * each, "each_ms": 1e3 * each}
        figures |= check_drifts() | floor_of(programs, row, folders[1], many["jobs"])
        yield {"workload": "command", "of": name, "device": device} | figures | many


def main(build: str, *names: str) -> None:
    if unknown := set(names) - set(ROWS):
        sys.exit(f"there is no row {min(unknown)}; the rows are {', '.join(ROWS)}")
    programs = Programs(Path(build).resolve())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for line in commands(programs, names or ROWS):
            print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
