"""Teaches each further camera where its objects are in the first."""

from typing import Any

import numpy as np
from keras import ops

from oat_runtime.observation import Observation
from oat_tf.noise import Noise
from oat_tf.tensors import Tensor
from oat_tf.training.pools import Pool
from oat_tf.training.protocol import Trainable
from oat_tf.training.stages import DynamicsStage


class BridgeStage(DynamicsStage):
    """On what each camera found by itself, which is cached as the dynamics' detections are."""

    title, steps_share, time_share, batch_size = "cameras", 0.3, 0.1, 128
    validated, predicts, most_visits = False, False, 400

    def __init__(self, model: Trainable) -> None:
        super().__init__(model, list(model.monet.bridges), ("bridge",))

    def encode(self, observation: Observation) -> dict[str, Tensor]:
        monet = self.model.monet
        first, *others = (
            view.find(view.steady(x)[0]) for view, x in zip(monet.views, observation.cameras.values(), strict=True)
        )
        mostly_shown = ops.cast(first.in_view > monet.settings.robot.mostly_in_view, "float32")
        sightings = ops.stack([found.sightings for found in others], 1)
        return {
            "first": monet.objects(first) * mostly_shown,
            "others": sightings,
            "joints": monet.joints.scaled(observation.joints),
        }

    def trim(self, pool: Pool) -> None:
        """Its rows are cheap."""

    def draw(self, pool: Pool, count: int, random: np.random.Generator, fraction: float) -> Any:
        return pool.moments(count, random)

    def loss_terms(self, batch: Any, noise: Noise, training: bool) -> dict[str, Tensor]:
        errors = [
            bridge.error(batch["others"][:, camera], batch["joints"], batch["first"])
            for camera, bridge in enumerate(self.model.monet.bridges)
        ]
        return {"bridge": sum(errors)}
