"""The manual's commands run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import BUILD

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WITH_COMMANDS = [page for page in PAGES if BLOCK.search(page.read_text())]


@pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.stem)
@pytest.mark.slow
def test_a_pages_commands_run(page):
    Path("build").symlink_to(BUILD)
    env = os.environ | {"PATH": f"{BUILD}:{os.environ['PATH']}", "PYTHONPATH": f"{BUILD}/python"}
    blocks = BLOCK.findall(page.read_text())
    for language, words in ("sh", ["bash", "-euo", "pipefail"]), ("python", [sys.executable]):
        script = "".join(text for kind, text in blocks if kind == language)
        subprocess.run([*words, "-c", script], env=env, check=True, stdin=subprocess.DEVNULL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w ]", "", text).lower().replace(" ", "-") for text in headings
            ]
