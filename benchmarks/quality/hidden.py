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
# Must and aim for keeping the id, and for the imagined place.
TARGETS: dict[str, tuple[tuple[float | None, float | None], ...]] = {
    "all": ((0.90, 0.99), (0.60, 0.95)),
    "still": ((None, None), (None, None)),
    "pushed": ((None, None), (0.75, 0.95)),
}


class Result(NamedTuple):
    """A trial in which no slot holds the object at the start fails both tests."""

    pushed: bool
    same_id: bool
    placed: bool
    repeat_placed: bool
    drawn_while_hidden: float
    awaited: bool
    """Whether, observing, it is placed rightly in the last frame that hides it. A lost one is where it last was."""


def judge(trial: HiddenTrial, rollout: Rollout) -> Result:
    table = overlaps(trial.episode.masks, rollout.observed)
    before = match(table[:SEEN].sum(0)).get(trial.object_id, -1)
    after = match(table[-SEEN:].sum(0)).get(trial.object_id)
    end, last_hidden = trial.positions[-1], trial.hidden[-1]
    known = [places[before] for places in rollout.followed[: last_hidden + 1] if before in places] or [np.inf]
    return Result(
        trial.pushed,
        same_id=before == after,
        placed=np.linalg.norm(rollout.centroids.get(before, np.inf) - end) <= TOLERANCE,
        repeat_placed=np.linalg.norm(trial.positions[SEEN - 1] - end) <= TOLERANCE,
        drawn_while_hidden=np.mean((rollout.labels[trial.hidden] == before).any((1, 2))),
        awaited=np.linalg.norm(known[-1] - trial.positions[last_hidden]) <= TOLERANCE,
    )


def slide(trial: HiddenTrial, rollout: Rollout) -> float:
    """Observing, the mean distance of the hidden object's centroid from its true centre. Infinite if it is lost."""
    label = match(overlaps(trial.episode.masks[:SEEN], rollout.observed[:SEEN]).sum(0)).get(trial.object_id, -1)
    ways = [rollout.followed[t].get(label, np.inf) - trial.positions[t] for t in trial.hidden]
    return float(np.linalg.norm(ways, axis=1).mean())


def measure(world: WorldModel, trials: Iterable[HiddenTrial]) -> tuple[list[Figure], list[Rollout]]:
    """The figures, and the first four trials to look at."""
    results, slides, examples = [], [], []
    for trial in trials:
        rollout = roll_out(world, trial.episode, SEEN)
        results.append(judge(trial, rollout))
        slides.append(slide(trial, rollout))
        examples = [*examples, rollout][:4]
    figures = []
    for which, kinds in ("all", (False, True)), ("still", (False,)), ("pushed", (True,)):
        chosen = [result for result in results if result.pushed in kinds]
        if not chosen:
            continue
        share, count = Result(*np.mean(chosen, 0).tolist()), len(chosen)
        median = float(np.median([far for far, result in zip(slides, results, strict=True) if result.pushed in kinds]))
        slid = median if np.isfinite(median) else None
        same, placed = TARGETS[which]
        figures += [
            Figure(f"{which}: observing, same id afterwards", share.same_id, *same, count=count),
            Figure(f"{which}: observing, median pixels off while hidden", slid, count=count, lower_is_better=True),
            Figure(f"{which}: imagining, within {TOLERANCE} pixels", share.placed, *placed, share.repeat_placed, count),
            Figure(f"{which}: imagining, drawn while hidden", share.drawn_while_hidden, count=count),
        ]
    return figures, examples
