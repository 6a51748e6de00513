"""Put what measure.py found into the manual: the tables of performance.md, and speed.svg.

Usage: report.py LINES.jsonl DOCS
"""

import json
import re
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

Line = dict[str, Any]

BACKENDS = {"cuda": "CUDA", "opencl": "OpenCL", "cpu": "CPU"}
JOBS = {
    "piv": "2048 x 2048 u8 pair, passes of 64 and 32 px",
    "dense": "the same pair with `--dense`",
    "stereo": "two cameras' 2048 x 2048 u8 pairs, default passes",
    "track": "1,024 u16 regions of 64 px, with z",
    "shift": "{width} x {height} f32 image",
    "align": "24 u8 frames of {width} x {height}",
    "patches": "24 u8 frames of {width} x {height}, aligned with 5 x 5 patches",
    "focus": "{width} x {height} u8 frame",
}
PEER_NAMES = {
    "openpiv": "OpenPIV",
    "openpiv_rust": "OpenPIV with openpiv-rust",
    "magtrack": "MagTrack",
    "scipy": "SciPy",
    "pytorch": "PyTorch",
    "relion": "RELION",
    "scikit_image": "scikit-image",
    "cufft_alone": "cuFFT's two transforms alone, by CuPy",
    "fftw_alone": "One FFTW transform alone, by pyFFTW",
    "forerunner": "Two full transforms, by {package}",
}


def figure(value: float, digits: int = 3) -> str:
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def backend_of(line: Line) -> str:
    return BACKENDS[line["device"].partition(":")[0]]


def ms(line: Line, name: str) -> str:
    return figure(line[name]["median_ms"]) if name in line else ""


def errors(found: Line) -> str:
    return ", ".join(figure(value, 2) for name, value in found.items() if "error" in name)


def table(header: str, rows: Iterator[list[str]]) -> str:
    cells = header.split("|")
    lines = [f"| {' | '.join(row)} |" for row in (cells, *rows)]
    return "\n".join([lines[0], "|---" * len(cells) + "|", *lines[1:]])


def comparable(line: Line) -> float:
    """Peers shift images that are on the GPU already. For all else they start on the host."""
    return float(line["resident" if line["workload"] == "shift" else "streamed"]["median_ms"])


def peer_ms(peer: Line) -> float:
    """Its fastest round, so that a busy host never counts for subpix."""
    return float(peer["fastest_ms" if "fastest_ms" in peer else "median_ms"])


def peer_name(line: Line, key: str) -> str:
    package = "SciPy" if backend_of(line) == "CPU" else "CuPy"
    return PEER_NAMES.get(key, key).format(package=package)


def workload_rows(lines: list[Line]) -> Iterator[list[str]]:
    last = ""
    for workload, job in JOBS.items():
        own = (line for line in lines if line["workload"] == workload)
        for line in sorted(
            own,
            key=lambda line: -line.get("width", 0) if workload == "align" else line.get("width", 0),
        ):
            title, backend = f"`{workload}`: {job.format(**line)}", backend_of(line)
            times = (
                ms(line, "streamed"),
                "" if backend == "CPU" else ms(line, "resident"),
                ms(line, "upload"),
            )
            yield [title * (title != last), backend, "**subpix**", *times, errors(line), ""]
            last = title
            for key, peer in line["peers"].items():
                if isinstance(peer, str):
                    yield ["", backend, f"{peer_name(line, key)}, {peer}", *[""] * 5]
                    continue
                taken = figure(peer_ms(peer))
                cells = ["", taken] if workload == "shift" and backend != "CPU" else [taken, ""]
                ratio = figure(peer_ms(peer) / comparable(line), 2)
                yield [
                    "",
                    backend,
                    f"{peer_name(line, key)} {peer['version']}",
                    *cells,
                    "",
                    errors(peer),
                    ratio,
                ]


def settings_table(lines: list[Line]) -> str:
    rows: dict[str, dict[str, Line]] = {}
    for line in (line for line in lines if line["workload"] == "setting"):
        rows.setdefault(line["options"], {})[backend_of(line)] = line
    backends = list(rows.get("", {}))
    cells = (
        [
            f"`{options}`" if options else "None",
            *(ms(row[backend], "streamed") for backend in backends),
            errors(row[backends[0]]),
        ]
        for options, row in rows.items()
    )
    return table("|".join(["Options", *(f"{name}, ms" for name in backends), "Error"]), cells)


