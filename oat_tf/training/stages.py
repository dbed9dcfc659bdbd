"""What each stage trains, and on what."""

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from oat_tf import dynamics
from oat_tf.batches import as_batch
from oat_tf.layers.fast_monet import FastMONet
from oat_tf.learner import Learner
from oat_tf.noise import Noise
from oat_tf.pixel_loss import pixel_error
from oat_tf.tensors import Tensor
from oat_tf.training.augmentation import jitter
from oat_tf.training.pools import Pool, detection_pool, encode_all, frame_pool
from oat_tf.training.sources import Source

if TYPE_CHECKING:
    from oat_tf.model import OAT


class Stage(Learner):
    """A private model that trains some of the OAT model's layers.

    `steps_share` and `time_share` are its part of a budget of either kind, and `pace` multiplies the learning rate.
    """

    title: ClassVar[str]
    steps_share: ClassVar[float]
    time_share: ClassVar[float]
    pace: ClassVar[float] = 3.0
    batch_size: ClassVar[int]
    window = 1
    quick_with_xla = False
    most_visits = math.inf
    """Under a budget in minutes, the stage ends early once it has drawn this many examples for each frame there is."""

    def __init__(self, model: "OAT", trained: keras.layers.Layer, terms: tuple[str, ...]) -> None:
        super().__init__(terms, model.settings.max_gradient_norm, model.seed)
        self.trained = trained
        self._whole = lambda: model  # a function, or Keras would count all the model's weights as this stage's

    @property
    def model(self) -> "OAT":
        return self._whole()

    def read(self, source: Source) -> Pool:
        return frame_pool(source, self.model.spec.size)

    def begin(self, pool: Pool) -> None:
        """Called before the first step, and not again on resuming."""

    def draw(self, pool: Pool, count: int, random: np.random.Generator, fraction: float) -> Any:
        return jitter(pool.draw(count, 1, random)[0][:, 0], random)


class BackgroundStage(Stage):
    title, steps_share, time_share, batch_size = "background", 0.06, 0.025, 32

    def __init__(self, model: "OAT") -> None:
        super().__init__(model, model.monet.background, ("background", "latent_kl"))

    def begin(self, pool: Pool) -> None:
        """Starts the plate from the median frame, unless the model already knows this scene better."""
        frames = pool.draw(256, 1, np.random.default_rng(self.model.seed))[0][:, 0, ..., :3].astype("float32") / 255
        median = np.median(frames, 0)
        known = self.trained.decode(self.trained.encode(frames)[0])
        if np.abs(frames - median).mean() < 0.9 * np.abs(frames - np.asarray(known)).mean() or self.trained.is_blank():
            self.trained.start_from(median)

    def loss_terms(self, batch: Any, noise: Noise, training: bool) -> dict[str, Tensor]:
        return self.model.monet.background_terms(ops.cast(batch[..., :3], "float32") / 255, noise)


class PerceptionStage(Stage):
    title, steps_share, time_share, batch_size = "perception", 0.2, 0.3, 8

    def __init__(self, model: "OAT") -> None:
        super().__init__(model, model.monet, model.monet.terms)

    def loss_terms(self, batch: Any, noise: Noise, training: bool) -> dict[str, Tensor]:
        return self.model.perceive(batch, noise).terms


