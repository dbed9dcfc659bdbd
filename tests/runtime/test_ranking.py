"""Ranking chunks, naming objects, and the example that does so. The toy's robot holds what it touches."""

import dataclasses
import json
from types import SimpleNamespace

import numpy as np
import pytest

from examples import supervisor
from oat_runtime import OatError, StreamWarning
from tests.runtime.discs import camera_pixel, draw, slot_at

START, JOINTS = draw(red=(16, 16), green=(24, 16), blue=(8, 16)), (1.6, 1.6)
GOAL = draw(red=(4, 4), green=(18, 27), blue=(8, 16))
TO_GREEN, TO_BLUE, TO_NOTHING = (16 + np.arange(1, 6)[:, None] * np.array(way) for way in ((1, 0), (-1, 0), (0, -1)))
CHUNKS = np.stack([TO_BLUE, TO_NOTHING, TO_GREEN])


def test_taking_the_right_object_ranks_first_though_it_moves_away_from_its_goal(robot):
    green = slot_at(robot.observe(START, joints=JOINTS), (24, 16))
    before, ranking = robot.state, robot.rank(CHUNKS, GOAL)
    assert ranking.order.tolist() == [2, 1, 0] and ranking.doubt is None and robot.state is before
    assert ranking.future.centroids[2, -1, green, 0] > before.objects.centroids[green, 0]
    assert ranking.costs[1] == pytest.approx(np.hypot(6, 11), abs=0.1)


def test_a_model_without_joints_ranks_by_where_the_objects_end(world):
    world.observe(START)
    assert world.rank(CHUNKS, draw(red=(16, 16), green=(28, 16), blue=(8, 16))).order.tolist() == [2, 1, 0]


def test_goals_are_as_in_plan_and_take_names(robot):
    robot.name(robot.observe(START, joints=JOINTS).nearest(camera_pixel((8, 16))), "the blue one")
    assert robot.rank(CHUNKS, targets={"the blue one": camera_pixel((8, 28))}).order[0] == 0
    both = draw(green=(24, 22), blue=(8, 29))
    assert [robot.rank(CHUNKS, both, ignore=ignore).order[0] for ignore in ((), "the blue one")] == [0, 2]
    assert robot.rank(CHUNKS, GOAL, cost=lambda future, chunks: [0, 0, np.inf]).order.tolist() == [1, 0, 2]
    assert robot.plan(targets={"the blue one": camera_pixel((4, 16))}, last_action=(16, 16), seed=0).distances[-1] < 2


def test_a_name_outlasts_a_reset_and_a_file(robot):
    objects = robot.observe(START, joints=JOINTS)
    robot.name(objects.ids[slot_at(objects, (24, 16))], "the can")
    other = robot.with_settings(robot.settings)
    other.names = json.loads(json.dumps(other.names))
    other.reset()
    assert other.observe(draw(blue=(24, 16)), joints=JOINTS).visible.sum() == 2 and other.find("the can") is None
    with pytest.raises(OatError, match="not among the tracked"):
        other.rank(CHUNKS, targets={"the can": (30, 30)})
    objects = other.observe(draw(blue=(24, 16), green=(5, 5)), (16, 16), joints=JOINTS)
    assert other.find("the can") == objects.ids[slot_at(objects, (5, 5))]


def test_a_name_that_fits_two_objects_is_an_error(robot):
    robot.observe(START, joints=JOINTS)
    robot.names = {"teal": (0, 0.5, 0.5)}
    assert robot.find("teal") is None
    state = robot.state
    robot.restore(dataclasses.replace(state, colours=np.float32([(1, 0, 0), (0, 0.5, 0.5), (0, 0.5, 0.55)])))
    for call in (lambda: robot.find("teal"), lambda: robot.name(state.objects.ids[1], "it")):
        with pytest.raises(OatError, match="cannot be told by its colour"):
            call()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda world: world.rank(CHUNKS), "rank needs a goal"),
        (lambda world: world.rank(TO_GREEN, GOAL), r"shape \[N,T,A\]"),
        (lambda world: world.name(7, "it"), "ids of the visible objects"),
        (lambda world: world.name("it", 1), "a name is text"),
        (lambda world: world.find("it"), "no object is named 'it'"),
    ],
)
def test_bad_input_is_named(robot, call, cause):
    robot.observe(START, joints=JOINTS)
    with pytest.raises(OatError, match=cause):
        call(robot)


def test_the_example_takes_the_best_chunk_and_begins_again_after_an_alarm(robot):
    taken, proposals = [], iter([*CHUNKS, *CHUNKS])
    frames = iter([START, START, 0 * START, START])
    arm = SimpleNamespace(act=taken.append, sense=lambda: (next(frames), JOINTS))
    policy = SimpleNamespace(propose=lambda: next(proposals), finish=list, get_ready=list)
    with pytest.warns(StreamWarning):
        alarms = supervisor.run(robot, arm, policy, GOAL, chunks=3, retries=1)
    assert [alarm.cause for alarm in alarms] == ["camera covered"]
    np.testing.assert_array_equal(taken, [*TO_GREEN[:2], *TO_GREEN])
