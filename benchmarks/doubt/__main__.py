"""python -m benchmarks.doubt COMMAND MODEL DATA --out DIR, on a calibrated model."""

import dataclasses
import warnings
from pathlib import Path

import numpy as np
from tyro.conf import Positional

import oat_data
from benchmarks.doubt import can, cubes
from benchmarks.quality.figure import Figure
from benchmarks.quality.running import Benchmark, run
from oat_runtime import StreamWarning, WorldModel


@dataclasses.dataclass(frozen=True)
class Cubes(Benchmark):
    """Trials that the simulator recorded with --trials, and the file that benchmarks.doubt.branches made of them."""

    trials: Positional[Path]
    branches: Positional[Path]

    def measure(self, world: WorldModel) -> list[Figure]:
        return cubes.measure(_with_doubt_alone(world), self.trials, dict(np.load(self.branches)))


@dataclasses.dataclass(frozen=True)
class G1(Benchmark):
    """The g1_small recording at 96x128 with stride 3 and its joints."""

    dataset: Positional[Path]
    split: str = "test"

    def measure(self, world: WorldModel) -> list[Figure]:
        return can.measure(_with_doubt_alone(world), oat_data.load(self.dataset), self.split)


def _with_doubt_alone(world: WorldModel) -> WorldModel:
    return world.with_calibration({"doubt": world.description.calibrated("doubt")})


if __name__ == "__main__":
    warnings.simplefilter("ignore", StreamWarning)
    run({"cubes": Cubes, "g1": G1})
