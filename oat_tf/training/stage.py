"""A stage of training: some of the model's layers, a loss, and how to draw a batch for it."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import keras
import numpy as np

from oat_tf.learner import Learner
from oat_tf.training.augmentation import jitter
from oat_tf.training.pools import Pool, frame_pool
from oat_tf.training.protocol import Trainable
from oat_tf.training.sources import ClipSource


class TrainingStage(Learner):
    """A private model that trains only the `trained` layers. A subclass is made from the model alone."""

    title: ClassVar[str]
    steps_share: ClassVar[float]
    """Its part of a budget in steps, relative to the other stages'."""
    time_share: ClassVar[float]
    """Likewise for a budget in minutes."""
    batch_size: ClassVar[int]
    pace = 3.0
    """Multiplies the learning rate."""
    validated: ClassVar[bool] = True
    """Whether the model is worth scoring once this stage is done."""
    predicts: ClassVar[bool] = False
    """Whether it trains the dynamics. `keep_perception` skips the stages that do not."""
    quick_with_xla = False
    """Whether compiling it pays on a CPU too."""
    most_visits = math.inf
    """Under a budget in minutes, the stage ends early once it has drawn this many examples for each frame there is."""
    least_steps = 0
    """Under a budget in minutes, the stage takes up to twice its share to get through so many steps."""

    def __init__(
        self, model: Trainable, trained: keras.layers.Layer | Sequence[keras.layers.Layer], terms: tuple[str, ...]
    ) -> None:
        super().__init__(terms, model.settings.max_gradient_norm, model.seed)
        self.trained: Any = trained
        self._whole = lambda: model  # a function, or Keras would count all the model's weights as this stage's

    @property
    def model(self) -> Trainable:
        return self._whole()

    def read(self, source: ClipSource) -> Pool:
        """Called at the start, on resuming, and whenever a pool that holds only a part of the data is worn."""
        return frame_pool(source, self.model.feed)

    def begin(self, pool: Pool) -> None:
        """Called before the first step, and not again on resuming. So keep what it finds in weights."""

    def draw(self, pool: Pool, count: int, random: np.random.Generator, fraction: float) -> Any:
        """The batch for `loss_terms`, as any `tf.nest` of arrays [count,...]. `fraction` of the stage is done."""
        return jitter(pool.moments(count, random), random, self.model.settings.training)

    def end(self, pool: Pool) -> None:
        """Called after the last step."""
