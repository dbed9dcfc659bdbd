"""The parts of a search, on the toy robot: proposals that are learned or the user's own, and goals in stages."""

import dataclasses
import json

import numpy as np
import pytest

from oat_runtime import OatError, WorldModel
from oat_runtime.observation import Observation
from oat_runtime.plan_settings import ImitationSettings
from oat_runtime.planning import policy
from oat_runtime.planning.learned import LearnedProposals
from oat_runtime.planning.matching import match
from oat_tf.imitation.fit import learn
from tests.runtime.discs import ROBOT_BUNDLE, camera_pixel, draw, slot_at

QUICK = ImitationSettings(widths=(48, 48), most_steps=700, most_visits=1000, learning_rate=0.01, batch=64)
RED, GREEN = np.array([3.0, 16]), np.array([12.0, 16])


def push(seed, length=None):
    """The red disc pushes the green one to the right, a pixel a step, and backs off. It never changes its row."""
    random = np.random.default_rng(seed)
    row, start, disc = random.integers(8, 25), random.integers(2, 5), random.integers(10, 15)
    end = disc - 5 + (random.integers(4, 13) if length is None else length)
    columns = np.r_[start:end, [end] * 2, end - 1, [end - 2] * 6]
    discs = np.maximum(disc, np.maximum.accumulate(columns) + 5)
    path = np.column_stack([columns, np.full(len(columns), row)]).astype("float32")
    frames = np.stack([draw(red=red, green=(green, row)) for red, green in zip(path, discs, strict=True)])
    return Observation({"front": frames}, path / 10), path[1:]


def student():
    world = WorldModel(ROBOT_BUNDLE)
    # The toy holds whatever it touches.
    goal = dataclasses.replace(world.settings.goal, holding_cells=0)
    return world.with_settings(dataclasses.replace(world.settings, imitation=QUICK, goal=goal))


@pytest.fixture(scope="module")
def learned():
    return json.loads(json.dumps(learn(student(), map(push, range(60)), 600)))


def started(proposals):
    world = student().with_calibration({policy.PART: proposals})
    objects = world.observe(draw(red=RED, green=GREEN), joints=RED / 10)
    return world, slot_at(objects, GREEN)


def error_of(world, slot, future, column):
    return np.linalg.norm(world.spec.geometry.to_model(future.centroids[-1, slot]) - (column, 16))


@pytest.mark.parametrize("column", [17, 22])
def test_a_default_plan_is_a_whole_move_as_recorded_and_the_idle_joint_keeps_still(learned, column):
    world, slot = started(learned)
    plan = world.plan(draw(green=(column, 16)), last_action=RED, seed=0)
    assert 15 <= len(plan.actions) <= 25 and plan.tried < 50 and plan.trusted
    assert error_of(world, slot, plan.future, column) < 1.5 and (plan.actions[:, 1] == 16).all()
    np.testing.assert_allclose(plan.future.slots, world.imagine(plan.actions).slots, atol=1e-4)


def test_on_the_first_frame_a_plan_follows_on_from_the_action_that_holds_the_pose(learned):
    np.testing.assert_allclose(started(learned)[0].propose(draw(green=(20, 16)))[0], (4, 16), atol=0.5)


def test_the_model_corrects_proposals_that_aim_badly(learned):
    arrays = policy.unpacked(learned["arrays"])
    arrays["rest_map"][-1, 0] += 1.5  # so every push goes too far
    world, slot = started(learned | {"arrays": policy.packed(arrays)})
    alone, goal = world.copy(), draw(green=(18, 16))
    for _ in range(6):
        for action in alone.propose(goal)[:4]:
            objects = alone.observe(None, action)
    overshoot = world.spec.geometry.to_model(objects.centroids[slot])[0] - 18
    plan = world.plan(goal, horizon=24, candidates=32, iterations=4, seed=0)
    assert overshoot > 1.2 and error_of(world, slot, plan.future, 18) < overshoot / 2


def test_the_robot_ends_in_the_goals_pose_if_that_is_asked_for(world):
    objects = world.observe(draw(red=RED, green=GREEN))
    plan = world.plan(draw(red=(6, 26), green=GREEN), robot_pose=True, last_action=RED, seed=0)
    red, green = (world.spec.geometry.to_model(plan.future.centroids[-1, slot_at(objects, at)]) for at in (RED, GREEN))
    assert np.linalg.norm(red - (6, 26)) < 1 and np.linalg.norm(green - GREEN) < 0.5
    assert plan.distances[0] > 5
    with pytest.raises(OatError, match="shows the robot"):
        world.plan(draw(green=GREEN), robot_pose=True)


def test_recordings_in_which_nothing_is_moved_teach_nothing(robot):
    assert learn(student(), (push(seed, length=0) for seed in range(12)), 600) is None
    robot.observe(draw(red=RED, green=GREEN), joints=RED / 10)
    with pytest.raises(OatError, match="no proposals"):
        robot.propose(draw(green=(20, 16)))


