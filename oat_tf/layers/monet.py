"""What the rest of the model needs of a MONet."""

from typing import Any, NamedTuple

import keras
import numpy as np

from oat_tf.noise import Noise
from oat_tf.settings import Settings
from oat_tf.tensors import Size, Tensor

MIN_AREA = 2.0
"""A detection whose mask sums to fewer pixels than this is empty."""
_ORDERS = 251


class FeatureWeights(NamedTuple):
    """How much a unit of each latent feature counts, [F-1] each."""

    pose: np.ndarray
    """In the transition loss, for an object."""
    background: np.ndarray
    """In the transition loss, for the background."""
    identity: np.ndarray
    """In telling one object from another."""
    goal: np.ndarray
    """In a planner's cost, in about pixels."""


class Percept(NamedTuple):
    detections: Tensor
    """[B,K,F]: visibility, then the latent. The background is first, and an empty detection is all zeros."""
    masks: Tensor
    """[B,K,P]: attention, summing to one over K."""
    terms: dict[str, Tensor]
    """The weighted loss terms by name, [B] each. Empty unless they were asked for."""


class MONet(keras.layers.Layer):
    """Turns a frame into slots, and slots into a picture. Subclass it to plug in a perception of your own."""

    terms: tuple[str, ...] = ()
    """The names of the loss terms that `perceive` gives."""

    def __init__(self, size: Size, settings: Settings | dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.size: Size = (size[0], size[1])
        self.settings = Settings(**settings) if isinstance(settings, dict) else settings

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "size": self.size, "settings": dict(vars(self.settings))}

    def build(self, input_shape: Any) -> None:
        detections = self.perceive(keras.ops.zeros((1, *self.size, 3))).detections
        self.decode(detections)
        self.locate(detections[..., 1:])

    def call(self, frames: Tensor) -> Tensor:
        return self.perceive(frames).detections

    @property
    def likelihood_sd(self) -> np.ndarray:
        """[K]: σ_bg for the first slot and σ_fg for the others."""
        return np.array([self.settings.background_sd] + [self.settings.foreground_sd] * (self.settings.slots - 1))

    @property
    def feature_weights(self) -> FeatureWeights:
        raise NotImplementedError

    def perceive(self, frames: Tensor, noise: Noise | None = None, log_masks: Tensor = None) -> Percept:
        """Takes frames [B,H,W,3] in 0..1. With `noise`, also computes the loss terms.

        `log_masks` [B,K,P] take the attention's place. Only a model with `true_masks` passes them.
        """
        raise NotImplementedError

    def decode(self, slots: Tensor) -> tuple[Tensor, Tensor]:
        """Slots [B,R,F] to log masks [B,R,P] and colours [B,R,3,P].

        A slot that is not visible is not drawn. The runtime leaves such slots out, so R is not known while tracing.
        """
        raise NotImplementedError

    def decode_at(self, slots: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        """As `decode`, at the pixels `index` [B,N] alone."""
        log_masks, colours = self.decode(slots)
        pick = keras.ops.take_along_axis
        return pick(log_masks, index[:, None], 2), pick(colours, index[:, None, None], 3)

    def locate(self, latents: Tensor) -> Tensor:
        """Objects' latents [...,F-1] to their centroids [...,2] in image coordinates."""
        raise NotImplementedError


def as_detections(latents: Tensor, masks: Tensor) -> Tensor:
    """Puts visibility in front of latents [B,K,F-1] and blanks those whose masks [B,K,P] are empty."""
    ops = keras.ops
    present = ops.cast(ops.sum(masks[:, 1:], -1, keepdims=True) > MIN_AREA, "float32")
    present = ops.concatenate([ops.ones_like(present[:, :1]), present], 1)
    return ops.concatenate([present, present * latents], -1)


def shuffled(percept: Percept, frames: Tensor) -> Percept:
    """Reorders the objects' detections by a checksum of each uint8 frame, which every runtime computes alike."""
    ops, count = keras.ops, percept.detections.shape[1]
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(1, count), (_ORDERS, 1)), axis=1)
    matrices = np.eye(count, dtype="float32")[np.pad(orders, ((0, 0), (1, 0)))]
    chosen = ops.take(matrices, ops.sum(ops.cast(frames, "int32"), (1, 2, 3)) % _ORDERS, axis=0)
    return Percept(ops.matmul(chosen, percept.detections), ops.matmul(chosen, percept.masks), percept.terms)


def drawn(slots: Tensor) -> Tensor:
    """[B,R,1]: 1 for a visible slot and 0 for a hidden one, with a steep ramp so that doubt does not make a ghost."""
    return keras.ops.clip((slots[..., :1] - 0.45) * 10, 0, 1)
