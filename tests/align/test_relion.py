"""What subpix align writes for RELION, checked by the rules by which RELION reads it."""

import re
from pathlib import Path

import mrcfile
import numpy as np
import pytest
import tifffile
from helpers import finish, read_csv, start, subpix, write_stack
from movie_helpers import SHAPE, drifting, fourier_shift, inner, rms, scene, wander
from relion_helpers import (
    as_relion_reads,
    correlation,
    global_shifts,
    read_star,
    save_for_relion,
    shifts_at,
    write_eer,
)

DRIFT = wander(6)
FRAMES = drifting(DRIFT)
GAIN = np.random.default_rng(5).uniform(0.8, 1.25, SHAPE).astype("f4")
FOR_RELION = "--each", "-o", "out/", "--drift-format", "star", "--pixel-size", 0.8


def correct(*words, **options):
    return subpix("align", *words, *FOR_RELION, **options).log


def listed():
    return read_star("out/corrected_micrographs.star")


def named_gain(star="out/a.star"):
    return read_star(star)["general"]["MicrographGainName"]


@pytest.mark.parametrize("binning", [1, 2, 1.5])
@pytest.mark.parametrize("image_format", ["mrc", "tif"])
def test_a_tiff_movie_gives_what_its_mrc_does(binning, image_format):
    movies = save_for_relion("a.tif", FRAMES), save_for_relion("b.mrcs", FRAMES)
    correct(*movies, "--bin", binning, "--image-format", image_format, "--aligned", "out")
    subpix("align", "b.mrcs", "-o", "plain.mrc", "--aligned", "plain.mrcs", "--bin", binning)
    optics, micrographs = listed().values()
    assert micrographs["MicrographName"] == [f"out/{name}.{image_format}" for name in "ab"]
    assert optics["MicrographPixelSize"] == pytest.approx([0.8 * binning])
    for path, star in zip(*list(micrographs.values())[:2], strict=True):
        assert np.array_equal(as_relion_reads(path), mrcfile.read("plain.mrc"))
        assert np.allclose(global_shifts(read_star(star)), -DRIFT, 0, 0.02)
        assert read_star(star)["general"]["MicrographBinning"] == binning
    (stack,) = Path("out").glob("a_aligned.*")
    assert np.array_equal(as_relion_reads(stack), mrcfile.read("plain.mrcs"))


def test_the_list_has_the_optics_and_the_motion_of_the_movies_that_were_aligned():
    for name, size in ("a", 0.8), ("b", 1.1), ("my c", 0.8):
        mrcfile.write(f"{name}.mrc", FRAMES, voxel_size=size)
    mrcfile.write("blank.mrc", np.zeros_like(FRAMES), voxel_size=0.8)
    Path("broken.mrc").write_text("not yet copied")
    words = "a.mrc", "b.mrc", "blank.mrc", "broken.mrc", "my c.mrc", *FOR_RELION[:-2]
    words += "--drift", "stars", "--dose", 1.3, "--voltage", 120, "--cs", 0.01
    subpix("align", *words, status=3)
    optics, micrographs = listed().values()
    assert optics["MicrographOriginalPixelSize"] == pytest.approx([0.8, 1.1])
    assert [optics[name][0] for name in list(optics)[2:5]] == [120, 0.01, 0.1]
    assert micrographs["MicrographMetadata"] == ["stars/a.star", "stars/b.star", "stars/my c.star"]
    assert micrographs["OpticsGroup"].tolist() == [1, 2, 1]
    steps = np.hypot(*np.diff(DRIFT, axis=0).T)
    found = [micrographs["AccumMotion" + part][0] for part in ("Total", "Early", "Late")]
    assert found == pytest.approx([steps.sum(), steps[:2].sum(), steps[2:].sum()], abs=0.05)


