"""How far the camera has been shifted since training, and what that does to the latents."""

from typing import Any, NamedTuple

import numpy as np
from keras import ops

from oat_tf.layers.geometry import AREA, CENTRE
from oat_tf.layers.scene.regression import Fitted, RandomFeatures, regress, with_one
from oat_tf.scene_settings import SceneSettings
from oat_tf.tensors import Tensor, length, ramp

_OUTLINE = AREA.stop  # the features that say where a mask is, and not what it holds


class Sight(NamedTuple):
    latents: Tensor
    """[B,R,F-1], with the background first."""
    driven: Tensor
    """[B,R-1,1]"""
    command: Tensor
    """[B,1,2A]: the last action, scaled, and how it differs from the one before."""


class Nudge(Fitted):
    """Reads the shift from the background, and from how the largest driven object lies for the actions that it got.

    A bare table shows no shift, but the robot does. Until `fit`, none is found.
    """

    def __init__(self, latent: int, action_width: int, settings: SceneSettings, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.settings, self.sliding = settings, np.eye(2, latent, CENTRE.start, "float32")
        self.features = RandomFeatures(_OUTLINE + 2 * action_width, settings.nudge_features)
        self.reading = self.table("reading", self.features.width + latent, 2)
        self.bending = self.table("bending", 2 * (_OUTLINE + 1), latent)
        self.noise, self.limit = self.table("noise", 1), self.table("limit", 1)

    def read(self, sight: Sight) -> Tensor:
        """The shift [B,1,2] of the picture, within the range that was fitted."""
        return ops.minimum(ops.maximum(ops.matmul(self._evidence(sight), self.reading), -self.limit), self.limit)

    def believed(self, shift: Tensor) -> Tensor:
        """Exactly nothing for a shift that may be noise, so that a camera which stands where it stood loses nothing."""
        return shift * ramp(length(shift) / (self.noise + 1e-6), 1, 2)

    def offsets(self, latents: Tensor, shift: Tensor, robot_shift: Tensor) -> Tensor:
        """What each row's `shift` [B,R,2] has added to its latent. `robot_shift` is zero but in the robot's row.

        Objects slide. The robot changes shape too, where the edge of the frame cuts it.
        """
        return ops.matmul(shift, self.sliding) + ops.matmul(_products(latents, robot_shift), self.bending)

    def fit(self, plain: Sight, shifted: Sight, shifts: np.ndarray, random: np.random.Generator) -> None:
        """From the same N frames before and after `shifts` [N,2]. If held-out shifts are misread, none ever is read."""
        settings, (before, after) = self.settings, (np.asarray(_robot(sight)[1]) for sight in (plain, shifted))
        self.features.draw(np.asarray(_clues(shifted))[:, 0], settings.nudge_feature_scale, random)
        still, moved = (np.asarray(self._evidence(sight))[:, 0] for sight in (plain, shifted))
        cut = int(len(shifts) * (1 - settings.nudge_held_out))
        inputs, outputs = np.vstack([still[:cut], moved[:cut]]), np.vstack([0 * shifts[:cut], shifts[:cut]])
        reading = regress(inputs, outputs, settings.nudge_ridge, settings.nudge_rounds)
        false, missed, sizes = (
            np.linalg.norm(each[cut:], axis=1) for each in (still @ reading, moved @ reading - shifts, shifts)
        )
        self.reading.assign(reading * (np.median(missed) < settings.nudge_misreading * np.median(sizes)))
        self.noise.assign([np.quantile(false, settings.nudge_doubt)])
        self.limit.assign([np.abs(shifts).max()])
        products, bent = np.asarray(_products(after[:, 0], shifts)), (after - before)[:, 0] - shifts @ self.sliding
        self.bending.assign(regress(products, bent, settings.nudge_ridge, settings.nudge_rounds))

    def _evidence(self, sight: Sight) -> Tensor:
        return ops.concatenate([_robot(sight)[0] * self.features.of(_clues(sight)), sight.latents[:, :1]], -1)


def largest(latents: Tensor, driven: Tensor) -> Tensor:
    """[B,M,1]: which of the objects [B,M,F-1] is the largest driven one, if any is driven."""
    eligible = ops.cast(driven > 0.5, "float32")
    size = eligible * ops.exp(latents[..., AREA])
    chosen = eligible * ops.cast(size >= ops.max(size, 1, keepdims=True), "float32")
    return chosen / ops.maximum(ops.sum(chosen, 1, keepdims=True), 1)


def _robot(sight: Sight) -> tuple[Tensor, Tensor]:
    """Whether there is one [B,1,1], and its latent [B,1,F-1]."""
    chosen = largest(sight.latents[:, 1:], sight.driven)
    return ops.sum(chosen, 1, keepdims=True), ops.sum(chosen * sight.latents[:, 1:], 1, keepdims=True)


def _clues(sight: Sight) -> Tensor:
    return ops.concatenate([sight.command, _robot(sight)[1][..., :_OUTLINE]], -1)


def _products(latents: Tensor, shift: Tensor) -> Tensor:
    outline = with_one(latents[..., :_OUTLINE])
    return ops.concatenate([part * outline for part in ops.split(shift, 2, -1)], -1)
