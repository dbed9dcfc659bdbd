"""Finds how far a camera was nudged, so that the rest of the model can work as if it never had been."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from oat_tf.robot_settings import RobotSettings
from oat_tf.tensors import Size, Tensor, flatten_pixels, take_pixels


class Landmarks(keras.layers.Layer):
    """Pixels at edges that the recordings always show, and their colours. A nudge is the shift that finds them again.

    Where the camera rides on the robot, they are the robot's resting parts, and so a step of its body is no nudge.
    """

    def __init__(self, size: Size, settings: RobotSettings, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.size, self.settings = size, settings
        self.reach = min(round(settings.largest_nudge * max(size)), (min(size) - 1) // 4)
        steps = np.arange(-self.reach, self.reach + 1)
        shifts = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
        self.shifts = shifts[np.argsort(np.abs(shifts).sum(-1), kind="stable")].astype("int32")  # ties go to the least
        count = min(settings.landmarks, math.prod(size) // 4)
        middle = keras.initializers.Constant(size[0] // 2 * size[1] + size[1] // 2)
        self.places = self.add_weight(shape=(count,), initializer=middle, trainable=False, name="places")
        # No frame has these colours, so until `choose` every shift fits equally badly.
        unseen = keras.initializers.Constant(-255)
        self.colours = self.add_weight(shape=(count * 3,), initializer=unseen, trainable=False, name="colours")
        self.built = True

    def choose(self, frames: np.ndarray) -> None:
        """Takes uint8 frames [N,H,W,3] of the scene."""
        frames = frames.astype("float32")
        plate = np.median(frames, 0)
        edge = sum(np.abs(np.gradient(plate, axis=axis)).sum(-1) for axis in (0, 1))
        merit = edge / (np.quantile(np.abs(frames - plate).sum(-1), 0.75, axis=0) + 255 * self.settings.least_contrast)
        inner = np.full(self.size, -1.0)
        region = tuple(slice(self.reach, count - self.reach) for count in self.size)
        inner[region] = merit[region]
        # Drawn, not the best taken, or they would all lie on one straight edge, along which a shift does not show.
        odds = np.where(inner >= 0, inner**2 + 1e-9, 0).ravel()
        places = np.random.default_rng(0).choice(len(odds), self.places.shape[0], replace=False, p=odds / odds.sum())
        self.places.assign(places.astype("float32"))
        self.colours.assign(plate.reshape(-1, 3)[places].ravel())

    def nudge(self, frames: Tensor) -> Tensor:
        """[B,2]: the whole pixels x, y by which the scene has moved in uint8 frames. 0 unless that is plain."""
        index = ops.cast(self.places, "int32") + (self.shifts @ (1, self.size[1])).astype("int32")[:, None]
        found = ops.take(flatten_pixels(ops.cast(frames, "float32")), ops.reshape(index, (-1,)), axis=1)
        off = ops.abs(ops.reshape(found, (-1, len(self.shifts), self.colours.shape[0])) - self.colours)
        misfit = ops.sum(ops.minimum(off, 255 * self.settings.least_contrast * self.settings.noise_margin), -1)
        misfit = ops.concatenate([self.settings.nudge_misfit * misfit[:, :1], misfit[:, 1:]], 1)
        return ops.cast(ops.take(self.shifts, ops.argmax(ops.cast(-misfit, "int32"), -1), axis=0), "float32")


def moved(planes: Tensor, shift: Tensor, size: Size) -> Tensor:
    """Planes [B,C,P], moved by whole pixels x, y [B,2]. Their edges are repeated."""
    shift, count = ops.cast(ops.round(shift), "int32"), planes.shape[1]
    images = ops.reshape(planes, (-1, count, *size))
    for axis in (1, 0):  # whole rows are copied far faster than single pixels, so the columns are made rows too
        height, width = images.shape[2:]
        rows = ops.clip(np.arange(height, dtype="int32") - shift[:, axis, None, None], 0, height - 1)
        rows = ops.reshape(rows + height * np.arange(count, dtype="int32")[:, None], (-1, count * height))
        images = take_pixels(ops.reshape(images, (-1, count * height, width)), rows)
        images = ops.swapaxes(ops.reshape(images, (-1, count, height, width)), 2, 3)
    return ops.reshape(images, (-1, count, math.prod(size)))
