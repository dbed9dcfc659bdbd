"""The painter's bones, and the hands that are read from them."""

import numpy as np
import pytest

from oat_tf.robot.arm import Hands
from oat_tf.robot.collage import OUTLINE
from oat_tf.robot.robust_fit import robust_fit
from oat_tf.robot.skeleton import Skeleton
from oat_tf.robot_settings import RobotSettings
from oat_tf.tensors import grid

CELLS = (48, 64)


def moments(blob):
    weights = blob.ravel() / blob.sum()
    centre = weights @ grid(CELLS)
    offsets = grid(CELLS) - centre
    return centre, (offsets.T * weights) @ offsets


def test_a_bone_moves_and_turns_its_blobs_as_one_body():
    skeleton = Skeleton(CELLS, 4, RobotSettings(bones=1, blobs=2, blob_size=0.05))
    skeleton.splat(np.zeros((1, 3), "float32"))
    skeleton.bend.kernel.assign(0 * skeleton.bend.kernel)
    skeleton.offsets.assign([[(0.1, 0), (-0.1, 0)]])
    skeleton.shapes.assign([[(0.1, -0.05, 0), (0, 0, 0)]])
    skeleton.linear.kernel.assign(np.eye(6, dtype="float32")[[0, 1, 4]])  # the pose is x, y and a turn
    quarter_turn = np.pi / 2 / (0.3 * 0.5)
    resting, moved = np.asarray(skeleton.splat(np.float32([(0, 0, 0), (2, -1, quarter_turn)])))
    (first, shape), (second, _) = (moments(resting[..., blob]) for blob in (0, 1))
    (first_after, shape_after), (second_after, _) = (moments(moved[..., blob]) for blob in (0, 1))
    np.testing.assert_allclose([first - second, first_after - second_after], [(0.2, 0), (0, 0.2)], atol=1e-3)
    np.testing.assert_allclose(first_after + second_after - first - second, (0.36, -0.18), atol=1e-3)
    assert shape[0, 0] > 3 * shape[1, 1]
    np.testing.assert_allclose(np.diag(shape_after), np.diag(shape)[::-1], rtol=0.02)


def test_an_object_that_rolls_away_does_not_pull_the_fit_or_its_usual_error():
    random = np.random.default_rng(0)
    features, kernel = random.normal(size=(400, 6)), 0.2 * random.normal(size=(6, OUTLINE))
    outlines, clips = features @ kernel + 0.003 * random.normal(size=(400, OUTLINE)), np.arange(400) // 20
    outlines[clips % 5 == 1] += 0.5
    fit = robust_fit(features, outlines, clips, RobotSettings())
    assert np.abs(fit.kernel - kernel).max() < 0.005 and np.median(fit.errors) < 0.02


def test_the_error_is_that_on_new_clips_even_where_the_features_can_tell_the_clips_apart():
    random, clips = np.random.default_rng(0), np.arange(200) // 10
    grasps = 0.1 * random.normal(size=(20, OUTLINE))
    fit = robust_fit(np.eye(20)[clips], grasps[clips], clips, RobotSettings())
    assert np.median(fit.errors) == pytest.approx(np.median(np.linalg.norm(grasps[:, :2], axis=1)), rel=0.3)


@pytest.mark.parametrize(
    ("second_share", "astray", "in_use"), [(0.4, 0, [1, 1]), (0.03, 0, [1, 0]), (0.15, 0.4, [1, 0])]
)
def test_two_arms_get_a_hand_each_unless_one_hardly_carries_or_only_gathers_strays(second_share, astray, in_use):
    random, hands = np.random.default_rng(0), Hands(lambda joints: joints, RobotSettings())
    joints = random.uniform(-0.3, 0.3, (300, 4)).astype("float32") + np.float32([-0.5, 0, 0.5, 0])
    second = random.random(300) < second_share
    moving = np.pad(np.where(second[:, None], joints[:, 2:], joints[:, :2]), ((0, 0), (0, OUTLINE - 2)))
    moving[second, :2] += astray * random.normal(size=(second.sum(), 2))
    hands.place(joints)
    rough = np.zeros((2, OUTLINE), "float32")
    rough[:, 0] = -1, 1  # one on each side, as gradient descent would begin
    hands.outlines.set_weights([0 * hands.outlines.kernel, rough.ravel()])
    hands.settle(joints, moving, np.arange(300) // 10)
    used = np.flatnonzero(in_use)
    assert hands.in_use.numpy().tolist() == in_use and hands.spread.numpy() < 0.01
    np.testing.assert_allclose(hands.place(joints).numpy()[:, used, :2], joints.reshape(-1, 2, 2)[:, used], atol=0.01)
