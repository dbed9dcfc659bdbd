"""`oat evaluate`."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tyro.conf import Positional

if TYPE_CHECKING:
    from oat_runtime import WorldModel


@dataclasses.dataclass(frozen=True)
class Arguments:
    """Score a model on held-out episodes, draw its predictions and say whether it worked. No labels are needed."""

    model: Positional[str]
    """A run folder, a .keras file, builtin:NAME or an exported bundle."""
    dataset: Positional[Path]
    """A folder that `oat convert` or `oat simulate` wrote."""
    split: Literal["train", "validation", "test", "all"] = "test"
    """Which episodes to score. Compare settings on validation, and keep test for the end."""
    horizon: int = 15
    """How many steps the model imagines."""
    seen: int = 4
    """How many frames it sees first."""
    windows: int = 100
    """The most windows to score, spread evenly over the split."""
    out: Path = Path("report")
    """The folder for report.html, figures.json, unroll.png and unroll.gif."""
    json: bool = False
    """Print the figures as JSON instead of tables."""


def run(arguments: Arguments) -> None:
    import oat_data
    from oat_runtime.errors import OatError

    if arguments.out.is_file():
        raise OatError(f"{arguments.out} is a file; --out takes the folder in which to write the report")
    dataset = oat_data.load(arguments.dataset)
    world = open_world(arguments.model)

    from oat_tf.evaluation import evaluate

    evaluation = evaluate(
        world,
        dataset,
        split=arguments.split,
        horizon=arguments.horizon,
        seen=arguments.seen,
        windows=arguments.windows,
        progress=True,
    )
    page = evaluation.save(arguments.out, title=f"{arguments.model} on {arguments.dataset}")
    print(json.dumps(evaluation.figures, indent=2) if arguments.json else f"Wrote {page}\n{evaluation}")


def is_bundle(model: str) -> bool:
    # A bundle that has lost its manifest is still one, and the runtime says best what is wrong with it.
    return any(Path(model, name).exists() for name in ("manifest.json", "onnx"))


def open_world(model: str) -> WorldModel:
    """A bundle runs through ONNX Runtime, and anything else through TensorFlow."""
    if is_bundle(model):
        import oat_runtime

        return oat_runtime.WorldModel(model)

    import oat_export
    import oat_tf

    return oat_export.live(oat_tf.load(model))
