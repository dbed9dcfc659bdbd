"""Trains a perceptron."""

import itertools
from collections.abc import Callable, Iterable

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from oat_runtime.plan_settings import ImitationSettings
from oat_tf.tensors import Tensor
from oat_tf.training.budget import rate_factor

Batches = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Several steps' inputs [·,B,I], targets [·,B,O], and the targets' weights."""


def train(
    draws: Iterable[Batches], widths: tuple[int, int], settings: ImitationSettings, progress: Callable[[int], float]
) -> tuple[list[tuple[np.ndarray, np.ndarray]], int]:
    """Each layer's kernel and bias, and the steps taken. It ends when the `progress` after so many reaches 1."""
    random, sizes = np.random.default_rng(0), (widths[0], *settings.widths, widths[1])
    layers = [
        (
            tf.Variable(random.normal(0, fan_in**-0.5, (fan_in, width)), dtype=tf.float32),
            tf.Variable(tf.zeros(width)),
        )
        for fan_in, width in itertools.pairwise(sizes)
    ]
    weights = tf.nest.flatten(layers)
    optimizer = keras.optimizers.AdamW(weight_decay=settings.weight_decay)
    optimizer.build(weights)

    def loss(values: Tensor, targets: Tensor, emphasis: Tensor) -> Tensor:
        for kernel, bias in layers[:-1]:
            values = ops.relu(values @ kernel + bias)
        # The absolute error, so that of two ways round an object it takes the commoner and not their mean.
        return ops.mean(emphasis * ops.abs(values @ layers[-1][0] + layers[-1][1] - targets))

    @tf.function(autograph=False, jit_compile=True)
    def step(*batch: Tensor) -> None:
        with tf.GradientTape() as tape:
            error = loss(*batch)
        optimizer.apply(tape.gradient(error, weights), weights)

    done = 0
    for batches in draws:
        if progress(done) >= 1:
            break
        optimizer.learning_rate = settings.learning_rate * rate_factor(done, min(progress(done), 1))
        for batch in zip(*batches, strict=True):
            step(*batch)
        done += len(batches[0])
    return [(kernel.numpy(), bias.numpy()) for kernel, bias in layers], done
