"""Draws the robot from its joints."""

import math
from typing import Any, NamedTuple

import keras
from keras import layers, ops

from oat_tf.layers.dense import Dense
from oat_tf.robot.cells import as_planes, doubled
from oat_tf.tensors import Size, Tensor, full_precision, silu

_PLANES = 5  # those of a Drawing


class Drawing(NamedTuple):
    logits: Tensor
    """[B,1,P]: whether the robot covers the background."""
    in_front: Tensor
    """[B,1,P]: the logit of whether it would also cover an object there."""
    colours: Tensor
    """[B,3,P]"""


class Painter(keras.layers.Layer):
    """Dense layers find the pose, and convolutions sharpen it from a coarse grid to the frame's pixels."""

    def __init__(self, size: Size, side: int, channels: int, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.size, self.side = size, side
        self.coarse = (*(math.ceil(count / (8 * side)) for count in size), 6 * channels)
        self.camera = Dense(2, kernel_initializer="zeros")
        self.pose = [Dense(units * channels, silu, kernel_initializer="he_normal") for units in (32, 32, 24)]
        self.layout = Dense(math.prod(self.coarse), silu)
        self.sharpen = [layers.Conv2D(4 * width * channels, 3, padding="same", activation="relu") for width in (4, 3)]
        self.sharpen.append(layers.Conv2D(8 * channels, 3, padding="same", activation="relu"))
        self.pixels = layers.Conv2D(_PLANES * side**2, 2, padding="same", kernel_initializer="zeros")
        self.pixels.build((None, None, None, 2 * channels))
        self.centre = [Dense(4 * channels, silu), Dense(2)]
        self.built = True

    def locate(self, joints: Tensor) -> Tensor:
        """The centroid [B,2] of the robot's mask, in image coordinates, without painting it."""
        return full_precision(self.centre[1](self.centre[0](joints)))

    def paint(self, joints: Tensor, scene: Tensor) -> Drawing:
        """Takes scaled joints [B,J] and the background's code [B,C].

        Only two numbers pass from the code, which is enough for a nudged camera and too few to stand in for the joints.
        """
        planes = as_planes(full_precision(self.pixels(self._features(joints, scene))), self.side, self.size)
        logits, in_front, colours = ops.split(planes, [1, 2], 1)
        return Drawing(_logits(logits), 3 * in_front + 1, 0.4 + 0.5 * colours)

    def cover(self, joints: Tensor, scene: Tensor) -> Tensor:
        """The `logits` of `paint` alone, which is all that tracking needs."""
        kernel, bias = (weight[..., ::_PLANES] for weight in (self.pixels.kernel, self.pixels.bias))
        cells = ops.conv(full_precision(self._features(joints, scene)), full_precision(kernel), padding="same")
        return _logits(as_planes(cells + full_precision(bias), self.side, self.size))

    def _features(self, joints: Tensor, scene: Tensor) -> Tensor:
        hidden = ops.concatenate([joints, full_precision(self.camera(scene))], -1)
        for layer in self.pose:
            hidden = layer(hidden)
        hidden = ops.reshape(self.layout(hidden), (-1, *self.coarse))
        for layer in self.sharpen:
            hidden = doubled(layer(hidden))
        return hidden


def _logits(plane: Tensor) -> Tensor:
    return 3 * plane - 2
