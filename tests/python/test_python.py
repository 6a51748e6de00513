"""The Python package, against the command."""

import gc
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import subpix as spx
import tifffile
import xarray as xr
import yaml
from helpers import moving_frames, subpix, write_folder, write_stack
from particle_helpers import particles
from python_helpers import UNITS, assert_same, run_python, words_of
from subpix._library import ffi, lib


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"passes": (48, 24), "derivatives": True, "uncertainty": True, **UNITS},
        {"dense": True, "step": 8, "uncertainty": True, "roi": [8, 16, 150, 120]},
        {"ensemble": True},
    ],
)
def test_a_field_is_the_commands(options):
    pair = particles((2.3, -1.4))
    subpix("piv", write_stack("in.tif", pair), "-o", "out.nc", *words_of(options))
    field = spx.piv(*pair, **options)
    assert_same(spx.Field(field.layout, field.columns, 0), "out.nc")
    assert field.x.shape == field.y.shape == field.u.shape and field.flag.dtype == np.uint32


@pytest.mark.parametrize(("pairs", "gap"), [("consecutive", 1), ("alternate", 3)])
def test_a_stream_survives_a_source_that_fills_one_buffer(device, pairs, gap):
    frames = moving_frames(16)

    def camera(buffer=frames[0].copy()):  # noqa: B008
        for frame in frames:
            buffer[:] = frame
            yield buffer

    options = {"passes": 32, "device": device, **UNITS}
    words = *words_of(options), "--pairs", pairs, "--gap", gap
    subpix("piv", write_stack("in.tif", frames), "-o", "out.nc", *words)
    assert_same(spx.join(spx.Piv(**options).stream(camera(), pairs=pairs, gap=gap)), "out.nc")


def test_masks_and_backgrounds():
    pair, mask = particles((2, 1)), np.indices((160, 192))[1] < 50
    pattern = 300 * np.random.default_rng(0).random(mask.shape, "f4")
    field = spx.piv(*(pair + pattern), mask=mask * 0.5, background=pattern)
    assert np.array_equal(field.flag == spx.Flag.MASKED, field.x < 50)
    assert abs(np.nanmedian(field.u) - 2) < 0.05
    first, second = spx.Piv().stream([*pair, pair[0]], masks=[mask, ~mask])
    assert np.isnan(first.u[:, 0]).all() and np.isnan(second.u[:, -1]).all()
    hidden = spx.piv(*(np.ma.array(frame, mask=mask) for frame in pair))
    assert hidden.flag[:, 0].all() and not hidden.flag[:, 5:].any()


@pytest.mark.parametrize(
    "form",
    [
        lambda a: a.astype(">u2"),
        lambda a: np.asfortranarray(a.astype(">f8")),
        lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
        lambda a: np.dstack([a, a])[..., 1],
        lambda a: np.frombuffer(b"x" + a.astype("f4").tobytes(), "f4", offset=1).reshape(a.shape),
        lambda a: a.astype("i2"),
        lambda a: a.astype("f2"),
        lambda a: a.tolist(),
    ],
)
def test_any_strides_order_and_type(form):
    first, second = moving_frames(2)
    assert np.array_equal(spx.shift(form(first), (0, 0)), first)
    assert np.allclose(spx.piv(first, form(second)).u, spx.piv(first, second).u, atol=1e-4)


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda a: spx.piv(a, a, pases=32), ValueError, "nearest is 'passes'"),
        (lambda a: spx.piv(a, a, passes=32.5), spx.ArgumentError, "whole numbers"),
        (lambda a: spx.piv(a, a, scale=-1), spx.ArgumentError, "positive"),
        (lambda a: spx.piv(a, a[1:]), spx.ArgumentError, "96 x 79"),
        (lambda a: spx.piv(np.dstack([a] * 3), a), spx.ArgumentError, "grey"),
        (lambda a: spx.piv(a * 1j, a), spx.ArgumentError, "complex"),
        (lambda a: spx.piv(a.astype(int) << 30, a), spx.InputError, "exactly"),
        (lambda a: spx.piv(a * 1e300, a), spx.InputError, "scale them"),
        (lambda a: spx.piv(a, a, device="cuda:99"), spx.DeviceError, "Choose from"),
        (lambda a: list(spx.Piv().stream([a, a * 1.0])), spx.ArgumentError, "the first is"),
        (lambda a: spx.shift(a * np.nan, (0.5, 0)), spx.InputError, "NaN"),
        (lambda a: spx.shift([a, a], [(1, 1)] * 3), spx.ArgumentError, "each image"),
        (lambda a: list(spx.Shift().stream([a] * 3, [(1, 1)] * 2)), spx.ArgumentError, "frame 2"),
        (lambda a: spx.align([a]), spx.ArgumentError, "under 2"),
        (lambda a: spx.track([]), spx.ArgumentError, "more frames"),
        (lambda a: spx.zlut([a] * 4, [1, 2, 3]), spx.ArgumentError, "more frames than"),
        (lambda a: spx.force(spx.track([a]), tether_length=1), spx.InputError, "physical"),
        (lambda a: spx.shift(np.dstack([a] * 3), (1, 0)), spx.ArgumentError, "colour image"),
        (lambda a: spx.Focus(calibration="line.yaml"), spx.ArgumentError, "must be a dict"),
        (lambda a: spx.align([a + 1e12] * 3), spx.InputError, "level of 1e.12; subtract"),
    ],
)
def test_bad_requests_raise(call, kind, cause):
    with pytest.raises(kind, match=cause):
        call(moving_frames(1)[0])


