"""`fit` for a given wall time."""

import time
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from oat_tf.training.budget import rate_factor


class _Clock(keras.callbacks.Callback):
    """Follows the warm-up's schedule of learning rates over `seconds`, and stops each `fit` at `until` of them."""

    def __init__(self, rate: float, seconds: float) -> None:
        super().__init__()
        self.rate, self.seconds, self.began, self.until, self.steps = rate, seconds, time.monotonic(), 1.0, 0

    @property
    def fraction(self) -> float:
        return min((time.monotonic() - self.began) / self.seconds, 1)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.model.optimizer.learning_rate = self.rate * rate_factor(self.steps, self.fraction)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.steps += 1
        self.model.stop_training = self.fraction >= self.until


def fit_for(model: keras.Model, seconds: float, phases: Sequence[tf.data.Dataset], **arguments: Any) -> int:
    """Fits a compiled model on each data set in turn, for equal shares of the time. Gives the steps taken."""
    clock = _Clock(float(model.optimizer.learning_rate), seconds)
    for index, batches in enumerate(phases, 1):
        clock.until, model.train_function = index / len(phases), None
        model.fit(batches.repeat(), steps_per_epoch=10**9, callbacks=[clock], shuffle=False, verbose=0, **arguments)
    return clock.steps
