"""Shared options that have no effect on a command."""

from pathlib import Path

import pytest
from helpers import subpix

UNUSED = {
    "align": "dt time_unit",
    "calibrate": "scale length_unit dt time_unit shard",
    "focus": "dt time_unit",
    "force": "shard device",
    "piv": "",
    "plate": "scale dt time_unit shard device",
    "shift": "dt time_unit",
    "stereo": "scale length_unit",
    "track": "",
    "zlut": "scale length_unit dt time_unit shard",
}
VALUES = {"scale": 3, "dt": 2, "length_unit": "um", "time_unit": "s", "device": "cuda"}
DEFAULTS = 'scale: none\ndt: none\nlength_unit: ""\ntime_unit: ""\ndevice: "auto"\n'


@pytest.mark.parametrize("command", UNUSED)
def test_a_shared_option_is_offered_or_else_refused_by_name(command):
    shown = subpix(command, "--help").out
    for name, value in (VALUES | {"shard": "0/2"}).items():
        word, is_unused = "--" + name.replace("_", "-"), name in UNUSED[command].split()
        assert (f"\n  {word} " in shown) != is_unused, word
        done = subpix(command, word, value, "--print-config", status=2 if is_unused else 0)
        assert (f"{word} has no effect" in done.log) == is_unused


@pytest.mark.parametrize("command", UNUSED)
def test_a_settings_file_may_list_unused_options_at_their_defaults(command):
    Path("all.yaml").write_text(DEFAULTS)
    printed = subpix(command, "--config", "all.yaml", "--print-config").out
    names = {line.partition(":")[0] for line in printed.splitlines()}
    assert set(VALUES) - names == set(UNUSED[command].split()) - {"shard"}


@pytest.mark.parametrize("command", ["force", "plate"])
def test_a_command_that_works_on_the_cpu_may_be_asked_to(command):
    assert "has no effect" not in subpix(command, "--device", "cpu", "--print-config").log


def test_an_unused_option_that_a_settings_file_sets_is_refused():
    Path("timed.yaml").write_text("dt: 2\n")
    log = subpix("shift", "--config", "timed.yaml", status=2).log
    assert "--dt has no effect" in log and "settings file" in log


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("piv --keep newest", "keep is only for a live camera"),
        ("track --camera-rate 20", "camera_rate is only for a live camera"),
        ("piv --mask-keeps", "add --mask"),
        ("stereo --mask-keeps", "add --mask"),
    ],
)
def test_an_option_is_refused_without_what_it_acts_on(words, cause):
    assert cause in subpix(*words.split(), "in.tif", "-o", "out.csv", status=2).log