@pytest.mark.parametrize("level", [1e9, -3e12, 10**12])
def test_a_high_level_costs_a_field_nothing(level):
    frames = moving_frames(3).astype(int)
    wanted, raised = spx.piv(*frames[:2], dense=True), frames + level
    for found in (
        spx.piv(*raised[:2], dense=True),
        spx.piv(*raised[:2], dense=True, background=raised[0] - frames[0] + np.eye(80, 96)),
        next(spx.Piv(dense=True).stream(raised)),
        spx.piv(*raised[:2], dense=True, pairs="alternate"),  # by way of the driver
    ):
        assert (found.flag == wanted.flag).mean() > 0.99 and (found.flag == 0).mean() > 0.7
        assert np.nanmedian(abs(found.u - wanted.u)) < 0.005


@pytest.mark.parametrize("value", [np.finfo("f4").min, np.float32(1e30), np.finfo("f8").max])
def test_a_value_for_no_data_is_left_out_like_nan(value):
    pair = particles((2, 1)).astype(value.dtype)
    pair[1, 36, 36] = np.nan
    wanted = spx.piv(*pair, dense=True)
    pair[1, 36, 36] = value
    found = spx.piv(*pair, dense=True)
    assert (found.flag == 0).mean() > 0.99 * (wanted.flag == 0).mean() > 0.8
    assert np.nanmax(abs(found.u - wanted.u)) < 0.05


def test_ctrl_c_is_answered_while_a_plan_is_made(request):
    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, former))
    was_answered, frames = threading.Event(), moving_frames(2)

    class SlowToMake(spx.Piv):
        def _create(self, *arguments):
            if not was_answered.is_set():
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                assert was_answered.wait(60)
            return super()._create(*arguments)

    plan = SlowToMake()
    with pytest.raises(KeyboardInterrupt):
        plan(*frames)
    was_answered.set()
    assert np.array_equal(plan(*frames[:, :64]).u, spx.piv(*frames[:, :64]).u)


def test_a_plan_outlives_faults_and_its_results_outlive_it():
    frames, plan, found = moving_frames(9), spx.Piv(passes=32), []
    with pytest.raises(spx.ArgumentError):
        found.extend(plan.stream([*frames[:4], frames[4, 1:]]))
    stream = plan.stream(frames)
    next(stream)
    with pytest.raises(spx.ArgumentError, match="in use"):
        plan(*frames[:2])
    stream.close()
    assert plan(*frames[:2, :64]).u.shape == (3, 5)
    del plan, stream
    gc.collect()
    assert [round(np.median(field.u)) for field in found] == [1, 2, 3]


def test_an_ensemble_that_is_broken_off_leaves_nothing_behind():
    frames, plan = moving_frames(4), spx.Piv(ensemble=True, passes=32)
    with pytest.raises(spx.ArgumentError):
        plan.ensemble([*frames[2:], frames[0, 1:]])
    assert np.array_equal(plan(*frames[:2]).u, spx.piv(*frames[:2], ensemble=True, passes=32).u)


def test_results_that_are_kept_are_not_overwritten(device):
    frames, plan = moving_frames(14, (128, 128)), spx.Shift(device=device)
    kept = [moved[3:] for index, moved in enumerate(plan.stream(frames, (0, 0))) if index % 3]
    plan.close()
    assert np.array_equal(kept, [frame[3:] for index, frame in enumerate(frames) if index % 3])


