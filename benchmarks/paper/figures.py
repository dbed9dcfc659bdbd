"""The stored results as pictures."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from benchmarks.paper.conditions import CLAIM_2
from benchmarks.paper.tables import Results, seeds

_TRAINED_STEPS = 6


def side_by_side(strips: dict[str, Path], out: Path) -> None:
    """The truth, and under it each model's predictions. A strip holds two examples of three rows each.

    A model's own slots choose its examples, so one with other examples gets its own row of the truth.
    """
    rows = {title: np.split(np.asarray(Image.open(path)), 6) for title, path in strips.items() if path.exists()}
    if not rows:
        return
    shown: list[tuple[str, list[np.ndarray]]] = []
    above: list[np.ndarray] = []
    for title, strip in rows.items():
        truths, predictions = strip[0::3], strip[1::3]
        if not np.array_equal(truths, above):
            shown.append(("truth", truths))
        shown.append((title, predictions))
        above = truths
    figure = Figure((14, 0.85 * len(shown)), layout="constrained")
    for axes, (title, examples) in zip(figure.subplots(len(shown), 2), shown, strict=True):
        for axis, example in zip(axes, examples, strict=True):
            axis.imshow(example, interpolation="nearest")
            axis.set(xticks=[], yticks=[], frame_on=False)
        axes[0].set_ylabel(title, rotation=0, ha="right", va="center")
    figure.savefig(out, dpi=90)


def horizon(results: Results, out: Path) -> None:
    """Claim 2's error at each step, with a band of one standard deviation."""
    runs = {name: found for name in CLAIM_2 if (found := seeds(results, f"masks-{name}"))}
    if not runs:
        return
    figure = Figure((7, 4), layout="constrained")
    axis = figure.subplots()
    repeat = 1000 * np.array(next(iter(runs.values()))[0]["repeat"]["error_by_step"])
    steps = 1 + np.arange(len(repeat))
    for name, found in runs.items():
        errors = 1000 * np.array([result["error_by_step"] for result in found])
        mean, spread = errors.mean(0), errors.std(0, ddof=min(len(errors) - 1, 1))
        axis.plot(steps, mean, label=name)
        axis.fill_between(steps, mean - spread, mean + spread, alpha=0.2)
    axis.plot(steps, repeat, "k:", label="repeating the last frame")
    axis.axvline(_TRAINED_STEPS, color="grey", linewidth=0.8, label="the usual unroll in training")
    axis.set(xlabel="steps imagined", ylabel="pixel error ×1000", ylim=(0, None))
    axis.legend()
    figure.savefig(out, dpi=90)
