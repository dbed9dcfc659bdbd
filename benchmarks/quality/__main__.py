"""python -m benchmarks.quality COMMAND MODEL [DATASET] --out DIR"""

import dataclasses
import json
import sys
from pathlib import Path
from typing import Literal

import tyro
from tqdm import tqdm
from tyro.conf import Fixed, Positional

import oat_data
from benchmarks.quality import can, hidden, pusht, scene
from benchmarks.quality.figure import Figure, error_share, table
from oat_cli.evaluate import is_bundle, open_world
from oat_data import worlds
from oat_runtime import WorldModel
from oat_runtime.errors import OatError
from oat_tf.evaluation import evaluate, pictures
from oat_tf.evaluation.windows import EpisodeStore

# No data set is simulated with this seed by default, so its scenes are new to the model.
UNSEEN_SEED = 1_000_003


@dataclasses.dataclass(frozen=True)
class Benchmark:
    model: Positional[str]
    """A bundle, for figures to report. A run folder, a .keras file or builtin:NAME also works."""
    out: Path = dataclasses.field(kw_only=True)
    """The folder for benchmark.json and the pictures."""

    def measure(self, world: WorldModel) -> list[Figure]:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True)
class OnDataset(Benchmark):
    dataset: Positional[Path]
    split: Literal["train", "validation", "test", "all"] = "test"
    windows: int = 200

    def score(self, world: WorldModel, dataset: EpisodeStore, folder: str = "", horizon: int = 15) -> dict:
        evaluation = evaluate(
            world, dataset, split=self.split, horizon=horizon, windows=self.windows, progress=sys.stderr.isatty()
        )
        page = evaluation.save(self.out / folder, f"{self.model} on {self.dataset} {folder}")
        print(f"Wrote {page}\n{evaluation}\n")
        return evaluation.figures


@dataclasses.dataclass(frozen=True)
class PushT(OnDataset):
    """Push-T at 48x48, with masks from its colours."""

    shipped: bool = False
    """Judge by the targets for the shipped weights instead of those for a short run."""

    def measure(self, world: WorldModel) -> list[Figure]:
        return pusht.figures(self.score(world, pusht.WithColourMasks(oat_data.load(self.dataset))), self.shipped)


@dataclasses.dataclass(frozen=True)
class Scene(OnDataset):
    """A data set with true masks."""

    targets: Literal["tabletop", "tabletop-from-scratch", "room"] | None = None

    def measure(self, world: WorldModel) -> list[Figure]:
        return scene.figures(self.score(world, oat_data.load(self.dataset)), self.targets)


@dataclasses.dataclass(frozen=True)
class G1(OnDataset):
    """The g1_lerobot_v21 recording at 48x64 with stride 3: the error, and whether one slot follows the can."""

    def measure(self, world: WorldModel) -> list[Figure]:
        dataset = oat_data.load(self.dataset)
        scores = self.score(world, dataset)
        return [
            error_share(scores, 0.95, 0.40),
            Figure("rise in error with shuffled actions", scores["shuffled_rise"], 0.2, 1.0, count=scores["windows"]),
            *(can.measure(world, dataset, can.labels()) if self.split == "test" else ()),
        ]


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
            rows = scene.figures(self.score(world, scene.NewEpisodes(dataset, episodes), name), None)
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


COMMANDS = {"pusht": PushT, "scene": Scene, "g1": G1, "changed": Changed, "long": Long, "hidden": Hidden}


def main(argv: list[str] | None = None) -> None:
    benchmark = tyro.extras.subcommand_cli_from_dict(COMMANDS, args=argv)
    benchmark.out.mkdir(parents=True, exist_ok=True)
    figures = benchmark.measure(open_world(benchmark.model))
    print(table(figures))
    stored = {
        "benchmark": type(benchmark).__name__,
        "settings": dataclasses.asdict(benchmark),
        "through": "ONNX Runtime" if is_bundle(benchmark.model) else "TensorFlow",
        "figures": [dataclasses.asdict(figure) | {"met": figure.met} for figure in figures],
    }
    (benchmark.out / "benchmark.json").write_text(json.dumps(stored, indent=2, default=str) + "\n")


if __name__ == "__main__":
    try:
        main()
    except OatError as error:
        sys.exit(str(error))
