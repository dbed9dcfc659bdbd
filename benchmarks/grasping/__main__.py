"""python -m benchmarks.grasping COMMAND MODEL DATA --out DIR"""

import dataclasses
from pathlib import Path

from tyro.conf import Positional

import oat_data
from benchmarks.grasping import can, cubes
from benchmarks.quality.figure import Figure
from benchmarks.quality.running import Benchmark, OnDataset, run
from oat_runtime import WorldModel


@dataclasses.dataclass(frozen=True)
class Trials(Benchmark):
    """Grasps and misses that a simulator recorded with --trials."""

    trials: Positional[Path]

    def measure(self, world: WorldModel) -> list[Figure]:
        trials = cubes.read_trials(self.trials)
        cubes.hiding(world, trials).save(self.out / "hidden.png")
        return cubes.measure(world, trials)


@dataclasses.dataclass(frozen=True)
class G1(OnDataset):
    """The g1_small recording at 96x128 with stride 3 and its joints."""

    def measure(self, world: WorldModel) -> list[Figure]:
        dataset = oat_data.load(self.dataset)
        scores = self.score(world, dataset)
        share = scores["pixels"]["prediction"]["error"] / scores["pixels"]["last_frame"]["error"]
        name = "error over 15 steps, as a share of repeating the last frame"
        error = Figure(name, share, 0.35, 0.15, count=scores["windows"], lower_is_better=True)
        return [error, *can.measure(world, dataset, self.split)]


if __name__ == "__main__":
    run({"trials": Trials, "g1": G1})
