"""Lets a further camera see for the first one."""

from typing import Any

import keras
import numpy as np
from keras import ops

from oat_tf.layers.dense import Dense
from oat_tf.layers.geometry import AREA, CENTRE, COLOUR
from oat_tf.robot.finder import radius
from oat_tf.robot_settings import RobotSettings
from oat_tf.tensors import Size, Tensor, full_precision, silu


class Bridge(keras.layers.Layer):
    """Says what latent the first camera would give an object that another camera sees, and how far off that may be.

    One view leaves the depth open. But an object lies on the table or in a hand, and the joints tell which. The cameras
    need no calibration: the objects that both see teach it. A sighting is [B,D,1+WHOLE], with its presence first.
    """

    def __init__(self, size: Size, latent: int, width: int, settings: RobotSettings, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.size, self.settings = size, settings
        self.read_sighting, self.read_joints = Dense(width), Dense(width, use_bias=False)
        self.hidden = [Dense(width, silu), Dense(width, silu)]
        self.write = Dense(latent + 1, kernel_initializer="zeros")
        self.keep_colour = np.zeros((3, latent), "float32")
        self.keep_colour[:, COLOUR] = np.eye(3)
        self.built = True

    def carry(self, sightings: Tensor, joints: Tensor) -> tuple[Tensor, Tensor]:
        """Latents [B,D,F-1], and the logarithm [B,D,1] of their centres' error."""
        hidden = silu(self.read_sighting(2 * sightings[..., 1:]) + self.read_joints(joints)[:, None] / 2)
        written = full_precision(self.write(self.hidden[1](self.hidden[0](hidden))))
        latents = written[..., 1:] + ops.matmul(sightings[..., -3:], self.keep_colour)
        return latents, ops.clip(2 * written[..., :1] - 1, -6, 0)

    def error(self, sightings: Tensor, joints: Tensor, first: Tensor) -> Tensor:
        """[B]: each sighting is to explain whichever of the first camera's objects [B,D,F] it explains best."""
        latents, log_error = self.carry(sightings, joints)
        off = ops.abs(latents[:, :, None] - first[:, None, :, 1:])
        # The logarithm spares it the objects that the first camera does not see.
        centre = 3 * ops.log1p(ops.sum(off[..., CENTRE], -1) * ops.exp(-log_error) / 3) + log_error + 6
        errors = centre + 2 * ops.sum(off[..., COLOUR], -1) + ops.mean(off, -1) + 1e3 * (1 - first[:, None, :, 0])
        return ops.sum(sightings[..., 0] * ops.min(errors, -1), -1) * ops.max(first[..., 0], -1)

    def complete(self, first: Tensor, in_view: Tensor, sightings: Tensor, joints: Tensor) -> Tensor:
        """The first camera's objects [B,D,F], of which the shares `in_view` [B,D,1] show, with the other camera's help.

        That takes over one that is mostly hidden, and adds one that is missing where there is a free row.
        """
        settings, present, own = self.settings, first[..., :1], first[..., 1:]
        latents, log_error = map(ops.stop_gradient, self.carry(sightings, joints))
        size = radius(latents[..., AREA], self.size)
        trusted = sightings[..., :1] * ops.cast(ops.exp(log_error) < settings.bridge_radii * size, "float32")
        squares = ops.square(own[:, :, None] - latents[:, None])
        apart = ops.sum(squares[..., CENTRE], -1) / ops.square(settings.same_radii * ops.swapaxes(size, 1, 2))
        apart += ops.sum(squares[..., COLOUR], -1) / (4 * settings.vote_colours) ** 2
        apart += 1e3 * (1 - present * ops.swapaxes(trusted, 1, 2))
        same = ops.cast((apart < 1) & (apart <= ops.min(apart, 1, keepdims=True)), "float32")

        matches = ops.sum(same, -1, keepdims=True)
        hidden = ops.minimum(matches, 1) * ops.clip(2 - 2 * in_view / settings.mostly_in_view, 0, 1)
        own += hidden * (ops.matmul(same, latents) / ops.maximum(matches, 1) - own)
        missing = trusted[..., 0] * (1 - ops.max(same, 1))
        nth_free, nth_missing = ops.cumsum(1 - present, 1), ops.cumsum(missing, 1)[:, None]
        placed = (1 - present) * missing[:, None] * ops.cast(ops.abs(nth_free - nth_missing) < 0.5, "float32")
        return ops.concatenate([present + ops.sum(placed, -1, keepdims=True), own + ops.matmul(placed, latents)], -1)
