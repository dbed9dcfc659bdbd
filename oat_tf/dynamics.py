"""Alignment and transition over a window of detections, and their losses."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from oat_runtime.spec import ActionStatistics
from oat_tf import losses
from oat_tf.layers.alignnet import Alignment, MemoryAlignNet, by_nearness, in_order, merge
from oat_tf.layers.cores import Core
from oat_tf.layers.monet import FeatureWeights
from oat_tf.layers.transition import Transition
from oat_tf.noise import Noise
from oat_tf.settings import Settings
from oat_tf.solver import hungarian
from oat_tf.state import State
from oat_tf.tensors import Tensor

TERMS = ("alignment", "entropy", "crowding", "transition", "visibility")


class Dynamics(keras.layers.Layer):
    """`locate` gives the centroids of latents, as `MONet.locate` does."""

    def __init__(
        self,
        settings: Settings,
        core: Core,
        statistics: ActionStatistics,
        weights: FeatureWeights,
        locate: Callable[[Tensor], Tensor],
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.settings, self.locate = settings, locate
        self.pose_weights, self.background_weights = weights.pose, weights.background
        self.alignnet = MemoryAlignNet(weights.identity.tolist(), settings.width // 2)
        self.transition = Transition(core, statistics, 0.5 / weights.pose.clip(2))
        self.layout = self.transition.layout
        self.step(self.layout.empty(1, 2), ops.zeros((1, self.layout.action)))
        self.built = True

    def step(self, state: State, action: Tensor) -> State:
        state = self.transition.step(state, self.locate(state.latent[:, 1:]), action)
        return state if self.settings.remembers else state._replace(memory=state.latent)

    def align(self, state: State, detections: Tensor) -> Alignment:
        return self.alignnet.compare(state, detections) if self.settings.aligned else in_order(state, detections)

    def merge(self, state: State, detections: Tensor, assignment: Tensor, new: Tensor) -> tuple[State, Tensor]:
        merged, fresh = merge(state, detections, assignment, new)
        if not self.settings.remembers:
            merged = State(*(merged.visibility * field for field in merged._replace(memory=merged.latent)))
        return merged, fresh

    def observe(self, state: State, detections: Tensor) -> State:
        """Aligns detections [B,K,F] with a predicted state, and merges them in."""
        alignment = self.align(state, detections)
        return self.merge(state, detections, _solve(alignment), alignment.new)[0]

    def unroll(self, detections: Tensor, actions: Tensor) -> Tensor:
        """The slots [B,T,R,F] of a window, from the detections [B,seen,K,F] of its start and its actions [B,T-1,A]."""
        seen, steps = detections.shape[1], actions.shape[1]
        first = self.observe(self.layout.empty(ops.shape(detections)[0], 1 + self.settings.memory), detections[:, 0])

        def advance(t: Tensor, state: State, slots: Tensor) -> tuple[Tensor, State, Tensor]:
            predicted = self.step(State(*state), ops.take(actions, t - 1, axis=1))
            now = ops.take(detections, ops.minimum(t, seen - 1), axis=1)
            state = self.observe(predicted, now).where(t < seen, predicted)
            return t + 1, state, _written(slots, t, state.slots)

        start = (ops.array(1, "int32"), first, ops.stack([first.slots] * (steps + 1), 1))
        return ops.while_loop(lambda t, *_: t <= steps, advance, start, maximum_iterations=steps)[-1]

    def loss_terms(
        self,
        detections: Tensor,
        actions: Tensor,
        noise: Noise | None,
        memory: int | None = None,
        in_pixels: Callable[[Tensor], Tensor] | None = None,
    ) -> dict[str, Tensor]:
        """The weighted terms, [B] each and averaged over steps, for detections [B,T,K,F] and actions [B,T-1,A].

        `noise` is for training. `memory` runs fewer slots than the model has, which is quicker. A loss on pixels needs
        `in_pixels`, which takes the predicted slots [B,T-1,R,F] to their error [B].
        """
        settings, batch, steps = self.settings, ops.shape(detections)[0], detections.shape[1] - 1
        seen, on_pixels = self._frames_seen(batch, steps, noise), settings.transition_loss == "pixels"
        first = self.observe(self.layout.empty(batch, 1 + (memory or settings.memory)), detections[:, 0])

        def advance(t: Tensor, state: State, drift: Tensor, total: Tensor, *slots: Tensor) -> tuple[Any, ...]:
            predicted = self.step(State(*state), ops.take(actions, t, axis=1))
            now = ops.take(detections, t + 1, axis=1)
            # An unroll strays. Targets are found from where each object last truly was, so they do not stray with it.
            reference = State(*map(ops.stop_gradient, predicted._replace(memory=predicted.memory + drift)))
            alignment = self.align(reference, now)
            merged, fresh = self.merge(predicted, now, _solve(alignment), alignment.new)
            matched = merged.visibility * (1 - fresh)
            targets = merged.latent, matched
            # Shuffled slots that nothing aligns need the match even with a loss on pixels, for their visibility.
            if settings.transition_loss == "matched" or (on_pixels and settings.shuffle_slots and not settings.aligned):
                targets = self._nearest(reference, now)
            total += self._errors(predicted, *targets, alignment, now)
            observing = ops.cast(t + 1, "float32") < seen
            drift = ops.where(matched > 0, ops.stop_gradient(merged.latent - predicted.memory), drift)
            slots = tuple(_written(kept, t, predicted.slots) for kept in slots)
            return t + 1, merged.where(observing, predicted), ops.where(observing, 0.0, drift), total, *slots

        start = (ops.array(0, "int32"), first, ops.zeros_like(first.memory), ops.zeros((batch, len(TERMS)), "float32"))
        kept = [ops.stack([first.slots] * steps, 1)] if on_pixels else []
        total, *kept = ops.while_loop(lambda t, *_: t < steps, advance, (*start, *kept), maximum_iterations=steps)[3:]
        terms = dict(zip(TERMS, ops.unstack(total / steps, axis=1), strict=True))
        if on_pixels:
            assert in_pixels is not None
            terms["transition"] = settings.transition_weight * in_pixels(*kept)
        return terms

    def _nearest(self, predicted: State, detections: Tensor) -> tuple[Tensor, Tensor]:
        """The targets [B,R,F-1] of the one-to-one match with the least squared distance, and who has one, [B,R,1]."""
        alignment = by_nearness(predicted, detections, self.pose_weights)
        merged, fresh = merge(predicted, detections, _solve(alignment), alignment.new)
        return merged.latent, merged.visibility * (1 - fresh)

    def _frames_seen(self, batch: Tensor, steps: int, noise: Noise | None) -> Tensor:
        usual = float(min(self.settings.encode_steps, steps))
        if noise is None or not self.settings.vary_encode_steps:
            return ops.full((1, 1, 1), usual, "float32")
        vary, share = ops.split(noise.uniform(batch, 2, 1), 2, 1)
        return ops.where(vary < 0.5, 1 + ops.floor(share * share * (steps + 1)), usual)

    def _errors(
        self, predicted: State, aligned: Tensor, matched: Tensor, alignment: Alignment, detections: Tensor
    ) -> Tensor:
        """One step's TERMS, [B,5]. `matched` [B,R,1] marks the slots whose object was seen again."""
        settings, adjacency = self.settings, alignment.adjacency
        weights = ops.concatenate([matched[:, :1] * self.background_weights, matched[:, 1:] * self.pose_weights], 1)
        found, used = matched[:, 1:, 0], predicted.used[:, 1:, 0]
        terms = [
            losses.alignment_error(ops.stop_gradient(predicted.latent[:, 1:]), adjacency, detections[:, 1:, 1:], found),
            settings.entropy_weight * losses.adjacency_entropy(adjacency),
            settings.crowding_weight * losses.crowding(adjacency),
            settings.transition_weight
            * losses.transition_error(predicted.latent, aligned, weights, settings.transition_norm),
            settings.visibility_weight * losses.visibility_error(predicted.visibility[:, 1:, 0], found, used),
        ]
        return ops.stack(terms, 1)


def _solve(alignment: Alignment) -> Tensor:
    return ops.stop_gradient(hungarian(ops.stop_gradient(alignment.scores), ops.stop_gradient(alignment.present)))


def _written(series: Tensor, t: Tensor, slots: Tensor) -> Tensor:
    """[B,T,R,F] with `slots` [B,R,F] at step t."""
    return ops.where(ops.arange(series.shape[1])[:, None, None] == t, slots[:, None], series)
