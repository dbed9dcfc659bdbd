"""How the joints follow the actions, and where the hands are."""

from typing import Any

import keras
import numpy as np
from keras import ops

from oat_tf.layers.dense import Dense
from oat_tf.robot.collage import OUTLINE
from oat_tf.robot.scaling import Scaling
from oat_tf.robot_settings import RobotSettings
from oat_tf.tensors import Tensor, full_precision, silu


class Arm(keras.layers.Layer):
    """q′ = q + pace·(W·x + f(q)·g(x)), where x holds the joints, the action, and how both last changed.

    The linear part suits actions that are joint targets. The product suits those that move the hand, whose effect on
    the joints is a matrix that depends on the pose.
    """

    def __init__(self, joints: Scaling, actions: Scaling, width: int, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.joints, self.actions = joints, actions
        count = joints.mean.shape[0]
        self.linear = Dense(count, kernel_initializer="zeros", dtype="float32")
        self.pose = [Dense(width, silu), Dense(width)]
        self.drive, self.mix = Dense(width), Dense(width, silu)
        self.correction = Dense(count, kernel_initializer="zeros")
        self.built = True

    def inputs(self, joints: Tensor, last_joints: Tensor, action: Tensor, last_action: Tensor) -> Tensor:
        """x, from scaled values."""
        changes = self.joints.change(joints, last_joints), self.actions.change(action, last_action)
        return ops.concatenate([joints, action, *changes], -1)

    def advance(self, joints: Tensor, inputs: Tensor) -> Tensor:
        pose, drive = self.pose[1](self.pose[0](joints)), self.drive(inputs)
        correction = full_precision(self.correction(self.mix(pose * drive + silu(drive))))
        return self.joints.limited(joints + self.joints.pace * (self.linear(inputs) + correction))


class Hands(keras.layers.Layer):
    """The outline that an object would have in each hand. No label says where a hand is: it is where objects move.

    Attributes:
        in_use: [hands], 0 for a hand that the recordings do not need.
        spread: how far a moving object usually is from the nearest hand, in image coordinates.
    """

    def __init__(self, width: int, settings: RobotSettings, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.settings = settings
        self.hidden = [Dense(width, silu), Dense(width, silu)]
        self.outlines = Dense(settings.hands * OUTLINE, kernel_initializer=keras.initializers.VarianceScaling(0.1))
        self.in_use = self.add_weight(shape=(settings.hands,), initializer="ones", trainable=False, name="in_use")
        self.spread = self.add_weight(shape=(), initializer="zeros", trainable=False, name="spread")
        self.built = True

    def place(self, joints: Tensor) -> Tensor:
        """Scaled joints [B,J] to outlines [B,hands,OUTLINE]."""
        outlines = full_precision(self.outlines(self.hidden[1](self.hidden[0](joints))))
        return ops.reshape(0.5 * outlines, (-1, self.settings.hands, OUTLINE))

    def nearest(self, hands: Tensor, centres: Tensor) -> Tensor:
        """[B,M,·]: of `hands` [B,hands,·], which begin with x and y, the one in use nearest to each centre [B,M,2]."""
        squares = ops.square(centres[:, :, None] - hands[:, None, :, :2])
        distances = ops.sum(squares, -1, keepdims=True) + 1e3 * (1 - self.in_use[:, None])
        return ops.sum(_least(distances, 2) * hands[:, None], 2)

    def misfits(self, joints: Tensor, moving: Tensor) -> tuple[Tensor, Tensor]:
        """For the outlines [B,OUTLINE] of moving objects: each hand's error [B,hands], and the one that is to blame."""
        off = ops.abs(self.place(joints) - moving[:, None])
        distances = ops.sum(off[..., :2], -1)
        spare = self.settings.spare_hand_cost * np.arange(self.settings.hands, dtype="float32")
        return distances + 0.05 * ops.sum(off[..., 2:], -1), _least(distances + spare)


def _least(values: Tensor, axis: int = -1) -> Tensor:
    """1 at the least along an axis, shared out where there is a tie."""
    least = ops.cast(values <= ops.min(values, axis, keepdims=True), "float32")
    return least / ops.sum(least, axis, keepdims=True)
