"""Keeps the few windows in which most happens, to be shown."""

from typing import NamedTuple

import numpy as np

from oat_tf.evaluation.motion import differs, first_movers
from oat_tf.evaluation.rollout import Rollout

COUNT = 4
# The robot is large and always moving, so what happens to the objects would otherwise hardly count.
ROBOT_WEIGHT = 0.1


class _Candidate(NamedTuple):
    activity: float
    episode: int
    start: int
    rollout: Rollout

    def overlaps(self, other: "_Candidate") -> bool:
        return self.episode == other.episode and abs(self.start - other.start) < len(self.rollout.observed)


class Busiest:
    """It goes by the true frames, and never by how well they were predicted."""

    def __init__(self) -> None:
        self._kept: list[_Candidate] = []

    def add(self, rollout: Rollout, episode: int, start: int) -> None:
        ranked = sorted(
            [*self._kept, _Candidate(activity(rollout), episode, start, rollout)], key=lambda c: -c.activity
        )
        distinct: list[_Candidate] = []
        repeats: list[_Candidate] = []
        for candidate in ranked:
            (repeats if any(map(candidate.overlaps, distinct)) else distinct).append(candidate)
        self._kept = (distinct + repeats)[:COUNT]

    @property
    def rollouts(self) -> list[Rollout]:
        return [candidate.rollout for candidate in self._kept]


def activity(rollout: Rollout) -> float:
    """The pixels of the imagined steps that differ from the last seen frame. Those of objects count most."""
    frames, labels, last = rollout.window.frames, rollout.observed, rollout.seen - 1
    is_robot, is_taken = np.isin(labels, list(first_movers(frames, labels))), labels > 0
    of_objects = (is_taken[last] | is_taken[last + 1 :]) & ~(is_robot[last] | is_robot[last + 1 :])
    return float(np.sum(differs(frames[last + 1 :], frames[last]) * np.where(of_objects, 1, ROBOT_WEIGHT)))
