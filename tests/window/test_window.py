"""The napari plugin, in real napari. `make test-window` runs these."""

import os
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import subpix as spx
import tifffile
import yaml
from helpers import HEADER, moving_frames, read_csv, subpix, write_folder, write_stack

os.environ["NAPARI_CONFIG"] = ""  # the user's own settings are neither read nor changed
napari = pytest.importorskip("napari", reason="napari is installed only for make test-window")

from npe2 import PluginManager, PluginManifest  # noqa: E402
from qtpy.QtCore import Qt  # noqa: E402
from qtpy.QtWidgets import QApplication  # noqa: E402
from window_helpers import LEFT, QTest, User  # noqa: E402

MANIFEST = Path(spx.__file__).parent / "_napari/napari.yaml"


@pytest.fixture(scope="module")
def window(qapp):
    """One window serves all the tests, since it takes seconds to open."""
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    viewer = napari.Viewer()
    if "subpix" not in PluginManager.instance():
        PluginManager.instance().register(PluginManifest.from_file(MANIFEST))
    viewer.window.resize(1400, 860)
    yield viewer
    viewer.close()


@pytest.fixture
def viewer(window, qtbot):
    yield window
    for panel in list(window.window.dock_widgets.values()):
        window.window.remove_dock_widget(panel)
    window.layers.clear()
    qtbot.wait(20)


def run_as_told(user):
    """Run the command that the panel shows after it has saved its settings."""
    words = shlex.split(user.message.partition("To run it: subpix ")[2])
    return subpix(*words[:-1], "-" if words[-1].endswith(".nc") else words[-1], status=(0, 3)).out


def field_of(user):
    return user.viewer.layers["vectors"].metadata["field"]


def test_the_reader_offers_every_format():
    sources = Path(__file__).parents[2] / "src"
    texts = " ".join(path.read_text() for path in (sources / "formats").glob("*.c"))
    lists = re.findall(r'const image_format \w+ = \{"[^"]+", "([^"]+)"', texts)
    videos = re.search(
        r"is_video_name.*?\((path, .*?)\);", (sources / "source/ffmpeg.c").read_text(), re.S
    )
    endings = " ".join(lists + re.findall('"(.*?)"', videos[1])).split()
    offered = yaml.safe_load(MANIFEST.read_text())["contributions"]["readers"][0]
    assert len(endings) > 40 and {f"*.{own}" for own in endings} <= set(
        offered["filename_patterns"]
    )


def test_channels_open_as_layers_and_a_damaged_frame_is_blank(viewer, caplog):
    frames = moving_frames(6).reshape(3, 2, 80, 96)
    tifffile.imwrite("two.tif", frames, imagej=True, metadata={"axes": "TCYX"})
    first, second = viewer.open("two.tif", plugin="subpix")
    assert second.name == "two.tif, channel 1" and np.array_equal(second.data[2], frames[2, 1])
    assert first.visible and not second.visible
    write_folder("in", frames[:, 0])
    Path("in/2.tif").write_bytes(b"II*\0")
    (folder,) = viewer.open("in", plugin="subpix")
    viewer.dims.set_current_step(0, 2)
    assert folder.data[1].any() and not folder.data[2].any() and "2.tif" in caplog.text


def test_a_mask_and_a_scale_are_drawn_and_the_command_agrees(viewer, qtbot):
    subpix("synth", "piv", "-o", "vortex")
    user = User(viewer, qtbot, "Flow")
    user.press("Open folder…", "vortex")
    assert "100.0% of 961" in user.summary and len(viewer.layers["vectors"].data) == 961

    user.press("Draw a mask")
    user.draw_polygon((0, 420), (150, 400), (260, 505), (0, 505))
    field = field_of(user)
    assert field.flag[-1, 0] == spx.Flag.MASKED and field.flag[0, -1] == field.flag[-1, -1] == 0
    user.press("Draw a scale line")
    user.drag((60, 30), (460, 30))
    user.type(user.panel.length, "20")
    user.type("length_unit", "mm")
    user.type("dt", "0.001")
    user.type("time_unit", "s")
    assert float(user.panel.form.fields["scale"].text()) == pytest.approx(0.05, rel=0.01)
    assert "mm/s" in user.summary and abs(viewer.layers["vectors"].data[:, 0].max() - 496) < 8
    user.photograph("napari.png")

    user.type("passes", "32,16")
    user.type("u_limits", "-4.5,4.5")
    field = field_of(user)
    flagged = (field.flag != 0) & (field.flag != spx.Flag.MASKED)
    assert len(viewer.layers["flags"].data) == flagged.sum() > 0 and "outlier" in user.summary
    user.press("Save settings…", "my flow's")
    user.photograph("flags.png")
    rows = read_csv(run_as_told(user))
    for name in HEADER.split(",")[1:]:
        np.testing.assert_allclose(rows[name], getattr(field, name).ravel(), 1e-6, err_msg=name)

    drawn = viewer.layers["mask"]
    drawn.add_ellipses([[[200, 300], [30, 30]], [[100, 100], [20, 50]]])
    user.wait()
    masked = field_of(user).flag == spx.Flag.MASKED
    assert masked[24, 36] and masked[12, 16] and not masked[16, 12]
    user.press("Save settings…", "round.yaml")
    user.press("Load settings…", "my flow's.yaml")
    assert np.array_equal(field_of(user).flag, field.flag)
    assert drawn.name == "earlier mask" and len(drawn.data) == 3
    user.press("Load settings…", "round.yaml")
    assert np.array_equal(field_of(user).flag == spx.Flag.MASKED, masked)


