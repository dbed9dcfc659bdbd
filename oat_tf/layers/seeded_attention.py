"""The fast MONet's attention: one U-Net pass, then stick-breaking around seed pixels."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from oat_tf.layers.attachments import Attachments
from oat_tf.layers.dense import Dense
from oat_tf.layers.light_unet import LightUNet
from oat_tf.noise import Noise
from oat_tf.settings import Settings
from oat_tf.tensors import (
    Size,
    Tensor,
    blur,
    flatten_pixels,
    full_precision,
    grid,
    log_sigmoid,
    take_pixels,
)

_EMBEDDING = 7  # colour 3, position 2, free 2


class Attended(NamedTuple):
    masks: Tensor
    """[B,K,P], with no gradient."""
    log_masks_at: Callable[[Tensor], Tensor]
    """Their logarithm at the pixels [B,N], as [B,K,N], with a gradient."""
    looks: Tensor
    """[B,K-1,C]: each object's mean features."""
    contrast: Tensor
    """[B,P]: from 0 to 1, how plainly a pixel differs from the background."""
    attachment_error: Tensor
    """[B]"""


def from_masks(log_masks: Tensor, channels: int) -> Attended:
    """Log masks [B,K,P] from elsewhere, in place of the attention's."""
    masks = ops.stop_gradient(ops.exp(log_masks))
    nothing = ops.zeros_like(masks)
    looks = ops.repeat(nothing[:, 1:, :1], channels, -1)

    def at(index: Tensor) -> Tensor:
        return _turned(take_pixels(_turned(log_masks), index))

    return Attended(masks, at, looks, nothing[:, 0], nothing[:, 0, 0])


