"""The search: in each round, draw candidates from some proposals, score them, and keep the best."""

from __future__ import annotations

import time
from typing import Callable, NamedTuple, Protocol, Sequence

import numpy as np

from oat_runtime.backends import Arrays
from oat_runtime.plan_settings import SearchSettings


class Candidates(NamedTuple):
    actions: np.ndarray
    """[N,T,A], within the bounds."""
    unrolled: Arrays
    """What the model expects of them."""
    handicap: np.ndarray | float = 0.0
    """[N]: how much better than the others each must be to be chosen."""


class Proposals(Protocol):
    """A source of candidates. `share` is its part of each round, against the other sources'."""

    share: float

    def draw(self, count: int) -> Candidates: ...

    def learn(self, drawn: Candidates, costs: np.ndarray) -> None:
        """Hears what its last draw costs."""

    def next_round(self, elites: np.ndarray) -> None:
        """Hears the best sequences [E,T,A] from all sources, best first."""


class Found(NamedTuple):
    actions: np.ndarray
    unrolled: Arrays
    cost: float
    tried: int


def search(
    sources: Sequence[Proposals],
    cost: Callable[[Candidates], np.ndarray],
    settings: SearchSettings,
    deadline: float | None,
) -> Found:
    """A round is drawn in pieces that fit before the deadline, so candidates that there is no time for cost nothing."""
    clock, best = _Clock(deadline, settings), _Best(settings.elites)
    ends = np.rint(
        settings.candidates * np.cumsum([0, *(each.share for each in sources)]) / sum(each.share for each in sources)
    )
    for _ in range(settings.iterations):
        for source, left in zip(sources, np.diff(ends).astype(int).tolist()):
            while left:
                count = min(clock.affordable(), left)
                if not count:
                    return best.found(clock.scored)
                drawn = source.draw(count)
                costs = cost(drawn)
                source.learn(drawn, costs)
                best.add(drawn, costs)
                left, clock.scored = left - count, clock.scored + count
        for source in sources:
            source.next_round(best.elites)
    return best.found(clock.scored)


class _Best:
    """The elites, and all that is known of the first of them."""

    def __init__(self, count: int) -> None:
        self._count, self._scores = count, np.zeros(0)
        self.elites = np.zeros(0)

    def add(self, drawn: Candidates, costs: np.ndarray) -> None:
        scores = costs + drawn.handicap
        first = int(scores.argmin())
        if not len(self._scores) or scores[first] < self._scores[0]:
            self._unrolled = {name: values[first] for name, values in drawn.unrolled.items()}
            self._cost = float(costs[first])
        pool = np.concatenate([self.elites, drawn.actions]) if len(self._scores) else drawn.actions
        scores = np.concatenate([self._scores, scores])
        kept = scores.argsort(kind="stable")[: self._count]
        self.elites, self._scores = pool[kept], scores[kept]

    def found(self, tried: int) -> Found:
        return Found(self.elites[0], self._unrolled, self._cost, tried)


class _Clock:
    """Says how many more candidates can be drawn and scored before the deadline, going by those `scored` so far."""

    def __init__(self, deadline: float | None, settings: SearchSettings) -> None:
        self._deadline, self._settings, self._began = deadline, settings, time.perf_counter()
        self.scored = 0

    def affordable(self) -> int:
        settings, now = self._settings, time.perf_counter()
        if self._deadline is None:
            return settings.candidates
        if not self.scored:
            return settings.first_piece
        fitting = int(settings.time_share * (self._deadline - now) * self.scored / max(now - self._began, 1e-9))
        return fitting if fitting >= min(settings.first_piece / 2, settings.candidates) else 0
