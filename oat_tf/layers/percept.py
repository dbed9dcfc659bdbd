"""What a MONet gives: detections and their masks."""

from typing import NamedTuple

import numpy as np
from keras import ops

from oat_runtime.observation import Observation
from oat_tf.settings import Settings
from oat_tf.tensors import Tensor

_ORDERS = 251  # a prime, so that the checksums of like frames spread over them
_DRAWN_FROM, _DRAWN_SLOPE = 0.45, 10  # a ramp across one half, from which the runtime calls a slot visible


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


def as_detections(latents: Tensor, masks: Tensor, min_area: float = Settings.min_area) -> Tensor:
    """Puts visibility in front of latents [B,K,F-1] and blanks those whose masks [B,K,P] are empty."""
    present = ops.cast(ops.sum(masks[:, 1:], -1, keepdims=True) > min_area, "float32")
    present = ops.concatenate([ops.ones_like(present[:, :1]), present], 1)
    return ops.concatenate([present, present * latents], -1)


def shuffled(percept: Percept, observation: Observation) -> Percept:
    """Reorders the objects' detections by a checksum of each uint8 frame, which every runtime computes alike."""
    count = percept.detections.shape[1]
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(1, count), (_ORDERS, 1)), axis=1)
    matrices = np.eye(count, dtype="float32")[np.pad(orders, ((0, 0), (1, 0)))]
    checksum = ops.sum(ops.cast(observation.frames, "int32"), (1, 2, 3))
    if observation.masks is not None:
        checksum += ops.sum(ops.cast(observation.masks, "int32"), (1, 2))
    chosen = ops.take(matrices, checksum % _ORDERS, axis=0)
    return Percept(ops.matmul(chosen, percept.detections), ops.matmul(chosen, percept.masks), percept.terms)


def drawn(slots: Tensor) -> Tensor:
    """[B,R,1]: 1 for a visible slot and 0 for a hidden one, with a steep ramp so that doubt does not make a ghost."""
    return ops.clip((slots[..., :1] - _DRAWN_FROM) * _DRAWN_SLOPE, 0, 1)
