"""PIV programs, each on the job nearest to passes of 64 and 32 px that it offers.

Each takes a pair of frames, and the true u, v and x on a square grid.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from clock import Array, Figures, timed

Field = tuple[Array, Array, Array, Array]  # x, y, u and v, with y running down


def judged(job: Callable[[], Field], truth: Array) -> Figures:
    """Time the job, and give the RMS error of the vectors that it finds."""
    x, y, u, v = np.broadcast_arrays(*job())
    first, second = truth[2, 0, :2]
    places = (np.array([y, x], float) - first) / (second - first)
    sample = import_module("scipy.ndimage").map_coordinates
    true_u, true_v = (sample(part, places, order=1, mode="nearest") for part in truth[:2])
    squares = (u - true_u) ** 2 + (v - true_v) ** 2
    return timed(job) | {"error_px": float(np.sqrt(np.nanmean(squares)))}


def openpiv(backend: str, windows: tuple[int, ...], frames: Array, truth: Array) -> Figures:
    """With "auto", all that its Rust package offers goes through that."""
    windef = import_module("openpiv.windef")
    if backend == "auto":
        import_module("openpiv_rust")
    settings = windef.PIVSettings()
    settings.backend = backend
    settings.precision = "f32" if backend == "auto" else "f64"
    settings.windowsizes = windows
    settings.overlap = tuple(window // 2 for window in windows)
    settings.num_iterations = len(windows)

    def job() -> Field:
        x, y_up, u, v_up, _ = windef.simple_multipass(*frames, settings)
        return x - 0.5, y_up[::-1] - 0.5, np.asarray(u), -np.asarray(v_up)

    return judged(job, truth)


def pivtools_job(frames: Array, windows: tuple[int, ...]) -> Callable[[], Field]:
    """Its correlator without its scheduler or files, and otherwise with its default settings."""
    import_module("pivtools_cli.cli").create_default_config("config.yaml")
    config = import_module("pivtools_core.config").Config("config.yaml")
    config._detected_image_shape = frames.shape[1:]
    config.data["processing"]["omp_threads"] = 1
    config.data["instantaneous_piv"].update(
        window_size=[[window, window] for window in windows],
        overlap=[50] * len(windows),
        runs=[len(windows)],
    )
    backend = import_module("pivtools_cli.piv.piv_backend.cpu_instantaneous")
    correlator, batch = backend.InstantaneousCorrelatorCPU(config), frames[None].astype("f4")

    def job() -> Field:
        last = correlator.correlate_batch(batch, config)[0].passes[-1]
        return last.win_ctrs_x, last.win_ctrs_y[:, None], last.ux_mat, last.uy_mat

    return job


def pivtools(frames: Array, truth: Array) -> Figures:
    return judged(pivtools_job(frames, (64, 32)), truth)


def pivtools_stereo(frames: Array, truth: Array, cameras: Array) -> Figures:
    """Passes of 64, 32 and 32 px for each camera, and its reconstruction on our grid.

    `truth` is u, v, w, x, y and z. A camera is its projection and then its radial distortion.
    """
    calibration = "pivtools_gui.calibration"
    reconstruct = import_module(f"{calibration}.stereo_model").reconstruct_3c_field
    jobs = [pivtools_job(pair, (64, 32, 32)) for pair in (frames[:2], frames[2:])]

    def model(numbers: Array) -> object:
        inner, turn, eye, *_ = import_module("cv2").decomposeProjectionMatrix(
            numbers[:12].reshape(3, 4)
        )
        inner /= inner[2, 2]
        radial = numbers[12] * (2 * inner[0, 0] / np.hypot(*frames.shape[1:])) ** 2
        return import_module(f"{calibration}.camera_model").CameraModel(
            inner, [radial, 0, 0, 0, 0], turn, -turn @ eye[:3] / eye[3], frames.shape[:0:-1]
        )

    models = [model(numbers) for numbers in cameras]

    def job() -> Array:
        fields: list[Array] = []
        for measure in jobs:
            x, y, u, v = np.broadcast_arrays(*measure())
            fields += [np.stack([x, y], -1), u, v]
        return np.array(reconstruct(*models, truth[3:], *fields, dt=1e-3)[:3])

    squares = ((job() - truth[:3]) ** 2).sum(0)
    return timed(job) | {"error_mm": float(np.sqrt(np.nanmean(squares)))}


def ffpiv(frames: Array, truth: Array) -> Figures:
    """One pass of 32 px, which is all that it offers, on the faster of its compiled engines."""
    package = import_module("ffpiv")
    centres = np.arange(15.5, frames.shape[-1] - 16, 16)

    def on(engine: str) -> Figures:
        def job() -> Field:
            u, v = package.piv(*frames, (32, 32), (16, 16), engine=engine, normalize=True)
            return centres, centres[:, None], u, v

        return judged(job, truth)

    return min(map(on, ("fftw", "numba")), key=lambda found: found["median_ms"])


def dpivsoft_classes(side: int) -> Any:
    classes = import_module("dpivsoft.Classes")
    for axis in "xy":
        for number, window in (1, 64), (2, 32):
            setattr(classes.Parameters, f"box_size_{number}_{axis}", window)
            setattr(classes.Parameters, f"no_boxes_{number}_{axis}", 2 * side // window - 1)
            setattr(classes.Parameters, f"no_iter_{number}", 1)
    return classes


def dpivsoft_on_cpu(frames: Array, truth: Array) -> Figures:
    dpivsoft_classes(frames.shape[-1])
    process, pair = import_module("dpivsoft.DPIV").processing, 1.0 + frames

    def job() -> Field:
        x, y, u, v, _ = process(*pair)
        return x, y, u, v

    return judged(job, truth)


def dpivsoft_on_gpu(frames: Array, truth: Array) -> Figures:
    """It reads each next pair from files; here it is handed that pair in memory."""
    arrays = dpivsoft_classes(frames.shape[-1]).GPU
    kernels, pair = import_module("dpivsoft.Cl_DPIV"), 1 + frames.astype("f4")
    kernels.DPIV.load_images = lambda *_: pair
    api, gpu = kernels.cluda.ocl_api(), import_module("pyopencl").device_type.GPU
    found = [own for each in api.get_platforms() for own in each.get_devices() if own.type & gpu]
    if not found:  # its own choice is the first device, which may be a CPU
        raise LookupError("OpenCL has no GPU")
    thread = api.Thread(found[0])
    kernels.compile_Kernels(thread)
    kernels.initialization(frames.shape[2], frames.shape[1], thread)
    arrays.img1.set(pair[0])
    arrays.img2.set(pair[1])

    def job() -> Field:
        kernels.processing(None, None, thread)
        return arrays.x2.get(), arrays.y2.get(), arrays.u2_f.get(), arrays.v2_f.get()

    return judged(job, truth)