def other_rows(lines: list[Line]) -> Iterator[list[str]]:
    def of(workload: str) -> list[Line]:
        return [line for line in lines if line["workload"] == workload]

    for line in of("floors"):
        found = f"memory {figure(line['memory_gb_per_s'])} GB/s"
        if "launch" in line:
            found += f"; upload {figure(line['upload_gb_per_s'])} GB/s"
            found += f"; a launch and its wait {ms(line, 'launch')} ms"
        yield [f"Floors, {backend_of(line)}", found]
    for line in of("focus"):
        slow = figure(line["latency_99th_ms"])
        yield [
            f"One `focus` frame alone, {backend_of(line)}",
            f"{ms(line, 'latency')} ms; 99th percentile {slow} ms",
        ]
    for line in of("recording"):
        rate, ratio = figure(line["pairs_per_s"]), figure(line["whole_over_slowest_stage"])
        yield [
            f"`piv` from cached files to NetCDF, {backend_of(line)}",
            f"{rate} pairs/s, {ratio} times its slowest stage",
        ]
    for small, large in zip(of("pixels")[::2], of("pixels")[1::2], strict=True):
        yield [
            f"`piv` on ten times the pixels, {backend_of(small)}",
            f"{figure(comparable(large) / comparable(small))} times the time",
        ]
    for line in of("memory"):
        few, many = (figure(line[f"peak_mb_at_{count}_frames"]) for count in (1000, 10000))
        yield [
            f"Peak memory over 1,000 and 10,000 files, {backend_of(line)}",
            f"{few} and {many} MB",
        ]
    for line in of("large"):
        yield [
            f"Peak memory for a 25-megapixel pair, CPU {line['options']}".strip(),
            f"{figure(line['peak_mb'])} MB",
        ]
    if starts := of("start"):
        times = (f"{backend_of(line)} {figure(line['seconds'], 2)} s" for line in starts)
        yield ["One small pair, from start to exit", ", ".join(times)]
    if threads := of("threads"):
        gains = (figure(comparable(threads[0]) / comparable(line)) for line in threads[1:])
        counts = ", ".join(figure(line["threads"]) for line in threads[1:])
        yield [f"`piv` on {counts} threads", f"{', '.join(gains)} times one"]
        for line in of("processes"):
            gain = figure(line["pairs_per_s"] * comparable(threads[0]) / 1e3)
            yield [
                f"`piv` in {line['count']} processes at once, which share nothing",
                f"{gain} times one",
            ]
    for line in of("python"):
        extras = (
            f"`{name}` {value:.0f} ± {max(error, 1):.0f}"
            for name, (value, error) in line["extra_us"].items()
        )
        yield [
            f"A Python call on a {line['size']} px plan, {backend_of(line)}",
            f"microseconds more than in C: {', '.join(extras)}",
        ]


def command_rows(lines: list[Line]) -> Iterator[list[str]]:
    for line in lines:
        if line["workload"] == "command":
            yield [
                f"`{line['of']}`",
                f"{line['jobs']:,}",
                figure(line["start_s"], 2),
                figure(line["each_ms"]),
                f"{figure(line['floor_ms'])}, {line['floor']}",
                line["limiter"],
            ]


def hardware(lines: list[Line]) -> str:
    names = (
        f"- {backend_of(line)}: {line['name']} ({line['driver']})"
        for line in lines
        if "name" in line
    )
    return "\n".join(dict.fromkeys(names))


def draw(lines: list[Line], path: Path) -> None:
    """A bar for each workload and processor, against its fastest peer that does the whole job."""
    bars = {}
    for workload in JOBS:
        for line in (line for line in lines if line["workload"] == workload):
            whole = {
                key: peer
                for key, peer in line["peers"].items()
                if "alone" not in key and not isinstance(peer, str)
            }
            if whole:
                key = min(whole, key=lambda key: peer_ms(whole[key]))
                size = f" {line['width']} x {line['height']}" if workload == "shift" else ""
                label = f"{workload}{size}, {backend_of(line)}: {peer_name(line, key)}"
                bars[label] = peer_ms(whole[key]) / comparable(line)
    pyplot: Any = import_module("matplotlib.pyplot")
    pyplot.rcParams |= {
        "svg.fonttype": "none",
        "svg.hashsalt": "subpix",
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    chart, axes = pyplot.subplots(figsize=(8, 0.3 * len(bars) + 0.7), layout="constrained")
    colours = ["#4477aa" if "CPU" in label else "#228833" for label in bars]
    drawn = axes.barh(list(bars), [ratio - 1 for ratio in bars.values()], left=1, color=colours)
    axes.bar_label(drawn, [figure(ratio, 2) for ratio in bars.values()], padding=3)
    axes.set(xscale="log", xlabel="the fastest peer's time over subpix's")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    chart.savefig(path, metadata={"Date": None, "Creator": None, "Format": None, "Type": None})


def main(measured: str, docs: str) -> None:
    lines = [json.loads(line) for line in Path(measured).read_text().splitlines()]
    parts = {
        "hardware": hardware(lines),
        "workloads": table(
            "Job|Device|Program|Streamed, ms|Resident, ms|Upload alone, ms|Error|Times subpix's",
            workload_rows(lines),
        ),
        "settings": settings_table(lines),
        "others": table("What|Figure", other_rows(lines)),
        "commands": table(
            "Command|Jobs|Start, s|Each job, ms|Floor, ms|Limited by", command_rows(lines)
        ),
    }
    page = Path(docs, "performance.md")
    marked = re.compile(r"<!-- (\w+) -->.*?<!-- end -->", re.DOTALL)
    page.write_text(
        marked.sub(
            lambda own: f"<!-- {own[1]} -->\n{parts[own[1]]}\n<!-- end -->", page.read_text()
        )
    )
    draw(lines, Path(docs, "speed.svg"))


if __name__ == "__main__":
    main(*sys.argv[1:])
