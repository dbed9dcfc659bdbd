"""Random numbers for a training step."""

import dataclasses

import keras

from oat_tf.tensors import Tensor


@dataclasses.dataclass(frozen=True)
class Noise:
    """Draws with the batch as the first axis.

    Replicas share one generator, so each draws for the whole global batch and keeps its own part. Several replicas
    then make the update that one would, and no two examples share their noise.
    """

    seeds: keras.random.SeedGenerator
    replica: Tensor = 0
    replicas: int = 1

    def normal(self, batch: Tensor, *shape: int) -> Tensor:
        return keras.random.normal((self.replicas, batch, *shape), dtype="float32", seed=self.seeds)[self.replica]

    def uniform(self, batch: Tensor, *shape: int) -> Tensor:
        return keras.random.uniform((self.replicas, batch, *shape), dtype="float32", seed=self.seeds)[self.replica]
