"""The cross-entropy method, with the best sequences kept from round to round."""

from __future__ import annotations

import dataclasses
import time
from typing import Callable, Tuple

import numpy as np

from oat_runtime.plan_settings import SearchSettings
from oat_runtime.planning.space import ActionSpace, Contacts

Score = Callable[[np.ndarray], Tuple[np.ndarray, Contacts]]
"""From sequences [N,T,A] to their costs [N], and where some of them met the object to be moved."""


def search(
    score: Score,
    space: ActionSpace,
    start: np.ndarray,
    guesses: np.ndarray,
    settings: SearchSettings,
    *,
    deadline: float | None,
    random: np.random.Generator,
) -> tuple[np.ndarray, float, int]:
    """The best sequence [T,A] found, its cost, and how many were scored. It is never worse than `guesses` [G,T,A].

    A round is drawn in pieces that fit before the deadline, so candidates that there is no time for cost nothing.
    """
    propose, clock = _Proposals(space, start, settings, random), _Clock(deadline, settings)
    elites, costs = guesses[:0], np.zeros(0)
    contacts: list[Contacts] = []
    for iteration in range(settings.iterations):
        parents, met, done = elites, list(contacts), 0
        while done < settings.candidates:
            count = min(clock.affordable(), settings.candidates - done)
            if not count:
                return elites[0], float(costs[0]), clock.scored
            if iteration == 0:
                proposed = np.concatenate([guesses[done:], propose.new(guesses, count)])[:count]
            else:
                proposed = propose.better(parents, met, count)
            proposed = space.constrain(proposed, start)
            scored, touched = score(proposed)
            contacts.append(touched)
            pool, costs = np.concatenate([elites, proposed]), np.concatenate([costs, scored])
            best = costs.argsort(kind="stable")[: settings.elites]
            elites, costs = pool[best], costs[best]
            done, clock.scored = done + count, clock.scored + count
    return elites[0], float(costs[0]), clock.scored


@dataclasses.dataclass(frozen=True)
class _Proposals:
    space: ActionSpace
    start: np.ndarray
    settings: SearchSettings
    random: np.random.Generator

    def new(self, trunks: np.ndarray, count: int) -> np.ndarray:
        """Sequences of which some set out from the start and some branch off one of `trunks` [G,T,A]."""
        random = self.random
        chosen = np.insert(trunks[random.integers(len(trunks), size=count)], 0, self.start, axis=1)
        kept = random.integers(trunks.shape[1], size=count) * (random.random(count) < self.settings.branching_share)
        return self.space.wander(random, chosen, kept)

    def better(self, elites: np.ndarray, met: list[Contacts], count: int) -> np.ndarray:
        """Draws from the Gaussian fitted to the elites, from around single elites, anew, and through the contacts.

        The fitted Gaussian alone would average a way round the left of an object with a way round the right.
        """
        random, settings, mean, horizon = self.random, self.settings, elites.mean(0), elites.shape[1]
        # A random blend of the elites' deviations has their full covariance, over steps and dimensions alike.
        blend = random.standard_normal((count, len(elites))) / np.sqrt(len(elites))
        fitted = mean + np.einsum("ne,eta->nta", blend, elites - mean)
        parents = elites[(len(elites) * random.random(count) ** settings.favouritism).astype(int)]
        near = parents + self.space.jitter(random, count, horizon)
        kind = random.random((count, 1, 1)) - settings.fitted_share
        proposed = np.select([kind < 0, kind < settings.local_share], [fitted, near], self.new(elites, count))
        contacts = Contacts(*map(np.concatenate, zip(*met)))
        if len(contacts.actions):
            aimed = random.random(count) < settings.aimed_share
            proposed[aimed] = self.space.sweep(random, self.start, contacts, aimed.sum(), horizon)
        return proposed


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
        return fitting if fitting >= settings.first_piece / 2 else 0
