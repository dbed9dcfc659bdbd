"""Which objects move by themselves, and which touch. Latents [B,M,F-1] are the fast MONet's."""

from typing import Any

import numpy as np
from keras import ops

from oat_tf.layers.geometry import AREA, CENTRE, COLOUR, SLANT, SPREAD, UNIT_SPREAD
from oat_tf.layers.scene.regression import Fitted, RandomFeatures, regress
from oat_tf.scene_settings import SceneSettings
from oat_tf.tensors import Tensor, length, ramp


class Drive(Fitted):
    """A thing is driven if things of its size and colour move while nothing that moves touches them.

    That is the robot. Where the camera moves it is everything, and so it is until `fit`.
    """

    def __init__(self, settings: SceneSettings, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.settings = settings
        self.features = RandomFeatures(_look(np.zeros(COLOUR.stop)).shape[0], settings.drive_features)
        self.resting = self.table("resting", self.features.width, 1)

    def driven(self, latents: Tensor) -> Tensor:
        """[B,M,1], from 0 to 1."""
        return ramp(1 - ops.matmul(self.features.of(_look(latents)), self.resting), *self.settings.driven_band)

    def touches(self, latents: Tensor, others: Tensor) -> Tensor:
        """[B,M,1], from 0 to 1: whether each touches one of the `others` [B,M,1], as the ellipse of its moments."""
        offset = latents[:, None, :, CENTRE] - latents[:, :, None, CENTRE]
        distance = length(offset)
        x, y = ops.split(UNIT_SPREAD * ops.exp(latents[:, :, None, SPREAD]) * offset / distance, 2, -1)
        towards = ops.sqrt(ops.maximum(x * x + y * y + 2 * latents[:, :, None, SLANT] * x * y, 1e-8))[..., 0]
        gap = (distance[..., 0] - self.settings.touch_margin) / (towards + ops.swapaxes(towards, 1, 2))
        pairs = ramp(gap, *self.settings.touch_band[::-1]) * ops.cast(distance[..., 0] > 1e-3, "float32")
        return ops.max(pairs * ops.swapaxes(others, 1, 2), -1, keepdims=True)

    def fit(self, before: np.ndarray, after: np.ndarray, identity: np.ndarray, random: np.random.Generator) -> None:
        """From detections [N,K,F] of successive frames. `identity` [F-1] weighs the features that find an object."""
        present, latents, later = before[:, 1:, :1], before[:, 1:, 1:], after[:, 1:, 1:]
        unlike = np.sum(identity * np.abs(latents[:, :, None] - later[:, None]), -1) + 1e3 * (1 - after[:, None, 1:, 0])
        way = (np.take_along_axis(later, unlike.argmin(2)[..., None], 1) - latents)[..., CENTRE]
        moved = present * (np.linalg.norm(way, axis=-1, keepdims=True) > self.settings.least_motion)
        touched = np.asarray(self.touches(latents, moved))
        alone = (present * (1 - touched))[..., 0] > 0.5
        self.resting.assign(ops.zeros_like(self.resting))
        if alone.any():
            looks = np.asarray(_look(latents[alone]))
            self.features.draw(looks, self.settings.drive_feature_scale, random)
            features = np.asarray(self.features.of(looks))
            self.resting.assign(regress(features, 1 - moved[alone], self.settings.drive_ridge))


def _look(latents: Tensor) -> Tensor:
    return latents[..., AREA.start : COLOUR.stop]
