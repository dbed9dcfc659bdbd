"""Where the joints put the robot's parts in the picture."""

from typing import Any

import keras
import numpy as np
from keras import ops

from oat_tf.layers.dense import Dense
from oat_tf.robot_settings import RobotSettings
from oat_tf.tensors import Size, Tensor, grid, silu

# What a unit of a network's output, or of a weight, does. A weight moves by about the learning rate in a step.
_MOVE, _STRETCH, _TURN = 0.3, 0.3, 0.5  # to a bone
_FLEX, _FADE, _RESHAPE = 0.03, 0.3, 4.0  # to a blob
_LINEAR = 0.3  # of the part of a bone's motion that is linear in the pose
_FAINTEST = -20.0  # the logarithm of a blob's tail; smaller numbers are slow to compute with
_GOLDEN = 0.618  # its multiples, less their whole part, spread evenly over 0..1


class Skeleton(keras.layers.Layer):
    """Bones that the pose moves, turns and stretches. Each carries Gaussian blobs, which the pose hardly shifts on it.

    No model of the robot is given. The bones start spread over the frame, and each settles on what moves together.
    A hand is then the same blobs wherever it is, so it is drawn at places where no recording had it.
    """

    def __init__(self, cells: Size, width: int, settings: RobotSettings, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.cells, self.settings = cells, settings
        x, y = grid(cells).T
        self.monomials = np.stack([x * x, y * y, x * y, x, y, np.ones_like(x)], -1).astype("float32")
        order = np.arange(settings.bones) + 0.5
        spread = 2 * np.stack([order / settings.bones, order * _GOLDEN % 1], -1) - 1
        self.homes = (0.9 * spread * cells[::-1] / max(cells)).astype("float32")[:, None]

        exact = {"dtype": "float32"}  # 16 bits would place a bone only to the nearest pixel or so
        blobs, gently = (settings.bones, settings.blobs), keras.initializers.VarianceScaling(0.05)
        self.hidden = [Dense(width, silu, **exact), Dense(width, silu, **exact)]
        self.bend = Dense(6 * settings.bones, kernel_initializer=gently, **exact)
        self.linear = Dense(6 * settings.bones, kernel_initializer="zeros", use_bias=False, **exact)
        self.flex = Dense(3 * settings.bones * settings.blobs, kernel_initializer="zeros", **exact)
        scattered = keras.initializers.RandomNormal(0, settings.bone_size)
        self.offsets = self.add_weight(shape=(*blobs, 2), initializer=scattered, name="offsets")
        self.shapes = self.add_weight(shape=(*blobs, 3), initializer="zeros", name="shapes")
        self.built = True

    def features(self, pose: Tensor) -> Tensor:
        """[B,width], from which the bones' motion and the blobs' flex are read."""
        return self.hidden[1](self.hidden[0](pose))

    def splat(self, pose: Tensor) -> Tensor:
        """[B,h,w,blobs]: how strongly each blob covers each cell, in a pose [B,·]."""
        bones, blobs = self.settings.bones, self.settings.blobs
        hidden = self.features(pose)
        motion = ops.reshape(self.bend(hidden) + _LINEAR * self.linear(pose), (-1, bones, 1, 6))
        move, stretch, turn, shown = ops.split(motion, [2, 4, 5], -1)
        flex, fade = ops.split(ops.reshape(self.flex(hidden), (-1, bones, blobs, 3)), [2], -1)
        log_sizes, slant = ops.split(_RESHAPE * self.shapes, [2], -1)

        on_bone = (self.offsets + _FLEX * flex) * ops.exp(_STRETCH * stretch)
        centres = self.homes + _MOVE * move + _turned(on_bone, _TURN * turn)
        angles = _TURN * turn + slant + np.arange(blobs, dtype="float32")[:, None]
        precisions = ops.exp(-2 * log_sizes) / self.settings.blob_size**2
        exponents = _quadratic(centres, angles, precisions, ops.tanh(shown + _FADE * fade))
        exponents = ops.matmul(self.monomials, ops.swapaxes(ops.reshape(exponents, (-1, bones * blobs, 6)), 1, 2))
        return ops.reshape(ops.exp(ops.maximum(exponents, _FAINTEST)), (-1, *self.cells, bones * blobs))


def _turned(points: Tensor, angles: Tensor) -> Tensor:
    (x, y), cos, sin = ops.split(points, 2, -1), ops.cos(angles), ops.sin(angles)
    return ops.concatenate([cos * x - sin * y, sin * x + cos * y], -1)


def _quadratic(centres: Tensor, angles: Tensor, precisions: Tensor, log_heights: Tensor) -> Tensor:
    """[...,6]: a Gaussian's logarithm, as the factors of x², y², xy, x, y and 1. One product then draws them all."""
    (x, y), (along, across) = ops.split(centres, 2, -1), ops.split(precisions, 2, -1)
    cos, sin = ops.cos(angles), ops.sin(angles)
    xx, yy, xy = along * cos**2 + across * sin**2, along * sin**2 + across * cos**2, (along - across) * cos * sin
    pull_x, pull_y = xx * x + xy * y, yy * y + xy * x
    return ops.concatenate([-xx / 2, -yy / 2, -xy, pull_x, pull_y, log_heights - (pull_x * x + pull_y * y) / 2], -1)
