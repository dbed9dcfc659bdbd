"""Joins the parts of one object, such as the links of an arm."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from oat_tf.layers.dense import Dense
from oat_tf.noise import Noise
from oat_tf.settings import Settings
from oat_tf.tensors import Size, Tensor, blur, full_precision, log_sigmoid


class Joined(NamedTuple):
    groups: Tensor
    """[B,D,D]: 1 where the part in the column belongs to the object in the row."""
    error: Tensor
    """[B]: the cross-entropy that trains this layer."""


class Attachments(keras.layers.Layer):
    """Learns, from two parts' colours alone, how often such parts touch. Those that nearly always do are attached.

    It is given no shape or place, because those would tell it whether the parts touch in this very frame. Exact
    colours would too, since a small part's rim takes on its neighbour's colour, so it is trained on noisy ones.
    `area` is `MONet.area`.
    """

    def __init__(
        self,
        size: Size,
        width: int,
        settings: Settings | None = None,
        area: Callable[[float], float] = float,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.size, self.settings, self.area = size, settings or Settings(), area
        self.colour, self.pair = Dense(width, "tanh"), Dense(width, "relu")
        self.logit = Dense(1, kernel_initializer="zeros")
        self.built = True

    def join(self, parts: Tensor, pixels: Tensor, noise: Noise | None = None) -> Joined:
        """Takes masks [B,D,P] and the frames' pixels [B,P,3]. `noise` is for training."""
        count, settings = parts.shape[1], self.settings.attachments
        own = np.eye(count, dtype="float32")
        area = ops.sum(parts, -1, keepdims=True)
        colours = ops.matmul(parts, pixels) / (area + 1e-3) - 0.5
        tint = 0 if noise is None else settings.colour_noise * noise.normal(ops.shape(parts)[0], count, 3)
        codes = self.colour(settings.colour_scale * (colours + tint))
        pairs = ops.concatenate([codes[:, :, None] + codes[:, None], codes[:, :, None] * codes[:, None]], -1)
        logits = settings.logit_scale * full_precision(self.logit(self.pair(pairs)))[..., 0]
        seam = ops.matmul(blur(parts, self.size), ops.swapaxes(parts, 1, 2))
        present = ops.cast(area > self.area(self.settings.min_area), "float32")
        counted = present * ops.swapaxes(present, 1, 2) * (1 - own)
        weight = counted * ops.minimum(ops.minimum(area, ops.swapaxes(area, 1, 2)) / self.area(settings.whole_area), 1)
        error = -ops.sum(weight * log_sigmoid(ops.where(seam > settings.seam, logits, -logits)), (1, 2))

        difference = ops.minimum(
            ops.sum(ops.abs(colours[:, :, None] - colours[:, None]), -1) / settings.unlike_distance, 1
        )
        needed = settings.alike_logit + (settings.unlike_logit - settings.alike_logit) * difference**2
        attached = ops.cast(logits > needed, "float32")
        # A part joins one larger part only, or a fringe between two objects would join them to each other.
        bond = counted * attached * ops.cast(area > ops.swapaxes(area, 1, 2), "float32") * seam + settings.seam * own
        groups = ops.cast(bond >= ops.max(bond, 1, keepdims=True), "float32")
        groups /= ops.sum(groups, 1, keepdims=True)
        for _ in range((count - 1).bit_length()):  # from each part's parent to its root
            groups = ops.matmul(groups, groups)
        return Joined(ops.stop_gradient(groups), error)
