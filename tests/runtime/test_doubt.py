"""Doubt and the radius, calibrated on episodes in which the toy's robot passes slowly along the top of the frame."""

import dataclasses
import json

import numpy as np
import pytest

from oat_runtime import WorldModel, doubt_fit
from oat_runtime.doubt.density import Density
from oat_runtime.doubt_settings import DoubtSettings
from oat_runtime.episodes import stream
from oat_runtime.observation import Observation
from tests.runtime.discs import BUNDLE, ROBOT_BUNDLE, draw

GREEN, STEPS = (16, 20), 16


def episodes(world, count, seed):
    """The robot does not land quite where it is sent, which the toy cannot foresee."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        sent = np.cumsum(random.normal((1, 0), 0.2, (1 + STEPS, 2)), 0) + random.uniform((4, 5), (8, 9))
        places = sent + random.normal(0, 0.1, sent.shape)
        frames = np.stack([draw(red=place, green=GREEN) for place in places])
        yield Observation({world.spec.camera_names[0]: frames}, places / 10), sent[1:].astype(np.float32)


def calibrated(path):
    world = WorldModel(path)
    part = doubt_fit.fit(world, episodes(world, 20, 0), episodes(world, 8, 1))
    return world.with_calibration({"doubt": json.loads(json.dumps(part, allow_nan=False))})


@pytest.fixture(scope="module")
def worlds():
    return {"joints": calibrated(ROBOT_BUNDLE), "none": calibrated(BUNDLE)}


def at_start(world):
    world = world.copy()
    world.reset()
    world.observe(draw(red=(6, 7), green=GREEN), joints=(0.6, 0.7))
    return world


def path(*step):
    return (6, 7) + np.arange(1, 11)[:, None] * step


@pytest.mark.parametrize("kind", ["joints", "none"])
def test_doubt_rises_where_the_recordings_never_went_and_never_falls(worlds, kind):
    world, there_and_back = at_start(worlds[kind]), np.concatenate([path(0, 2), path(0, 2)[::-1], path(1, 0)])
    usual, odd = world.imagine(path(1, 0)), world.imagine(there_and_back)
    assert usual.doubt.shape == (10,) and usual.doubt.max() < 0.5 < 0.9 < odd.doubt[9]
    assert (np.diff(odd.doubt) >= -1e-6).all() and odd.doubt.max() <= 1
    assert odd.radius[9].max() > 2 * usual.radius[9].max()
    batch = world.imagine([path(1, 0), path(0, 2)])
    np.testing.assert_allclose(batch.doubt, [usual.doubt, odd.doubt[:10]], atol=1e-4)
    np.testing.assert_allclose(batch.radius[0], usual.radius, rtol=1e-3)


@pytest.mark.filterwarnings("ignore::oat_runtime.ActionRangeWarning")
def test_an_absurd_action_has_a_doubt_of_one(worlds):
    assert at_start(worlds["joints"]).imagine([(1e12, 0)]).doubt.tolist() == [1]


def test_the_radius_holds_nine_truths_in_ten_of_new_episodes(worlds):
    world, inside = worlds["joints"].copy(), []
    for observations, actions in episodes(world, 10, 2):
        truths = np.stack([objects.centroids for objects in stream(world, observations, actions)])
        stream(world, observations.map(lambda values: values[:4]), actions[:3])
        future = world.imagine(actions[3:])
        inside += list((np.linalg.norm(future.centroids - truths[4:], axis=-1) <= future.radius)[future.visible])
    assert 0.85 < np.mean(inside) < 0.98


def test_a_plan_is_not_trusted_where_doubt_is_high(worlds):
    world = at_start(worlds["joints"])
    plan = world.plan(targets={int(world.state.objects.ids[0]): (28, 50)}, last_action=(6, 7), horizon=10, seed=0)
    assert plan.doubt == plan.future.doubt[-1] > 0.8 and not plan.trusted and "doubt" in plan.objection
    lenient = dataclasses.replace(world.settings, trust=dataclasses.replace(world.settings.trust, most_doubt=1))
    world = world.with_settings(lenient)
    assert world.plan(targets={int(world.state.objects.ids[0]): (28, 50)}, last_action=(6, 7), horizon=10).trusted


def test_of_two_chunks_that_gain_nothing_the_familiar_one_ranks_first(worlds):
    world = at_start(worlds["joints"])
    ranking = world.rank([path(-0.3, 2), path(1, 0)], draw(green=(26, 26)))
    assert ranking.order.tolist() == [1, 0] and ranking.doubt[0] > 0.9 > 0.5 > ranking.doubt[1]


def test_a_model_that_was_never_calibrated_tells_no_doubt(robot):
    world = at_start(robot)
    assert world.imagine(path(1, 0)).doubt is world.imagine(path(1, 0)).radius is None
    assert doubt_fit.fit(world, episodes(world, 1, 0), []) is doubt_fit.fit(world, [], []) is None


@pytest.mark.parametrize("count", [1, 200])
def test_a_density_can_be_fitted_to_points_that_never_vary(count):
    novelty = Density.fit(np.ones((count, 3), np.float32), DoubtSettings()).novelty(np.float32([[1, 1, 1], [1, 2, 1]]))
    assert novelty[0] == pytest.approx(0) and novelty[1] > 10
