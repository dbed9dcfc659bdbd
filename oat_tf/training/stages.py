"""The stages that suit any MONet."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from oat_runtime.observation import Observation
from oat_tf.batches import as_batch
from oat_tf.noise import Noise
from oat_tf.rates import unwrapped
from oat_tf.tensors import Tensor
from oat_tf.training.pools import Pool, detection_pool, encode_all, frame_pool
from oat_tf.training.protocol import Trainable
from oat_tf.training.sources import ClipSource
from oat_tf.training.stage import TrainingStage


class PerceptionStage(TrainingStage):
    """The whole MONet, on single moments."""

    title, steps_share, time_share, batch_size = "perception", 0.2, 0.3, 8
    least_steps = 600  # dynamics learn nothing from a perception that has not found the objects yet

    def __init__(self, model: Trainable) -> None:
        super().__init__(model, model.monet, model.monet.terms)

    def loss_terms(self, batch: Observation, noise: Noise, training: bool) -> dict[str, Tensor]:
        return self.model.perceive(batch, noise).terms


class DynamicsStage(TrainingStage):
    """The dynamics, on windows of what `encode` gave. A batch is that dictionary [B,T,...] and the actions."""

    title, steps_share, time_share, batch_size = "dynamics", 0.73, 0.635, 32
    predicts, quick_with_xla, most_visits = True, True, 30
    fewest_detections = 1
    """That `trim` keeps, besides the background."""

    def __init__(
        self, model: Trainable, trained: Sequence[keras.layers.Layer] = (), terms: tuple[str, ...] = ()
    ) -> None:
        super().__init__(model, trained or model.dynamics, terms or model.dynamics.TERMS)
        self._encode = tf.function(self.encode, input_signature=[model.feed.signature()], autograph=False)

    def compile(self, optimizer: Any = "adam", *args: Any, **kwargs: Any) -> None:
        super().compile(optimizer, *args, **kwargs)
        optimizer = unwrapped(self.optimizer)
        optimizer.weight_decay = optimizer.weight_decay or self.model.settings.training.weight_decay

    def encode(self, observation: Observation) -> dict[str, Tensor]:
        """What is cached of streams [N,...]."""
        return {"detections": self.model.perceive(observation).detections}

    def read(self, source: ClipSource) -> Pool:
        settings, feed = self.model.settings, self.model.feed
        if settings.transition_loss == "pixels":
            pool = frame_pool(source, feed)
            pool.items = encode_all(pool.items, self._encoded) | {"frames": pool.items.frames}
        else:
            pool = detection_pool(source, feed, self._encoded)
        self.long_window = pool.window(settings.longest_window)
        self.window = min(settings.training.short_window, self.long_window)
        self.trim(pool)
        return pool

    def trim(self, pool: Pool) -> None:
        """Empty detections cost as much to train on as full ones, so only as many are kept as the scene needs."""
        if self.model.settings.aligned:
            detections = pool.items["detections"]
            present = detections[:, 1:, 0]
            usual = int(np.quantile(present.sum(1), self.model.settings.training.kept_detections))
            kept = max(usual, self.fewest_detections)
            order = 1 + np.argsort(-present, 1, kind="stable")[:, :kept]
            pool.items["detections"] = np.take_along_axis(detections, np.pad(order, ((0, 0), (1, 0)))[..., None], 1)

    def draw(self, pool: Pool, count: int, random: np.random.Generator, fraction: float) -> Any:
        # Short windows teach contact cheaply. Only long ones show what became of an object while it was hidden.
        settings = self.model.settings.training
        late = self.long_window > self.window and fraction >= settings.long_windows_from
        if late and random.random() < settings.long_window_share:
            replicas = self.distribute_strategy.num_replicas_in_sync
            return pool.draw(math.ceil(count / (2 * replicas)) * replicas, self.long_window, random)
        return pool.draw(count, self.window, random)

    def loss_terms(self, batch: Any, noise: Noise, training: bool) -> dict[str, Tensor]:
        (cached, actions), model = batch, self.model
        detections, most = cached["detections"], model.settings.memory
        # Trimmed detections need one memory slot each, and one to spare.
        memory = most if detections.shape[2] == model.monet.detection_count else min(detections.shape[2], most)
        in_pixels = functools.partial(model.pixel_error, cached["frames"], noise) if "frames" in cached else None
        return model.dynamics.loss_terms(detections, actions, noise if training else None, memory, in_pixels)

    def _encoded(self, observation: Observation) -> dict[str, np.ndarray]:
        return {name: tensor.numpy() for name, tensor in self._encode(observation).items()}


class JointStage(TrainingStage):
    """Everything at once. After a warm-up it only polishes."""

    title, steps_share, time_share, batch_size = "joint", 0.01, 0.04, 4
    predicts, most_visits = True, 1.0

    def __init__(self, model: Trainable) -> None:
        super().__init__(model, [model.monet, model.dynamics], model.terms)
        self.pace = model.settings.training.damping
        if model.warmed_up:
            self.fallback = [tf.Variable(weight.numpy(), trainable=False) for weight in model.weights]

    def read(self, source: ClipSource) -> Pool:
        pool, settings = super().read(source), self.model.settings
        self.window = pool.window(settings.encode_steps + settings.training.joint_unroll_steps)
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

    batch_size, most_visits = 8, math.inf

    def __init__(self, model: Trainable) -> None:
        super().__init__(model)
        self.pace = 1.0