class SeededAttention(keras.layers.Layer):
    """Each object in turn takes, of the foreground that is left, what resembles its seed. The background gets the rest.

    Untrained, this groups by colour and nearness whatever differs from the background. The U-Net learns corrections to
    both. `attend` covers every pixel with no gradient, and `log_masks_at` repeats the last step on the few pixels that
    the loss reads, which makes the backward pass cheap.
    """

    def __init__(
        self,
        size: Size,
        slots: int,
        channels: int,
        settings: Settings | None = None,
        area: Callable[[float], float] = float,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.size, self.slots, self.settings = size, slots, (settings or Settings()).attention
        self.unet = LightUNet(channels)
        self.corrections = Dense(1 + _EMBEDDING, kernel_initializer=keras.initializers.RandomNormal(0, 0.02))
        self.precision = Dense(_EMBEDDING, kernel_initializer="zeros")
        self.attachments = Attachments(size, 4 * channels, settings, area)
        self.built = True

    def attend(self, frames: Tensor, background: Tensor, noise: Noise | None = None) -> Attended:
        """Takes frames and their backgrounds, [B,H,W,3] each."""
        settings, change = self.settings, frames - background
        features = flatten_pixels(self.unet(ops.concatenate([2 * frames - 1, settings.change_scale * change], -1)))
        # The pixels go last, since ONNX Runtime is slow at broadcasting along a short last axis.
        contrast = ops.matmul(ops.abs(flatten_pixels(change)), np.ones((3, 1), "float32"))
        contrast = ops.reshape(contrast, (-1, 1, contrast.shape[1]))
        colour = _turned(settings.colour_scale * flatten_pixels(frames) - settings.colour_scale / 2)
        position = ops.zeros_like(contrast) + settings.position_scale * grid(self.size).T
        stands_out = settings.contrast_gain * ops.minimum(contrast, settings.contrast_limit) - settings.contrast_bias
        cues = ops.concatenate([stands_out, colour, position], 1)
        logit, embedding = (ops.stop_gradient(part) for part in self._fields(features, cues))
        terms = _with_squares(embedding)
        foreground = scope = ops.sigmoid(logit)
        seed_prior, by_pixel = contrast + settings.seed_floor, _turned(embedding)
        masks, regions, precisions = [], [], []
        for _ in range(self.slots - 1):
            index = _best_pixel(scope * blur(scope, self.size) * seed_prior, settings.seed_grades)
            log_precision = full_precision(self.precision(take_pixels(features, index)))
            precision = ops.exp(settings.precision_range * ops.tanh(log_precision / settings.precision_range))
            fixed = ops.stop_gradient(precision)
            seed = take_pixels(by_pixel, index)
            # One step of mean shift, since the seed pixel may lie at the object's edge.
            near = scope * ops.sigmoid(_closeness(terms, seed, fixed, settings.sharpness))
            regions.append(near / (ops.sum(near, -1, keepdims=True) + 1e-20))
            seed = ops.matmul(regions[-1], by_pixel)
            masks.append(scope * ops.sigmoid(_closeness(terms, seed, fixed, settings.sharpness)))
            scope = scope - masks[-1]
            precisions.append(precision)
        parts = ops.concatenate(masks, 1)
        joined = self.attachments.join(parts, flatten_pixels(frames), noise)
        stacked = ops.concatenate([1 - foreground + scope, ops.matmul(joined.groups, parts)], 1)
        # The embedding is linear in the features, so this gives the same seeds again, now with their gradient.
        region = ops.concatenate(regions, 1)
        looks = ops.matmul(region, full_precision(features))
        seeds = _turned(self._fields(looks, ops.matmul(cues, _turned(region)))[1])
        shares = joined.groups * ops.sum(parts, -1)[:, None]
        looks = ops.matmul(shares, looks) / (ops.sum(shares, -1, keepdims=True) + 1e-3)
        at = functools.partial(self._log_masks_at, features, cues, seeds, ops.concatenate(precisions, 1), joined.groups)
        return Attended(stacked, at, looks, ops.sigmoid(cues[:, 0]), joined.error)

    def _log_masks_at(
        self, features: Tensor, cues: Tensor, seeds: Tensor, precisions: Tensor, groups: Tensor, index: Tensor
    ) -> Tensor:
        """`seeds` [B,K-1,D] are the parts' mean embeddings, and `precisions` how closely a pixel must match them."""
        logit, embedding = self._fields(take_pixels(features, index), _turned(take_pixels(_turned(cues), index)))
        closeness = _closeness(_with_squares(embedding), seeds, precisions, self.settings.sharpness)
        passed = log_sigmoid(-closeness)
        left = log_sigmoid(logit) + ops.cumsum(passed, 1)
        background = ops.logaddexp(log_sigmoid(-logit), left[:, -1:])
        parts = ops.exp(left + closeness)  # log σ(c) = log σ(-c) + c
        return ops.concatenate([background, ops.log(ops.matmul(groups, parts) + 1e-18)], 1)

    def _fields(self, features: Tensor, cues: Tensor) -> tuple[Tensor, Tensor]:
        """The foreground logit [B,1,N] and the embedding [B,D,N]: the `cues` [B,6,N], as the U-Net corrects them."""
        fields = _turned(full_precision(self.corrections(features))) + ops.pad(cues, ((0, 0), (0, 2), (0, 0)))
        return 2 * fields[:, :1] - cues[:, :1], fields[:, 1:]  # the logit's correction counts double


def _turned(values: Tensor) -> Tensor:
    return ops.swapaxes(values, 1, 2)


def _best_pixel(scores: Tensor, grades: float) -> Tensor:
    """The index [B,1] of the highest of scores [B,1,P], to within one of `grades` for each factor e.

    A flat colour makes near ties, which rounding would settle differently in each runtime. So scores are put in coarse
    grades, and a fixed, scattered order of the pixels decides within a grade.
    """
    pixels = scores.shape[-1]
    order = np.argsort(np.argsort(np.arange(pixels) * 0.6180339887 % 1)).astype("int32")
    return ops.argmax(ops.cast(grades * ops.log(1e8 * scores + 1), "int32") * pixels + order, -1)


def _with_squares(embedding: Tensor) -> Tensor:
    return ops.concatenate([embedding, ops.square(embedding)], 1)


def _closeness(terms: Tensor, seeds: Tensor, precisions: Tensor, sharpness: float) -> Tensor:
    """Logits [B,K,N] of each seed's share of each pixel. The squared distance is expanded into one matrix product."""
    weights = sharpness * ops.concatenate([2 * precisions * seeds, -precisions], -1)
    return ops.matmul(weights, terms) + sharpness * (1 - ops.sum(precisions * ops.square(seeds), -1, keepdims=True))
