"""The fast MONet's object decoder."""

from typing import Any

import keras
import numpy as np
from keras import ops

from oat_tf.layers.dense import Dense
from oat_tf.layers.geometry import AREA, CENTRE, COLOUR, SLANT, SPREAD, UNIT_AREA, UNIT_SPREAD
from oat_tf.tensors import Tensor, full_precision, log_sigmoid, log_softmax

_CELLS = 24
_EXTENT = 2.9  # standard deviations from the centre to the sprite's edge
_ABSENT = -16.0  # the logit where a slot draws nothing
_TEXTURED_AREA = 300.0


class SpriteDecoder(keras.layers.Layer):
    """Draws each object as a small picture in its own coordinates, so moving it is adding to two numbers.

    Untrained, it draws the ellipse that has the object's moments, in its mean colour. Where objects overlap, a learned
    depth decides which is in front.
    """

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.hidden = [Dense(width, "relu"), Dense(width, "relu")]
        self.sprite = Dense(_CELLS * _CELLS * 4, kernel_initializer="zeros")
        self.nearness = Dense(1, kernel_initializer="zeros")
        self.built = True

    def draw(self, latents: Tensor, shown: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """Draws latents [B,K,F-1], where `shown` [B,K,1] is 1, at `points` [B or 1,2,N].

        Gives log masks [B,1+K,N], with the background first, and the objects' colours [B,K,3,N].
        """
        hidden = self.hidden[1](self.hidden[0](latents))
        offset = (points[:, None] - latents[..., CENTRE, None]) * ops.exp(-latents[..., SPREAD, None]) / UNIT_SPREAD
        x, y = offset[:, :, 0], offset[:, :, 1]
        sampled = _bilinear(full_precision(self.sprite(hidden)), x / _EXTENT, y / _EXTENT)

        slant = ops.clip(latents[..., SLANT], -0.97, 0.97)
        radius = (ops.square(x) + ops.square(y) - 2 * slant * x * y) / (1 - ops.square(slant))
        log_area = 2 * latents[..., AREA] + float(np.log(UNIT_AREA))
        logits = 3 * sampled[:, :, 0] + 1.5 * (3.6 - ops.minimum(radius, 9)) + 2 * ops.minimum(log_area, 0)
        inside = shown * ops.clip(3 * (_EXTENT + 0.3 - ops.maximum(ops.abs(x), ops.abs(y))), 0, 1)
        logits = _ABSENT + inside * (logits - _ABSENT)

        covered = ops.logsumexp(logits, 1, keepdims=True)
        nearness = 4 * ops.tanh(full_precision(self.nearness(hidden)))
        objects = log_sigmoid(covered) + log_softmax(log_sigmoid(logits) + nearness, 1)
        # A small object is nearly all edge. Were its colour free to vary, it would paint its blurred rim, and so grow.
        freedom = ops.minimum(ops.exp(log_area) / _TEXTURED_AREA, 1)[..., None]
        colours = (latents[..., COLOUR, None] + 1) / 2 + freedom * ops.tanh(0.3 * sampled[:, :, 1:] / (freedom + 0.1))
        return ops.concatenate([log_sigmoid(-covered), objects], 1), colours


def _bilinear(sprites: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Reads sprites [B,K,cells·cells·4] at x and y [B,K,N], from -1 to 1, as [B,K,4,N]."""
    column, row = (ops.clip((part + 1) * ((_CELLS - 1) / 2), 0, _CELLS - 1.001) for part in (x, y))
    left, top = ops.floor(column), ops.floor(row)
    batch, rows = ops.shape(sprites)[:2]
    first = ops.reshape(ops.arange(batch * rows, dtype="int32") * _CELLS**2, (-1, rows, 1))
    corner = first + ops.cast(top * _CELLS + left, "int32")
    texels = ops.reshape(sprites, (-1, 4))
    a, b, c, d = (ops.swapaxes(ops.take(texels, corner + step, axis=0), 2, 3) for step in (0, 1, _CELLS, _CELLS + 1))
    across, down = (column - left)[:, :, None], (row - top)[:, :, None]
    upper, lower = a + across * (b - a), c + across * (d - c)
    return upper + down * (lower - upper)
