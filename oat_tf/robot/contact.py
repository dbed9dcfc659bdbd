"""The transition of a scene with a robot: the joints follow the actions, and objects move only by contact."""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from oat_tf.layers.cores import Core
from oat_tf.layers.dense import Dense
from oat_tf.robot.collage import OUTLINE
from oat_tf.robot_settings import RobotSettings
from oat_tf.tensors import Tensor, full_precision, length, ramp

_FIRM = 0.8  # the share of its reach within which a contact has its whole effect
_TINY = 1e-8  # under a root, so that a length of zero has a gradient
_SUM_PAIRS = np.eye(4, dtype="float32").repeat(2, 0)  # [8,4]: adds the x and y of each of four vectors


class Situation(NamedTuple):
    """Each object, as it stands to its nearest hand before a step. The fields are [B,M,·]."""

    outline: Tensor
    velocity: Tensor
    """How its outline changed in the last step."""
    radius: Tensor
    hand: Tensor
    """The outline that it would have in that hand."""
    hand_velocity: Tensor
    """How that changed in the last step,"""
    hand_step: Tensor
    """and how it changes in this one."""
    held: Tensor
    flags: Tensor
    """Its visibility, whether it has taken a step yet, and whether the last frame showed it."""
    used: Tensor


class Outcome(NamedTuple):
    change: Tensor
    """[B,M,OUTLINE]"""
    held: Tensor
    """[B,M,1], from 0 to 1."""
    shown: Tensor
    """[B,M,1]: what to add to the logit of its visibility."""
    recurrent: Tensor
    """[B,1+M,S], with the robot first."""


class Contact(keras.layers.Layer):
    """Δ = carried·(the hand's step + a slip) + (1 − carried)·touched·push.

    Whether an object is held depends only on how it lies to the hand and on what the robot does, so that a grasp cannot
    be guessed from the time at which grasps usually happen. The core says how it slips, falls or is pushed.
    """

    def __init__(self, core: Core, settings: RobotSettings, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.core, self.settings = core, settings
        self.read_robot, self.read_object = Dense(core.width), Dense(core.width)
        self.token = Dense(core.width, "relu")
        self.grip = Dense(1, kernel_initializer="zeros")
        self.write = Dense(2 * OUTLINE + 3, kernel_initializer="zeros")
        self.built = True

    def step(self, now: Situation, robot: Tensor, robot_centre: Tensor, recurrent: Tensor) -> Outcome:
        """`robot` [B,1,·] describes the joints and the action, and `recurrent` is the core's state [B,1+M,S]."""
        settings = self.settings
        gap = now.outline - now.hand
        motions = [each[..., :2] for each in (now.velocity, now.velocity - now.hand_velocity, now.hand_step)]
        vectors = ops.concatenate([gap[..., :2] / now.radius, *motions], -1)
        lengths = ops.sqrt(ops.matmul(ops.square(vectors), _SUM_PAIRS) + _TINY)
        distance, speed = lengths[..., :1], lengths[..., 1:2]
        local = [ops.tanh(ops.matmul(ops.concatenate([vectors, lengths], -1), self._gains())), now.held, now.flags]
        doing = self.read_robot(robot)
        tokens = full_precision(self.token(ops.relu(self.read_object(ops.concatenate(local, -1)) + doing)))
        in_reach = ramp(distance, settings.reach_radii, _FIRM * settings.reach_radii)
        held = in_reach * ops.sigmoid(3 * full_precision(self.grip(tokens)) + 4 * now.held - 2) * now.used

        tokens, recurrent = self.core(
            ops.concatenate([full_precision(doing), tokens], 1),
            ops.concatenate([robot_centre, now.outline[..., :2]], 1),
            ops.concatenate([ops.ones_like(doing[..., :1], "float32"), now.used], 1),
            recurrent,
        )
        heads = full_precision(self.write(tokens[:, 1:]))
        slip, push, settle, moves, shown = ops.split(
            heads, [OUTLINE, 2 * OUTLINE, 2 * OUTLINE + 1, 2 * OUTLINE + 2], -1
        )
        with_hand = now.hand_step + settings.least_motion * slip - ops.sigmoid(settle - 2) * gap
        touched = ops.maximum(in_reach, self._stirred(now, speed))
        pushed = touched * ops.sigmoid(2 * moves - 2) * (4 * settings.least_motion * push)
        carried = ramp(held, *settings.carry_band)
        return Outcome(carried * with_hand + (1 - carried) * pushed, held, shown, recurrent)

    def _gains(self) -> np.ndarray:
        """From four vectors and then their lengths: the offset at three scales, and the motions in least motions."""
        gain = 1 / (2 * self.settings.least_motion)
        offset = [(0, 3), (1, 3), (0, 1), (1, 1), (0, 1 / 3), (1, 1 / 3), (8, 3), (8, 1)]
        motions = [(row, gain) for vector in (1, 2, 3) for row in (2 * vector, 2 * vector + 1, 8 + vector)]
        return np.stack([factor * np.eye(12, dtype="float32")[row] for row, factor in offset + motions], 1)

    def _stirred(self, now: Situation, speed: Tensor) -> Tensor:
        """[B,M,1]: whether it touches an object that is moving. That may be itself, as it coasts or falls."""
        slowest, touch = self.settings.least_motion, self.settings.touch_radii
        moving = now.used * ramp(speed, slowest, 2 * slowest)
        centres = now.outline[..., :2]
        gaps = length(centres[:, :, None] - centres[:, None])[..., 0] / (now.radius + ops.swapaxes(now.radius, 1, 2))
        return ops.max(ramp(gaps, touch, _FIRM * touch) * ops.swapaxes(moving, 1, 2), -1, keepdims=True)