def test_resuming_and_shards_complete_the_list():
    movies = [save_for_relion(f"{name}.tif", FRAMES / GAIN) for name in "abc"]
    words = "--gain", save_for_relion("gain.mrc", GAIN[::-1].copy())
    correct(*movies[:2], *words)
    Path(named_gain()).unlink()
    assert "exists" in correct(movies[2], *words, status=2)
    correct(*movies[:2], *words, "--resume")
    assert np.array_equal(as_relion_reads(named_gain()), GAIN)
    correct(*movies, *words, "--resume")
    whole = Path("out/corrected_micrographs.star").read_text()
    assert listed()["micrographs"]["MicrographName"] == ["out/a.mrc", "out/b.mrc", "out/c.mrc"]

    correct(*movies, *words, "--force", "--bin", 2, "--shard", "0/3")
    assert listed()["micrographs"]["MicrographName"] == ["out/a.mrc"]
    for path in Path("out").iterdir():
        path.unlink()
    shards = [start("align", *movies, *words, *FOR_RELION, "--shard", f"{i}/3") for i in range(3)]
    for shard in shards:
        finish(shard)
    assert Path("out/corrected_micrographs.star").read_text() == whole


def test_relions_own_list_is_not_replaced_by_resuming():
    Path("out").mkdir()
    Path("out/corrected_micrographs.star").write_text("precious")
    assert "not from subpix" in correct(write_stack("a.tif", FRAMES), "--resume", status=2)
    assert Path("out/corrected_micrographs.star").read_text() == "precious"


@pytest.mark.parametrize("output", ["sum.tif", "sum.mrc"])
def test_resuming_keeps_no_star_file_or_sum_of_the_earlier_convention(output):
    words = "align", write_stack("a.tif", FRAMES), "-o", output, "--drift", "a.star", "--resume"
    subpix(*words)
    right = Path("a.star").read_text()
    notes = Path(f"{output}.meta.yaml")
    notes.write_text(re.sub("(relion_|accumulated_|defects).*\n", "", notes.read_text()))
    Path("a.star").write_text("with the other sign of y")
    if output == "sum.mrc":
        assert "relion_orientation" in subpix(*words, status=2).log
    else:
        subpix(*words)
        assert Path("a.star").read_text() == right


def test_without_a_star_file_the_rows_stay_as_stored():
    subpix("align", write_stack("a.tif", FRAMES), "--each", "-o", "out", "--image-format", "mrc")
    assert rms(inner(mrcfile.read("out/a.mrc") / 6 - FRAMES[0])) < 3
    words = "--image-format", "auto", "--resume"
    assert "cannot resume" in correct("a.tif", *words, status=2)


@pytest.mark.parametrize("group", [1, 2])
def test_frames_are_counted_as_in_the_movie(group):
    drift = np.arange(13)[:, None] * (0.3, -0.2)
    correct(save_for_relion("a.tif", drifting(drift)), "--frames=1:5", "--group", group, "--dose=3")
    star = read_star("out/a.star")
    found = [star["general"][name] for name in ("MicrographStartFrame", "MicrographDoseRate")]
    assert star["general"]["ImageSizeZ"] == 13 and found == [group + 1, 3 / group]
    wanted = np.full((13, 2), -9999.0)
    wanted[group : 5 * group] = drift[group : 2 * group].mean(0) - drift[group : 5 * group]
    assert np.allclose(global_shifts(star), wanted, 0, 0.02)


@pytest.mark.parametrize("words", [(), ("--frames", "2:", "--chunk", 4), ("--group", 2)])
def test_the_local_model_holds_the_motion(words):
    size = "--width", 320, "--height", 256, "--frames", 10, "--counts", 3000
    subpix("synth", "movie", "-o", "sample", *size, "--swell", 2)
    correct("sample/movie.tif", "--patches", "4,4", "--local", "out", *words)
    star = read_star("out/movie.star")
    rows = read_csv("out/movie_local.csv", "frame,x,y,dx,dy,score,flag")
    group = 2 if "--group" in words else 1
    errors, local = [], []
    for x, y in set(zip(rows["x"], rows["y"], strict=True)):
        own = rows[(rows["x"] == x) & (rows["y"] == y)]
        shifts = shifts_at(star, x, 255 - y)[int(own["frame"][0]) * group :]
        shifts = shifts.reshape(-1, group, 2).mean(1)
        errors.append(shifts - shifts[0] - np.c_[-own["dx"], own["dy"]])
        local.append(shifts[-1] - global_shifts(star)[-group:].mean(0))
    assert rms(errors) < 0.03 and rms(local) > 0.2


