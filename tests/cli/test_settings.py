"""Settings files."""

import os
from pathlib import Path

import pytest
import yaml
from helpers import measure, moving_frames, subpix, write_stack

CLEAN = "passes: [32, 16]\noverlap: 0.75\nscale: 2\nlength_unit: µm\n"


def printed(*words, status=0):
    done = subpix("piv", "--print-config", *words, status=status)
    return done.log if status else done.out


def test_printed_settings_read_back():
    text = printed(
        *("--passes=32,16", "--overlap=.3", "--frames", "10:50", "--dt", "1e-7", "--gap", 2),
        *("--time-unit", '"µ: #\\%s', "--length-unit", "null", "--device", "opencl::gpu:"),
    )
    Path("all.yaml").write_text(text)
    assert printed("--config", "all.yaml") == text
    settings = yaml.safe_load(text)
    assert settings["passes"] == [32, 16] and settings["frames"] == "10:50"
    assert settings["time_unit"] == '"µ: #\\%s' and os.listdir() == ["all.yaml"]


def test_an_option_beats_the_file_wherever_it_stands():
    Path("a.yaml").write_text(CLEAN)
    stack = write_stack("in.tif", moving_frames(2))
    rows = measure("--overlap", 0, stack, "--config", "a.yaml")
    assert rows["x"][:2].tolist() == [15, 47]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"# my settings\n---\n{CLEAN}\n\n...\n".encode(),
        CLEAN.replace("[32, 16]", "32, 16").replace("_", "-").rstrip().encode(),
        CLEAN.replace(" [32, 16]", "\n  - 32\n  - 16").replace("scale", "Scale").encode(),
        CLEAN.replace("0.75", "'0.75'  # dense").encode() + b"dt:\n",
    ],
)
def test_files_as_people_save_them(content):
    Path("clean.yaml").write_text(CLEAN)
    Path("saved.yaml").write_bytes(content)
    assert printed("--config", "saved.yaml") == printed("--config", "clean.yaml") != printed()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"gap: 1\npases: 32\n", "line 2: 'pases' is not an option; the nearest is 'passes'"),
        (b"gap: 1\ngap: 2\n", "line 2: gap is set twice"),
        (b"overlap: 0,5\n", "decimal point"),
        (b"overlap:\n", "line 1: overlap cannot be ''"),
        (b"overlap=0.5\n", "name: value"),
        (b"gap: 1\noverlap:0.5\ndt: 1\n", "line 2"),
        (b"piv:\n  gap: 1\n", "without indentation"),
        (b"gap: 1\n\tdt: 1\n", "line 2"),
        ("gap: 1\ndt:\u00a02\n".encode(), "non-breaking space"),
        (b"```yaml\ngap: 1\n```\n", 'line 1, "```yaml"'),
        (b"force: true\n", "command line"),
        (CLEAN.encode("latin-1"), "save it as UTF-8"),
    ],
)
def test_a_faulty_file_is_explained(content, cause):
    Path("bad.yaml").write_bytes(content)
    log = printed("--config", "bad.yaml", status=2)
    assert "bad.yaml" in log and cause in log


def test_an_empty_file_changes_nothing_and_a_missing_one_is_named():
    Path("empty.yaml").write_text("# nothing\n")
    assert printed("--config", "empty.yaml") == printed()
    assert "gone.yaml" in printed("--config", "gone.yaml", status=2)


def test_settings_from_a_pipe_are_refused():
    done = subpix("piv", "--config", "/dev/stdin", "--print-config", feed=b"gap: 2\n", status=2)
    assert "is a pipe" in done.log
