"""The cross-entropy method, with the best sequences kept from round to round."""

from __future__ import annotations

import time
from typing import Callable, Tuple

import numpy as np

from oat_runtime.planning.space import ActionSpace, Contacts

Score = Callable[[np.ndarray], Tuple[np.ndarray, Contacts]]
"""From sequences [N,T,A] to their costs [N], and where some of them met the object to be moved."""

ELITES = 8
# The share of a later round that is aimed at where earlier candidates met the object.
AIMED = 0.45
# Candidates scored between two looks at the clock. The first piece is small, since nothing is yet known of the speed.
FIRST_PIECE = 16


def search(
    score: Score,
    space: ActionSpace,
    start: np.ndarray,
    guesses: np.ndarray,
    *,
    candidates: int,
    iterations: int,
    deadline: float | None,
    random: np.random.Generator,
) -> tuple[np.ndarray, float, int]:
    """The best sequence [T,A] found, its cost, and how many were scored. It is never worse than `guesses` [G,T,A]."""
    scorer = _Scorer(score, deadline)
    elites, costs = guesses[:0], np.zeros(0)
    for iteration in range(iterations):
        if iteration == 0:
            proposed = np.concatenate([guesses, _explore(random, space, start, guesses, candidates)])[:candidates]
        else:
            proposed = _refine(random, space, start, elites, candidates)
            contacts = Contacts(*map(np.concatenate, zip(*scorer.contacts)))
            if len(contacts.actions):
                aimed = random.random(candidates) < AIMED
                proposed[aimed] = space.sweep(random, start, contacts, aimed.sum(), guesses.shape[1])
        proposed = space.constrain(proposed, start)
        scored = scorer(proposed)
        pool, costs = np.concatenate([elites, proposed[: len(scored)]]), np.concatenate([costs, scored])
        best = costs.argsort(kind="stable")[:ELITES]
        elites, costs = pool[best], costs[best]
        if len(scored) < len(proposed):
            break
    return elites[0], float(costs[0]), scorer.count


def _explore(
    random: np.random.Generator, space: ActionSpace, start: np.ndarray, trunks: np.ndarray, count: int
) -> np.ndarray:
    """New sequences, of which half set out from the start and half branch off one of `trunks` [G,T,A]."""
    chosen = np.insert(trunks[random.integers(len(trunks), size=count)], 0, start, axis=1)
    kept = random.integers(trunks.shape[1], size=count) * (random.random(count) < 0.5)
    return space.wander(random, chosen, kept)


def _refine(
    random: np.random.Generator, space: ActionSpace, start: np.ndarray, elites: np.ndarray, count: int
) -> np.ndarray:
    """Draws from the Gaussian fitted to the elites, from around single elites, and some new ones.

    The fitted Gaussian alone would average a way round the left of an object with a way round the right.
    """
    mean = elites.mean(0)
    # A random blend of the elites' deviations has their full covariance, over steps and dimensions alike.
    blend = random.standard_normal((count, len(elites))) / np.sqrt(len(elites))
    fitted = mean + np.einsum("ne,eta->nta", blend, elites - mean)
    parents = elites[(len(elites) * random.random(count) ** 2).astype(int)]
    near = parents + space.jitter(random, count, elites.shape[1])
    kind = random.random((count, 1, 1))
    return np.select([kind < 0.2, kind < 0.65], [fitted, near], _explore(random, space, start, elites, count))


class _Scorer:
    """Scores as many of the candidates as fit before the deadline, and always a first few."""

    def __init__(self, score: Score, deadline: float | None) -> None:
        self._score, self._deadline = score, deadline
        self._seconds = 0.0
        self.count = 0
        self.contacts: list[Contacts] = []

    def __call__(self, actions: np.ndarray) -> np.ndarray:
        scored = np.zeros(0)
        while len(scored) < len(actions) and self._affordable() > 0:
            began = time.perf_counter()
            piece = actions[len(scored) :][: self._affordable() or 1]
            costs, contacts = self._score(piece)
            scored = np.concatenate([scored, costs])
            self.contacts.append(contacts)
            self._seconds, self.count = self._seconds + time.perf_counter() - began, self.count + len(piece)
        return scored

    def _affordable(self) -> int:
        if self._deadline is None:
            return 1 << 30
        if not self.count:
            return FIRST_PIECE
        # A share is held back, for a machine that slows down and for the work after the search.
        fitting = int(0.7 * (self._deadline - time.perf_counter()) * self.count / max(self._seconds, 1e-9))
        return fitting if fitting >= FIRST_PIECE // 2 else 0
