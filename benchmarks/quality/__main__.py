"""python -m benchmarks.quality COMMAND MODEL [DATASET] --out DIR"""

import dataclasses
import math
from typing import Literal

import numpy as np
from tqdm import tqdm
from tyro.conf import Fixed

import oat_data
from benchmarks.quality import aimless, hidden, pusht, scene
from benchmarks.quality.figure import Figure
from benchmarks.quality.running import Benchmark, OnDataset, run
from oat_data import Episode, worlds
from oat_runtime import WorldModel
from oat_tf.evaluation import pictures

# No data set is simulated with this seed by default, so its scenes are new to the model.
UNSEEN_SEED = 1_000_003


@dataclasses.dataclass(frozen=True)
class PushT(OnDataset):
    """Push-T at 48x48, with masks from its colours."""

    shipped: bool = False
    """Judge by the targets for the shipped weights instead of those for a short run."""

    def measure(self, world: WorldModel) -> list[Figure]:
        return pusht.figures(self.score(world, pusht.WithColourMasks(oat_data.load(self.dataset))), self.shipped)


@dataclasses.dataclass(frozen=True)
class Aimless(OnDataset):
    """Push-T on new episodes of aimless pushes, with two windows in each. Needs gym-pusht."""

    split: Fixed[Literal["test"]] = "test"
    seed: int = UNSEEN_SEED

    def measure(self, world: WorldModel) -> list[Figure]:
        dataset = oat_data.load(self.dataset)
        episodes = (
            Episode(np.stack([*map(dataset.spec.geometry.prepare_frame, each.frames)]), each.actions, name=each.name)
            for each in aimless.episodes(math.ceil(self.windows / 2), self.seed)
        )
        return pusht.aimless_figures(self.score(world, pusht.WithColourMasks(scene.NewEpisodes(dataset, episodes))))


@dataclasses.dataclass(frozen=True)
class Scene(OnDataset):
    """A data set with true masks."""

    targets: Literal["tabletop", "tabletop-from-scratch", "room"] | None = None

    def measure(self, world: WorldModel) -> list[Figure]:
        scores = self.score(world, oat_data.load(self.dataset))
        pushed = [scene.pushed_iou(scores, self.targets)] if self.targets and "tabletop" in self.targets else []
        return scene.figures(scores, self.targets) + pushed


@dataclasses.dataclass(frozen=True)
class Changed(OnDataset):
    """New tabletop episodes as they are, with the camera shifted by 2%, and with 20% more and less light."""

    split: Fixed[Literal["test"]] = "test"
    windows: int = 100
    """For each condition, one window an episode."""
    seed: int = UNSEEN_SEED

    def measure(self, world: WorldModel) -> list[Figure]:
        dataset, figures = oat_data.load(self.dataset), []
        for name, change in scene.CHANGES.items():
            episodes = worlds.simulate("tabletop", self.windows, self.seed, dataset.spec.size, **change)
            targets = name if name in scene.TARGETS else None
            rows = scene.figures(self.score(world, scene.NewEpisodes(dataset, episodes), name), targets)
            figures += [dataclasses.replace(row, name=f"{name}: {row.name}") for row in rows]
        return figures


@dataclasses.dataclass(frozen=True)
class Long(OnDataset):
    """A long unroll, to be looked at in unroll.png."""

    windows: int = 4
    horizon: int = 200
    world: Literal["tabletop", "room"] | None = None
    """Simulate new episodes that are long enough, instead of taking the data set's."""
    seed: int = UNSEEN_SEED

    def measure(self, world: WorldModel) -> list[Figure]:
        dataset = oat_data.load(self.dataset)
        if self.world:
            episodes = worlds.simulate(self.world, self.windows, self.seed, dataset.spec.size, length=self.horizon + 4)
            dataset = scene.NewEpisodes(dataset, episodes)
        return scene.long_figures(self.score(world, dataset, horizon=self.horizon))


@dataclasses.dataclass(frozen=True)
class Hidden(Benchmark):
    """Scripted tabletop trials in which an object is hidden for 51 steps or more."""

    trials: int = 100
    seed: int = 0
    """Tune on another seed than the one that you report."""

    def measure(self, world: WorldModel) -> list[Figure]:
        trials = worlds.hidden_trials(self.trials, self.seed, world.spec.size)
        figures, examples = hidden.measure(world, tqdm(trials, total=self.trials, unit="trial", disable=None))
        pictures.sheet(examples, columns=10).save(self.out / "unroll.png")
        (self.out / "unroll.gif").write_bytes(pictures.film(examples))
        return figures


COMMANDS = {"pusht": PushT, "aimless": Aimless, "scene": Scene, "changed": Changed, "long": Long, "hidden": Hidden}


def main(argv: list[str] | None = None) -> None:
    run(COMMANDS, argv)


if __name__ == "__main__":
    main()
