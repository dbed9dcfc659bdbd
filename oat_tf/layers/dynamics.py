"""Memory AlignNet and the transition together, and their losses."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from oat_runtime.spec import ActionStatistics
from oat_tf import losses
from oat_tf.layers.alignnet import Alignment, MemoryAlignNet, by_nearness, in_order, merge
from oat_tf.layers.base_dynamics import BaseDynamics, assign, repeat, written
from oat_tf.layers.cores import Core
from oat_tf.layers.percept import FeatureWeights
from oat_tf.layers.transition import Transition
from oat_tf.noise import Noise
from oat_tf.settings import Settings
from oat_tf.state import SlotState, where
from oat_tf.tensors import Tensor


class Target(NamedTuple):
    """What a prediction is compared with."""

    latent: Tensor
    """zᵃ [B,R,F-1]"""
    found: Tensor
    """[B,R,1]: 1 where the slot's object was seen again. The other slots have no target."""

    @classmethod
    def of(cls, merged: SlotState, fresh: Tensor) -> "Target":
        return cls(merged.latent, merged.visibility * (1 - fresh))


class Dynamics(BaseDynamics):
    """`locate` gives the centroids of latents, as `MONet.locate` does."""

    TERMS: tuple[str, ...] = ("alignment", "entropy", "crowding", "transition", "visibility")

    def __init__(
        self,
        settings: Settings,
        core: Core,
        statistics: ActionStatistics,
        weights: FeatureWeights,
        locate: Callable[[Tensor], Tensor],
        **kwargs: Any,
    ) -> None:
        super().__init__(settings, **kwargs)
        self.locate = locate
        self.pose_weights, self.background_weights = weights.pose, weights.background
        self.alignnet = MemoryAlignNet(weights.identity.tolist(), settings.width // 2, settings.alignment)
        pace = settings.transition.ordinary_step / weights.pose.clip(settings.transition.least_weight)
        self.transition = Transition(core, statistics, pace, settings.transition)
        self.layout = self.transition.layout
        # A first step builds the weights.
        self.transition.step(self.layout.empty(1, 2), ops.zeros((1, 1, 2)), ops.zeros((1, len(statistics.mean))))

    def get_core(self) -> Core:
        return self.transition.core

    def unfit_weights(self, trained: "Dynamics") -> Sequence[keras.Variable]:
        actions = self.transition.actions
        return () if actions.resembles(trained.transition.actions) else actions.weights

    def step(self, state: SlotState, action: Tensor) -> SlotState:
        state = self.transition.step(state, self.locate(state.latent[:, 1:]), action)
        return state if self.settings.remembers else state._replace(memory=state.latent)

    def align(self, state: SlotState, detections: Tensor) -> Alignment:
        return self.alignnet.compare(state, detections) if self.settings.aligned else in_order(state, detections)

    def merge(self, state: SlotState, detections: Tensor, assignment: Tensor, new: Tensor) -> tuple[SlotState, Tensor]:
        merged, fresh = merge(state, detections, assignment, new)
        if not self.settings.remembers:
            merged = SlotState(*(merged.visibility * field for field in merged._replace(memory=merged.latent)))
        return merged, fresh

    def loss_terms(
        self,
        detections: Tensor,
        actions: Tensor,
        noise: Noise | None,
        memory: int | None = None,
        in_pixels: Callable[[Tensor], Tensor] | None = None,
    ) -> dict[str, Tensor]:
        """At each step: zᵈ = T(z, action, h); A = AlignNet(m, detections); zᵃ = Hungarian(A)·detections.

        The next z is zᵃ while frames are seen, and zᵈ after that. An unroll strays, and its targets must not stray with
        it. So alignment adds to m the `drift` [B,R,F-1]: how far m was from each object when that was last found.
        """
        batch, steps = ops.shape(detections)[0], detections.shape[1] - 1
        seen, on_pixels = self.frames_seen(batch, steps, noise), self.settings.transition_loss == "pixels"

        def advance(t: Tensor, state: SlotState, drift: Tensor, sums: dict, predictions: Tensor) -> tuple[Any, ...]:
            predicted = self.step(state, ops.take(actions, t, axis=1))
            detected = ops.take(detections, t + 1, axis=1)
            corrected = self.layout.widths._make(
                map(ops.stop_gradient, predicted._replace(memory=predicted.memory + drift))
            )
            alignment = self.align(corrected, detected)
            merged, fresh = self.merge(predicted, detected, assign(alignment), alignment.new)
            aligned = Target.of(merged, fresh)
            target = self._nearest(corrected, detected) if self._matches_by_nearness() else aligned
            errors = self._errors(predicted, target, alignment.adjacency, detected)

            observing = ops.cast(t + 1, "float32") < seen
            drift = ops.where(aligned.found > 0, ops.stop_gradient(aligned.latent - predicted.memory), drift)
            return (
                where(observing, merged, predicted),
                ops.where(observing, 0.0, drift),
                {name: sums[name] + errors[name] for name in sums},
                written(predictions, t, predicted.slots) if on_pixels else predictions,
            )

        first = self.start(detections[:, 0], memory)
        sums = dict.fromkeys(self.TERMS, ops.zeros((batch,), "float32"))
        predictions = ops.zeros((batch, steps, *first.slots.shape[1:]), "float32")
        *_, sums, predictions = repeat(advance, steps, first, ops.zeros_like(first.memory), sums, predictions)
        terms = {name: sums[name] / steps for name in self.TERMS}
        if on_pixels:
            assert in_pixels is not None
            terms["transition"] = self.settings.transition_weight * in_pixels(predictions)
        return terms

    def _errors(self, predicted: SlotState, target: Target, adjacency: Tensor, detected: Tensor) -> dict[str, Tensor]:
        """One step's terms, [B] each."""
        settings, found, used = self.settings, target.found[:, 1:, 0], predicted.used[:, 1:, 0]
        weights = [target.found[:, :1] * self.background_weights, target.found[:, 1:] * self.pose_weights]
        distance = losses.transition_error(
            predicted.latent, target.latent, ops.concatenate(weights, 1), settings.transition_norm
        )
        visibility = predicted.visibility[:, 1:, 0]
        return alignment_terms(predicted.latent, adjacency, detected, target.found, settings) | {
            "transition": settings.transition_weight * distance,
            "visibility": settings.visibility_weight * losses.visibility_error(visibility, found, used),
        }

    def _matches_by_nearness(self) -> bool:
        """Shuffled slots that nothing aligns need the match even with a loss on pixels, for their visibility."""
        loss, unordered = self.settings.transition_loss, self.settings.shuffle_slots and not self.settings.aligned
        return loss == "matched" or (loss == "pixels" and unordered)

    def _nearest(self, predicted: SlotState, detected: Tensor) -> Target:
        """By the one-to-one match with the least squared distance."""
        alignment = by_nearness(predicted, detected, self.pose_weights)
        return Target.of(*merge(predicted, detected, assign(alignment), alignment.new))


def alignment_terms(
    expected: Tensor, adjacency: Tensor, detected: Tensor, found: Tensor, settings: Settings
) -> dict[str, Tensor]:
    """AlignNet's terms, [B] each, for the latents [B,R,F-1] that were expected, of which `found` [B,R,1] were seen."""
    expected = ops.stop_gradient(expected[:, 1:])
    return {
        "alignment": losses.alignment_error(expected, adjacency, detected[:, 1:, 1:], found[:, 1:, 0]),
        "entropy": settings.entropy_weight * losses.adjacency_entropy(adjacency),
        "crowding": settings.crowding_weight * losses.crowding(adjacency),
    }
