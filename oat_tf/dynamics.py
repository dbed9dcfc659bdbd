"""Alignment and transition over a window of detections, and their losses."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from oat_runtime.spec import ActionStatistics
from oat_tf import losses
from oat_tf.layers.alignnet import Alignment, MemoryAlignNet, in_order, merge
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
        return self.transition.step(state, self.locate(state.latent[:, 1:]), action)

    def align(self, state: State, detections: Tensor) -> Alignment:
        return self.alignnet.compare(state, detections) if self.settings.aligned else in_order(state, detections)

    def observe(self, state: State, detections: Tensor) -> State:
        """Aligns detections [B,K,F] with a predicted state, and merges them in."""
        alignment = self.align(state, detections)
        return merge(state, detections, _solve(alignment), alignment.new)[0]

    def unroll(self, detections: Tensor, actions: Tensor) -> Tensor:
        """The slots [B,T,R,F] of a window, from the detections [B,seen,K,F] of its start and its actions [B,T-1,A]."""
        seen, steps = detections.shape[1], actions.shape[1]
        first = self.observe(self.layout.empty(ops.shape(detections)[0], 1 + self.settings.memory), detections[:, 0])

        def advance(t: Tensor, state: State, slots: Tensor) -> tuple[Tensor, State, Tensor]:
            predicted = self.step(State(*state), ops.take(actions, t - 1, axis=1))
            now = ops.take(detections, ops.minimum(t, seen - 1), axis=1)
            state = self.observe(predicted, now).where(t < seen, predicted)
            return t + 1, state, ops.where(ops.arange(steps + 1)[:, None, None] == t, state.slots[:, None], slots)

        start = (ops.array(1, "int32"), first, ops.stack([first.slots] * (steps + 1), 1))
        return ops.while_loop(lambda t, *_: t <= steps, advance, start, maximum_iterations=steps)[-1]

    def loss_terms(
        self, detections: Tensor, actions: Tensor, noise: Noise | None, memory: int | None = None
    ) -> dict[str, Tensor]:
        """The weighted terms, [B] each and averaged over steps, for detections [B,T,K,F] and actions [B,T-1,A].

        `noise` is for training. `memory` runs fewer slots than the model has, which is quicker.
        """
        batch, steps = ops.shape(detections)[0], detections.shape[1] - 1
        seen = self._frames_seen(batch, steps, noise)
        first = self.observe(self.layout.empty(batch, 1 + (memory or self.settings.memory)), detections[:, 0])

        def advance(t: Tensor, state: State, drift: Tensor, total: Tensor) -> tuple[Tensor, State, Tensor, Tensor]:
            predicted = self.step(State(*state), ops.take(actions, t, axis=1))
            now = ops.take(detections, t + 1, axis=1)
            # An unroll strays. Targets are found from where each object last truly was, so they do not stray with it.
            reference = State(*map(ops.stop_gradient, predicted._replace(memory=predicted.memory + drift)))
            alignment = self.align(reference, now)
            merged, fresh = merge(predicted, now, _solve(alignment), alignment.new)
            matched = merged.visibility * (1 - fresh)
            total += self._errors(predicted, merged.latent, matched, alignment, now)
            observing = ops.cast(t + 1, "float32") < seen
            drift = ops.where(matched > 0, ops.stop_gradient(merged.latent - predicted.memory), drift)
            return t + 1, merged.where(observing, predicted), ops.where(observing, 0.0, drift), total

        start = (ops.array(0, "int32"), first, ops.zeros_like(first.memory), ops.zeros((batch, len(TERMS)), "float32"))
        total = ops.while_loop(lambda t, *_: t < steps, advance, start, maximum_iterations=steps)[-1]
        return dict(zip(TERMS, ops.unstack(total / steps, axis=1), strict=True))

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