def test_a_users_proposals_are_bounded_and_the_best_is_chosen(world):
    slot = slot_at(world.observe(draw(red=RED, green=GREEN)), GREEN)

    def ramps(count, horizon, random):
        columns = np.minimum(4 + np.arange(horizon), 5 + np.arange(count)[:, None])
        return np.stack([columns, np.full_like(columns, 16)], -1)

    plan = world.plan(draw(green=(20, 16)), proposals=ramps, high=(14, 31), last_action=RED)
    assert plan.actions[:, 0].max() == 14 and error_of(world, slot, plan.future, 19) < 0.1
    for proposals, cause in (("best", "proposals must be"), (lambda *_: np.zeros((1, 2, 2)), "asked for 96")):
        with pytest.raises(OatError, match=cause):
            world.plan(draw(green=(20, 16)), proposals=proposals)


def test_stages_are_done_in_order_and_an_earlier_one_is_kept(world):
    objects = world.observe(draw(red=(16, 16), green=(9, 16), blue=(23, 16)))
    slots = [slot_at(objects, point) for point in ((9, 16), (23, 16))]
    stages = [{objects.ids[slot]: camera_pixel(to)} for slot, to in zip(slots, ((4, 16), (28, 16)), strict=True)]
    for order, expected in ((1, [0, 1]), (-1, [1, 0])):
        stream, rest, columns = world.copy(), None, []
        for step in range(30):
            plan = stream.plan(targets=stages[::order], warm_start=rest, seed=step)
            rest, places = plan.actions[1:], stream.observe(None, plan.actions[0]).centroids[slots]
            columns.append(world.spec.geometry.to_model(places)[:, 0])
        arrived = np.abs(np.array(columns) - (4, 28)) < 2.5
        assert arrived[-1].all() and arrived.argmax(0).argsort().tolist() == expected
    with pytest.raises(OatError, match="one stage"):
        world.plan(targets=[stages[0], stages[0]])


def test_of_two_objects_of_one_colour_a_goal_knows_each_by_its_shape(world):
    def state(*discs):
        """The last feature serves as a size here."""
        world.reset()
        world.observe(draw(green=discs[0][0], blue=discs[1][0]))
        objects = world.state.objects
        slots, rows = objects.slots.copy(), [slot_at(objects, place) for place, _ in discs]
        slots[rows, -1] = [size for _, size in discs]
        return rows, dataclasses.replace(
            world.state, objects=dataclasses.replace(objects, slots=slots), colours=0 * world.state.colours
        )

    description = dataclasses.replace(world.description, feature_weights=(0, 1, 1, 0, 0, 1))
    (rows, now), (swapped, goal) = state(((10, 16), 2), ((18, 16), 5)), state(((10, 16), 5), ((18, 16), 2))
    assert match(description, now, goal) == dict(zip(rows, swapped[::-1], strict=True))


def drawn_with(learned, monkeypatch, **settings):
    """The first candidates of a search, and the centroids that the policy was told to bring the object to."""
    world, _ = started(learned)
    proposals = dataclasses.replace(world.settings.proposals, **settings)
    world, draws, wishes = world.with_settings(dataclasses.replace(world.settings, proposals=proposals)), [], []
    act = policy.Policy.__call__
    with monkeypatch.context() as patch:
        patch.setattr(policy.Policy, "__call__", lambda *given: wishes.append(given[-1].centroid) or act(*given))
        patch.setattr(LearnedProposals, "learn", lambda self, drawn, costs: draws.append(drawn))
        world.plan(draw(green=(22, 16)), last_action=RED, iterations=1, seed=0)
    return draws[0], np.array(wishes)


def test_some_candidates_first_withdraw_as_if_the_job_were_done_and_must_gain_by_it(learned, monkeypatch):
    drawn, wishes = drawn_with(learned, monkeypatch, off_centre_weight=0)
    np.testing.assert_allclose(wishes[:3, :3, 0].T, [(22, 22, 22), (12, 22, 22), (12, 12, 22)], atol=0.5)
    assert drawn.handicap[0] == 0 and drawn.handicap[1] == drawn.handicap[2] > 0


def test_a_grasp_pays_for_each_pixel_that_the_object_is_off_the_middle_of_the_hand(learned, monkeypatch):
    def straight_on(self, now, wish):
        return 10 * now.pose[:, None] + np.outer(np.arange(1, 7), (1, 0))

    monkeypatch.setattr(policy.Policy, "__call__", straight_on)
    prices = []
    for aside in 20, 30:
        arrays = policy.unpacked(learned["arrays"])
        arrays["hand_map"][-1, 1] += aside
        drawn, _ = drawn_with(learned | {"arrays": policy.packed(arrays)}, monkeypatch, off_centre_weight=2)
        prices.append(drawn.handicap[0])
    assert prices[1] - prices[0] == pytest.approx(2 * 10, abs=0.3)
