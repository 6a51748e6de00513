"""Other programs' settings and result files."""

import resource
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import yaml
from helpers import moving_frames, subpix, write_stack
from particle_helpers import MASKED, errors, particles, piv

SETTINGS = {
    **{f"box_size_{n}_{axis}": size for n, size in ((1, 48), (2, 24)) for axis in "xy"},
    **{"no_boxes_1_x": 6, "no_boxes_1_y": 5, "no_boxes_2_x": 9, "no_boxes_2_y": 7},
}


def turning(x, y):
    return 2 - 0.02 * (y - 80), 1 + 0.02 * (x - 96)


def exported(name):
    write_stack("mask.tif", (np.indices((160, 192))[1] < 20).astype("u1"))
    words = "--scale", 2, "--mask", "mask.tif", "--derivatives"
    rows = piv(particles(turning), *words)
    subpix("piv", "pair.tif", "-o", name, *words)
    return rows, np.c_[rows["x"], 2 * 159 - rows["y"], rows["u"], -rows["v"]]


def dpivsoft(**more):
    Path("settings.yaml").write_text(yaml.safe_dump(SETTINGS | more))
    return "--config", "settings.yaml"


def test_openpivs_text_has_y_up():
    rows, wanted = exported("out.txt")
    found = np.loadtxt("out.txt", delimiter="\t")
    assert Path("out.txt").read_text().startswith("# x\ty\tu\tv\tflags\tmask\n3.1000e+01\t")
    assert np.allclose(found[:, :4], wanted, 1e-4, equal_nan=True)
    assert not found[:, 4].any() and np.array_equal(found[:, 5], rows["flag"] == MASKED)


def test_openpiv_draws_its_text():
    tools = pytest.importorskip("openpiv.tools")
    rows, wanted = exported("out.txt")
    _, axes = tools.display_vector_field("out.txt")
    arrows, measured = axes.collections[0], rows["flag"] == 0
    found = np.c_[arrows.X, arrows.Y, arrows.U, arrows.V]
    assert np.allclose(found[measured], wanted[measured], 1e-4)


def flawed(name, *words):
    """Export a field that has trusted, masked, replaced and missing vectors."""
    pair = np.array(particles(turning))
    pair[1, 64:104, 80:120] = np.roll(pair[0], (-7, 8), (0, 1))[64:104, 80:120]
    pair[:, :48, 140:] = 0
    write_stack("mask.tif", (np.indices((160, 192))[1] < 20).astype("u1"))
    words = "--scale", 2, "--dt", 0.25, "--mask", "mask.tif", "--derivatives", *words
    rows = piv(pair, *words)
    subpix("piv", "pair.tif", "-o", name, *words)
    assert (rows["flag"] == 0).any() and (rows["flag"] == MASKED).any()
    assert np.isfinite(rows["u"][rows["flag"] != 0]).any()
    return rows


def test_pivpy_loads_the_field_with_its_units():
    load = pytest.importorskip("pivpy.io").load_vec
    rows = flawed("out.vec", "--length-unit", "\u00b5m", "--time-unit", "ms")
    field = load("out.vec").squeeze()
    for row in rows:
        found = field.sel(x=row["x"], y=2 * 159 - row["y"])
        assert np.allclose([found.u, found.v], [row["u"], -row["v"]], 1e-4, 1e-3, equal_nan=True)
        assert found.chc == (row["flag"] == 0)
    assert [field[name].units for name in "xyuv"] == ["um", "um", "um/ms", "um/ms"]
    assert field.attrs["delta_t"] == 250


def test_a_vec_file_has_the_time_between_the_frames_of_its_pair():
    words = "piv", write_stack("in.tif", moving_frames(3)), "--gap", 2, "--force", "-o", "out.vec"
    subpix(*words, "--dt", 1e-7, "--time-unit", "s")
    assert 'MicrosecondsPerDeltaT="0.200000000"' in Path("out.vec").read_text()
    subpix(*words, "--dt", 3)
    assert ' DeltaT="6"' in Path("out.vec").read_text()
    assert "Microseconds" not in Path("out.vec").read_text()
    subpix(*words)
    assert '"U pixel"' in Path("out.vec").read_text()
    assert "DeltaT" not in Path("out.vec").read_text()


