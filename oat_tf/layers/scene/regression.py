"""Small functions that are fitted in closed form, with no stage of training."""

from typing import Any

import keras
import numpy as np
from keras import ops

from oat_tf.tensors import Tensor


class Fitted(keras.layers.Layer):
    """Its weights are tables that are zero until they are assigned."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.built = True

    def table(self, name: str, *shape: int) -> keras.Variable:
        return self.add_weight(shape=shape, initializer="zeros", trainable=False, name=name)


class RandomFeatures(Fitted):
    """Gives [...,width]: the inputs, a one, and `count` random smooth functions of the inputs."""

    def __init__(self, inputs: int, count: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width, self.mixing = inputs + 1 + count, self.table("mixing", inputs + 1, count)

    def of(self, inputs: Tensor) -> Tensor:
        inputs = with_one(inputs)
        return ops.concatenate([inputs, ops.tanh(ops.matmul(inputs, self.mixing))], -1)

    def draw(self, examples: np.ndarray, scale: float, random: np.random.Generator) -> None:
        """`scale` is for a standard deviation of the examples [N,inputs]."""
        mixing = random.normal(0, scale, self.mixing[1:].shape) / (examples.std(0)[:, None] + 1e-3)
        self.mixing.assign(np.vstack([mixing, random.normal(size=mixing.shape[1]) - examples.mean(0) @ mixing]))


def with_one(inputs: Tensor) -> Tensor:
    return ops.concatenate([inputs, ops.ones_like(inputs[..., :1])], -1)


def regress(inputs: np.ndarray, outputs: np.ndarray, ridge: float, rounds: int = 1) -> np.ndarray:
    """Ridge regression. Further `rounds` reweight it, so that an outlier counts for little."""
    inputs, weights = inputs.astype("float64"), np.ones((len(inputs), 1))
    penalty = (ridge * np.sum(inputs**2) / inputs.shape[1] + 1e-9) * np.eye(inputs.shape[1])
    for _ in range(rounds):
        solution = np.linalg.solve(inputs.T @ (weights * inputs) + penalty, inputs.T @ (weights * outputs))
        errors = np.sum((inputs @ solution - outputs) ** 2, 1, keepdims=True)
        weights = 1 / (1 + errors / (4 * np.quantile(errors, 0.75) + 1e-12))
    return solution
