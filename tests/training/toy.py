"""A tiny world, and a model of a few weights that trains through the same machinery as OAT in a blink."""

import contextlib
import warnings
from unittest import mock

import keras
import numpy as np
import tensorflow as tf
from keras import ops

import oat_tf
from oat_data import Episode
from oat_tf.batches import Feed, as_batch
from oat_tf.learner import Learner
from oat_tf.training import fitting
from oat_tf.training.stage import TrainingStage

SMALL = ["--preset", "debug", "--core", "lstm", "--slots", "2", "--steps", "4", "--checkpoint-seconds", "0"]
"""The arguments of `oat train` that run most quickly."""


@contextlib.contextmanager
def eagerly():
    """A few steps of the real model cost a tenth of tracing them. Validation then takes one batch."""
    tf.config.run_functions_eagerly(True)
    try:
        with mock.patch.object(oat_tf.MONet, "validation_windows", 3), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*does not apply to tf.data|Using MirroredStrategy eagerly")
            yield
    finally:
        tf.config.run_functions_eagerly(False)


def episodes(count=10, length=6, width=2, size=16):
    """A square that the first two numbers of each action move."""
    random = np.random.default_rng(0)
    for index in range(count):
        actions = random.integers(-1, 2, (length - 1, width)).astype("float32")
        places = np.cumsum([random.integers(5, 8, 2), *actions[:, :2].astype(int)], 0)
        frames = random.integers(60, 70, (length, size, size, 3), "uint8")
        for frame, (row, column) in zip(frames, places, strict=True):
            frame[row : row + 4, column : column + 4] = (240, 30, 30)
        yield Episode(frames, actions, name=str(index))


class Toy(Learner):
    """Guesses the first action from the first frame's mean colour and some noise."""

    def __init__(self, spec, seed=0):
        super().__init__(("guess", "size"), 100.0, seed)
        self.spec, self.seed, self.settings = spec, seed, oat_tf.Settings()
        self.feed, self.finished, self.sample_episode = Feed(spec), (), None
        self.linear = keras.layers.Dense(2, kernel_initializer="ones")
        self.linear.build((None, 3))

    def call(self, batch):
        return self.linear(ops.mean(ops.cast(batch["frames"][:, 0], "float32"), (1, 2)) / 255)

    def loss_terms(self, batch, noise, training):
        guess = self.call(batch)
        error = guess + noise.normal(ops.shape(guess)[0], 2) - batch["actions"][:, 0]
        return {"guess": ops.sum(error**2, 1), "size": ops.sum(guess**2, 1)}

    def resume_settings(self, stored):
        pass

    def warmup_stages(self):
        return STAGES

    def fit(self, x, warmup=None, **kwargs):
        with fitting.prepare_fit(self, warmup, x, (), {"verbose": 0, **kwargs}) as arguments:
            return super().fit(**arguments)


class First(TrainingStage):
    title, steps_share, time_share, batch_size = "first", 0.25, 0.25, 16

    def __init__(self, model):
        super().__init__(model, model.linear, model.terms)

    def draw(self, pool, count, random, fraction):
        return as_batch(*pool.draw(count, 2, random))

    def loss_terms(self, batch, noise, training):
        return self.model.loss_terms(batch, noise, training)


class Second(First):
    title, steps_share, time_share = "second", 0.75, 0.75


STAGES = [First, Second]


def compiled(spec, optimizer="adam", seed=0, **kwargs):
    model = Toy(spec, seed)
    model.compile(optimizer, **kwargs)
    return model


def poisoned(windows, which):
    """The batches whose index `which` picks get NaN for actions."""
    return windows.enumerate().map(
        lambda index, batch: batch | {"actions": batch["actions"] + tf.where(which(index), np.nan, 0.0)}
    )


def flat(model):
    return np.concatenate([weight.ravel() for weight in model.get_weights()])