def test_the_vectors_follow_the_frame_with_the_whole_recordings_background(viewer, qtbot):
    frames = moving_frames(12) // 2 + moving_frames(1)[0, ::-1] // 2
    user = User(viewer, qtbot, "Flow")
    user.press("Open files…", write_stack("in.tif", frames))
    for pairs, frame, pair in ("auto", 4, 4), ("auto", 11, 10), ("alternate", 7, 3):
        user.choose(user.panel.form.fields["pairs"], pairs)
        user.go_to(frame)
        whole = spx.piv("in.tif", pairs=pairs)
        assert whole.layout.notes["background_of_frames"] != "none"
        assert f"Pair {pair}:" in user.summary
        np.testing.assert_array_equal(field_of(user).u, whole.u[pair])
    user.press("Save results…", "all")
    assert Path("all.nc").exists() and "Saved" in user.summary
    places = viewer.layers["vectors"].data.copy()
    user.type("origin", "40,40")
    user.type("scale_from", "0,0,30,40,5")
    assert np.allclose(viewer.layers["vectors"].data, places, atol=1e-3), "they lie on the image"
    user.tick("dense")
    assert field_of(user).u.shape == (20, 24)


def test_the_pair_is_the_one_on_show_beside_a_mask_file_and_a_damaged_frame(viewer, qtbot):
    frames = moving_frames(5)
    write_folder("in", frames, [f"frame{k}.tif" for k in range(5)])
    write_stack("in/a_mask.tif", frames[0] * 0)
    Path("in/frame4.tif").write_bytes(b"II*\0")
    user = User(viewer, qtbot, "Flow")
    user.press("Open folder…", "in")
    user.type("mask", "in/a_mask.tif")
    for shown, motion in (1, 1), (3, 3):
        user.go_to(shown)
        assert round(np.median(field_of(user).u)) == motion
    user.go_to(4)
    assert "frame4.tif" in user.message and not len(viewer.layers["vectors"].data)


def test_bad_input_gives_a_message_and_loses_no_drawing(viewer, qtbot):
    user, (a, b) = User(viewer, qtbot, "Flow"), moving_frames(2)
    user.press("Draw a mask")
    assert "open a recording" in user.message
    viewer.add_image(a, name="a", scale=(2, 2), translate=(10, 0))
    user.wait()
    assert "single image" in user.message
    viewer.add_image(b, name="b", scale=(2, 2), translate=(10, 0))
    viewer.reset_view()
    user.choose(user.panel.second, "b")
    user.press("Draw a mask")
    user.draw_polygon((0, 10), (48, 10), (48, 168), (0, 168))
    wanted = field_of(user)
    assert np.array_equal(wanted.flag != 0, wanted.x < 24)

    Path("<b>.yaml").write_text("pases: 32\n")
    Path("junk.tif").write_text("junk")
    for act, cause in (
        (lambda: user.press("Load settings…", "<b>.yaml"), "nearest is 'passes'"),
        (lambda: user.press("Open files…", "junk.tif"), "junk.tif"),
        (lambda: user.type("passes", "sixty"), "passes cannot be 'sixty'"),
        (lambda: user.press("Save settings…", "bad.yaml"), "passes cannot be 'sixty'"),
        (lambda: user.type("passes", "512"), "512"),
    ):
        act()
        assert cause in user.message and len(viewer.layers["mask"].data) == 1
    user.photograph("bad.png")
    assert not len(viewer.layers["vectors"].data) and not Path("bad.yaml").exists()
    user.type("passes", "")
    assert not user.message and np.array_equal(field_of(user).u, wanted.u, equal_nan=True)

    viewer.window.remove_dock_widget(user.panel)
    viewer.layers.remove("vectors")
    user.wait()
    assert "vectors" not in viewer.layers, "a closed panel measures nothing"
    again = User(viewer, qtbot, "Flow")
    again.choose(again.panel.second, "b")
    assert np.array_equal(field_of(again).flag, wanted.flag)


