"""Choosing a device, and falling back from one, with stand-in drivers that fail at each step."""

import json
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    BUILD,
    available_backends,
    finish,
    measure,
    moving_frames,
    on_terminal,
    pgm,
    read_csv,
    start,
    subpix,
    under_oclgrind,
    unsanitized,
    wait_until,
    write_stack,
)
from movie_helpers import SHAPE, align, drift_of, drifting, wander

pytestmark = pytest.mark.on_device

NO_DRIVERS = {"SUBPIX_CUDA_RUNTIME": "disabled", "SUBPIX_OPENCL_RUNTIME": "disabled"}
FAKE_CUDA = NO_DRIVERS | {
    "SUBPIX_CUDA_RUNTIME": BUILD / "libstand_in_cuda.so",
    "SUBPIX_NVRTC_RUNTIME": BUILD / "libstand_in_cuda.so",
    "SUBPIX_CACHE_ENABLE": 0,
}
OPENCL_AS_GPU = NO_DRIVERS | {"SUBPIX_OPENCL_RUNTIME": BUILD / "libstand_in_opencl.so"}
JOB = "piv", "in.tif", "-o", "-", "--passes", "32"


def needs_opencl(test):
    absent = "opencl" not in available_backends()
    return pytest.mark.slow(pytest.mark.skipif(absent, reason="no OpenCL device")(test))


@pytest.fixture(autouse=True)
def stack(own_folder):
    write_stack("in.tif", moving_frames(2))


def listed(env=None):
    return json.loads(subpix("devices", "--json", env=env).out)


def device_used(log):
    return re.search(r"measuring on (\S+)", log)[1]


def test_the_list_describes_each_device_and_marks_autos():
    devices, text = listed()["devices"], subpix("devices").out
    for entry in devices:
        assert entry["memory"] > 0 and entry["driver"] and entry["abilities"]
        assert entry["selector"] in text and entry["name"] in text
    (chosen,) = [entry["selector"] for entry in devices if entry["auto"]]
    assert device_used(subpix(*JOB, "--device", "auto").log) == chosen and f"* {chosen}" in text


def test_the_list_says_why_a_runtime_is_absent():
    env = NO_DRIVERS | {"SUBPIX_OPENCL_RUNTIME": '/no/"such".so'}
    report = listed(env)
    assert [entry["selector"] for entry in report["devices"]] == ["cpu"]
    assert "disabled by SUBPIX_CUDA_RUNTIME" in report["absent"]["cuda"]
    assert '/no/"such".so' in report["absent"]["opencl"]
    assert report["absent"]["cuda"] in subpix("devices", env=env).out
    assert "lacks cuInit" in listed({"SUBPIX_CUDA_RUNTIME": "libm.so.6"})["absent"]["cuda"]


def test_every_form_of_selector(device):
    devices = listed()["devices"]
    own = [entry for entry in devices if entry["backend"] == device]
    entry = next((entry for entry in own if entry["type"] == "gpu"), own[0])
    part = entry["name"][1:-1].swapcase()
    forms = [device.upper(), f"{device}:{own.index(entry)}", f"{device}:{part}"]
    forms.append(f"auto:{devices.index(entry)}")
    if device == "opencl":
        forms += [f"opencl:{entry['platform'][:6].lower()}:{entry['type'].upper()}:{part}"]
        forms += [f"opencl::{entry['type']}:", f"opencl:{entry['platform']}::0"]
    for form in forms:
        assert device_used(subpix(*JOB, "--device", form).log) == entry["selector"], form
    assert device_used(subpix(*JOB, env={"SUBPIX_DEVICE": forms[2]}).log) == entry["selector"]
    for form in (f"{device}:77", f"{device}:no such name"):
        assert entry["name"] in subpix(*JOB, "--device", form, status=2).log


def test_a_model_number_is_a_name_and_not_an_index():
    done = subpix(*JOB, "--device", "cuda:4090", env=FAKE_CUDA, status=3)  # it computes nothing
    assert device_used(done.log) == "cuda:0"
    subpix(*JOB, "--device", "cuda:4", env=FAKE_CUDA, status=2)


def test_ask_needs_a_terminal_and_offers_the_list():
    assert "needs a terminal" in subpix(*JOB, "--device", "ask", status=2).log
    count = len(listed()["devices"])
    status, shown = on_terminal(*JOB, "--device", "ask", typed=b"99\n%d\n" % count)
    assert status == 0 and shown.count("Device [1 to") == 2 and device_used(shown) == "cpu"
    assert on_terminal(*JOB, "--device", "ask", typed=b"\x04")[0] == 2


