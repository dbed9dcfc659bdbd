"""The cost of one training step, on random frames, against its arithmetic."""

import dataclasses
from typing import Any

import numpy as np
import tensorflow as tf

import oat_tf
from benchmarks.training.flops import count_flops, peak_flops, seconds
from oat_runtime.observation import Observation
from oat_runtime.spec import ActionStatistics, Geometry, Spec
from oat_tf.training.stage import TrainingStage
from oat_tf.training.stages import DynamicsStage, PerceptionStage

_ACTIONS = ActionStatistics((0.0, 0.0), (1.0, 1.0), (-2.0, -2.0), (2.0, 2.0), (1.0, 1.0), (4.0, 4.0), ((), ()))


@dataclasses.dataclass
class Cost:
    seconds: float
    flops: int

    def beside(self, peak: float) -> dict[str, float]:
        return {"seconds": self.seconds, "gflop": self.flops / 1e9, "share_of_peak": self.flops / self.seconds / peak}

    def over(self, other: "Cost") -> dict[str, float]:
        return {"time": self.seconds / other.seconds, "arithmetic": self.flops / other.flops}


def steps(xla: bool = False) -> dict[str, Any]:
    """The fast preset's steps as shares of one large MatMul's FLOP/s, and how they scale. `xla` is for the dynamics."""
    peak, perception, dynamics = peak_flops(), _perception("fast", (64, 64), 8, 15), _dynamics(9, 11, xla)
    return {
        "peak_gflop_per_second": peak / 1e9,
        "perception": perception.beside(peak),
        "dynamics": dynamics.beside(peak),
        "twice_the_pixels": _perception("fast", (64, 128), 8, 15).over(perception),
        "twice_the_memory": _dynamics(18, 11, xla).over(dynamics),
        "twice_the_horizon": _dynamics(9, 22, xla).over(dynamics),
    }


def paper(batch: int = 8) -> dict[str, float]:
    """The paper preset's MONet alone, at 64×64 with RMSProp."""
    cost = _perception("paper", (64, 64), batch, 3)
    return cost.beside(peak_flops()) | {"frames_per_second": batch / cost.seconds}


def _model(preset: str, size: tuple[int, int], **changes: Any) -> oat_tf.OAT:
    return oat_tf.OAT.from_preset(preset, Spec(Geometry.unchanged(size), _ACTIONS, ("last", "last")), **changes)


def _perception(preset: str, size: tuple[int, int], batch: int, repeats: int) -> Cost:
    frames = np.random.default_rng(0).integers(0, 256, (batch, *size, 3), "uint8")
    stage = PerceptionStage(_model(preset, size))
    return _cost(stage, "rmsprop" if preset == "paper" else "adam", Observation({"camera": frames}), repeats, xla=False)


def _dynamics(memory: int, horizon: int, xla: bool) -> Cost:
    model, random = _model("fast", (64, 64), memory=memory), np.random.default_rng(0)
    shape = (DynamicsStage.batch_size, horizon + 1, model.settings.slots, 1 + model.settings.latent)
    detections = (random.normal(0, 0.5, (shape[0], 1, *shape[2:])) + random.normal(0, 0.02, shape)).astype("float32")
    detections[..., 0] = 1
    actions = random.normal(size=(shape[0], horizon, 2)).astype("float32")
    return _cost(DynamicsStage(model), "adam", ({"detections": detections}, actions), 6, xla)


def _cost(stage: TrainingStage, optimizer: str, batch: Any, repeats: int, xla: bool) -> Cost:
    stage.compile(optimizer)
    stage.optimizer.build(stage.trainable_weights)
    batch = tf.nest.map_structure(tf.constant, batch)
    flops = count_flops(lambda: stage.train_step(batch))
    step = tf.function(stage.train_step, jit_compile=xla, autograph=False)
    return Cost(seconds(lambda: step(batch)["loss"].numpy(), repeats), flops)
