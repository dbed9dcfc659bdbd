"""A MONet that reads every stream and brings its own stages and dynamics, with no change anywhere else."""

import dataclasses
from typing import Any, NamedTuple

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import ops

import oat_data
import oat_tf
from oat_runtime.errors import OatError
from oat_tf.batches import Feed
from oat_tf.layers.alignnet import in_order
from oat_tf.layers.base_dynamics import BaseDynamics
from oat_tf.layers.percept import FeatureWeights, Percept
from oat_tf.naming import named_weights
from oat_tf.state import Layout
from oat_tf.training.budget import Progress
from oat_tf.training.checkpoints import Checkpoints
from oat_tf.training.pools import frame_pool
from oat_tf.training.sources import SplitClips
from oat_tf.training.stages import DynamicsStage, PerceptionStage
from oat_tf.training.stitching import StitchedClips
from tests.training import toy

LENGTH = 14


class Pose(NamedTuple):
    visibility: Any
    latent: Any

    @property
    def slots(self):
        return ops.concatenate(list(self), -1)

    used = property(lambda self: self.visibility)


class Drift(BaseDynamics):
    TERMS = ("drift",)

    def __init__(self, core, settings):
        super().__init__(settings)
        self.core, self.layout = core, Layout(Pose(1, 2))
        self.gain = self.add_weight(shape=(), initializer="zeros")

    def get_core(self):
        return self.core

    def step(self, state, action):
        return state._replace(latent=state.latent + self.gain * action[:, None])

    def align(self, state, detections):
        return in_order(state, detections)

    def merge(self, state, detections, assignment, new):
        return self.layout.unpack(detections), 1 - state.used

    def loss_terms(self, detections, actions, noise, memory=None, in_pixels=None):
        moves = detections[:, 1:, 1, 1:] - detections[:, :-1, 1, 1:]
        return {"drift": ops.sum((moves - self.gain * actions) ** 2, (1, 2))}

    def describe(self, state):
        return {"joints": state.latent[:, 1]}


class Measure(PerceptionStage):
    title = "measure"

    def begin(self, pool):
        self.model.monet.longest.assign(max(pool.lengths))


@keras.saving.register_keras_serializable("tests")
class Proprioceptive(oat_tf.MONet):
    """Its one object is where the joints say, and its background is the time and the wrist camera's brightness."""

    title, terms, streams, validation_windows = "joints", ("size",), ("joints", "times", "cameras"), 2

    def __init__(self, size, settings, **kwargs):
        super().__init__(size, settings, **kwargs)
        self.detection_count = 2
        self.offset = self.add_weight(shape=(self.spec.joint_count,), initializer="ones")
        self.longest = self.add_weight(shape=(), initializer="zeros", trainable=False)

    feature_weights = FeatureWeights(*np.ones((4, 2), "float32"))

    def warmup_stages(self):
        return [Measure, DynamicsStage]

    def make_dynamics(self, core, spec, settings):
        return Drift(core, settings)

    def observe(self, observation, noise=None):
        wrist = ops.mean(ops.cast(observation.cameras["arm"], "float32"), (1, 2, 3))
        place = observation.joints + self.offset
        latents = ops.stack([ops.stack([ops.cast(observation.times, "float32"), wrist], 1), place], 1)
        detections = ops.pad(latents, ((0, 0), (0, 0), (1, 0)), constant_values=1)
        return Percept(detections, ops.exp(self.decode(detections)[0]), {"size": ops.sum(place**2, 1)})

    def decode(self, slots):
        nothing = 0 * slots[..., :1] + np.zeros(np.prod(self.size), "float32")
        return nothing - np.log(2), ops.stack([nothing] * 3, 2)

    def locate(self, latents):
        return latents


