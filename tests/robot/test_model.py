"""The robot's model, untrained or barely trained: what its structure alone must guarantee."""

from dataclasses import replace

import numpy as np
import pytest

import oat_data
import oat_tf
from oat_runtime.errors import OatError
from oat_tf.layers.geometry import CENTRE
from oat_tf.noise import Noise
from oat_tf.robot.bridge import Bridge
from oat_tf.robot.landmarks import moved
from oat_tf.robot.lessons import with_misses
from oat_tf.robot.painter import Painter
from oat_tf.robot_settings import RobotSettings
from tests.model import tiny
from tests.robot import crane
from tests.training import toy

SMALL = {"slots": 4, "core": "lstm", "robot": {"window": 3, "glimpses": 80}}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return oat_data.convert(map(crane.episode, range(6)), tmp_path_factory.mktemp("crane") / "data", workers=1)


@pytest.fixture(scope="module")
def stirred(dataset):
    """With noise on its weights, since a new model moves nothing at all."""
    model, random = oat_tf.OAT.from_preset("debug", dataset.spec, slots=4), np.random.default_rng(0)
    for weight in model.dynamics.contact.trainable_weights + model.dynamics.arm.trainable_weights:
        weight.assign_add(random.normal(0, 0.1, weight.shape).astype("float32"))
    return model


def scene(model, *centres):
    detections = np.zeros((1, 4, model.sizes["features"]), "float32")
    detections[0, : 2 + len(centres), 0] = 1
    detections[0, 2 : 2 + len(centres), 1:3] = centres
    detections[0, 2 : 2 + len(centres), 10] = -0.5  # a radius of 0.1
    return detections


def test_joints_choose_the_robot_unless_something_else_is_asked_for(dataset):
    def monet(**changes):
        return oat_tf.settings.preset("fast", joints=True, **changes).monet

    assert (monet(), monet(monet="fast"), monet(aligned=False)) == ("robot", "fast", "fast")
    with pytest.raises(OatError, match="convert the recording with --joints"):
        oat_tf.OAT.from_preset("debug", tiny.SPEC, monet="robot")
    with pytest.raises(OatError, match="aligned is a switch"):
        oat_tf.OAT.from_preset("debug", dataset.spec, monet="robot", aligned=False)


def test_whatever_the_weights_an_object_out_of_reach_stays_exactly_where_it_is(stirred):
    dynamics, action = stirred.dynamics, np.float32([stirred.spec.actions.mean])
    state = dynamics.start(scene(stirred, (0.02, 0.02), (0.9, -0.9)))
    after = dynamics.step(dynamics.step(state, action), action)
    moved = np.abs(after.latent - state.latent)[0, 2:4, CENTRE].sum(-1)
    near, far = np.argsort(np.abs(state.latent[0, 2:4, 0]))
    assert moved[near] > 1e-4 and moved[far] == 0
    assert dynamics.describe(after)["held"][0, 1 + far] == 0


def test_the_robot_keeps_the_first_slot_and_its_joints_are_the_measured_ones(stirred):
    episode = crane.episode(0)
    detections = stirred.encode(episode.frames[5:6], episode.joints[5:6])["detections"].numpy()
    detections[0, 2] = detections[0, 1]  # an object that looks just like it
    detections[0, 2, 14:] = 0
    state = stirred.dynamics.start(detections)
    np.testing.assert_allclose(stirred.dynamics.describe(state)["joints"], episode.joints[5:6], atol=1e-4)
    assert state.used.numpy()[0, :, 0].tolist() == [1, 1, 1, 0, 0]


def test_an_invented_miss_stays_still_and_is_no_nearer_than_grasps_spread(stirred):
    window = np.concatenate([scene(stirred, (0.1 * t, 0)) for t in range(3)])[None].repeat(200, 0)
    settings = stirred.settings.robot
    changed = with_misses(window, stirred.spec.size, 0.1, settings, Noise(stirred.seeds)).numpy()
    invented = changed[np.all(changed[:, 0] == changed[:, 2], (1, 2))]
    assert len(invented) / 200 == pytest.approx(settings.miss_share, abs=0.1)
    assert not changed[:, :, 3].any()
    assert np.linalg.norm(invented[:, 0, 2, 1:3], axis=-1).min() >= 0.1 * settings.miss_spreads - 1e-6