@pytest.mark.parametrize(
    ("movie", "name", "stored", "words", "is_copied"),
    [
        ("a.tif", "gain.mrc", GAIN, ("--gain-flip", "y"), False),
        ("a.tif", "gain.tif", GAIN[::-1], (), False),
        ("a.tif", "gain.mrc", GAIN[::-1], (), True),
        ("a.mrcs", "gain.mrc", GAIN, (), False),
        ("a.mrcs", "gain.tif", GAIN, (), True),
        ("a.mrcs", "gain.mrc", np.rot90(GAIN), ("--gain-turn", 90), True),
    ],
)
def test_the_gain_that_is_named_is_right_as_it_is(movie, name, stored, words, is_copied):
    (tifffile.imwrite if name.endswith(".tif") else mrcfile.write)(name, stored.copy())
    correct(save_for_relion(movie, FRAMES / GAIN), "--gain", name, *words)
    assert (named_gain() != name) == is_copied
    assert np.array_equal(as_relion_reads(named_gain()), GAIN)
    assert rms(inner(mrcfile.read("out/a.mrc") / 6 - FRAMES[0])) < 3


@pytest.mark.parametrize(
    ("stored", "remedy"),
    [
        (GAIN, "--gain-turn 0 --gain-flip y"),
        (GAIN[:, ::-1], "--gain-turn 180 --gain-flip none"),
        (1 / GAIN[::-1], "inverse"),
    ],
)
def test_a_gain_that_is_the_wrong_way_round_is_refused(stored, remedy):
    words = save_for_relion("a.tif", FRAMES / GAIN), "--gain", "gain.mrc"
    mrcfile.write("gain.mrc", stored.copy())
    assert remedy in correct(*words, status=2) and not list(Path("out").iterdir())
    if remedy != "inverse":
        correct(*words, *remedy.split())


def defects_of(star, shape=SHAPE):
    marks = np.zeros(shape, bool)
    path = read_star(star)["general"]["MicrographDefectFile"]
    for x, y, width, height in np.loadtxt(path, int, ndmin=2):
        marks[y : y + height, x : x + width] = True
    return marks


@pytest.mark.parametrize("movie", ["a.tif", "a.mrcs"])
@pytest.mark.parametrize("name", ["defects.txt", "defects.tif", "defects.mrc"])
def test_defects_are_repaired_where_relion_has_them(movie, name):
    marks = np.zeros(SHAPE, bool)
    marks[20:22, 30:33] = marks[50:, 70] = True
    frames = np.where(marks, 0, FRAMES)
    frames[:, 33, 90] = 9000
    if name.endswith(".txt"):
        Path(name).write_text("30 20 3 2\n70 50 1 4096\n")
    else:
        save_for_relion(name, marks.astype("u2"))
    correct(save_for_relion(movie, frames), "--defects", name)
    assert np.array_equal(defects_of("out/a.star"), marks)
    assert np.array_equal(list(read_star("out/a.star")["hot_pixels"].values()), [[90], [33]])
    assert np.abs(inner(mrcfile.read("out/a.mrc") / 6 - FRAMES[0])).max() < 100
    words = "align", movie, "-o", f"plain{Path(movie).suffix}", "--resume"
    subpix(*words, "--defects", name)
    assert np.abs(inner(as_relion_reads(words[3]) / 6 - FRAMES[0])).max() < 100
    assert "defects_fingerprint" in subpix(*words, status=2).log


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2 3 4\n128 2 1 1\n", "line 2: the defect at x = 128, y = 2 lies outside"),
        ("1.5 2 3 4\n", "whole pixels"),
        ("", "lists no defects"),
        ("1 2 0 4\n", "from 1"),
        ("CameraSizeX 128\nBadColumns 3\n", "x, y, w and h"),
    ],
)
def test_a_bad_list_of_defects_is_refused(text, cause):
    Path("defects.txt").write_text(text)
    words = write_stack("a.tif", FRAMES), "-o", "sum.tif", "--defects", "defects.txt"
    assert cause in subpix("align", *words, status=2).log


def test_what_relion_would_read_otherwise_is_refused():
    write_stack("a.tif", FRAMES)
    assert "no dark" in correct("a.tif", "--dark", write_stack("dark.tif", GAIN), status=2)
    tifffile.imwrite("b.tif", np.stack([FRAMES] * 2, 1), imagej=True, metadata={"axes": "TCYX"})
    assert "channels of b.tif for frames" in correct("b.tif", "--channel", 0, status=2)
    assert "--each" in subpix("align", "a.tif", "-o", "sum.tif", "--cs", 2, status=2).log


