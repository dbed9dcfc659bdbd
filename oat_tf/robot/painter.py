"""Draws the robot from its joints."""

import math
from typing import Any, NamedTuple

import keras
from keras import layers, ops

from oat_tf.layers.dense import Dense
from oat_tf.robot.cells import as_planes
from oat_tf.robot.skeleton import Skeleton
from oat_tf.robot_settings import RobotSettings
from oat_tf.tensors import Size, Tensor, depth_to_space, full_precision, silu

_PLANES = 5  # those of a Drawing


class Drawing(NamedTuple):
    logits: Tensor
    """[B,1,P]: whether the robot covers the background."""
    in_front: Tensor
    """[B,1,P]: the logit of whether it would also cover an object there."""
    colours: Tensor
    """[B,3,P]"""


class Painter(keras.layers.Layer):
    """The joints place a skeleton's blobs on a coarse grid, and convolutions sharpen those to the frame's pixels."""

    def __init__(self, size: Size, side: int, channels: int, settings: RobotSettings, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.size, self.side = size, side
        self.camera = Dense(settings.painted_scene_code, kernel_initializer="zeros", use_bias=False)
        rows, columns = (math.ceil(count / (2 * side)) for count in size)
        self.skeleton = Skeleton((rows, columns), 16 * channels, settings)
        self.looks = Dense(4 * channels, "relu", kernel_initializer=keras.initializers.RandomNormal(0, 0.5))
        self.sharpen = layers.Conv2D(8 * channels, 3, padding="same", activation="relu")
        self.pixels = layers.Conv2D(_PLANES * side**2, 2, padding="same", kernel_initializer="zeros")
        self.pixels.build((None, None, None, 2 * channels))
        self.centre = [Dense(4 * channels, silu), Dense(2)]
        self.built = True

    def locate(self, joints: Tensor) -> Tensor:
        """The centroid [B,2] of the robot's mask, in image coordinates, without painting it."""
        return full_precision(self.centre[1](self.centre[0](joints)))

    def posture(self, joints: Tensor) -> Tensor:
        """[B,·]: the skeleton's features, as the usual camera sees it. Whatever rides on a bone is linear in them."""
        return self.skeleton.features(ops.pad(joints, ((0, 0), (0, self.camera.units))))

    def paint(self, joints: Tensor, scene: Tensor) -> Drawing:
        """Takes scaled joints [B,J] and the background's code [B,C].

        A few numbers pass from the code, for what the joints do not measure, such as a camera on a body that sways.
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
        blobs = self.skeleton.splat(ops.concatenate([joints, full_precision(self.camera(scene))], -1))
        return depth_to_space(self.sharpen(self.looks(blobs)))


def _logits(plane: Tensor) -> Tensor:
    return 3 * plane - 2
