"""RELION's own programs, on what subpix align writes and on what RELION writes itself."""

import shutil
import subprocess
from pathlib import Path

import mrcfile
import numpy as np
import pytest
from helpers import subpix
from movie_helpers import fourier_shift, inner, rms
from relion_helpers import (
    correlation,
    read_star,
    save_for_relion,
    write_star,
)

pytestmark = [
    pytest.mark.skipif(not shutil.which("relion_motion_refine"), reason="RELION is not installed"),
    pytest.mark.sweep,
]

WIDTH, HEIGHT, FRAMES, BOX, PIXEL, DEFOCUS = 384, 336, 8, 32, 2.0, 4000
OPTICS = {
    "OpticsGroupName": "opticsGroup1",
    "OpticsGroup": 1,
    "MicrographOriginalPixelSize": PIXEL,
    "Voltage": 300,
    "SphericalAberration": 2.7,
    "AmplitudeContrast": 0.1,
}
PLACES = np.array([(x, y) for x in range(48, WIDTH - 24, 48) for y in range(48, HEIGHT - 24, 48)])
PLACES += np.random.default_rng(0).integers(-2, 3, PLACES.shape) * 3


def relion(program, *words):
    done = subprocess.run(
        [f"relion_{program}", *map(str, words)], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


def read_mrc(path):
    with mrcfile.open(path, permissive=True) as file:
        return file.data.copy()


def offset_between(a, b):
    """By one step of least squares, so it is right only within a pixel."""
    assert correlation(inner(a), inner(b)) > 0.8
    a, b = ((inner(image) - inner(image).mean()) / inner(image).std() for image in (a, b))
    slopes = np.reshape(np.gradient((a + b) / 2), (2, -1)).T
    return np.linalg.lstsq(slopes, (a - b).ravel(), rcond=None)[0]


def molecule():
    """A map of random atoms, and its image along z with the CTF, in which it is bright."""
    grid = np.moveaxis(np.indices((BOX,) * 3), 0, -1) - BOX // 2
    atoms = np.random.default_rng(1).uniform(-7, 7, (40, 3))
    volume = sum(np.exp(-((grid - atom) ** 2).sum(-1) / 1.6) for atom in atoms)
    squared = np.add.outer(*[np.fft.fftfreq(BOX, PIXEL) ** 2] * 2)
    wavelength = 0.019687
    phase = np.pi * wavelength * squared * (DEFOCUS - 2.7e7 * wavelength**2 * squared / 2)
    image = np.fft.ifft2(np.fft.fft2(volume.sum(0)) * np.sin(phase + np.arcsin(0.1))).real
    return volume.astype("f4"), image / np.abs(image).max()


def true_motion():
    """[particle][frame][x, y]: a drift, and a dome that spreads."""
    time = np.linspace(0, 1, FRAMES)[:, None]
    place = PLACES[:, None] / (WIDTH, HEIGHT) - 0.5
    return (3, -7) * time**0.8 + (4 * place + (0, 4) * place[..., :1] ** 2) * time


def make_project(movie):
    volume, image = molecule()
    random = np.random.default_rng(2)
    frames = np.ones((FRAMES, HEIGHT, WIDTH))
    for (x, y), path in zip(PLACES, true_motion(), strict=True):
        for frame, (dx, dy) in zip(frames, path, strict=True):
            left, top = x + round(dx) - BOX // 2, y + round(dy) - BOX // 2
            moved = fourier_shift(image, dx - round(dx), dy - round(dy))
            frame[top : top + BOX, left : left + BOX] -= 0.7 * moved
    gain = random.uniform(0.7, 1.4, (HEIGHT, WIDTH)).astype("f4")
    save_for_relion(movie, random.poisson(12 * frames / gain).astype("u2"))
    save_for_relion("gain.mrc", gain[:, ::-1].copy())
    for name, values in ("half.mrc", volume), ("mask.mrc", np.ones_like(volume)):
        mrcfile.write(name, values, voxel_size=PIXEL)
    shells = np.arange(BOX // 2 + 1)
    fsc = {"SpectralIndex": shells, "Resolution": shells / BOX / PIXEL}
    write_star("fsc.star", fsc=fsc | {"FourierShellCorrelationCorrected": 0.95})
    write_star(
        "movies.star", optics=OPTICS, movies={"MicrographMovieName": movie, "OpticsGroup": 1}
    )
    return image


def polish(folder, binning, *options):
    """The polished particles, and their tracks in the movie's pixels."""
    listed = f"{folder}/corrected_micrographs.star"
    (micrograph,) = read_star(listed)["micrographs"]["MicrographName"]
    particles = {"CoordinateX": PLACES[:, 0] / binning, "CoordinateY": PLACES[:, 1] / binning}
    particles |= {"ImageName": [f"{i + 1}@none.mrcs" for i in range(len(PLACES))]}
    particles |= {"MicrographName": micrograph, "OpticsGroup": 1, "DefocusAngle": 0}
    particles |= {"DefocusU": DEFOCUS, "DefocusV": DEFOCUS}
    particles |= dict.fromkeys(["AngleRot", "AngleTilt", "AnglePsi"], 0)
    particles |= {"OriginXAngst": 0, "OriginYAngst": 0}
    particles |= {"RandomSubset": np.arange(len(PLACES)) % 2 + 1}
    optics = OPTICS | {"ImagePixelSize": PIXEL, "ImageSize": BOX, "ImageDimensionality": 2}
    write_star(f"{folder}/particles.star", optics=optics, particles=particles)
    words = "--i", f"{folder}/particles.star", "--corr_mic", listed, "--o", f"{folder}/polished/"
    words += "--f", "fsc.star", "--m1", "half.mrc", "--m2", "half.mrc", "--mask", "mask.mrc"
    words += "--angpix_ref", PIXEL, "--s_vel", 1, "--s_div", 600, "--s_acc", 2
    relion("motion_refine", *words, "--combine_frames", "--bfac_minfreq", 20, *options)
    (stack,), (tracks,) = (Path(folder).rglob(end) for end in ("*_shiny.mrcs", "*_tracks.star"))
    paths = [list(block.values()) for name, block in read_star(tracks).items() if name != "general"]
    return read_mrc(stack), np.swapaxes(paths, 1, 2) / PIXEL


def track_error(tracks):
    error = tracks - true_motion()
    return rms(error - error.mean(1, keepdims=True))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # RELION's MRC headers are not standard
@pytest.mark.parametrize(
    ("movie", "gain_words", "binning", "group"),
    [
        ("movie.tif", ("--gain-turn", 180), 1, 1),
        ("movie.tif", ("--gain-turn", 180), 1.5, 1),
        ("movie.mrcs", ("--gain-flip", "x"), 1, 2),
    ],
)
def test_polishing_is_as_good_as_after_relions_own_correction(movie, gain_words, binning, group):
    truth = make_project(movie)
    words = "--i", "movies.star", "--o", "theirs/", "--use_own", "--gainref", "gain.mrc"
    words += "--gain_flip", 2, "--patch_x", 4, "--patch_y", 4, "--bin_factor", binning
    relion("run_motioncorr", *words, "--dose_weighting", "--dose_per_frame", 1, "--bfactor", 50)
    words = movie, "--each", "-o", "ours", "--drift-format", "star", "--gain", "gain.mrc"
    words += "--patches", "4,4", "--bin", binning, "--pixel-size", PIXEL, *gain_words
    subpix("align", *words, "--group", group, "--dose", group, "--odd-even")

    our_sum, their_sum = (read_mrc(f"{folder}/movie.mrc") for folder in ("ours", "theirs"))
    assert our_sum.shape == their_sum.shape
    # RELION's own tracks are uncertain by 0.2 px. Groups are aligned to the middle of the first.
    if group == 1:
        assert np.abs(offset_between(our_sum, their_sum)).max() < 0.2

    write_star("ours/movie_pick.star", **{"": {"CoordinateX": 60, "CoordinateY": 40}})
    words = "--i", "ours/corrected_micrographs.star", "--coord_dir", "./", "--coord_suffix"
    words += "_pick.star", "--part_dir", "cut/", "--part_star", "cut/particles.star"
    relion("preprocess", *words, "--extract", "--extract_size", BOX)
    assert np.allclose(read_mrc("cut/ours/movie.mrcs"), our_sum[24:56, 44:76])
    assert read_star("cut/particles.star")["optics"]["ImagePixelSize"] == PIXEL * binning

    # Without iterations, the tracks are those that RELION reads from the STAR file.
    for options in ("--max_iters", 0), ():
        ours, our_tracks = polish("ours", binning, *options)
        theirs, their_tracks = polish("theirs", binning, *options)
        assert track_error(our_tracks) < min(track_error(their_tracks) + 0.01, 0.12)
    quality = [np.mean([correlation(one, truth) for one in stack]) for stack in (ours, theirs)]
    assert quality[0] > max(quality[1] - 0.005, 0.7)
