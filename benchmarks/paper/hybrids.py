"""The fast MONet with one of its parts put back to the paper's."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from oat_tf.layers.fast_monet import FastMONet
from oat_tf.layers.paper_monet import PaperMONet
from oat_tf.layers.percept import FeatureWeights, Percept
from oat_tf.layers.recurrent_attention import RecurrentAttention
from oat_tf.noise import Noise
from oat_tf.settings import Settings
from oat_tf.tensors import Size, Tensor


@keras.saving.register_keras_serializable("oat_benchmarks")
class WithRecurrentAttention(FastMONet):
    """A U-Net pass for each slot, in place of seeds in whatever differs from the background."""

    def __init__(self, size: Size, settings: Settings | dict[str, Any], **kwargs: Any) -> None:
        super().__init__(size, settings, **kwargs)
        self.recurrent = RecurrentAttention(self.size, self.settings.slots, self.settings.channels)

    def perceive(self, frames: Tensor, noise: Noise | None = None, log_masks: Tensor = None) -> Percept:
        return super().perceive(frames, noise, self.recurrent(frames))


@keras.saving.register_keras_serializable("oat_benchmarks")
class WithOpaqueLatents(FastMONet):
    """The paper's VAE, in place of computed geometry and sprites. The background serves the attention alone."""

    terms = (*PaperMONet.terms, "background", "attachment")

    def __init__(self, size: Size, settings: Settings | dict[str, Any], **kwargs: Any) -> None:
        super().__init__(size, settings, **kwargs)
        self.vae = PaperMONet(size, self.settings.changed(channels=2 * self.settings.channels))

    @property
    def feature_weights(self) -> FeatureWeights:
        return self.vae.feature_weights

    def locate(self, latents: Tensor) -> Tensor:
        return self.vae.locate(latents)

    def decode(self, slots: Tensor) -> tuple[Tensor, Tensor]:
        return self.vae.decode(slots)

    def perceive(self, frames: Tensor, noise: Noise | None = None, log_masks: Tensor = None) -> Percept:
        backdrop = ops.stop_gradient(self.background.decode(self.background.encode(frames)[0]))
        attended = self.attention.attend(frames, backdrop, noise)
        everywhere = ops.zeros_like(attended.contrast, "int32") + np.arange(math.prod(self.size), dtype="int32")
        percept = self.vae.perceive(frames, noise, ops.maximum(attended.log_masks_at(everywhere), -14))
        if noise is None:
            return percept
        background = self.background_terms(frames, noise)
        background["latent_kl"] += percept.terms["latent_kl"]
        return percept._replace(terms=percept.terms | background | {"attachment": attended.attachment_error})
