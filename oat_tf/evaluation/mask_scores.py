"""The figures that need true masks. Each stands beside the score of repeating the last seen true mask."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from oat_tf.evaluation import metrics
from oat_tf.evaluation.metrics import average, ratio
from oat_tf.evaluation.pixel_scores import regions
from oat_tf.evaluation.rollout import Rollout

MOVED_BELOW_IOU = 0.5


class Outcome(NamedTuple):
    """One true object at the last imagined step. `repeat_` is the score of its last seen mask."""

    true_id: int
    iou: float
    repeat_iou: float
    distance: float
    repeat_distance: float


class MaskScores:
    """Keeps a few numbers for each window and object."""

    def __init__(self) -> None:
        self._aris: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self._outcomes: list[Outcome] = []
        self._in_view: list[float] = []
        self._switches = self._followed = 0

    def add(self, rollout: Rollout) -> None:
        truth, seen = rollout.window.masks, rollout.seen
        if truth is None:
            return
        observed, unrolled = metrics.overlaps(truth, rollout.observed), metrics.overlaps(truth, rollout.labels)
        repeated = metrics.overlaps(truth, truth[np.minimum(np.arange(len(truth)), seen - 1)])
        seen_objects = np.setdiff1d(truth[:seen], [0])
        for name, table, steps in (
            ("encoding_ari", observed, slice(None)),
            ("unroll_ari", unrolled, slice(seen, None)),
            ("video_ari", unrolled, slice(None)),
            ("last_step_ari", unrolled, slice(-1, None)),
        ):
            ours, baseline = table[steps].sum(0), repeated[steps].sum(0)
            for key, rows in (name, slice(1, None)), (f"{name}_of_seen_objects", seen_objects):
                self._aris[key].append((metrics.ari(ours[rows]), metrics.ari(baseline[rows])))
        owners = match(observed[:seen].sum(0))
        for true_id in np.intersect1d(seen_objects, truth[-1]).tolist():
            self._outcomes.append(_outcome(rollout, truth == true_id, true_id, owners.get(true_id, -1)))
        switches, followed = identity_switches(observed)
        self._switches += switches
        self._followed += followed
        self._in_view.append(regions(truth))

    def figures(self) -> dict[str, Any]:
        if not self._in_view:
            return {"masks": None}
        by_object = defaultdict(list)
        for outcome in self._outcomes:
            by_object[outcome.true_id].append(outcome)
        return {
            "masks": {name: _beside_repeat(scores) for name, scores in self._aris.items()}
            | _summary(self._outcomes)
            | {
                "objects_in_view": average(self._in_view),
                "identity_switches": self._switches,
                "identity_switch_rate": ratio(self._switches, self._followed),
                "by_object": {str(true_id): _summary(by_object[true_id]) for true_id in sorted(by_object)},
            }
        }


def match(table: np.ndarray) -> dict[int, int]:
    """True id to label, one to one, for the greatest total IoU in a table [I,J]. The background matches nothing."""
    scores = np.nan_to_num(metrics.iou(table))[1:, 1:]
    pairs = zip(*linear_sum_assignment(scores, maximize=True), strict=True)
    return {int(row) + 1: int(column) + 1 for row, column in pairs if scores[row, column] > 0}


def identity_switches(table: np.ndarray) -> tuple[int, int]:
    """From true ids against labels [T,I,J]: how often an object's owner changed, and how often it could have.

    The owner is remembered while the object is hidden. It stays the owner as long as it covers half as much as the
    best label, so an arm that two slots share evenly does not count as switching.
    """
    switches = followed = 0
    for history in table[:, 1:, 1:].swapaxes(0, 1):
        owner = None
        for cover in history[history.any(-1)]:
            followed += owner is not None
            if owner is None or cover[owner] < cover.max() / 2:
                switches += owner is not None
                owner = cover.argmax()
    return switches, followed


def _outcome(rollout: Rollout, masks: np.ndarray, true_id: int, label: int) -> Outcome:
    """`masks` [T,H,W] are the object's own, and `label` is the identity matched to it, or -1."""
    last_seen = next(mask for mask in masks[: rollout.seen][::-1] if mask.any())
    final, predicted = masks[-1], rollout.imagined[-1] == label
    centre = metrics.centroid(final)
    return Outcome(
        true_id,
        iou=np.sum(final & predicted) / np.sum(final | predicted),
        repeat_iou=np.sum(final & last_seen) / np.sum(final | last_seen),
        distance=float(np.linalg.norm(rollout.centroids.get(label, np.nan) - centre)),
        repeat_distance=float(np.linalg.norm(metrics.centroid(last_seen) - centre)),
    )


def _summary(outcomes: list[Outcome]) -> dict[str, Any]:
    moved = [outcome for outcome in outcomes if outcome.repeat_iou < MOVED_BELOW_IOU]
    placed = [outcome for outcome in moved if not np.isnan(outcome.distance)]
    return {
        "iou": _beside_repeat([(outcome.iou, outcome.repeat_iou) for outcome in outcomes]),
        "moved_iou": _beside_repeat([(outcome.iou, outcome.repeat_iou) for outcome in moved]),
        "moved_centroid_error": _beside_repeat([(outcome.distance, outcome.repeat_distance) for outcome in placed]),
    }


def _beside_repeat(scores: list[tuple[float, float]]) -> dict[str, Any]:
    pairs = np.reshape(scores, (-1, 2))
    model, repeat = average(pairs)
    return {"model": model, "repeat": repeat, "count": np.sum(~np.isnan(pairs[:, 0]))}
