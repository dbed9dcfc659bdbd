"""`evaluate`: every figure of a world model on one split of a data set."""

from __future__ import annotations

import dataclasses
import functools
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from oat_runtime import ActionRangeWarning, OatError, WorldModel
from oat_runtime.compatibility import check_fit
from oat_tf.evaluation import report
from oat_tf.evaluation.contact_scores import ContactScores, lenders
from oat_tf.evaluation.examples import Busiest
from oat_tf.evaluation.mask_scores import MaskScores
from oat_tf.evaluation.motion import steady_edges
from oat_tf.evaluation.pixel_scores import PixelScores, SlotScores
from oat_tf.evaluation.robot_scores import one_slot
from oat_tf.evaluation.rollout import Roll, Rollout, roll_out
from oat_tf.evaluation.verdict import diagnose, judged
from oat_tf.evaluation.windows import EpisodeStore, mean_training_frame, partners, read, spread

FORMAT_VERSION = 1
# With a smaller median share of steady edges the camera moves, so everything in view does.
LEAST_STEADY_EDGES = 0.1
SPLITS = ("train", "validation", "test", "all")


@dataclasses.dataclass(frozen=True, eq=False)
class Evaluation:
    """`figures` holds only what JSON can, with None for what is not defined; docs/evaluation.md lists its keys."""

    figures: dict[str, Any]
    examples: list[Rollout] = dataclasses.field(repr=False)

    @property
    def warnings(self) -> list[str]:
        """Empty if no check found a fault."""
        return self.figures["warnings"]

    def save(self, out: str | os.PathLike[str], title: str = "Evaluation") -> Path:
        """Writes report.html, figures.json, unroll.png and unroll.gif into the folder, and returns the page's path."""
        return report.write(self.figures, self.examples, Path(out), title)

    def __str__(self) -> str:
        return report.as_text(self.figures)


def evaluate(
    world: WorldModel,
    dataset: EpisodeStore,
    *,
    split: str = "test",
    horizon: int = 15,
    seen: int = 4,
    windows: int = 100,
    progress: bool = False,
) -> Evaluation:
    """Shows `world` the first `seen` frames of each window and scores the `horizon` steps that it then imagines.

    Args:
        world: an opened bundle, or `oat_export.live(model)`. It may be reset.
        dataset: from `oat_data.load`. True masks are used where it has them.
        windows: the most to score. They are spread evenly over the split, the same ones in every run.
        progress: whether to draw a progress bar on stderr, if that is a terminal.
    """
    check_fit(world, dataset.spec)
    if isinstance(world, WorldModel) and world.false_alarms:  # they change no figure, and would warn of many windows
        world = world.with_settings(world.settings.with_false_alarms(0))
    return score(functools.partial(roll_out, world), dataset, split, horizon, seen, windows, progress, world)


def score(
    roll: Roll,
    dataset: EpisodeStore,
    split: str,
    horizon: int,
    seen: int,
    windows: int,
    progress: bool = False,
    world: WorldModel | None = None,
) -> Evaluation:
    """`evaluate`, for any model that can make a `Rollout`. The tests of cause and effect need its `world` too."""
    for name, value in ("horizon", horizon), ("seen", seen), ("windows", windows):
        if value < 1:
            raise OatError(f"--{name} must be at least 1, not {value}")
    if split not in SPLITS:
        raise OatError(f"there is no split {split!r}; choose from {', '.join(SPLITS)}")
    starts = spread(dataset, split, seen, horizon, windows)
    places = [(episode, start) for episode in starts for start in starts[episode]]
    # Reading twice keeps only the actions, and never the frames, of more than one episode in memory.
    surveyed = [
        (window.actions, steady_edges(window.frames)) for window in read(dataset, split, starts, seen + horizon)
    ]
    actions, count = [window_actions for window_actions, _ in surveyed], len(surveyed)
    others = [actions[partner] if count > 1 else None for partner in partners(count)]
    borrowed = lenders(dataset.spec, actions, [episode for episode, _ in places], seen)
    camera_moves = bool(np.median(np.nan_to_num([steady for _, steady in surveyed], nan=1)) < LEAST_STEADY_EDGES)

    scorers, examples = (PixelScores(mean_training_frame(dataset)), SlotScores(), MaskScores()), Busiest()
    contacts = None if world is None or camera_moves else ContactScores(world)
    chosen = read(dataset, split, starts, seen + horizon)
    with warnings.catch_warnings():
        # Held-out episodes stray from the training range as a matter of course, and their units are known.
        warnings.simplefilter("ignore", ActionRangeWarning)
        for index, window in enumerate(tqdm(chosen, "evaluating", count, unit="window", disable=not progress or None)):
            rollout = roll(window, seen, others[index])
            for scorer in scorers:
                scorer.add(rollout)
            examples.add(rollout, *places[index])
            if contacts:
                contacts.add(rollout, borrowed[index])
        causes = None
        if world is not None and contacts:
            causes = contacts.figures() | {"robot_in_one_slot": one_slot(world, dataset.episodes(split))}

    figures: dict[str, Any] = {"version": FORMAT_VERSION, "split": split, "seen": seen, "horizon": horizon}
    figures |= {"windows": count, "episodes": len(starts), "step_seconds": dataset.spec.step_seconds}
    for scorer in scorers:
        figures |= plain(scorer.figures())
    figures |= {"camera_moves": camera_moves, "causes": plain(causes)}
    return Evaluation(figures | {"warnings": _warnings(figures)}, examples.rollouts)


def plain(value: Any) -> Any:
    """Nested dictionaries of NumPy values as Python's own, with None for NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and np.isnan(value) else value


def _warnings(figures: dict[str, Any]) -> list[str]:
    errors = {name: source["error"] for name, source in figures["pixels"].items()}
    return diagnose(
        slots_in_use=figures["slots"]["in_use"],
        switch_rate=figures["slots"]["switch_rate"],
        objects_in_view=(figures["masks"] or {}).get("objects_in_view"),
        error=errors["prediction"],
        repeat_error=errors["last_frame"],
        shuffled_error=errors.get("shuffled_actions"),
        baseline_error=errors[figures["best_baseline"]],
        **judged(figures),
    )