def test_long_work_shows_its_progress_and_is_cancelled(viewer, qtbot):
    user = User(viewer, qtbot, "Flow")
    path = write_stack("in.tif", moving_frames(20, (256, 256)))
    viewer.open([path] * 400, stack=True, plugin="subpix")
    user.wait()
    user.press("Save results…", "long.csv", waits=False)
    bar = user.panel.worker.bar
    qtbot.waitUntil(lambda: bar.value() > 0, timeout=60_000)
    assert bar.maximum() == 7999
    QTest.mouseClick(user.panel.worker.cancel_button, LEFT)
    user.wait()
    assert user.message == "Cancelled." and 0 < read_csv("long.csv")["pair"].max() < 7998
    user.press("Save results…", "closed.csv", waits=False)
    qtbot.waitUntil(lambda: bar.value() > 0, timeout=60_000)
    viewer.window.remove_dock_widget(user.panel)
    user.wait()
    assert read_csv("closed.csv")["pair"].max() < 7998


def test_beads_are_picked_calibrated_and_tracked(viewer, qtbot):
    subpix("synth", "beads", "-o", "s", "--frames", 200)
    places = np.loadtxt("s/beads.csv", delimiter=",", skiprows=1)
    user = User(viewer, qtbot, "Beads")
    user.press("Open files…", "s/stack.tif")
    user.press("Open files…", "s/recording.tif")
    user.choose(user.panel.choice, "recording.tif")
    user.press("Find beads")
    assert len(viewer.layers["beads"].data) == 3
    viewer.layers.remove("beads")
    user.press("Pick beads")
    user.click(*places[:0:-1])
    assert np.allclose(viewer.layers["beads"].data[:, ::-1], places[:0:-1], atol=1)

    user.press("Make the table")
    assert "focus stack" in user.message
    user.choose(user.panel.stack, "stack.tif")
    user.press("Make the table")
    assert "z_start" in user.message and len(viewer.layers["beads"].data) == 2
    for name, value in {
        "z_file": "s/heights.csv",
        "z_unit": "um",
        "scale": "0.1",
        "length_unit": "um",
    }.items():
        user.type(name, value)
    user.press("Make the table")
    assert "Beads: 2" in user.summary
    user.photograph("table.png")
    user.press("Track")
    user.go_to(50)
    traces = viewer.layers["positions"].metadata["traces"]
    assert "100.0% of 400" in user.summary and len(user.panel.chart.figure.axes) == 3
    assert np.allclose(viewer.layers["positions"].data[:, 1], traces.x[50] / 0.1)
    user.photograph("beads.png")

    Path("other.zlut.nc").write_text("mine")
    user.press("Save settings…", "other.yaml")
    assert "other.zlut.nc" in user.message and Path("other.zlut.nc").read_text() == "mine"
    user.press("Save settings…", "tether.yaml")
    table = run_as_told(user)
    rows = read_csv(table, table.partition("\n")[0])
    for name in "x", "y", "z", "flag":
        np.testing.assert_allclose(rows[name], getattr(traces, name).ravel(), 1e-6)
    user.press("Load settings…", "tether.yaml")
    user.press("Track")
    assert np.array_equal(viewer.layers["positions"].metadata["traces"].z, traces.z)


def test_a_movie_is_aligned(viewer, qtbot):
    subpix("synth", "movie", "-o", ".", "--width", 256, "--height", 192, "--counts", 50)
    user = User(viewer, qtbot, "Drift")
    user.press("Open files…", "movie.tif")
    user.type("frames", "2:")
    user.press("Align")
    before, after = viewer.layers["sum as recorded"], viewer.layers["aligned sum"]
    assert np.array_equal(before.data, tifffile.imread("movie.tif")[2:].sum(0))
    assert after.data.std() > 1.1 * before.data.std() and user.panel.chart.figure.axes[0].has_data()
    user.photograph("drift.png")
    user.press("Before or after")
    assert before.visible and not after.visible
    user.press("Save settings…", "movie.yaml")
    run_as_told(user)
    assert np.array_equal(tifffile.imread("result.tif"), after.data)