def test_the_cpu_loads_no_driver():
    def loaded(selector):
        log = subpix(*JOB, "--device", selector, env={"LD_DEBUG": "files"}).log
        return set(re.findall("libcuda|libOpenCL|libnvrtc", log))

    assert loaded("cpu") == set() and "libcuda" in loaded("auto")


def test_the_instruction_set_can_be_lowered():
    assert "; baseline)" in subpix(*JOB, env={"SUBPIX_ISA": "baseline"}).log
    assert "SUBPIX_ISA" in subpix(*JOB, env={"SUBPIX_ISA": "mmx"}, status=2).log


def assert_only_auto_falls_back(env, named, cause, target="cpu"):
    done = subpix(*JOB, "--device", "auto", env=env)
    (line,) = [line for line in done.log.splitlines() if "warning" in line]
    assert f"warning: falling back to {target}" in line and cause in line
    assert device_used(done.log).startswith(target)
    assert np.allclose(read_csv(done.out)["u"], measure("in.tif", "--passes", 32)["u"], atol=1e-4)
    refused = subpix(*JOB, "--device", named, env=env, status=1)
    assert cause in refused.log and refused.out == ""


def test_missing_drivers_are_explained_but_no_warning():
    log = subpix(*JOB, "--device", "auto", env=NO_DRIVERS).log
    assert "falling back to cpu: CUDA is disabled" in log and "warning" not in log
    assert "CUDA is disabled" in subpix(*JOB, "--device", "cuda", env=NO_DRIVERS, status=2).log


def test_a_driver_that_is_no_library_falls_back():
    Path("broken.so").write_text("not a library")
    assert_only_auto_falls_back(
        NO_DRIVERS | {"SUBPIX_CUDA_RUNTIME": "./broken.so"}, "cuda", "broken"
    )


def with_compilers(*architectures, fault=""):
    paths = [
        shutil.copy(FAKE_CUDA["SUBPIX_NVRTC_RUNTIME"], Path(f"sm_{known}.so").resolve())
        for known in architectures
    ]
    return FAKE_CUDA | {"SUBPIX_NVRTC_RUNTIME": ":".join(map(str, paths)), "STAND_IN_FAULT": fault}


@pytest.mark.parametrize(
    ("architectures", "call"),
    [((90, 75, 88), "nvrtcGetCUBIN"), ((90, 75), "nvrtcGetPTX")],
    ids=["one knows the card", "the card is newer"],
)
def test_the_compiler_is_chosen_by_the_card(architectures, call):
    """A fault that is planted in a call shows that it was made."""
    env = with_compilers(*architectures, fault=f"{call}:0:11")
    assert_only_auto_falls_back(env, "cuda", "NVRTC error 11")


def test_a_card_that_is_too_old_is_named():
    assert_only_auto_falls_back(
        with_compilers(90), "cuda", "sm_90 and later, and the card is sm_88"
    )


def test_a_fallback_keeps_the_compilers_first_error():
    env = FAKE_CUDA | {"STAND_IN_FAULT": "nvrtcCompileProgram:0:6"}
    assert_only_auto_falls_back(env, "cuda", "program(7): error: a planted line")


def test_cuda_without_its_compiler_falls_back():
    assert_only_auto_falls_back(FAKE_CUDA | {"SUBPIX_NVRTC_RUNTIME": "disabled"}, "cuda", "NVRTC")


@pytest.mark.parametrize(
    "fault",
    "cuInit:0:803 cuDeviceGetCount:0:999 cuDeviceGetAttribute:2:999 cuDevicePrimaryCtxRetain:0:46 "
    "cuCtxPushCurrent_v2:5:201 cuStreamCreate:0:999 cuStreamCreate:2:999 nvrtcCompileProgram:0:6 "
    "cuModuleLoadData:1:209 cuModuleGetFunction:0:999 cuMemAlloc_v2:0:2 cuMemAlloc_v2:9:2 "
    "cuMemsetD8Async:1:999 cuMemHostAlloc:1:2 cuEventCreate:4:999 cuStreamSynchronize:0:999 "
    "cuMemcpyHtoDAsync_v2:0:999 cuEventRecord:0:999 cuStreamWaitEvent:0:999 cuGraphCreate:0:2 "
    "cuGraphAddKernelNode_v2:1:701 cuGraphInstantiateWithFlags:0:2 cuGraphLaunch:0:719 "
    "cuMemcpyDtoHAsync_v2:0:999 cuEventSynchronize:0:700".split(),
)
def test_cuda_failing_at_each_step(fault):
    cause = f"error {fault.split(':')[2]}"
    assert_only_auto_falls_back(FAKE_CUDA | {"STAND_IN_FAULT": fault}, "cuda", cause)


