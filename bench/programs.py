"""Starts the programs of a build, for the scripts that time them."""

import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Line = dict[str, Any]


@dataclass
class Programs:
    build: Path

    def backends(self) -> list[str]:
        """Those with a GPU, and then the CPU."""
        found = json.loads(subprocess.check_output([self.build / "subpix", "devices", "--json"]))
        with_gpu = [entry["backend"] for entry in found["devices"] if entry["type"] == "gpu"]
        return [*dict.fromkeys(with_gpu), "cpu"]

    def start(self, words: str, device: str, threads: int = 1) -> subprocess.Popen[bytes]:
        options = f"--device {device} --threads {threads if device == 'cpu' else 0}"
        command = [str(self.build / "subpix-bench"), *f"{words} {options} --rounds 5".split()]
        if words.endswith("--peers"):
            command.insert(command.index("--peers") + 1, sys.executable)
        return subprocess.Popen(command, stdout=subprocess.PIPE)

    def bench(self, words: str, device: str, threads: int = 1) -> Line:
        return finish(self.start(words, device, threads))

    def subpix(self, words: str) -> Line:
        """Time the command from outside, in the current folder."""
        start = time.perf_counter()
        process = subprocess.Popen([self.build / "subpix", *words.split()], stderr=subprocess.PIPE)
        assert process.stderr
        log = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(log)
        summary = re.search(r"(\d+) \w+ in .*limited by (.*)", log)
        return {
            "seconds": time.perf_counter() - start,
            "peak_mb": usage.ru_maxrss * 1024e-6,
            "jobs": summary and int(summary[1]),
            "limiter": summary and summary[2],
        }


def finish(process: subprocess.Popen[bytes]) -> Line:
    line: Line = json.loads(process.communicate()[0])
    return line
