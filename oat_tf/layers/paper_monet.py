"""MONet as Burgess et al. (2019) published it."""

import math
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from oat_tf import losses
from oat_tf.layers.dense import Dense
from oat_tf.layers.monet import MONet
from oat_tf.layers.percept import FeatureWeights, Percept, as_detections, drawn
from oat_tf.layers.recurrent_attention import RecurrentAttention
from oat_tf.noise import Noise
from oat_tf.settings import Settings
from oat_tf.tensors import Size, Tensor, flatten_pixels, full_precision, grid, log_softmax, pixel_pitch

_DECODER_DEPTH = 4


@keras.saving.register_keras_serializable("oat")
class PaperMONet(MONet):
    """A recurrent U-Net attends, and a VAE with a spatial broadcast decoder is shared over all the slots.

    Its latents are opaque, so a small read-out, which does not train them, gives the centroids.
    """

    title, validation_windows = "paper", 4
    terms = ("likelihood", "latent_kl", "mask_kl", "centroid")

    def __init__(self, size: Size, settings: Settings | dict[str, Any], **kwargs: Any) -> None:
        super().__init__(size, settings, **kwargs)
        channels = self.settings.channels
        self.attention = RecurrentAttention(self.size, self.settings.slots, channels)
        self.encoder = [layers.Conv2D(n * channels, 3, 2, "same", activation="relu") for n in (1, 1, 2, 2)]
        self.summary = Dense(8 * channels, "relu")
        self.posterior = Dense(2 * self.settings.latent)
        # Convolving a tiled latent and its coordinates is a dense layer of the one plus a convolution of the other.
        self.broadcast = Dense(channels)
        self.coordinates = layers.Conv2D(channels, 3, use_bias=False)
        self.decoder = [layers.Conv2D(channels, 3, activation="relu") for _ in range(_DECODER_DEPTH - 1)]
        self.paint = Dense(4)
        self.locator = [Dense(2 * channels, "relu"), Dense(2)]

    @property
    def feature_weights(self) -> FeatureWeights:
        ones = np.ones(self.settings.latent, "float32")
        return FeatureWeights(pose=ones, background=ones, identity=ones * 10 / len(ones), goal=ones)

    def locate(self, latents: Tensor) -> Tensor:
        return full_precision(self.locator[1](self.locator[0](latents)))

    def perceive(self, frames: Tensor, noise: Noise | None = None, log_masks: Tensor = None) -> Percept:
        slots = self.settings.slots
        log_masks = self.attention(frames) if log_masks is None else log_masks
        pictures = ops.repeat(frames, slots, 0)
        hidden = ops.concatenate([pictures, ops.reshape(log_masks, (-1, *self.size, 1))], -1)
        for layer in self.encoder:
            hidden = layer(hidden)
        summary = self.summary(ops.reshape(hidden, (-1, slots, math.prod(hidden.shape[1:]))))
        mean, log_sd = ops.split(full_precision(self.posterior(summary)), 2, -1)
        masks, terms = ops.exp(log_masks), {}
        if noise is not None:
            log_sd = ops.clip(log_sd, -12, 4)
            logits, colours = self._paint(mean + ops.exp(log_sd) * noise.normal(ops.shape(mean)[0], *mean.shape[1:]))
            target = ops.swapaxes(flatten_pixels(frames), 1, 2)
            terms = {
                "likelihood": ops.sum(losses.mixture_nll(target, log_masks, colours, self.likelihood_sd), 1),
                "latent_kl": self.settings.latent_kl_weight * ops.sum(losses.latent_kl(mean, log_sd), 1),
                "mask_kl": self.settings.mask_kl_weight * ops.sum(losses.mask_kl(log_masks, log_softmax(logits, 1)), 1),
                "centroid": self._centroid_error(ops.stop_gradient(mean[:, 1:]), ops.stop_gradient(masks[:, 1:])),
            }
        return Percept(as_detections(mean, masks, self.area(self.settings.min_area)), masks, terms)

    def decode(self, slots: Tensor) -> tuple[Tensor, Tensor]:
        logits, colours = self._paint(slots[..., 1:])
        return log_softmax(logits + 100 * (drawn(slots) - 1), 1), colours

    def _paint(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        """Latents [B,R,F-1] to mask logits [B,R,P] and colours [B,R,3,P]."""
        rows, padded = ops.shape(latents)[1], (self.size[0] + 2 * _DECODER_DEPTH, self.size[1] + 2 * _DECODER_DEPTH)
        tiled = ops.reshape(self.broadcast(latents), (-1, 1, 1, self.settings.channels))
        hidden = ops.relu(tiled + self.coordinates(ops.array(grid(padded).reshape(1, *padded, 2))))
        for layer in self.decoder:
            hidden = layer(hidden)
        painted = ops.swapaxes(
            ops.reshape(full_precision(self.paint(hidden)), (-1, rows, math.prod(self.size), 4)), 2, 3
        )
        return painted[:, :, 0], ops.sigmoid(painted[:, :, 1:])

    def _centroid_error(self, latents: Tensor, masks: Tensor) -> Tensor:
        area = ops.sum(masks, -1, keepdims=True)
        error = ops.abs(self.locate(latents) - ops.matmul(masks, grid(self.size)) / (area + 1e-6))
        return ops.sum(ops.minimum(area, 1) * error, (1, 2)) / pixel_pitch(self.size)