class DynamicsStage(Stage):
    title, steps_share, time_share, batch_size = "dynamics", 0.73, 0.635, 32
    quick_with_xla = True
    most_visits = 30
    wanted_window = 12

    def __init__(self, model: "OAT") -> None:
        super().__init__(model, model.dynamics, dynamics.TERMS)
        frames = tf.TensorSpec((None, *model.spec.size, 3 + model.settings.true_masks), tf.uint8)
        self._encode = tf.function(lambda x: model.encode(x)["detections"], input_signature=[frames], autograph=False)

    def compile(self, optimizer: Any = "adam", *args: Any, **kwargs: Any) -> None:
        super().compile(optimizer, *args, **kwargs)
        optimizer = getattr(self.optimizer, "inner_optimizer", self.optimizer)
        optimizer.weight_decay = optimizer.weight_decay or 0.1

    def read(self, source: Source) -> Pool:
        return self._trimmed(detection_pool(source, lambda frames: self._encode(frames).numpy()))

    def _trimmed(self, pool: Pool) -> Pool:
        self.long_window = pool.window(self.model.settings.longest_window)
        self.window = min(self.wanted_window, self.long_window)
        # Empty detections cost as much to train on as full ones, so only as many are kept as the scene needs.
        if self.model.settings.aligned:
            present = pool.items[:, 1:, 0]
            kept = max(int(np.quantile(present.sum(1), 0.99)), 1)
            order = 1 + np.argsort(-present, 1, kind="stable")[:, :kept]
            pool.items = np.take_along_axis(pool.items, np.pad(order, ((0, 0), (1, 0)))[..., None], 1)
        return pool

    def draw(self, pool: Pool, count: int, random: np.random.Generator, fraction: float) -> Any:
        # Short windows teach contact cheaply. Only long ones show what became of an object while it was hidden.
        if self.long_window > self.window and fraction >= 0.4 and random.random() < 0.4:
            replicas = self.distribute_strategy.num_replicas_in_sync
            return pool.draw(math.ceil(count / (2 * replicas)) * replicas, self.long_window, random)
        return pool.draw(count, self.window, random)

    def loss_terms(self, batch: Any, noise: Noise, training: bool) -> dict[str, Tensor]:
        detections, actions, *frames = batch
        settings, kept = self.model.settings, detections.shape[2] - 1
        memory = settings.memory if kept == settings.slots - 1 else min(kept + 1, settings.memory)
        in_pixels = functools.partial(pixel_error, self.model.monet, frames[0], noise) if frames else None
        return self.trained.loss_terms(detections, actions, noise if training else None, memory, in_pixels)


class PixelDynamicsStage(DynamicsStage):
    """A loss on pixels needs the frames beside their detections, so the pool holds indices into both."""

    def read(self, source: Source) -> Pool:
        self._frames: Any = None  # or the last pool's would stay in memory while this one is read
        pool = frame_pool(source, self.model.spec.size)
        self._frames, pool.items = pool.items, encode_all(pool.items, lambda frames: self._encode(frames).numpy())
        self._detections, pool.items = self._trimmed(pool).items, np.arange(len(pool.items))
        return pool

    def draw(self, pool: Pool, count: int, random: np.random.Generator, fraction: float) -> Any:
        index, actions = super().draw(pool, count, random, fraction)
        return self._detections[index], actions, self._frames[index]


class JointStage(Stage):
    """Everything at once. After a warm-up it only polishes."""

    title, steps_share, time_share, batch_size = "joint", 0.01, 0.04, 4
    pace, most_visits = 0.03, 1.0

    def __init__(self, model: "OAT") -> None:
        super().__init__(model, model.monet, model.terms)
        self.dynamics = model.dynamics
        if "dynamics" in model.finished:
            self.fallback = [tf.Variable(weight.numpy(), trainable=False) for weight in model.weights]

    def read(self, source: Source) -> Pool:
        pool = super().read(source)
        self.window = pool.window(self.model.settings.encode_steps + 6)
        return pool

    def draw(self, pool: Pool, count: int, random: np.random.Generator, fraction: float) -> Any:
        return as_batch(*pool.draw(count, self.window, random))

    @property
    def held(self) -> Sequence[keras.Variable]:
        return self.model.held

    def loss_terms(self, batch: Any, noise: Noise, training: bool) -> dict[str, Tensor]:
        return self.model.loss_terms(batch, noise, training)


class EndToEndStage(JointStage):
    """The paper's way: everything at once from the start."""

    pace, batch_size, most_visits = 1.0, 8, math.inf


def warmup_stages(model: "OAT") -> list[type[Stage]]:
    first: list[type[Stage]] = [BackgroundStage] if isinstance(model.monet, FastMONet) else []
    last = PixelDynamicsStage if model.settings.transition_loss == "pixels" else DynamicsStage
    return [*first, PerceptionStage, last]