@pytest.mark.parametrize("words", [(), ("--dense",), ("--uncertainty", "--high-pass", "5")])
def test_a_graph_of_kernels_is_launched_again_as_it_is(words):
    write_stack("many.tif", moving_frames(40))
    env = FAKE_CUDA | {"STAND_IN_FAULT": "cuGraphExecKernelNodeSetParams_v2:0:1"}
    done = subpix("piv", "many.tif", "-o", "a.nc", "--device", "cuda", *words, env=env, status=3)
    assert "39 pairs in" in done.log


@needs_opencl
@pytest.mark.parametrize(
    "fault",
    "clGetPlatformIDs:0:-6 clGetDeviceIDs:0:-5 clGetDeviceInfo:0:-33 clCreateContext:0:-2 "
    "clCreateCommandQueue:0:-5 clBuildProgram:0:-11 clCreateKernel:1:-45 clCreateBuffer:0:-61 "
    "clEnqueueFillBuffer:3:-4 clEnqueueMapBuffer:0:-12 clEnqueueWriteBuffer:0:-5 "
    "clEnqueueMarkerWithWaitList:0:-5 clSetKernelArg:3:-38 clEnqueueNDRangeKernel:0:-54 "
    "clEnqueueReadBuffer:0:-5 clWaitForEvents:0:-14".split(),
)
def test_opencl_failing_at_each_step(fault):
    cause = f"error {fault.split(':')[2]}"
    assert_only_auto_falls_back(OPENCL_AS_GPU | {"STAND_IN_FAULT": fault}, "opencl", cause)


@needs_opencl
def test_too_little_local_memory_falls_back():
    env = OPENCL_AS_GPU | {"STAND_IN_LOCAL_MEMORY": 4096}
    assert_only_auto_falls_back(env, "opencl", "local memory")


@needs_opencl
def test_broken_cuda_falls_back_to_an_opencl_gpu():
    env = FAKE_CUDA | {"STAND_IN_FAULT": "cuMemAlloc_v2:0:2", "SUBPIX_CACHE_ENABLE": 1}
    env |= {
        "SUBPIX_OPENCL_RUNTIME": OPENCL_AS_GPU["SUBPIX_OPENCL_RUNTIME"],
        "SUBPIX_CACHE_WRITE": 0,
    }
    assert_only_auto_falls_back(env, "cuda", "cuMemAlloc", target="opencl")


@needs_opencl
@pytest.mark.parametrize("fault", ["clEnqueueNDRangeKernel:61:-5", "clWaitForEvents:9:-14:1"])
def test_a_device_lost_in_mid_run_leaves_a_file_that_resumes(fault):
    frames = moving_frames(400)  # so many that the fault comes even if every batch is full
    words = "piv", write_stack("long.tif", frames), "--passes", 32, "--device", "auto"
    whole = subpix(*words, "-o", "-", env=OPENCL_AS_GPU).out
    done = subpix(*words, "-o", "out.csv", env=OPENCL_AS_GPU | {"STAND_IN_FAULT": fault}, status=1)
    assert "OpenCL failed" in done.log and "--resume" in done.log
    kept = Path("out.csv").read_text()
    assert whole.startswith(kept) and 5 < read_csv(kept)["pair"].max() < 320
    subpix(*words, "-o", "out.csv", "--resume", env=OPENCL_AS_GPU)
    assert Path("out.csv").read_text() == whole
    Path("out.csv").write_text(kept)
    assert (
        "resuming with device cpu"
        in subpix(*words, "-o", "out.csv", "--resume", env=NO_DRIVERS).log
    )
    assert len(read_csv("out.csv")) == len(read_csv(whole))


DRIFT = wander(24)
FRAME_BYTES = 4 * SHAPE[0] * SHAPE[1]


@pytest.fixture
def movie():
    return write_stack("movie.tif", drifting(DRIFT))


def aligned(movie, *words, env=None):
    """Check the drift against the truth, and return the bytes of it and of the sum."""
    rows = align(movie, *words, env=env)
    assert np.allclose(drift_of(rows), DRIFT, atol=0.05)
    return rows.tobytes(), Path("sum.tif").read_bytes()


def refusal_to_align(movie, *words, env=None):
    log = subpix("align", movie, "-o", "refused.tif", *words, env=env, status=1).log
    assert not list(Path().glob("refused*"))
    return log


