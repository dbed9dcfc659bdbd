"""Each kind of model as the evaluation wants it: a function from a window to a `Rollout`."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

import oat_export
import oat_tf
from benchmarks.paper.op3 import OP3, Entities
from oat_data import Episode
from oat_runtime import WorldModel
from oat_runtime.observation import Observation
from oat_tf.evaluation.rollout import Roll, Rollout, roll_out
from oat_tf.noise import Noise


def roll_of(model: oat_tf.OAT | OP3) -> Roll:
    """None of them imagines another window's actions, which no claim needs."""
    if isinstance(model, OP3):
        return _roll_op3(model)
    if model.settings.true_masks:
        return _Fed(model).roll
    world = oat_export.live(model)
    return lambda window, seen, _: roll_out(world, window, seen)


class _Fed:
    """A model that takes true masks, behind a `WorldModel` that knows only frames. It is both its model and backend."""

    lanes = 1

    def __init__(self, model: oat_tf.OAT) -> None:
        self._model, self._mask = model, tf.Variable(tf.zeros((1, *model.spec.size), tf.uint8))
        self._masks: Iterator[np.ndarray] = iter(())
        self._live = oat_export.live(self)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def encode(self, frames: tf.Tensor) -> dict[str, tf.Tensor]:
        return self._model.encode(Observation({"camera": frames}, masks=self._mask))

    def run(self, graph: str, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        if graph == "encode":
            self._mask.assign(next(self._masks)[None])
        return self._live.backend.run(graph, **inputs)

    def roll(self, window: Episode, seen: int, _: Any) -> Rollout:
        self._masks = iter(window.masks)  # `roll_out` shows each frame once, in order
        world = WorldModel.from_backend(self._live.description, self)
        return roll_out(world.with_settings(world.settings.without_camera_checks()), window, seen)


def _roll_op3(model: OP3) -> Roll:
    noise = Noise(model.seeds)
    begin = tf.function(lambda frame: model.begin(frame[None], noise)[-1].entities, autograph=False)
    correct = tf.function(lambda state, frame: model.correct(state, frame[None], noise)[-1].entities, autograph=False)
    advance = tf.function(lambda state, action: model.advance(state, action[None], None), autograph=False)
    picture = tf.function(model.picture, autograph=False)

    def drawn(states: list[Entities]) -> tuple[np.ndarray, np.ndarray]:
        """No entity is set apart for the background, so none gets the label 0."""
        pixels, entities = map(np.concatenate, zip(*map(picture, states), strict=True))
        return np.rint(255 * pixels).astype(np.uint8), 1 + entities

    def roll(window: Episode, seen: int, _: Any) -> Rollout:
        states = [begin(window.frames[0])]
        for frame, action in zip(window.frames[1:], window.actions, strict=True):
            states.append(correct(advance(states[-1], action), frame))
        future = list(itertools.accumulate(window.actions[seen - 1 :], advance, initial=states[seen - 1]))[1:]
        reconstructed, observed = drawn(states)
        return Rollout(window, seen, observed, reconstructed, *drawn(future), centroids={}, shuffled=None)

    return roll
