"""Object permanence on the tabletop: an object shows no pixel for 51 steps or more, and may be pushed meanwhile."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from benchmarks.quality.figure import Figure
from oat_data.worlds import HiddenTrial
from oat_runtime import WorldModel
from oat_tf.evaluation.mask_scores import match
from oat_tf.evaluation.metrics import overlaps
from oat_tf.evaluation.rollout import Rollout, roll_out

SEEN = 4
TOLERANCE = 3  # pixels


class Result(NamedTuple):
    """A trial in which no slot holds the object at the start fails both tests."""

    pushed: bool
    same_id: bool
    placed: bool
    repeat_placed: bool
    drawn_while_hidden: float


def judge(trial: HiddenTrial, rollout: Rollout) -> Result:
    table = overlaps(trial.episode.masks, rollout.observed)
    before = match(table[:SEEN].sum(0)).get(trial.object_id, -1)
    after = match(table[-SEEN:].sum(0)).get(trial.object_id)
    end = trial.positions[-1]
    return Result(
        trial.pushed,
        same_id=before == after,
        placed=np.linalg.norm(rollout.centroids.get(before, np.inf) - end) <= TOLERANCE,
        repeat_placed=np.linalg.norm(trial.positions[SEEN - 1] - end) <= TOLERANCE,
        drawn_while_hidden=np.mean((rollout.labels[trial.hidden] == before).any((1, 2))),
    )


def measure(world: WorldModel, trials: Iterable[HiddenTrial]) -> tuple[list[Figure], list[Rollout]]:
    """The figures, and the first four trials to look at."""
    results, examples = [], []
    for trial in trials:
        rollout = roll_out(world, trial.episode, SEEN)
        results.append(judge(trial, rollout))
        examples = [*examples, rollout][:4]
    figures = []
    for which, kinds in ("all", (False, True)), ("still", (False,)), ("pushed", (True,)):
        chosen = [result for result in results if result.pushed in kinds]
        if not chosen:
            continue
        share, count = Result(*np.mean(chosen, 0).tolist()), len(chosen)
        same, placed = ((0.90, 0.99), (0.60, 0.95)) if which == "all" else ((None, None),) * 2
        figures += [
            Figure(f"{which}: observing, same id afterwards", share.same_id, *same, count=count),
            Figure(f"{which}: imagining, within {TOLERANCE} pixels", share.placed, *placed, share.repeat_placed, count),
            Figure(f"{which}: imagining, drawn while hidden", share.drawn_while_hidden, count=count),
        ]
    return figures, examples
