"""Objects are found without labels, and pasted with their whole outline."""

import numpy as np
import pytest

from oat_tf.layers.geometry import UNIT_AREA
from oat_tf.robot import colours
from oat_tf.robot.collage import DOUBTFUL, Collagist
from oat_tf.robot.cutouts import Glimpses, find_examples
from oat_tf.robot.dynamics_stages import moving_objects
from oat_tf.robot.landmarks import Landmarks
from oat_tf.robot_settings import RobotSettings
from tests.robot import crane

SETTINGS, THRESHOLD = RobotSettings(), 0.05


def examples_of(episodes, settings=SETTINGS):
    joints = np.concatenate([episode.joints for episode in episodes])
    contrasts = [np.linalg.norm(each.frames / 255 - np.divide(crane.FLOOR, 255), axis=-1) for each in episodes]
    glimpses = [
        Glimpses(each.frames, contrast / THRESHOLD, (each.joints - joints.mean(0)) / joints.std(0))
        for each, contrast in zip(episodes, contrasts, strict=True)
    ]
    return find_examples(glimpses, THRESHOLD, settings)


def is_the_resting_arm(cutout):
    return np.all(cutout.pixels[..., :3] == crane.WHITE)


@pytest.fixture(scope="module")
def examples():
    return examples_of([crane.episode(seed) for seed in range(8)])


def test_the_box_is_cut_out_whole(examples):
    box = crane.draw((30, 3), (0, 10), idle=False)[10 : 10 + crane.SIDE, : crane.SIDE]
    assert len(examples.cutouts) > 20
    # A plain arm that slides along itself seems to keep still, so a few cut-outs are wrong.
    right = [np.array_equal(each.pixels[..., :3], box) and each.pixels[..., 3].all() for each in examples.cutouts]
    assert np.mean(right) > 0.9 and not any(map(is_the_resting_arm, examples.cutouts))


def test_only_the_other_episodes_tell_that_a_resting_arm_is_no_object():
    mistaken = examples_of([crane.episode(seed) for seed in range(8)], RobotSettings(twins=0))
    assert any(map(is_the_resting_arm, mistaken.cutouts))


def test_a_held_box_is_never_called_robot_but_a_moving_arm_of_its_colour_is(examples):
    yellow, red = (np.all(examples.frames == colour, -1) for colour in (crane.YELLOW, crane.RED))
    assert examples.doubtful[yellow].all()
    assert examples.robot[red].any() and not examples.robot[yellow].any()


def test_a_piece_and_a_pair_are_dropped_but_a_small_object_of_another_colour_is_not():
    def patch(colour, area):
        return np.full((area, 3), colour, np.uint8)

    cutouts = [patch(crane.RED, 100)] * 6 + [patch(crane.RED, 20), patch(crane.RED, 200), patch(crane.YELLOW, 10)]
    assert colours.believable(cutouts, np.ones(4096, bool), SETTINGS)[5:] == [True, False, False, True]


def test_a_covered_object_is_labelled_with_its_whole_area(examples):
    settings = RobotSettings(paste_zoom=1, paste_degrees=0, pasted=1)
    collages = Collagist(examples, settings).draw(100, np.random.default_rng(0))
    shown, whole = np.sum(collages.owners == 1, (1, 2)), UNIT_AREA * np.exp(2 * collages.wholes[:, 1, 5])
    inside = np.abs(collages.wholes[:, 1, :2]).max(-1) < 0.7
    np.testing.assert_allclose(whole[inside], crane.SIDE**2, rtol=1e-4)
    assert (shown[inside] < 0.8 * crane.SIDE**2).any() and (collages.owners == DOUBTFUL).any()


def test_only_an_object_that_keeps_moving_within_one_clip_shows_where_the_hand_is():
    detections = np.zeros((20, 2, 14), "float32")
    detections[..., 0], detections[:, 1, 11] = 1, 1
    detections[:, 0, 1] = np.r_[np.linspace(0, 0.9, 10), np.full(10, -0.5)]
    detections[:, 1, 2] = np.repeat([0.5, -0.5], 10)
    moments, outlines = moving_objects(detections, [10, 10], SETTINGS)
    assert moments.tolist() == [2, 3, 4, 5, 6, 7]
    np.testing.assert_allclose(outlines[:, 0], 0.1 * moments, atol=1e-6)


@pytest.mark.parametrize("shift", [(0, 0), (2, 0), (-1, 2)])
def test_a_nudge_is_found_to_the_pixel_whatever_the_robot_does(shift):
    floor = np.random.default_rng(0).integers(0, 120, (10, 10, 3), "uint8").repeat(4, 0).repeat(4, 1)
    frames = np.concatenate([crane.episode(seed).frames for seed in range(4)])
    frames = np.where(np.all(frames == crane.FLOOR, -1, keepdims=True), floor, frames)
    landmarks = Landmarks(floor.shape[:2], SETTINGS)
    nudged = np.roll(frames[60:], shift[::-1], (1, 2))
    assert not landmarks.nudge(nudged).numpy().any()
    landmarks.choose(frames[:60])
    assert np.all(landmarks.nudge(nudged).numpy() == shift)
