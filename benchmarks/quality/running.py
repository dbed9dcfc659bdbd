"""What every benchmark of a model's quality shares: its arguments, and how its figures are stored."""

import dataclasses
import json
import sys
from pathlib import Path
from typing import Literal

import tyro
from tyro.conf import Positional

from benchmarks.quality.figure import Figure, table
from oat_cli.evaluate import is_bundle, open_world
from oat_runtime import WorldModel
from oat_runtime.errors import OatError
from oat_tf.evaluation import evaluate
from oat_tf.evaluation.windows import EpisodeStore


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


def run(commands: dict[str, type[Benchmark]], argv: list[str] | None = None) -> None:
    benchmark = tyro.extras.subcommand_cli_from_dict(commands, args=argv)
    benchmark.out.mkdir(parents=True, exist_ok=True)
    try:
        figures = benchmark.measure(open_world(benchmark.model))
    except OatError as error:
        sys.exit(str(error))
    print(table(figures))
    stored = {
        "benchmark": type(benchmark).__name__,
        "settings": dataclasses.asdict(benchmark),
        "through": "ONNX Runtime" if is_bundle(benchmark.model) else "TensorFlow",
        "figures": [dataclasses.asdict(figure) | {"met": figure.met} for figure in figures],
    }
    (benchmark.out / "benchmark.json").write_text(json.dumps(stored, indent=2, default=str) + "\n")
