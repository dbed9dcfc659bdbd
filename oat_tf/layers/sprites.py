"""The fast MONet's object decoder."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from oat_tf.layers.dense import Dense
from oat_tf.layers.geometry import AREA, CENTRE, COLOUR, SLANT, SPREAD, UNIT_AREA, UNIT_SPREAD
from oat_tf.setting_groups import SpriteSettings
from oat_tf.tensors import Tensor, full_precision, log_sigmoid, log_softmax

_CHANNELS = 4  # the mask's logit, and RGB


class SpriteDecoder(keras.layers.Layer):
    """Draws each object as a small picture in its own coordinates, so moving it is adding to two numbers.

    Untrained, it draws the ellipse that has the object's moments, in its mean colour. Where objects overlap, a learned
    depth decides which is in front. `area` is `MONet.area`.
    """

    def __init__(
        self, width: int, settings: SpriteSettings | None = None, area: Callable[[float], float] = float, **kwargs: Any
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.settings, self.area = settings or SpriteSettings(), area
        self.hidden = [Dense(width, "relu"), Dense(width, "relu")]
        self.sprite = Dense(self.settings.cells**2 * _CHANNELS, kernel_initializer="zeros")
        self.nearness = Dense(1, kernel_initializer="zeros")
        self.built = True

    def draw(self, latents: Tensor, shown: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """Draws latents [B,K,F-1], where `shown` [B,K,1] is 1, at `points` [B or 1,2,N].

        Gives log masks [B,1+K,N], with the background first, and the objects' colours [B,K,3,N].
        """
        settings = self.settings
        hidden = self.hidden[1](self.hidden[0](latents))
        x, y = _own_coordinates(latents, points)
        texels = _bilinear(
            full_precision(self.sprite(hidden)), x / settings.extent, y / settings.extent, settings.cells
        )
        mask_texel, colour_texel = texels[:, :, 0], texels[:, :, 1:]
        log_pixels = 2 * latents[..., AREA] + float(np.log(self.area(UNIT_AREA)))

        speck = settings.speck_fade * ops.minimum(log_pixels, 0)
        logits = settings.mask_scale * mask_texel + self._ellipse(x, y, latents[..., SLANT]) + speck
        logits = settings.absent_logit + shown * self._inside(x, y) * (logits - settings.absent_logit)
        nearness = settings.depth_range * ops.tanh(full_precision(self.nearness(hidden)))

        mean_colour = (latents[..., COLOUR, None] + 1) / 2
        return _layered(logits, nearness), mean_colour + self._texture(colour_texel, ops.exp(log_pixels))

    def _ellipse(self, x: Tensor, y: Tensor, slant: Tensor) -> Tensor:
        """Logits slope·(edge − r²), where r is the Mahalanobis distance from the centre."""
        settings = self.settings
        slant = ops.clip(slant, -settings.largest_slant, settings.largest_slant)
        squared_radius = (ops.square(x) + ops.square(y) - 2 * slant * x * y) / (1 - ops.square(slant))
        return settings.ellipse_slope * (settings.ellipse_edge - ops.minimum(squared_radius, settings.ellipse_reach))

    def _inside(self, x: Tensor, y: Tensor) -> Tensor:
        """1 on the sprite's square, and falling to 0 at its margin."""
        to_margin = self.settings.extent + self.settings.margin - ops.maximum(ops.abs(x), ops.abs(y))
        return ops.clip(self.settings.fade * to_margin, 0, 1)

    def _texture(self, texel: Tensor, pixels: Tensor) -> Tensor:
        """A small object is nearly all edge. Were its colour free to vary, it would paint its blurred rim, and grow."""
        settings = self.settings
        freedom = ops.minimum(pixels / self.area(settings.textured_area), 1)[..., None]
        return freedom * ops.tanh(settings.colour_scale * texel / (freedom + settings.freedom_floor))


def _own_coordinates(latents: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """(point − centre) / spread, as x and y [B,K,N]."""
    offset = (points[:, None] - latents[..., CENTRE, None]) * ops.exp(-latents[..., SPREAD, None]) / UNIT_SPREAD
    return offset[:, :, 0], offset[:, :, 1]


def _layered(logits: Tensor, nearness: Tensor) -> Tensor:
    """Log masks [B,1+K,N]. Some object covers a pixel with the odds Σ exp(logit), and the nearer gets more of it."""
    covered = ops.logsumexp(logits, 1, keepdims=True)
    shares = log_softmax(log_sigmoid(logits) + nearness, 1)
    return ops.concatenate([log_sigmoid(-covered), log_sigmoid(covered) + shares], 1)


def _bilinear(sprites: Tensor, x: Tensor, y: Tensor, cells: int) -> Tensor:
    """Reads sprites [B,K,cells·cells·4] at x and y [B,K,N], from -1 to 1, as [B,K,4,N]."""
    column, row = (ops.clip((part + 1) * ((cells - 1) / 2), 0, cells - 1.001) for part in (x, y))
    left, top = ops.floor(column), ops.floor(row)
    batch, count = ops.shape(sprites)[:2]
    sprite_start = ops.reshape(ops.arange(batch * count, dtype="int32") * cells**2, (-1, count, 1))
    top_left = sprite_start + ops.cast(top * cells + left, "int32")
    texels = ops.reshape(sprites, (-1, _CHANNELS))

    def along_row(first: Tensor) -> Tensor:
        on_left, on_right = (ops.swapaxes(ops.take(texels, index, axis=0), 2, 3) for index in (first, first + 1))
        return on_left + across * (on_right - on_left)

    across, down = (column - left)[:, :, None], (row - top)[:, :, None]
    upper, lower = along_row(top_left), along_row(top_left + cells)
    return upper + down * (lower - upper)
