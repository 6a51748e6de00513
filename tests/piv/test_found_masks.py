"""Masks that are found from the recording."""

import numpy as np
import pytest
from helpers import pgm, subpix, write_stack
from particle_helpers import MASKED, assert_right, blotches, independent_pairs, particles, piv
from PIL import Image
from scipy import ndimage

SHAPE, FLOW = (191, 255), (3, 1)
Y, X = np.indices(SHAPE)
TEXTURE = 120 + 40 * blotches(SHAPE, 1)


def depth(x, y):
    """How far a place lies inside a cylinder or a sloping floor."""
    return np.maximum(36 - np.hypot(x - 90, y - 70), y - 150 - x / 20)


def with_bodies(frames, surface, noise=1):
    rng = np.random.default_rng(0)
    flickering = [surface * rng.normal(1, 0.1) + rng.normal(0, noise, SHAPE) for _ in frames]
    return np.where(depth(X, Y) > 0, flickering, frames).astype("f4")


def found(frames, mask="auto", *words):
    return piv(frames, "--mask", mask, "--pairs", "alternate", *words)


@pytest.mark.parametrize(
    ("pairs", "density", "surface", "noise"),
    [
        (1, 0.05, 3, 1),
        (1, 0.01, 3, 1),
        (1, 0.05, 255, 0),
        (3, 0.05, TEXTURE, 1),
        (8, 0.005, TEXTURE, 1),
        (4, 0.05, 20 * TEXTURE, 8),
    ],
    ids=["dark", "dark_sparse", "saturated", "textured", "textured_sparse", "glaring"],
)
@pytest.mark.variations
def test_bodies_are_found_to_a_few_pixels(pairs, density, surface, noise):
    frames = independent_pairs(pairs, FLOW, SHAPE, density=density)
    rows = found(with_bodies(frames, surface, noise))
    inside, masked = depth(rows["x"], rows["y"]), rows["flag"] == MASKED
    assert masked[inside > 4].all() and not masked[inside < -10].any()
    if density == 0.05:
        assert_right(rows[~masked], FLOW, 0.9)


@pytest.mark.parametrize(
    "frames",
    [
        lambda: particles(FLOW, SHAPE, density=0.002),
        lambda: particles((0, 0), SHAPE),
        lambda: particles(lambda x, y: (3.0 * (y < 90), 0 * x), SHAPE, times=range(4)),
        lambda: np.tile(particles(lambda x, y: (x / 200, 0 * x), SHAPE), (5, 1, 1)),
        lambda: particles((0.1, 0), SHAPE, times=range(12), density=0.02),
        lambda: independent_pairs(4, FLOW, SHAPE) + TEXTURE,
        lambda: particles(FLOW, SHAPE) * np.exp(-X / 60).astype("f4"),
    ],
    ids=["sparse", "at_rest", "partly_at_rest", "repeated", "slow", "behind_dirt", "dim"],
)
@pytest.mark.variations
def test_fluid_is_not_masked(frames):
    assert not (found(frames())["flag"] == MASKED).any()


def test_a_found_mask_adds_to_shapes_and_is_the_same_in_every_shard():
    frames = with_bodies(independent_pairs(4, FLOW, SHAPE), TEXTURE)
    words = "circle 90,70,80; auto", "--mask-keeps"
    rows = found(frames, *words)
    radius = np.hypot(rows["x"] - 90, rows["y"] - 70)
    masked = rows["flag"] == MASKED
    assert masked[abs(radius - 58) > 26].all() and not masked[abs(radius - 58) < 12].any()
    for shard in "0/2", "1/2":
        own = "--pairs", "alternate", "-o", "out.csv", "--shard", shard
        subpix("piv", "pair.tif", *own, "--mask", *words)
    subpix("merge", "out.csv")
    assert np.genfromtxt("out.csv", delimiter=",", names=True).tobytes() == rows.tobytes()


def test_a_mask_is_not_found_from_a_pipe_or_turned_round():
    frames = particles(FLOW, SHAPE).clip(0, 255).astype("u1")
    words = "-o", "-", "--mask", "auto"
    log = subpix("piv", "-", *words, feed=b"".join(map(pgm, frames)), status=2).log
    assert "--mask auto" in log
    stack = write_stack("in.tif", frames)
    assert "leave it out" in subpix("piv", stack, *words, "--mask-keeps", status=2).log


@pytest.mark.parametrize(
    ("name", "inside", "share"),
    [
        ("droplet_16bit/*.tif", (40, 40), (0.75, 0.9)),
        ("jet_pairs/Jet_*", (1360, 670), (0.015, 0.05)),
        ("wake_sequence/*.bmp", (755, 388), (0.005, 0.03)),
        ("odd_size_bmp/*.bmp", None, (0, 0)),
        ("sand_colour/*.jpeg", None, (0, 0)),
    ],
)
@pytest.mark.variations
def test_real_bodies_are_found(reference, name, inside, share):
    rows = real_masked(sorted((reference / "data/piv").glob(name)))
    masked = rows["flag"] == MASKED
    assert share[0] <= masked.mean() <= share[1]
    assert not inside or masked[np.hypot(rows["x"] - inside[0], rows["y"] - inside[1]) < 25].all()


def real_masked(paths):
    rows = piv(str(paths[0]), *paths[1:], "--mask", "auto")
    return rows[rows["pair"] == 0]


def test_the_mask_of_real_bubbles_is_like_the_one_that_came_with_them(reference):
    folder = reference / "data/piv/bubbles_with_mask"
    rows = real_masked(sorted(folder.glob("*Frame?.png")))
    given = np.asarray(Image.open(folder / "bubblesMask.png").convert("L")) > 0
    distance = ndimage.distance_transform_edt(~given)[rows["y"].astype(int), rows["x"].astype(int)]
    masked = rows["flag"] == MASKED
    assert masked[distance == 0].mean() > 0.95 and masked[distance > 8].mean() < 0.02