@pytest.mark.parametrize("side", [64, 400])
def test_calls_on_one_plan_give_what_new_plans_do(device, side):
    """Results of both sizes, kept or dropped, among streams and frames of other forms."""
    frames, rng = moving_frames(5, (side, side)).astype("u2"), np.random.default_rng(0)
    options = {"passes": 16, "scale": 2, "device": device}
    wanted = list(spx.Piv(**options).stream(frames))
    unaligned = np.frombuffer(b"." + frames.tobytes(), "u2", offset=1).reshape(frames.shape)
    sources = [frames] * 6 + [unaligned, np.asfortranarray(frames)]
    plan, kept = spx.Piv(**options), []
    for k in rng.integers(0, 4, 80):
        field = plan(*sources[rng.integers(len(sources))][k : k + 2])
        assert np.array_equal(field.u, wanted[k].u, equal_nan=True)
        kept += [(k, field)] * (rng.random() < 0.04)
        if rng.random() < 0.1:
            assert sum(1 for _ in plan.stream(frames[:3])) == 2
    assert kept
    for k, field in kept:
        assert (
            field.to_xarray().drop_vars("pair").identical(wanted[k].to_xarray().drop_vars("pair"))
        )


@pytest.mark.parametrize("method", ["Focus", "Locate", "Shift", "Track"])
def test_a_repeated_call_gives_what_a_new_plan_does(device, method):
    frames, rng = moving_frames(5, (128, 128)).astype("u2"), np.random.default_rng(0)
    make = getattr(spx, method)

    def call(plan, k, source):
        if method == "Shift":
            return {"moved": plan(source[k], (k, 0.5))}
        return plan(source[k : k + 1 + k // 2] if method == "Locate" else source[k]).columns

    wanted = [call(make(device=device), k, frames) for k in range(4)]
    plan, sources = make(device=device), [frames] * 4 + [np.asfortranarray(frames)]
    calls = [(3, 4), (3, 4), *rng.integers(0, (4, 5), (40, 2))]
    found = [(k, call(plan, k, sources[source])) for k, source in calls]
    for k, columns in found:
        np.testing.assert_equal(columns, wanted[k])


def test_a_repeated_alignment_gives_what_a_new_plan_does(device):
    frames, rng = moving_frames(8, (128, 128)).astype("u2"), np.random.default_rng(0)
    four = [frames[:4], frames[4:], frames[::2], frames[:3:-1].copy()]
    movies = [*four, frames[:4].astype(">u2"), list(frames[1:5]), frames]

    def call(plan, k):
        found = plan(movies[k])
        return found.columns | {"sum": found.sum, "frame": found.to_xarray().frame.values}

    wanted = [call(spx.Align(device=device, chunk=4), k) for k in range(len(movies))]
    assert not any(own["flag"].any() for own in wanted)
    plan = spx.Align(device=device, chunk=4)
    found = [(k, call(plan, k)) for k in [0, 1, 3, 6, 0, 4, 4, *rng.integers(0, len(movies), 20)]]
    for k, columns in found:
        np.testing.assert_equal(columns, wanted[k])


def test_a_result_is_an_ordinary_object():
    frames, plan = moving_frames(2, (400, 400)), spx.Piv(passes=16, scale=2)
    wanted = plan(*frames).u.copy()
    field, copy = plan(*frames), pickle.loads(pickle.dumps(plan(*frames)))
    assert "peak_ratio" in dir(field) and field.columns["u"] is field.u
    field.u[0] = 7
    assert (field.to_xarray().u[0] == 7).all() and not hasattr(field, "smoothness")
    np.testing.assert_equal(copy.u, wanted)


def test_sums_that_are_kept_are_not_overwritten(device):
    movie, plan = moving_frames(4, (128, 128)).astype("f4"), spx.Align(device=device)
    sums = [plan(movie * factor).sum for factor in range(1, 8)]
    plan.close()
    for factor, own in enumerate(sums, 1):
        np.testing.assert_allclose(own, factor * sums[0], atol=0.1 * factor)


@pytest.mark.parametrize("method", ["piv", "align"])
def test_other_threads_run_and_ctrl_c_is_answered(method, request):
    former = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, former))
    frames = np.tile(moving_frames(2, (128, 128)), (1, 10, 10))
    plan, arguments = (
        (spx.Piv(dense=True), frames) if method == "piv" else (spx.Align(), [[*frames] * 8])
    )

    def interrupt(main=threading.main_thread().ident):  # noqa: B008
        while (
            not go
            or sys._current_frames()[main].f_code.co_name not in ("_fetch", "wait")
            or not plan._form
        ):
            pass
        signal.pthread_kill(main, signal.SIGINT)

    go = False
    threading.Thread(target=interrupt, daemon=True).start()
    before, go = set(threading.enumerate()), True
    with pytest.raises(KeyboardInterrupt):
        plan(*arguments)
    assert set(threading.enumerate()) - before, "it waited for the work to end"
    small = moving_frames(2)
    assert plan(*small if method == "piv" else [small]).flag.size


