"""One conformal threshold for a whole episode, over all signs. docs/watching.md has the method."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, Sequence

import numpy as np


@dataclasses.dataclass(frozen=True)
class Limits:
    """What sound episodes showed.

    Attributes:
        scales: each sign's usual peak in an episode.
        scores: for each validation episode, the highest peak of any sign as a multiple of its scale; sorted.
        episodes: how many there were. Those in which a frame was refused have no score: they alarm at any threshold.
    """

    scales: Sequence[float]
    scores: Sequence[float]
    episodes: int

    @classmethod
    def of(cls, training: Any, validation: Any, refused: Sequence[bool], least: Any) -> Limits:
        """From the peaks [episodes,signs]. No scale is below `least`."""
        squares = np.square(np.concatenate([np.reshape(training, (-1, len(least))), validation]))
        total, count = squares.sum(0), len(squares)
        # A new episode has no part in the scales that it is judged by, so neither may these.
        without = np.sqrt(np.maximum(total - np.square(validation), 0) / count + np.square(least))
        scores = np.sort((validation / without).max(1)[~np.array(refused)])
        return cls(np.sqrt(total / count + np.square(least)).tolist(), scores.tolist(), len(refused))

    @property
    def least_false_alarms(self) -> float:
        """The lowest share that this many episodes can promise."""
        return 1 - len(self.scores) / (self.episodes + 1)

    def can_promise(self, false_alarms: float) -> bool:
        return self._rank(false_alarms) <= len(self.scores)

    def threshold(self, false_alarms: float) -> float:
        """The score that at most this share of sound episodes passes, or the strictest that is known."""
        return max(self.scores[min(self._rank(false_alarms), len(self.scores)) - 1], 1.0)

    def _rank(self, false_alarms: float) -> int:
        return max(math.ceil(round((self.episodes + 1) * (1 - false_alarms), 9)), 1)