def episodes():
    """The second camera's name sorts first, and its frames are smaller."""
    for index, episode in enumerate(toy.episodes(length=LENGTH)):
        joints = np.cumsum([[index, 0], *episode.actions], 0).astype("float32")
        cameras = {"top": episode.frames, "arm": episode.frames[:, :8, :8] // 2}
        yield oat_data.Episode(cameras, episode.actions, name=episode.name, joints=joints, times=np.arange(LENGTH) / 10)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return oat_data.convert(episodes(), tmp_path_factory.mktemp("data") / "streams", workers=1)


def new(data):
    return oat_tf.OAT.from_preset("debug", data.spec, monet="joints", slots=2, memory=1)


def assert_same_episode(one, other):
    for mine, its in zip(*(tf.nest.flatten((each.observations, each.actions)) for each in (one, other)), strict=True):
        np.testing.assert_array_equal(mine, its)


def test_a_run_feeds_it_every_stream_and_saves_them_with_it(data, tmp_path):
    trained = oat_tf.train(data, tmp_path, preset="debug", monet="joints", slots=2, memory=1, steps=20, verbose=False)
    model = oat_tf.load(tmp_path)
    assert model.finished == ("measure", "dynamics", "joint") and model.terms == ("size", "drift")
    assert model.sizes == {"detections": 2, "memory": 1, "features": 3, "state": 3}
    assert float(model.monet.longest) == LENGTH and float(model.dynamics.gain) > 0
    sample = model.sample_episode
    assert_same_episode(sample, trained.sample_episode)
    assert list(sample.cameras) == ["top", "arm"] and np.array_equal(model.sample[0], sample.cameras["top"])
    detections = model.encode(sample.observations)["detections"]
    np.testing.assert_allclose(model.describe(detections)["joints"], sample.joints + model.monet.offset.numpy())
    np.testing.assert_allclose(detections[:, 0, 1], sample.times, atol=1e-6)
    np.testing.assert_allclose(detections[:, 0, 2], sample.cameras["arm"].mean((1, 2, 3)), atol=1e-3)
    Checkpoints(tmp_path / "checkpoints", 60).restore(resumed := new(data))
    assert_same_episode(resumed.sample_episode, sample)


def test_fit_gives_it_whole_episodes_from_short_windows(data):
    model = new(data)
    model.compile()
    model.fit(data.windows("train", 3), warmup=oat_tf.Warmup(steps=2), verbose=0)
    assert float(model.monet.longest) == LENGTH and model.sample_episode.joints.shape == (3, 2)


@pytest.mark.parametrize("endless", [False, True])
def test_a_small_reading_stitches_a_few_episodes_as_they_were_recorded(data, endless):
    windows = data.windows("train", 3)
    source = StitchedClips(windows.repeat() if endless else windows, data.spec, 0)
    clips = [oat_data.Episode.of(*clip) for clip in source.read(3 * LENGTH)]
    assert 2 * LENGTH < sum(len(clip.frames) for clip in clips) <= 3 * LENGTH and not source.fits(3 * LENGTH)
    assert max(len(clip.frames) for clip in clips) >= LENGTH - 2
    for clip in clips:
        windows = [episode.window(round(10 * clip.times[0]), len(clip.frames)) for episode in data.episodes("train")]
        (recorded,) = [window for window in windows if np.array_equal(window.frames, clip.frames)]
        assert_same_episode(clip, recorded)


def test_a_pool_holds_only_the_streams_that_are_read(data):
    items = frame_pool(SplitClips(data, "train", 0), Feed(data.spec, ("joints",))).items
    assert list(items.cameras) == ["top"] and items.times is None and items.joints.shape == (len(items.frames), 2)


def test_a_stream_that_is_missing_is_named(data):
    model, batch = new(data), next(iter(data.windows("train", 3)))
    for name in model.streams:
        with pytest.raises(OatError, match=f'reads "{name}"'):
            model({key: value for key, value in batch.items() if key != name})
    with pytest.raises(OatError, match="--joints"):
        model.encode(batch["frames"][0])


def test_weights_are_matched_by_name_when_their_order_has_changed(data, tmp_path, monkeypatch):
    first = new(data)
    first.monet.longest.assign(5), first.dynamics.gain.assign(7)
    Checkpoints(tmp_path, 60).save(first, Progress())
    monkeypatch.setattr(first.__class__, "weights", property(lambda model: keras.Model.weights.fget(model)[::-1]))
    Checkpoints(tmp_path, 60).restore(restored := new(data))
    for model in restored, oat_tf.adapt(first, dataclasses.replace(data.spec, stride=2)):
        weights = named_weights(model)
        assert (float(weights["monet/longest"]), float(weights["dynamics/gain"])) == (5, 7)
    assert model.monet.spec.stride == 2