def test_a_z_table_uses_or_refuses_every_option():
    subpix("synth", "beads", "-o", "s", "--frames", 1)
    stack, steps = tifffile.imread("s/stack.tif")[::4], {"z_start": 0, "z_step": 1}
    with pytest.raises(spx.InputError, match="reference"):
        spx.zlut(stack, beads="auto", reference=0, **steps)
    with pytest.raises(spx.ArgumentError, match="scale"):
        spx.zlut(stack, beads="auto", scale=0.1, **steps)
    with pytest.raises(spx.ArgumentError, match="similarity"):
        spx.zlut(stack, beads=[[39, 39]], similarity=0.5, **steps)
    stack[0] = stack[0].mean()
    assert len(spx.zlut(stack, beads="auto", **steps).positions) == 3


def test_beads_from_a_stack_to_forces():
    subpix("synth", "beads", "-o", "s", "--frames", 300)
    stack, frames = (tifffile.imread(f"s/{name}.tif") for name in ("stack", "recording"))
    heights = np.genfromtxt("s/heights.csv", names=True, delimiter=",")["z"]
    table = spx.zlut(
        stack, heights, np.loadtxt("s/beads.csv", delimiter=",", skiprows=1), z_unit="um"
    )
    table.to_xarray().to_netcdf("ours.nc")
    words = "--z-file s/heights.csv --z-unit um --beads s/beads.csv".split()
    subpix("zlut", "s/stack.tif", "-o", "table.nc", *words)
    assert np.array_equal(spx.Table.load("table.nc").profile, table.profile, equal_nan=True)

    options = {"beads": "auto", "reference": 0, **UNITS}
    subpix("track", "s/recording.tif", "-o", "traces.nc", "--zlut", "ours.nc", *words_of(options))
    traces = spx.track(frames, zlut="table.nc", **options)
    assert_same(traces, "traces.nc")
    with pytest.raises(spx.ArgumentError, match="its order"):
        spx.track(frames, table.positions[::-1], zlut=table)

    options = {"z_surface": 0, "bead_radius": 0.5, "exposure": 0.02}
    traces.to_xarray().to_netcdf("our_traces.nc")
    subpix("force", "our_traces.nc", "-o", "forces.nc", *words_of(options))
    assert_same(spx.force(xr.load_dataset("our_traces.nc"), **options), "forces.nc")
    forces = spx.force(traces, **options)
    assert np.allclose(forces.force_pN[1:], 2, 0, 3 * forces.uncertainty_pN[1:].max())

    left, top = (table.positions[1] - 31.5).round().astype(int)
    found = spx.locate(frames[:, top : top + 64, left : left + 64], 1, zlut=table, batch_size=32)
    still = spx.track(frames, table.positions, zlut=table, follow=False)
    assert np.allclose((found.x + left, found.z), (still.x[:, 1], still.z[:, 1]), atol=1e-3)
    for result in table, traces, forces, found:
        assert result.plot().has_data()


def test_the_running_estimate_of_a_force():
    params = ffi.new("spx_force_params *", lib.spx_force_defaults())
    params.tether_length, params.bead_radius = 2, 0.5
    sums, result = ffi.new("spx_force_sums *"), ffi.new("spx_force_result *")
    for frame, x in enumerate(np.random.default_rng(0).normal(7, 0.064, 5000)):
        lib.spx_force_add(sums, frame, x, 0)
    assert lib.spx_force_estimate(sums, params, 1e-6, 1, result) == lib.SPX_OK
    assert result.flag == 0 and abs(result.force - 2) < 3 * result.uncertainty < 0.15


@pytest.mark.slow
def test_a_scan_gives_the_commands_plateaus_and_chains():
    subpix(*"synth beads --scan -o . --frames 7000 --beads 2".split())
    truth = np.loadtxt("truth.csv", delimiter=",", skiprows=1).reshape(-1, 2, 6)
    over, places = ("frame", "bead"), (truth - truth[:, :1]).astype("f4")
    columns = {name: (over, places[..., 2 + axis]) for axis, name in enumerate("xyz")}
    notes = {"position_units": "um", "height_units": "um", "dt": "0.02"}
    axes = {"frame": np.arange(7000), "bead": [0, 1]}
    traces = xr.Dataset(columns | {"flag": (over, np.zeros((7000, 2), "i4"))}, axes, notes)
    traces.to_netcdf("traces.nc", format="NETCDF3_64BIT")
    options = {"bead_radius": 0.5, "exposure": 0.02, "fit": "wlc"}
    found = options | {"z_surface": "lowest", "plateaus": "auto"}
    subpix("force", "traces.nc", "-o", "forces.nc", *words_of(found))
    assert_same(spx.force(traces, **found), "forces.nc")
    plateaus = np.loadtxt("plateaus.csv", delimiter=",", skiprows=1)
    forces = spx.force(traces, plateaus=plateaus, z_surface=[0, 0], **options)
    assert np.allclose(forces.contour_length[1], 2, 0.02) and forces.plot().has_data()