@pytest.mark.slow
def test_fit_runs_every_stage_on_short_windows_of_two_cameras_and_saves_what_they_found(tmp_path):
    episodes = [crane.episode(seed) for seed in range(6)]
    episodes = [replace(each, frames={"front": each.frames, "/side": each.frames[:, :, ::-1]}) for each in episodes]
    dataset = oat_data.convert(episodes, tmp_path / "data", workers=1)
    model = oat_tf.OAT.from_preset("debug", dataset.spec, **SMALL)
    parts = [
        model.monet.views[0].finder,
        model.monet.painter,
        model.dynamics.arm,
        model.dynamics.hands,
        model.dynamics.contact,
    ]
    parts += [model.monet.views[1].finder, *model.monet.bridges]
    before = list(map(toy.flat, parts))
    model.compile()
    with toy.eagerly():
        model.fit(dataset.windows("train", 3, 2), warmup=oat_tf.Warmup(steps=5), steps_per_epoch=1, verbose=0)
    assert model.finished == ("background", "finder", "perception", "cameras", "arm", "dynamics")
    assert not any(map(np.array_equal, before, map(toy.flat, parts)))
    model.save(tmp_path / "crane.keras")
    loaded = oat_tf.load(tmp_path / "crane.keras")
    assert np.array_equal(toy.flat(loaded), toy.flat(model)) and loaded.settings == model.settings
    assert np.array_equal(toy.flat(oat_tf.adapt(loaded, dataset.spec, slots=14)), toy.flat(model))


@pytest.mark.parametrize(("joint_shift", "action_shift"), [(1, 10), (10, 0)])
def test_the_joints_are_read_back_rightly_after_adapting_to_another_robot(joint_shift, action_shift):
    def shifted(statistics, by):
        return replace(statistics, mean=tuple((statistics.mean + by * statistics.scale).tolist()))

    trained = oat_tf.load("builtin:cubes")
    joints, actions = shifted(trained.spec.joints, joint_shift), shifted(trained.spec.actions, action_shift)
    model = oat_tf.adapt(trained, replace(trained.spec, joints=joints, actions=actions))
    raw = np.float32([joints.mean])
    np.testing.assert_allclose(model.dynamics.arm.joints.raw(model.monet.joints.scaled(raw)), raw, atol=1e-4)


def test_a_further_camera_adds_a_hidden_object_mends_a_covered_one_and_leaves_a_plain_one_alone(monkeypatch):
    bridge = Bridge((40, 40), 14, 4, RobotSettings())
    carried = np.zeros((1, 4, 14), "float32")
    carried[0, :, 0], carried[0, :, 9] = (-0.5, 0.0, 0.5, 0.9), -0.5
    log_error = np.float32([[[-5], [-5], [-5], [0]]])  # the last is a guess
    monkeypatch.setattr(bridge, "carry", lambda *_: (carried, log_error))
    first = np.zeros((1, 4, 15), "float32")
    first[0, [0, 2], 0], first[0, [0, 2], 1], first[0, [0, 2], 10] = 1, (0.55, -0.45), -0.5
    in_view = np.float32([[[1], [0], [0.2], [0]]])
    completed = bridge.complete(first, in_view, np.ones((1, 4, 10), "float32"), None).numpy()[0]
    np.testing.assert_allclose(completed[:, :2], [(1, 0.55), (1, 0), (1, -0.5), (0, 0)], atol=1e-6)


def test_the_robots_cover_is_that_of_its_whole_drawing():
    painter, random = Painter((20, 28), 2, 2, RobotSettings()), np.random.default_rng(0)
    for weight in painter.pixels.weights:
        weight.assign(random.normal(size=weight.shape))
    joints, scene = (random.normal(size=(2, 3)).astype("float32") for _ in range(2))
    np.testing.assert_allclose(painter.cover(joints, scene), painter.paint(joints, scene).logits, atol=1e-4)


def test_moved_planes_repeat_their_edges():
    images, shifts = np.random.default_rng(0).random((2, 3, 5, 7), "float32"), np.float32([(2, -1), (0, 3)])
    found = moved(images.reshape(2, 3, -1), shifts, (5, 7)).numpy().reshape(images.shape)
    padded = np.pad(images, ((0, 0), (0, 0), (3, 3), (3, 3)), "edge")
    np.testing.assert_array_equal(found, [padded[0, :, 4:9, 1:8], padded[1, :, 0:5, 3:10]])