def test_pivlabs_variables_have_y_down():
    rows = flawed("out.mat", "--length-unit", "m", "--time-unit", "s")
    found = scipy.io.loadmat("out.mat")
    rows = rows.reshape(len(set(rows["y"])), -1)
    trusted = rows["flag"] == 0
    wanted = {"x": rows["x"], "y": rows["y"], "calxy": 2, "calu": 8, "calv": 8}
    for name in "uv":
        wanted[f"{name}_original"] = np.where(trusted, rows[name], np.nan)
        wanted[f"{name}_filtered"] = rows[name]
    for name in ("typevector_original", "typevector_filtered"):
        wanted[name] = np.select([trusted, rows["flag"] == MASKED], [1, 0], 2)
    wanted |= {f"subpix_{name}": rows[name] for name in ("flag", "vorticity")}
    for name, values in wanted.items():
        assert np.allclose(found[name], values, 1e-4, 1e-3, equal_nan=True), name
    assert found["units"][0] == "[m] respectively [m/s]" and found["u_smoothed"].size == 0
    assert "y down" in yaml.safe_load(Path("out.mat.meta.yaml").read_text())["axis_convention"]


def test_a_mat_file_that_does_not_fit_is_an_error():
    words = "piv", write_stack("in.tif", particles((1, 1))), "-o", "out.mat"
    log = subpix(*words, limits=[(resource.RLIMIT_FSIZE, 6000)], status=1).log
    assert "cannot write out.mat" in log and not Path("out.mat").exists()


def read_tecplot(path):
    """VTK turns a slash in a variable's name into an underscore."""
    reader = pytest.importorskip("vtkmodules.vtkIOGeometry").vtkTecplotReader()
    to_numpy = pytest.importorskip("vtkmodules.util.numpy_support").vtk_to_numpy
    reader.SetFileName(path)
    reader.Update()
    mesh = reader.GetOutput().GetBlock(0)
    arrays = map(mesh.GetPointData().GetArray, range(mesh.GetPointData().GetNumberOfArrays()))
    return to_numpy(mesh.GetPoints().GetData()), {a.GetName(): to_numpy(a) for a in arrays}


def test_tecplots_text_has_y_up_and_no_nan():
    rows = flawed("out.dat", "--length-unit", "mm", "--time-unit", "s")
    rows = rows[np.lexsort((rows["x"], -rows["y"]))]
    points, found = read_tecplot("out.dat")
    assert '"u [mm/s]"' in Path("out.dat").read_text()
    assert np.array_equal(points[:, :2], np.c_[rows["x"], 2 * 159 - rows["y"]])
    wanted = {
        "u [mm_s]": np.nan_to_num(rows["u"]),
        "v [mm_s]": np.nan_to_num(-rows["v"]),
        "vorticity [1_s]": np.nan_to_num(-rows["vorticity"], nan=-1e30),
        "flag": rows["flag"],
        "valid": rows["flag"] == 0,
    }
    for name, values in wanted.items():
        assert np.allclose(found[name], values, 1e-4, 1e-3), name


def test_no_unit_breaks_a_header():
    words = "piv", write_stack("in.tif", moving_frames(2)), "--scale", 2, "--dt", 1
    words += "--length-unit", 'a" ZONE I=1,\\', "--time-unit", "\u79d2#"
    for name in ("out.vec", "out.dat", "out.mat"):
        subpix(*words, "-o", name)
    unit = "a__ZONE_I_1__/__"
    assert pytest.importorskip("pivpy.io").load_vec("out.vec").u.units == unit
    assert f"u [{unit}]".replace("/", "_") in read_tecplot("out.dat")[1]
    assert scipy.io.loadmat("out.mat")["units"][0].endswith(f"[{unit}]")