def test_movies_are_shifted_and_aligned(device, caplog):
    subpix("synth", "movie", "-o", ".", "--width", 128, "--height", 96, "--counts", 500)
    movie, options = tifffile.imread("movie.tif"), {"device": device, "chunk": 10}
    subpix("align", "movie.tif", "-o", "sum.tif", "--drift", "drift.nc", *words_of(options))
    found = spx.align(movie, **options)
    assert_same(found, "drift.nc")
    assert np.array_equal(found.sum, tifffile.imread("sum.tif")) and found.plot().has_data()
    assert np.allclose(spx.align(iter(movie), device=device).dx, found.dx, atol=0.2)
    by = -np.c_[found.dx, found.dy]
    still = spx.shift(movie, by, device=device)
    assert abs(spx.align(still[:, 16:-16, 16:-16]).dx).max() < 0.2
    assert np.allclose(list(spx.Shift(device=device).stream(movie, by)), still, atol=0.01)
    with caplog.at_level(logging.WARNING, "subpix"):
        assert spx.align(np.ones((3, 64, 64))).flag.all() and "as they came" in caplog.text


def test_focus_with_either_calibration():
    subpix("synth", "focus", "-o", ".")
    subpix(*"calibrate stack.tif -o line.yaml --z-file heights.csv --z-unit um".split())
    subpix("focus", "frames.tif", "--calibration", "line.yaml", "-o", "out.nc")
    heights = np.genfromtxt("heights.csv", names=True, delimiter=",")["z"]
    ours = spx.calibrate(tifffile.imread("stack.tif"), heights, z_unit="um")
    assert ours == yaml.safe_load(Path("line.yaml").read_text())
    frames = tifffile.imread("frames.tif")
    found = spx.focus(frames, calibration=ours)
    assert_same(found, "out.nc")
    assert spx.focus(frames[3]).distance == found.distance[3] and found.plot().has_data()


def test_a_field_is_drawn_with_y_down():
    axes = spx.piv(*particles((2, 1))).plot()
    assert axes.yaxis_inverted() and abs(np.median(axes.collections[1].V) - 1) < 0.05


def test_one_outlier_does_not_blank_a_plot():
    field = spx.piv(*particles((2, 1)), passes=16)
    field.u[3, 3], field.flag[3, 3] = 500, 0
    field.u[5, 5], field.flag[5, 5] = -900, spx.Flag.OUTLIER
    speeds, arrows, rings = field.plot().collections
    assert 2.2 < speeds.get_clim()[1] < 3 and np.hypot(arrows.U, arrows.V).max() < 6
    assert [field.x[5, 5], field.y[5, 5]] in rings.get_offsets().tolist()


def test_the_dask_example_loses_no_pair():
    pytest.importorskip("distributed")
    write_folder("in", moving_frames(40), [f"{k:02}.tif" for k in range(40)])
    example = Path(__file__).parents[2] / "examples/dask_piv.py"
    env = os.environ | {"PYTHONPATH": str(Path(spx.__file__).parents[1])}
    subprocess.run([sys.executable, example, "in", "dask.nc"], check=True, env=env)
    subpix("piv", "in", "--passes", "64,32", "-o", "one.nc")
    xr.testing.assert_equal(xr.load_dataset("dask.nc"), xr.load_dataset("one.nc"))


def test_python_ends_with_a_stream_unfinished():
    code = """if True:
        import numpy, subpix
        frames = numpy.random.default_rng(0).integers(0, 255, (20, 512, 512), "u1")
        stream = subpix.Piv(device="cpu").stream(frames)
        next(stream)"""
    done = run_python(code)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_with_block_keeps_the_users_exception_and_an_open_stream():
    with pytest.raises(KeyError), spx.Piv(device="cpu") as plan:
        stream = plan.stream(moving_frames(9))
        next(stream)
        raise KeyError
    assert len(list(stream)) == 7
