"""python -m benchmarks.quality COMMAND MODEL [DATASET] --out DIR"""

import dataclasses
import json
import sys
from pathlib import Path
from typing import Literal

import tyro
from tyro.conf import Positional

import oat_data
from benchmarks.quality import pusht, scene
from benchmarks.quality.figure import Figure, table
from oat_cli.evaluate import is_bundle, open_world
from oat_runtime import WorldModel
from oat_runtime.errors import OatError
from oat_tf.evaluation import evaluate
from oat_tf.evaluation.windows import Episodes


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

    def score(self, world: WorldModel, dataset: Episodes) -> dict:
        evaluation = evaluate(world, dataset, split=self.split, windows=self.windows, progress=sys.stderr.isatty())
        evaluation.save(self.out, f"{self.model} on {self.dataset}")
        print(evaluation, end="\n\n")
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


COMMANDS = {"pusht": PushT, "scene": Scene}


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
