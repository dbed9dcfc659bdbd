"""Memory AlignNet: which memory slot each detection belongs to."""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from oat_tf.layers.dense import Dense
from oat_tf.setting_groups import AlignmentSettings
from oat_tf.state import SlotState
from oat_tf.tensors import Tensor, full_precision, log_softmax, softmax


class Alignment(NamedTuple):
    """D = K-1 counts the objects' detections."""

    adjacency: Tensor
    """A [B,M,D]: a softmax over memory for each present detection, and zeros for an empty one."""
    scores: Tensor
    """[B,M,D]: its logarithm."""
    present: Tensor
    """[B,D]"""
    new: Tensor
    """[B,M,D]: 1 where the detection would start a new object in the slot, not continue the one there."""


class MemoryAlignNet(keras.layers.Layer):
    """Scores each pair of slot and detection by a distance whose weights the slot predicts from its own state.

    `weights` [F-1] are the starting weights, so an untrained AlignNet already tracks by nearness.
    """

    def __init__(
        self, weights: list[float], width: int, settings: AlignmentSettings | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.prior, self.settings = np.array(weights, "float32"), settings or AlignmentSettings()
        self.hidden = Dense(width, "relu")
        self.emphasis = Dense(len(weights), kernel_initializer="zeros")
        self.emphasis(self.hidden(ops.zeros((1, 2 * len(weights) + 1))))
        self.built = True

    def compare(self, state: SlotState, detections: Tensor) -> Alignment:
        """Takes the predicted state and detections [B,K,F]."""
        present, latents = detections[:, 1:, 0], detections[:, 1:, 1:]
        memory, used, age = state.memory[:, 1:], state.used[:, 1:], state.age[:, 1:]
        own = ops.concatenate([state.slots[:, 1:], memory], -1)
        emphasis = ops.tanh(full_precision(self.emphasis(self.hidden(own))))
        weights = self.prior * ops.exp(self.settings.emphasis_range * emphasis)
        distance = ops.sum(weights[:, :, None] * ops.abs(memory[:, :, None] - latents[:, None]), -1)
        absence = self.settings.absence_cost * age / (age + self.settings.absence_steps)
        known = distance + absence + 1e3 * (1 - used)
        unknown = self._cost_as_new(used, age, latents, present)
        scores = log_softmax(-ops.minimum(known, unknown), 1)
        return Alignment(ops.exp(scores) * present[:, None], scores, present, ops.cast(unknown < known, "float32"))

    def _cost_as_new(self, used: Tensor, age: Tensor, latents: Tensor, present: Tensor) -> Tensor:
        """[B,M,D]: lowest for the first free slot, and then for the one unseen longest.

        Several new objects would tie. They are ranked by content, not order, and the first gets the best slot.
        """
        slots, detections = used.shape[1], latents.shape[1]
        staleness = used * age + (1 - used) * 1e5 - np.arange(slots, dtype="float32")[:, None] / (2 * slots)
        order = ops.sum(ops.cast(ops.swapaxes(staleness, 1, 2) > staleness, "float32"), 2, keepdims=True)
        key = ops.matmul(latents, np.linspace(1, 2, len(self.prior), dtype="float32")[:, None])
        rank = ops.sum(present[:, :, None] * ops.cast(key > ops.swapaxes(key, 1, 2), "float32"), 1, keepdims=True)
        tie_breaker = order / slots * (1 - rank / (2 * detections))
        return self.settings.new_object_cost + self.settings.eviction_cost * used + tie_breaker


def in_order(state: SlotState, detections: Tensor) -> Alignment:
    """No alignment: detection k goes to slot k, whatever either holds."""
    present, used = detections[:, 1:, 0], state.used[:, 1:]
    adjacency = np.eye(used.shape[1], present.shape[1], dtype="float32") * present[:, None]
    return Alignment(adjacency, 30 * (adjacency - 1), present, (1 - used) * ops.ones_like(adjacency))


def by_nearness(state: SlotState, detections: Tensor, weights: np.ndarray) -> Alignment:
    """Nothing learned: the scores are the squared distances from the predictions, with `weights` [F-1]."""
    present, used = detections[:, 1:, 0], state.used[:, 1:]
    distance = ops.sum(weights * ops.square(state.latent[:, 1:, None] - detections[:, None, 1:, 1:]), -1)
    scores = -ops.where(used > 0, distance, 1e3)
    return Alignment(softmax(scores, 1) * present[:, None], scores, present, (1 - used) * ops.ones_like(scores))


def merge(state: SlotState, detections: Tensor, assignment: Tensor, new: Tensor) -> tuple[SlotState, Tensor]:
    """Writes detections [B,K,F] into the slots that `assignment` [B,M,D] gives them. Also says which are new, [B,R,1].

    A slot with no detection keeps its own prediction and is not visible.
    """
    aligned = ops.concatenate([detections[:, :1], ops.matmul(assignment, detections[:, 1:])], 1)
    seen, latent = aligned[..., :1], aligned[..., 1:]
    fresh = ops.concatenate([1 - state.used[:, :1], ops.sum(assignment * new, 2, keepdims=True)], 1)
    kept = 1 - fresh
    merged = SlotState(
        visibility=seen,
        latent=latent + (1 - seen) * state.latent,
        memory=fresh * latent + kept * state.memory,
        previous=fresh * latent + kept * state.previous,
        recurrent=kept * state.recurrent,
        action=kept * state.action,
        used=ops.maximum(state.used, seen),
        stepped=kept * state.stepped,
        age=(1 - seen) * state.age,
    )
    return merged, fresh