def test_vtk_turns_its_vorticity_with_its_axes():
    reader = pytest.importorskip("vtkmodules.vtkIOLegacy").vtkDataSetReader()
    to_numpy = pytest.importorskip("vtkmodules.util.numpy_support").vtk_to_numpy
    rows, wanted = exported("out.vtk")
    reader.SetFileName("out.vtk")
    reader.ReadAllScalarsOn()
    reader.Update()
    mesh, order = reader.GetOutput(), np.lexsort(wanted.T[:2])
    velocity, flag, vorticity = (
        to_numpy(mesh.GetPointData().GetArray(name)) for name in ("velocity", "flag", "vorticity")
    )
    points = np.array([mesh.GetPoint(i) for i in range(len(rows))])
    assert np.allclose(np.c_[points[:, :2], velocity[:, :2]], wanted[order], equal_nan=True)
    assert np.array_equal(flag, rows["flag"][order])
    assert abs(np.nanmedian(vorticity) + 0.04) < 0.002


def test_several_pairs_get_a_file_each():
    words = "piv", write_stack("in.tif", np.tile(particles((1, 1)), (2, 1, 1))), "-o", "out.vec"
    subpix(*words)
    assert sorted(map(str, Path().glob("*.vec"))) == [f"out_00000{k}.vec" for k in range(3)]
    assert "out_000000.vec exists" in subpix(*words, status=2).log


def test_dpivsofts_settings_run_on_their_grid():
    keep = write_stack("keep.tif", (np.indices((160, 192))[0] < 100).astype("u1"))
    words = dpivsoft(mask=1, path_mask=keep, calibration=0.5, delta_t=0.25, direct_calc=True)
    rows = piv(particles((2, 1)), *words).reshape(7, 9)
    assert np.allclose(2 * rows["x"][0], np.linspace(38.5, 152.5, 9))
    assert np.array_equal(rows["flag"], MASKED * (2 * rows["y"] > 100))
    assert np.nanmax(errors(rows, (4, 2))) / 2 < 0.2  # A pixel is 2 units of velocity.


def test_every_key_of_dpivsoft_has_its_meaning():
    more = {"window_1_x": 20, "no_iter_1": 2, "weighting": 1, "gaussian_size": 2, "peak_ratio": 0.8}
    ours = yaml.safe_load(subpix("piv", *dpivsoft(**more), "--print-config", "--cap", 2).out)
    assert (ours["passes"], ours["search"], ours["search_y"]) == (
        [48, 48, 24, 24],
        [10] * 4,
        [22, 22, 10, 10],
    )
    assert (ours["weighting"], ours["least_peak_ratio"], ours["median_limit"]) == ("lfc", 1.25, 0.5)
    assert ours["first_blur"] == pytest.approx(2**0.5) and ours["cap"] == 2
    pair = particles((0.3, 0))
    assert not piv(pair, *dpivsoft())["flag"].any()
    assert piv(pair, *dpivsoft(median_limit=0.02))["flag"].any()
    strict = {"filter_method": "normalized", "median_limit": 0.02}
    assert not piv(pair, *dpivsoft(**strict))["flag"].any()
    assert piv(pair, *dpivsoft(**strict, filter_epsilon=0))["flag"].any()


@pytest.mark.parametrize(
    ("more", "cause"),
    [({"stereo": 1}, "stereo"), ({"mask": 1}, "path_mask"), ({"no_box_1_x": 3}, "no_boxes_1_x")],
)
def test_bad_dpivsoft_settings_are_named(more, cause):
    assert cause in subpix("piv", "a.tif", "-o", "-", *dpivsoft(**more), status=2).log


def test_a_refused_run_leaves_the_notes_of_its_files():
    words = "piv", write_stack("in.tif", moving_frames(3)), "-o", "out.vec"
    subpix(*words)
    before = Path("out.vec.meta.yaml").read_text()
    assert "out_000000.vec exists" in subpix(*words, "--scale", 2, status=2).log
    assert Path("out.vec.meta.yaml").read_text() == before
