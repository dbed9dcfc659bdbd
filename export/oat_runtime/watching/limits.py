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
        scales: for each sign, the peak that few episodes pass.
        scores: for each validation episode, the highest peak of any sign as a multiple of its scale; sorted.
        episodes: how many there were. Those in which a frame was refused have no score: they alarm at any threshold.
    """

    scales: Sequence[float]
    scores: Sequence[float]
    episodes: int

    @classmethod
    def of(cls, training: Any, validation: Any, refused: Sequence[bool], least: Any, share: float) -> Limits:
        """From the peaks [episodes,signs]. A scale is the peak that this `share` stays under, and never below `least`.

        It is a high quantile and not a mean, so that a sign with rare, large peaks does not dull the others.
        """
        peaks = np.concatenate([validation, np.reshape(training, (-1, len(least)))])

        def scales(kept: Any) -> np.ndarray:
            return np.hypot(np.quantile(peaks * kept, share, axis=0), least)

        # A new episode has no part in the scales that it is judged by, so neither may these.
        without = [scales(np.arange(len(peaks))[:, None] != own) for own in range(len(validation))]
        scores = np.sort((validation / np.array(without)).max(1)[~np.array(refused)])
        return cls(scales(1).tolist(), scores.tolist(), len(refused))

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
