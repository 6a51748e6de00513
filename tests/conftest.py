"""Fixtures of the tests that go through the command. Each test runs in an empty folder."""

import importlib
import os
import sys
from pathlib import Path

import pytest
from helpers import BUILD, available_backends

sys.path.insert(0, str(BUILD / "python"))
os.environ["MPLBACKEND"] = "agg"


@pytest.hookimpl(tryfirst=True)  # before -m chooses by the marks
def pytest_collection_modifyitems(items):
    seen = set()
    for item in items:
        device = item.callspec.params.get("device") if hasattr(item, "callspec") else None
        test = item.path, item.originalname, device
        if test in seen and item.get_closest_marker("variations"):
            item.add_marker("sweep")
        seen.add(test)
        if device == "opencl" or item.get_closest_marker("sweep"):
            item.add_marker("slow")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SUBPIX_DEVICE", "cpu")
    monkeypatch.setenv("SUBPIX_CAMERA_INTERFACES", "Fake")  # nothing is sent on a network


@pytest.fixture(
    params=[pytest.param(name, marks=pytest.mark.on_device) for name in ("cpu", "opencl", "cuda")]
)
def device(request):
    if request.param not in available_backends():
        pytest.skip(f"there is no {request.param} device")
    return request.param


@pytest.fixture
def reference():
    if not os.environ.get("SUBPIX_REFERENCE"):
        pytest.skip("SUBPIX_REFERENCE does not name the reference material")
    return Path(os.environ["SUBPIX_REFERENCE"])


@pytest.fixture
def yardstick(reference, monkeypatch):
    monkeypatch.syspath_prepend(reference / "yardsticks")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return importlib.import_module
