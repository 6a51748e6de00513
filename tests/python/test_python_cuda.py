"""PyTorch's and CuPy's arrays, in and out of the Python package."""

import numpy as np
import pytest
import subpix as spx
from helpers import available_backends, moving_frames, subpix


class Torch:
    def __init__(self, torch):
        self.up = lambda array: torch.tensor(array, device="cuda")
        self.down = lambda array: array.cpu().numpy()
        self.stream = lambda: torch.cuda.stream(torch.cuda.Stream())
        self.dawdle = lambda: torch.cuda._sleep(100_000_000)


class Cupy:
    def __init__(self, cupy):
        source = (
            'extern "C" __global__ void f() { auto t = clock64(); while (clock64() - t < 1e8); }'
        )
        self.up, self.down = cupy.asarray, cupy.asnumpy
        self.stream = lambda: cupy.cuda.Stream(non_blocking=True)
        self.dawdle = lambda: cupy.RawKernel(source, "f")((1,), (1,), ())


@pytest.fixture(params=[Torch, Cupy])
def gpu(request):
    if "cuda" not in available_backends():
        pytest.skip("there is no cuda device")
    return request.param(pytest.importorskip(request.param.__name__.lower()))


def test_fields_stay_on_the_gpu_and_are_not_overwritten(gpu):
    frames, options = moving_frames(14), {"derivatives": True, "scale": 2, "device": "cuda"}
    wanted = spx.join(spx.Piv(**options).stream(frames))
    fields = list(spx.Piv(**options).stream(gpu.up(frames)))
    assert type(fields[0].u) is type(gpu.up(frames)) and fields[0].u.__dlpack_device__() == (2, 0)
    assert spx.join(fields).to_xarray().equals(wanted.to_xarray())


def test_we_wait_for_the_producers_stream_and_read_its_own_memory(gpu):
    frames, plan = moving_frames(12).astype("f4"), spx.Shift()
    with gpu.stream():
        source, buffer = gpu.up(frames), gpu.up(frames[0] * 0)

        def camera():
            for frame in source:
                gpu.dawdle()
                buffer[...] = frame
                yield buffer

        moved = []
        for image in plan.stream(camera(), (0, 0)):
            gpu.dawdle()
            moved.append(image + 0)
        assert np.array_equal([gpu.down(image) for image in moved], frames)
        with pytest.raises(spx.ArgumentError, match="one buffer"):
            list(spx.Piv().stream(camera()))


def test_views_and_types(gpu):
    frames = moving_frames(3).astype("u2")
    for view in (
        lambda a: a[1, 3:, 5:],
        lambda a: a[0].T,
        lambda a: a[:, ::2, 1:],
        lambda a: a[:, 1:],
    ):
        assert np.array_equal(gpu.down(spx.shift(view(gpu.up(frames)), (0, 0))), view(frames))
    with pytest.raises(spx.ArgumentError, match="float64"):
        spx.shift(gpu.up(frames * 1.0), (0, 0))
    with pytest.raises(spx.ArgumentError, match="not on cpu"):
        spx.shift(gpu.up(frames), (0, 0), device="cpu")


def test_the_other_methods_take_them(gpu):
    tifffile = pytest.importorskip("tifffile")
    for kind, words in ("movie", ()), ("focus", ()), ("beads", ("--beads", 1, "--frames", 20)):
        subpix("synth", kind, "-o", kind, *words)
    for method, path, column in (
        (spx.align, "movie/movie", "sum"),
        (spx.focus, "focus/frames", "distance"),
        (spx.locate, "beads/recording", "x"),
        (spx.track, "beads/recording", "x"),
    ):
        frames = tifffile.imread(f"{path}.tif")
        found, wanted = (method(own, device="cuda").to_xarray() for own in (gpu.up(frames), frames))
        assert found[column].equals(wanted[column]) and np.isfinite(found[column]).any()


def needs(name):
    if "cuda" not in available_backends():
        pytest.skip("there is no cuda device")
    return pytest.importorskip(name)


def assert_measured_in_place(frames, placed, index):
    """`placed` is the frames, on the GPU with that index."""
    field, wanted = spx.piv(*placed), spx.piv(*frames, device=f"cuda:{index}")
    assert field.u.__dlpack_device__() == (2, index) and (wanted.flag == 0).all()
    assert np.array_equal(field.to_xarray().u, wanted.u)
    assert np.array_equal(spx.shift(placed[0].T, (0, 0)).tolist(), frames[0].T)
    assert np.allclose(spx.align(iter(placed)).dx, spx.align(frames).dx, atol=0.01)


@pytest.mark.parametrize("place", ["cuda", "cpu"])
def test_tensors_that_record_gradients(place):
    torch, frames = needs("torch"), moving_frames(2).astype("f4")
    tensors = torch.tensor(frames, device=place, requires_grad=True) * 1
    if place == "cuda":
        assert_measured_in_place(frames, tensors, 0)
    masked = spx.piv(*tensors, mask=tensors[0] * 0, background=tensors[0] * 0)
    assert np.allclose(masked.to_xarray().u, 1, atol=0.1) and tensors.requires_grad


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_arrays_on_a_gpu_that_is_not_current(name):
    library, frames = needs(name), moving_frames(2).astype("f4")
    if sum(own["backend"] == "cuda" for own in spx.devices()) < 2:
        pytest.skip("there is no second cuda device")
    if name == "torch":
        placed, current = library.tensor(frames, device="cuda:1"), library.cuda.current_device
    else:
        with library.cuda.Device(1):
            placed, current = library.asarray(frames), library.cuda.runtime.getDevice
    assert_measured_in_place(frames, placed, 1)
    assert current() == 0


def test_cupys_managed_arrays():
    cupy, frames = needs("cupy"), moving_frames(2).astype("f4")
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        managed = cupy.asarray(frames)
    assert managed.__dlpack_device__()[0] == 13
    assert_measured_in_place(frames, managed, 0)


def test_they_go_with_the_options_of_files(gpu):
    frames = moving_frames(4)
    found = spx.piv(gpu.up(frames), mask=gpu.up(frames[0] * 0), statistics=True)
    assert np.array_equal(found.u, spx.piv(frames, mask=frames[0] * 0).u)