@needs_opencl
@pytest.mark.parametrize(
    ("memory", "largest", "chunk"),
    [
        (86 * FRAME_BYTES, 1 << 30, 8),  # a third holds 8 frames at 14 bytes a pixel
        (1 << 30, 5 * FRAME_BYTES, 12),  # the spectra of 24 frames are too much for one buffer
    ],
)
def test_aligns_chunks_fit_a_small_device(movie, memory, largest, chunk):
    env = OPENCL_AS_GPU | {"STAND_IN_MEMORY": memory, "STAND_IN_LARGEST_BUFFER": largest}
    found = aligned(movie, "--device", "opencl", env=env)
    assert f"aligning {chunk} frames at a time" in align.log and "not pinned" not in align.log
    assert found == aligned(movie, "--device", "opencl", "--chunk", chunk, env=OPENCL_AS_GPU)


@needs_opencl
@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ({"STAND_IN_MEMORY": 30 * FRAME_BYTES}, "the device has 1.5 MB"),
        ({"STAND_IN_LARGEST_BUFFER": 5 * FRAME_BYTES}, "the limit is 0.2 MB"),
    ],
)
def test_a_chunk_that_the_user_chose_is_never_shortened(movie, limit, cause):
    env = OPENCL_AS_GPU | limit
    log = refusal_to_align(movie, "--chunk", 24, "--device", "opencl", env=env)
    assert cause in log and "smaller --chunk" in log
    found = aligned(movie, "--chunk", 24, "--device", "auto", env=env)
    assert "warning: falling back to cpu" in align.log and cause in align.log
    assert found == aligned(movie)


@needs_opencl
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"STAND_IN_MEMORY": 10 * FRAME_BYTES}, "--device with more memory"),
        ({"STAND_IN_FAULT": "clEnqueueMarkerWithWaitList:0:-5"}, "error -5"),
        ({"STAND_IN_FAULT": "clEnqueueReadBuffer:0:-5"}, "error -5"),
    ],
)
def test_align_falls_back_with_the_chunks_of_the_cpu(movie, fault, cause):
    env = OPENCL_AS_GPU | fault
    assert cause in refusal_to_align(movie, "--device", "opencl", env=env)
    found = aligned(movie, "--device", "auto", env=env)
    assert align.log.count("warning") == 1 and device_used(align.log) == "cpu"
    assert found == aligned(movie)


@needs_opencl
def test_align_does_without_pinned_memory(movie):
    env = OPENCL_AS_GPU | {"STAND_IN_FAULT": "clEnqueueMapBuffer:5:-4"}
    found = aligned(movie, "--device", "opencl", env=env)
    assert "not pinned" in align.log
    assert found == aligned(movie, "--device", "opencl", env=OPENCL_AS_GPU)


@needs_opencl
def test_each_movie_gets_a_device_that_holds_it():
    shapes = {"a": SHAPE, "b": (256, 256), "c": SHAPE, "d": SHAPE}
    movies = [write_stack(f"{k}.tif", drifting(DRIFT[:6], shape)) for k, shape in shapes.items()]
    words = "align", *movies, "--each", "-o", "sums", "--drift", "drift", "--device", "auto"
    subpix(*words, env=OPENCL_AS_GPU | {"STAND_IN_MEMORY": 70 * FRAME_BYTES})
    for name, used in zip(shapes, ["opencl", "cpu", "opencl", "opencl"], strict=True):
        assert re.search(f"device: .?{used}", Path(f"sums/{name}.tif.meta.yaml").read_text())
        drift = np.loadtxt(f"drift/{name}.csv", delimiter=",", skiprows=1, usecols=(1, 2))
        assert np.allclose(drift, DRIFT[:6], atol=0.05)


def test_ctrl_c_is_heard_under_every_driver(device):
    process = start("piv", "-", "-o", "out.csv", "--passes", 32, "--device", device)
    process.stdin.write(b"".join(map(pgm, moving_frames(3))))
    process.stdin.flush()
    wait_until(lambda: Path("out.csv").exists() and Path("out.csv").stat().st_size > 100)
    process.send_signal(signal.SIGINT)
    process.wait(60)
    assert "whole pair" in finish(process, 130).log


@needs_opencl
def test_one_source_runs_on_every_vendor():
    able = [entry["selector"] for entry in listed()["devices"] if "programs" in entry["abilities"]]
    lines = subpix(program=BUILD / "example-own_kernel").out.splitlines()
    assert [line.split(": ")[0] for line in lines] == able
    assert all(re.search(r"vorticity 0\.18\d .* downloaded 0 times", line) for line in lines)


@unsanitized
@pytest.mark.parametrize(("passes", "kind"), [("64,32", np.uint8), ("32,16,16", np.uint16)])
@pytest.mark.slow
def test_kernels_have_no_race_under_oclgrind(passes, kind):
    words = write_stack("small.tif", moving_frames(2, (65, 67)).astype(kind)), "--passes", passes
    rows = read_csv(under_oclgrind("piv", *words, "-o", "-").out)
    assert np.allclose(rows["u"], measure(*words)["u"], atol=1e-4)
