"""Plans on the toy, whose model is exact, so that what a plan expects is what happens."""

import dataclasses
import time

import numpy as np
import pytest

from oat_runtime import ActionRangeWarning, OatError
from oat_runtime.plan_settings import GoalSettings
from oat_runtime.planning.goals import shape_weight
from oat_runtime.planning.space import ActionSpace, Contacts
from tests.runtime.discs import camera_pixel, draw, on_camera, slot_at

RED, GREEN, BLUE = (6, 16), (14, 16), (25, 6)
START = draw(red=RED, green=GREEN, blue=BLUE)


@pytest.fixture
def slots(world):
    """Those of the red, the green and the blue disc."""
    objects = world.observe(START)
    return [slot_at(objects, point) for point in (RED, GREEN, BLUE)]


def follow(world, steps, **goal):
    """Where the objects end, in the model's pixels, when the model is its own world."""
    rest = None
    for step in range(steps):
        plan = world.plan(**goal, warm_start=rest, seed=step)
        objects, rest = world.observe(None, plan.actions[0]), plan.actions[1:]
    return world.spec.geometry.to_model(objects.centroids)


@pytest.mark.parametrize("goal", [(24, 16), (14, 26), (5, 12)], ids=["ahead", "aside", "behind the pusher"])
def test_a_goal_frame_is_reached_and_the_rest_stays(world, slots, goal):
    ends = follow(world, 30, goal_frame=on_camera(draw(green=goal, blue=BLUE)))
    assert np.linalg.norm(ends[slots[1:]] - [goal, BLUE], axis=-1).max() < 1.5


def test_a_goal_frame_that_is_changed_in_place_is_a_new_goal(world, slots):
    goal = draw(green=GREEN, blue=BLUE)
    assert world.plan(goal, seed=0).distances[0] < 1
    goal[:] = draw(green=(24, 26), blue=BLUE)
    assert world.plan(goal, seed=0).distances[0] > 5


def test_an_object_goes_to_a_pixel(world, slots):
    ends = follow(world, 30, targets={world.state.objects.ids[slots[2]]: camera_pixel((26, 16))})
    assert np.linalg.norm(ends[slots[2]] - (26, 16)) < 1.5


def test_a_users_cost_is_minimised(world, slots):
    def cost(future, actions):
        assert future.ids.shape[:2] == actions.shape[:2]
        return np.linalg.norm(future.centroids[:, -1, slots[0]] - camera_pixel((4, 28)), axis=-1)

    plan = world.plan(cost=cost, horizon=10, seed=0)
    assert plan.cost < 2
    assert plan.cost == pytest.approx(cost(world.imagine(plan.actions[None]), plan.actions[None])[0], abs=1e-3)


def test_an_ignored_object_is_left_alone(world, slots):
    goal, green = draw(red=(6, 4), green=(24, 16), blue=BLUE), world.state.objects.ids[slots[1]]
    ends = follow(world, 15, goal_frame=goal, ignore=[green])
    assert np.linalg.norm(ends[slots] - [(6, 4), GREEN, BLUE], axis=-1).max() < 1.5


def test_goal_objects_are_matched_by_looks_not_by_place(world, slots):
    swapped = world.plan(draw(green=BLUE, blue=GREEN), horizon=1, max_change=0, last_action=RED)
    assert swapped.distances[0] > np.linalg.norm(np.subtract(BLUE, GREEN))


def test_the_pose_of_a_t_counts_and_that_of_a_disc_hardly():
    tee = np.zeros((12, 12), bool)
    tee[:3] = tee[:, 4:7] = True
    settings = GoalSettings()
    assert shape_weight(tee, settings) == settings.shape_weight > 5 * shape_weight(draw(green=GREEN).any(-1), settings)


def test_pushes_are_aimed_the_way_that_contacts_helped(world):
    """All three came from the left, and the one that also went down shifted the object towards its goal."""
    contacts = Contacts(np.full((3, 2), 16.0), np.array([(1.0, -1), (1, 0), (1, 1)]), np.array([-0.7, 0, 0.7]))
    sweeps = ActionSpace(world.spec.actions).sweep(np.random.default_rng(0), np.array([8.0, 16]), contacts, 100, 40)
    across, down = np.median(sweeps[:, -1] - 16, 0)
    assert down > 3 > abs(across)


def test_the_arm_is_found_by_asking_the_model(world, slots):
    assert world.driven_ids() == [world.state.objects.ids[slots[0]]]


@pytest.mark.parametrize(
    ("bounds", "low", "high", "change"),
    [({}, 0, 31, 2.5), ({"low": (5, 14), "high": 18, "max_change": (1, 0.25)}, (5, 14), 18, (1, 0.25))],
)
def test_every_candidate_follows_the_last_action_within_the_bounds(world, slots, bounds, low, high, change):
    world.observe(None, (7, 15))
    tried = []

    def cost(_, actions):
        tried.extend(actions)
        return -actions.sum((1, 2))

    world.plan(cost=cost, horizon=20, warm_start=[(99, -99)], seed=0, **bounds)
    paths = np.insert(tried, 0, (7, 15), axis=1)
    assert (paths >= low).all() and (paths <= high).all() and paths.max() == high
    assert (np.abs(np.diff(paths, axis=1)) <= np.add(change, 1e-4)).all()


