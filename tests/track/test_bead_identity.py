"""A trace stays that of its own bead, and only stuck beads give the drift."""

import numpy as np
import pytest
from bead_helpers import make_table, record, track, xyz

LISTED = "--beads", "beads.csv"
NO_REFERENCE = 128
ROW = np.array([[36 + 72 * k, 36.0, 24] for k in range(5)])


def follow(paths, *words, shape=(72, 360)):
    return track(record(paths, shape=shape), *LISTED, *words)


@pytest.mark.parametrize(("speed", "aside"), [(1, 6), (1, 0), (0.5, 1), (4, 0)])
def test_a_stranger_is_not_adopted_after_a_tether_breaks(speed, aside):
    paths = [[[70, 40, 27]]] * 8 + [[[x, 40 + aside, 24]] for x in np.arange(20, 120, speed)]
    flags = follow(paths, shape=(80, 140))["flag"][:, 0]
    assert not flags[:8].any() and flags[8:].all()


def test_a_bead_is_kept_while_a_stranger_passes_over_it():
    own = [70, 40, 27]
    paths = [[own]] * 8 + [[own, [x, 42, 24]] for x in np.arange(10, 130, 1.5)] + [[own]] * 30
    rows = follow(paths, shape=(80, 140))[:, 0]
    assert np.abs(xyz(rows) - own)[rows["flag"] == 0, :2].max() < 0.5
    assert not rows["flag"][-20:].any()


def test_a_lost_bead_is_looked_for_where_the_stage_has_taken_it():
    paths = [ROW + [0.3 * k, 0, 0] for k in range(40)]
    rows = follow(
        [beads[:4] if 5 <= k < 35 else beads for k, beads in enumerate(paths)], shape=(72, 380)
    )
    assert not rows["flag"][35:].any() and np.abs(xyz(rows) - paths)[35:, :, :2].max() < 0.05


def test_beads_are_taken_up_again_after_the_light_has_failed():
    rows = follow([ROW[:2]] * 4 + [[]] * 4 + [ROW[:2] + [8, 0, 0]] * 2)
    assert not rows["flag"][8:].any() and np.abs(rows["x"][8:] - ROW[:2, 0] - 8).max() < 0.05


def experiment(swings, frames=60, vibration=0.0):
    """The beads' own paths, and the stage's."""
    rng = np.random.default_rng(3)
    own = ROW + rng.normal(size=(frames, 5, 3)) * np.outer(swings, [1, 1, 0])
    stage = np.outer(np.arange(frames), [0.02, -0.01, 0.01])
    stage += rng.normal(0, vibration, stage.shape)
    return own, (stage - stage[0])[:, None]


def last_bead_is_right(rows, own, limit=0.05):
    return not rows["flag"].any() and np.abs(xyz(rows) - own)[:, -1, :2].max() < limit


@pytest.mark.parametrize("references", ["0", "0,1", "0,1,2"])
@pytest.mark.parametrize("slip", [2, 0.4])
def test_a_reference_that_slips_moves_no_other_bead(references, slip):
    own, stage = experiment([0, 0, 0, 0.05, 0.05])
    own[20:, 0, 0] += slip
    assert last_bead_is_right(follow(own + stage, "--reference", references), own)


@pytest.mark.parametrize("references", ["0", "0,1"])
def test_a_reference_that_slips_in_z_moves_no_other_bead(references):
    table = make_table()
    own, stage = experiment([0] * 5)
    own = own[:, :3] + [[8, 11, 0], [17, 9, 0], [26, 13, 0]]
    own[20:, 0, 2] += 1
    rows = follow(own + stage, "--reference", references, "--zlut", table, shape=(96, 256))
    assert not rows["flag"].any() and np.abs(xyz(rows) - own)[:, 2].max() < 0.1


@pytest.mark.parametrize("references", ["0,1", "0,1,2"])
def test_a_tethered_reference_is_left_out(references):
    own, stage = experiment([0.3, 0, 0, 0.3, 0.3])
    assert last_bead_is_right(follow(own + stage, "--reference", references), own)


def test_a_reference_that_creeps_is_outvoted_or_flagged():
    own, stage = experiment([0, 0, 0, 0.3, 0.3])
    own[:, 0, 1] += np.linspace(0, 1.5, len(own))
    assert last_bead_is_right(follow(own + stage, "--reference", "0,1,2"), own)
    assert (follow(own + stage, "--reference", "0,1")["flag"][25:] == NO_REFERENCE).all()


@pytest.mark.parametrize("from_frame", [0, 20])
def test_a_lone_reference_that_is_not_stuck_flags_the_frames(from_frame):
    own, stage = experiment([0.3] * 5)
    own[:from_frame, 0] = ROW[0]
    flags = follow(own + stage, "--reference", 0)["flag"]
    assert not flags[:from_frame].any() and (flags[from_frame + 5 :] == NO_REFERENCE).all()


@pytest.mark.parametrize("references", ["0", "0,1"])
def test_a_shaking_or_jumping_stage_is_taken_off(references):
    own, stage = experiment([0, 0, 0.2, 0.2, 0.2], vibration=0.3)
    stage[30:, :, 0] += 4
    assert last_bead_is_right(follow(own + stage, "--reference", references), own)
