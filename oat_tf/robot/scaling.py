"""Puts the robot's own units on a common scale."""

from typing import Any

import keras
import numpy as np
from keras import ops

from oat_runtime.spec import Statistics
from oat_tf.setting_groups import TransitionSettings
from oat_tf.tensors import Tensor


class Scaling(keras.layers.Layer):
    """Its numbers are weights, so that a fine-tuned model keeps those with which its other weights were trained."""

    def __init__(self, statistics: Statistics, settings: TransitionSettings, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.settings = settings
        self.mean, self.scale = self._constant("mean", statistics.mean), self._constant("scale", statistics.scale)
        pace = np.maximum(np.array(statistics.change_std) / statistics.scale, settings.least_action_change)
        self.pace = self._constant("pace", pace)
        self.built = True

    def _constant(self, name: str, values: Any) -> keras.Variable:
        initializer = keras.initializers.Constant(list(values))
        return self.add_weight(shape=(len(values),), initializer=initializer, trainable=False, name=name)

    def scaled(self, raw: Tensor) -> Tensor:
        return self.limited((raw - self.mean) / self.scale)

    def limited(self, scaled: Tensor) -> Tensor:
        return ops.clip(scaled, -self.settings.action_limit, self.settings.action_limit)

    def raw(self, scaled: Tensor) -> Tensor:
        return scaled * self.scale + self.mean

    def change(self, now: Tensor, before: Tensor) -> Tensor:
        """Between two scaled values, in ordinary steps."""
        limit = self.settings.action_change_limit
        return ops.clip((now - before) / self.pace, -limit, limit)

    def resembles(self, other: "Scaling") -> bool:
        """Whether the two describe one robot in one set of units."""
        if self.mean.shape != other.mean.shape:
            return False
        near = np.abs(self.mean - other.mean) < 3 * np.maximum(self.scale, other.scale)
        return bool(np.all(near) and np.median(np.abs(np.log(self.scale / other.scale))) < 1)