def candidates_of(world, last, **bounds):
    """[N,1+T,A]: the last action, and then every sequence that a plan tries."""
    tried = []
    world.plan(cost=lambda _, actions: tried.extend(actions) or actions[:, 0, 0], last_action=last, seed=0, **bounds)
    return np.insert(tried, 0, last, axis=1)


@pytest.mark.parametrize(
    ("last", "bounds", "low", "high"),
    [
        ((6, 16), {"low": (6.5, 0), "max_change": 1}, (6.5, 0), 31),
        ((6.3, 16), {"high": (6.2, 31), "max_change": 0.1}, 0, (6.2, 31)),
        ((-3, 36), {"max_change": 1}, 0, 31),
        ((-3, 36), {}, 0, 31),
    ],
    ids=["within a step", "just a step", "outside the recordings", "and with their pace"],
)
def test_the_first_step_keeps_to_max_change_from_outside_the_bounds(world, slots, last, bounds, low, high):
    paths = candidates_of(world, last, **bounds)
    assert np.abs(np.diff(paths, axis=1)).max() <= bounds.get("max_change", 2.5) + 1e-5
    inside = paths[:, 1 if {"low", "high"} & set(bounds) else 5 :]
    assert (inside >= np.float32(low)).all() and (inside <= np.float32(high)).all()


def test_bounds_that_are_out_of_reach_are_refused_or_with_the_recordings_pace_warn(world, slots):
    for bounds in {"low": 10}, {"high": (31, 12)}:
        with pytest.raises(OatError, match="further from the last action than max_change: 4 away"):
            candidates_of(world, RED, max_change=1, **bounds)
    with pytest.warns(ActionRangeWarning, match="max_change"):
        assert candidates_of(world, RED, low=10)[:, 1:].min() == 10


def test_a_gripper_comes_within_its_bounds_a_level_at_a_time(world):
    levels = dataclasses.replace(world.spec.actions, levels=((), (0, 1, 2)))
    start = np.zeros(2, np.float32)
    space = ActionSpace(levels, low=(0, 0.5), max_change=1)
    assert space.constrain(np.full((1, 3, 2), 2.0), start)[0, :, 1].tolist() == [1, 2, 2]
    with pytest.raises(OatError, match="dimension 1"):
        ActionSpace(levels, low=(0, 0.5), max_change=0.6).check_reach(start)


def test_a_seed_repeats_a_plan_a_warm_start_is_never_lost_and_no_state_changes(world, slots):
    state, goal = world.state, draw(green=(14, 26))
    first, again, other = (world.plan(goal, seed=seed) for seed in (0, 0, 1))
    assert np.array_equal(first.actions, again.actions) and not np.array_equal(first.actions, other.actions)
    assert world.plan(goal, warm_start=first.actions, candidates=2, iterations=1).cost <= first.cost + 1e-4
    np.testing.assert_allclose(first.future.slots, world.imagine(first.actions).slots, atol=1e-5)
    assert world.state is state


@pytest.mark.parametrize("size", [{"iterations": 1000}, {"candidates": 50_000}, {"candidates": 3, "iterations": 10**9}])
def test_the_search_ends_within_its_time_budget(world, slots, monkeypatch, size):
    """On a clock that moves a millisecond with each candidate that is drawn."""
    now, constrain = [0.0], ActionSpace.constrain

    def timed(space, actions, start):
        now[0] += len(actions) / 1000
        return constrain(space, actions, start)

    monkeypatch.setattr(ActionSpace, "constrain", timed)
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    plan = world.plan(cost=lambda _, actions: actions.sum((1, 2)), time_budget=0.15, last_action=RED, **size)
    assert 100 < plan.tried <= 150 and now[0] <= 0.15


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "needs a goal"),
        ({"goal_frame": draw(cyan=(9, 9))}, "none of the tracked objects"),
        ({"goal_frame": START, "horizon": 0}, "horizon"),
        ({"goal_frame": START, "candidates": 10**7}, "at most"),
        ({"goal_frame": START, "ignore": [7]}, "cannot ignore 7"),
        ({"goal_frame": START, "low": 20, "high": 10}, "above high"),
        ({"goal_frame": START, "low": (1, 2, 3)}, "each of the 2"),
        ({"goal_frame": START, "time_budget": 0}, "positive"),
        ({"goal_frame": START, "warm_start": [(1, np.nan)]}, "NaN"),
        ({"targets": {7: (40, 40)}}, "not tracked"),
        ({"targets": {0: (400, 40)}}, "inside the camera's frame"),
        ({"cost": lambda future, actions: 0.0}, "one number a candidate"),
        ({"cost": lambda future, actions: np.full(len(actions), np.inf)}, "finite cost"),
    ],
)
def test_a_bad_request_names_its_cause(world, slots, arguments, cause):
    with pytest.raises(OatError, match=cause):
        world.plan(**arguments)
