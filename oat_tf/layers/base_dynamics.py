"""What the rest of the model needs of its dynamics, and what follows from that."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from oat_tf.layers.alignnet import Alignment
from oat_tf.layers.cores import Core
from oat_tf.noise import Noise
from oat_tf.settings import Settings
from oat_tf.solver import hungarian
from oat_tf.state import Layout, where
from oat_tf.tensors import Tensor


class BaseDynamics(keras.layers.Layer):
    """Keeps track of objects and moves them on. A subclass sets `layout` and `TERMS`, and builds its weights at once.

    A state is whatever named tuple the `layout` describes.
    """

    TERMS: tuple[str, ...] = ()
    """The names of the loss terms."""
    layout: Layout
    robot_slot: int | None = None
    """The memory slot that always holds the robot, if one does."""

    def __init__(self, settings: Settings, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.settings = settings
        self.built = True

    def get_core(self) -> Core:
        """The core that it was made with. As a property, this would move the core's weights within a .keras file."""
        raise NotImplementedError

    def step(self, state: Any, action: Tensor) -> Any:
        """The state that is predicted after raw actions [B,A]. It takes any number of rows."""
        raise NotImplementedError

    def align(self, state: Any, detections: Tensor) -> Alignment:
        """Scores detections [B,K,F] against a predicted state."""
        raise NotImplementedError

    def merge(self, state: Any, detections: Tensor, assignment: Tensor, new: Tensor) -> tuple[Any, Tensor]:
        """The state with the detections written in, and the rows that hold a new object, [B,R,1]."""
        raise NotImplementedError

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
        raise NotImplementedError

    def describe(self, state: Any) -> dict[str, Tensor]:
        """What `OAT.describe` gives besides the slots and their centroids."""
        return {}

    def centred(self, state: Any) -> Tensor:
        """The latents [B,R,F-1] from which the objects' centroids are read."""
        return state.latent

    def unfit_weights(self, trained: Any) -> Sequence[keras.Variable]:
        """Those that must not start from the `trained` dynamics of another data set, even where their shapes agree."""
        return ()

    def observe(self, state: Any, detections: Tensor) -> Any:
        """Aligns detections [B,K,F] with a predicted state, and merges them in."""
        alignment = self.align(state, detections)
        return self.merge(state, detections, assign(alignment), alignment.new)[0]

    def start(self, detections: Tensor, memory: int | None = None) -> Any:
        """The state after the detections [B,K,F] of a first frame."""
        rows = 1 + (memory or self.settings.memory)
        return self.observe(self.layout.empty(ops.shape(detections)[0], rows), detections)

    def frames_seen(self, batch: Tensor, steps: int, noise: Noise | None) -> Tensor:
        """[B,1,1]: how many frames of each window are seen before it is unrolled."""
        usual = float(min(self.settings.encode_steps, steps))
        if noise is None or not self.settings.vary_encode_steps:
            return ops.full((1, 1, 1), usual, "float32")
        vary, share = ops.split(noise.uniform(batch, 2, 1), 2, 1)
        return ops.where(vary < self.settings.training.varied_share, 1 + ops.floor(share * share * (steps + 1)), usual)

    def unroll(self, detections: Tensor, actions: Tensor) -> Tensor:
        """The slots [B,T,R,F] of a window, from the detections [B,seen,K,F] of its start and its actions [B,T-1,A]."""
        seen, steps = detections.shape[1], actions.shape[1]

        def advance(t: Tensor, state: Any, slots: Tensor) -> tuple[Any, Tensor]:
            predicted = self.step(state, ops.take(actions, t, axis=1))
            detected = ops.take(detections, ops.minimum(t + 1, seen - 1), axis=1)
            state = where(t + 1 < seen, self.observe(predicted, detected), predicted)
            return state, written(slots, t + 1, state.slots)

        first = self.start(detections[:, 0])
        _, slots = repeat(advance, steps, first, ops.stack([first.slots] * (steps + 1), 1))
        return slots


def assign(alignment: Alignment) -> Tensor:
    """Hungarian(A): the 0/1 assignment [B,M,D], which has no gradient."""
    return ops.stop_gradient(hungarian(ops.stop_gradient(alignment.scores), ops.stop_gradient(alignment.present)))


def repeat(advance: Callable[..., tuple[Any, ...]], steps: int, *carried: Any) -> Sequence[Any]:
    """`for t in range(steps): carried = advance(t, *carried)`, traced once however many steps there are."""
    _, *carried_on = ops.while_loop(
        lambda t, *_: t < steps,
        lambda t, *carried: (t + 1, *advance(t, *carried)),
        (ops.array(0, "int32"), *carried),
        maximum_iterations=steps,
    )
    return carried_on


def written(series: Tensor, t: Tensor, slots: Tensor) -> Tensor:
    """[B,T,R,F] with `slots` [B,R,F] at step t."""
    return ops.where(ops.arange(series.shape[1])[:, None, None] == t, slots[:, None], series)
