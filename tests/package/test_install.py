"""The installed copy, the .deb, and what programs built against earlier releases rely on."""

import os
import shutil
import subprocess
from pathlib import Path

import abi
import numpy as np
import pytest
from helpers import BUILD, converted, moving_frames, read_csv, subpix

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests/data"


def shell(line, **env):
    words = "bash", "-euo", "pipefail", "-c", line
    return subprocess.check_output(words, env=os.environ | env, text=True)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder], check=True)
    return folder


@pytest.mark.parametrize("compiler", ["cc", "c++ -x c++ -std=c++20"])
@pytest.mark.slow
def test_the_examples_build_by_pkg_config(prefix, compiler):
    folder = next(prefix.rglob("pkgconfig"))
    env = {"PKG_CONFIG_PATH": str(folder), "LD_LIBRARY_PATH": str(folder.parent)}
    for source in (prefix / "share/doc/subpix/examples").glob("*.c"):
        shutil.copy(source, ".")
        flags = "$(pkg-config --cflags --libs subpix-io) -lm"
        shell(f"{compiler} {source.name} -o {source.stem} {flags}", **env)
    assert "with flag 0" in shell("./piv_pair", **env)


def test_cmake_finds_the_package(prefix):
    shutil.copy(ROOT / "examples/piv_pair.c", ".")
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(mine C)\nfind_package(subpix 0.1 REQUIRED)\n"
        "add_executable(mine piv_pair.c)\ntarget_link_libraries(mine subpix::io)\n"
    )
    line = "cmake -B out -G Ninja && cmake --build out && out/mine"
    assert "with flag 0" in shell(line, CMAKE_PREFIX_PATH=str(prefix))


def test_the_command_has_its_libraries_man_page_and_completion(prefix):
    env = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "P": str(prefix)}
    assert f"{prefix}/bin/../lib" in shell('ldd "$P/bin/subpix" | grep libsubpix.so.0', **env)
    page = shell('man -l "$P/share/man/man1/subpix.1"', LC_ALL="C", **env)
    assert "--passes PX" in page and "subpix merge" in page

    def offers(*words):
        return shell(
            f'. "$P/share/bash-completion/completions/subpix"; COMP_WORDS=({" ".join(words)}); '
            f"COMP_CWORD={len(words) - 1}; _subpix subpix {words[-1]} {words[-2]}; "
            'echo "${COMPREPLY[@]}"',
            **env,
        ).split()

    assert offers("subpix", "f") == ["force", "focus"]
    assert offers("subpix", "piv", "--pass") == ["--passes", "--pass-heights"]
    assert offers("subpix", "piv", "--pairs", "a") == ["auto", "alternate"]


@pytest.mark.slow
def test_the_deb_names_what_it_needs_and_runs():
    subprocess.run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", Path.cwd()], check=True)
    assert "libtiff" in shell("dpkg-deb --field subpix_*.deb Depends")
    shell("dpkg-deb --extract subpix_*.deb root; root/usr/bin/subpix synth piv -o .")
    assert len(read_csv(shell("root/usr/bin/subpix piv frame_?.tif -o -"))) > 100
    assert sorted(os.listdir("root/usr")) == ["bin", "include", "lib", "share"]


def test_the_interface_is_the_recorded_one():
    recorded, now = set((DATA / "abi.txt").read_text().splitlines()), set(abi.facts())
    assert not recorded - now, "programs that were built against an earlier release would break"
    assert not now - recorded, "record what is new, as tests/package/abi.py says"
    libraries = BUILD / "libsubpix.so", BUILD / "libsubpix-io.so"
    exported = subprocess.check_output(["nm", "-Dj", "--defined-only", *libraries], text=True)
    functions = {line.split()[1] for line in recorded if line.startswith("function")}
    assert {name for name in exported.split() if not name.endswith(":")} == functions


@pytest.mark.parametrize("name", ["stack1.tif", "stack1.mrcs"])
def test_stacks_of_version_1_are_read(name):
    assert np.array_equal(converted(DATA / name)[0], moving_frames(3, (8, 12)))


def test_drift_of_version_1_is_read():
    subpix("shift", DATA / "stack1.tif", "--shifts", DATA / "drift1.csv", "--undo", "-o", "out.tif")
    frames = converted("out.tif")[0]
    assert abs(frames - frames[0]).max() < 10


@pytest.mark.parametrize("ending", [".csv", ".nc"])
def test_shards_of_version_1_are_merged(ending):
    assert "2 records" in subpix("merge", DATA / f"shards1{ending}", "-o", f"all{ending}").log