@pytest.mark.parametrize("words", [("--chunk", 3), ("--bin", 2, "--dose", 2)])
def test_odd_and_even_sums_are_of_the_trusted_frames_without_weights(words):
    frames = FRAMES * np.float32([1, 1.1, 1.2, 0, 1.4, 1.5])[:, None, None]
    correct(save_for_relion("a.tif", frames), "--odd-even", "--aligned", "out", *words)
    aligned, names = mrcfile.read("out/a_aligned.mrcs"), listed()["micrographs"]
    assert names["MicrographNameEven"] + names["MicrographNameOdd"] == [
        "out/a_EVN.mrc",
        "out/a_ODD.mrc",
    ]
    assert np.allclose(mrcfile.read("out/a_EVN.mrc"), aligned[[0, 2, 4]].sum(0))
    assert np.allclose(mrcfile.read("out/a_ODD.mrc"), aligned[[1, 5]].sum(0))
    Path("out/a_ODD.mrc").unlink()
    correct("a.tif", "--odd-even", "--aligned", "out", *words, "--resume")
    assert Path("out/a_ODD.mrc").exists()


def eer_movie(gain, drift, group):
    """Writes a.eer, whose detector has this gain, and returns the specimen."""
    whole = scene(gain.shape, b_factor=30)
    moved = np.array([fourier_shift(whole, *shift)[64:-64, 64:-64] for shift in drift])
    chance = np.repeat(0.4 + (moved - 1000) / 1000, group, 0) / gain
    write_eer("a.eer", np.random.default_rng(0).random(chance.shape) < chance)
    return moved[0]


def save_falcon_gain(gain, xml):
    tifffile.imwrite("falcon.gain", gain, metadata=None, extratags=[(65100, 7, len(xml), xml)])
    return "falcon.gain"


@pytest.mark.parametrize(("name", "upsample"), [("gain", 1), ("gain", 2), ("mrc", 1), ("tif", 2)])
def test_an_eer_movie_with_its_gain(name, upsample):
    gain, marks = GAIN**2, np.zeros(SHAPE, bool)
    specimen = eer_movie(gain, DRIFT[:4], 20)
    path = f"falcon.{name}"
    if name == "gain":
        xml = b"<defects><point>3,4</point><area>10,20,12,21</area><col>40-41</col><row>7-7</row>"
        save_falcon_gain(gain, xml + b"</defects>")
        marks[4, 3] = marks[20:22, 10:13] = marks[:, 40:42] = marks[7] = True
    elif name == "mrc":
        mrcfile.write(path, 50 / gain)
    else:
        tifffile.imwrite(path, gain)
    words = "--gain", path, "--group", 20, "--upsample", upsample, "--bin", upsample, "--dose", 0.1
    correct("a.eer", *words, "--b-factor", 100 * upsample**2)
    star = read_star("out/a.star")
    labels = "ImageSizeX", "ImageSizeZ", "EERGrouping", "EERUpsampling", "MicrographDoseRate"
    assert [star["general"][label] for label in labels] == [128 * upsample, 4, 20, upsample, 0.1]
    assert np.allclose(global_shifts(star) / upsample, -DRIFT[:4], 0, 0.25)
    assert correlation(inner(mrcfile.read("out/a.mrc")), inner(specimen)) > 0.75
    finer = np.ones((upsample, upsample))
    if name == "tif":
        assert np.allclose(mrcfile.read(named_gain()), np.kron(1 / gain, finer))
    else:
        assert named_gain() == path
    if name == "gain":
        assert np.array_equal(
            defects_of("out/a.star", np.kron(marks, finer).shape), np.kron(marks, finer)
        )


def test_what_is_refused_of_an_eer_movie():
    eer_movie(GAIN**2, DRIFT[:2], 20)
    words = "a.eer", "--group", 20
    mrcfile.write("factors.mrc", GAIN**2)
    assert "an MRC gain divides" in correct(*words, "--gain", "factors.mrc", status=2)
    assert "--upsample 1 or 2" in correct(*words, "--upsample", 4, status=2)
    for xml, cause in (b"<a><point>3</point></a>", "not a point"), (b"<a><col>1-2", "damaged"):
        assert cause in correct(*words, "--gain", save_falcon_gain(GAIN**2, xml), status=2)
