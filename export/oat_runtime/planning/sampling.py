"""Proposals that need no recordings: the cross-entropy method, and the user's own."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from oat_runtime.actions import ActionChecker
from oat_runtime.errors import OatError
from oat_runtime.planning.pushing import Pushing
from oat_runtime.planning.search import Candidates
from oat_runtime.planning.space import Contacts
from oat_runtime.planning.task import Task

Propose = Callable[[int, int, np.random.Generator], Any]
"""From a count N, a horizon T and a generator to sequences [N,T,A]."""


class RandomProposals:
    """The `guesses` [G,T,A] and random sequences at first, and then variations on the elites."""

    share = 1.0

    def __init__(self, task: Task, guesses: np.ndarray, pushing: Pushing | None) -> None:
        self._task, self._pushing = task, pushing
        self._settings = task.imagination.description.settings.search
        self._guesses, self._untried = guesses, guesses
        self._elites: np.ndarray | None = None
        self._contacts: list[Contacts] = []

    def draw(self, count: int) -> Candidates:
        if self._elites is not None:
            return self._task.candidates(self._better(self._elites, count))
        proposed = np.concatenate([self._untried, self._new(self._guesses, count)])[:count]
        self._untried = self._untried[count:]
        return self._task.candidates(proposed)

    def learn(self, drawn: Candidates, costs: np.ndarray) -> None:
        if self._pushing:
            self._contacts.append(self._pushing.contacts(drawn, self._task.start))

    def next_round(self, elites: np.ndarray) -> None:
        self._elites = elites

    def _new(self, trunks: np.ndarray, count: int) -> np.ndarray:
        """Sequences of which some set out from the start and some branch off one of `trunks` [G,T,A]."""
        random = self._task.random
        chosen = np.insert(trunks[random.integers(len(trunks), size=count)], 0, self._task.start, axis=1)
        kept = random.integers(trunks.shape[1], size=count) * (random.random(count) < self._settings.branching_share)
        return self._task.space.wander(random, chosen, kept)

    def _better(self, elites: np.ndarray, count: int) -> np.ndarray:
        """Draws from the Gaussian fitted to the elites, from around single elites, anew, and through the contacts.

        The fitted Gaussian alone would average a way round the left of an object with a way round the right.
        """
        task, settings, mean = self._task, self._settings, elites.mean(0)
        # A random blend of the elites' deviations has their full covariance, over steps and dimensions alike.
        blend = task.random.standard_normal((count, len(elites))) / np.sqrt(len(elites))
        fitted = mean + np.einsum("ne,eta->nta", blend, elites - mean)
        parents = elites[(len(elites) * task.random.random(count) ** settings.favouritism).astype(int)]
        near = parents + task.space.jitter(task.random, count, task.horizon)
        kind = task.random.random((count, 1, 1)) - settings.fitted_share
        proposed = np.select([kind < 0, kind < settings.local_share], [fitted, near], self._new(elites, count))
        if any(len(each.actions) for each in self._contacts):
            contacts = Contacts(*map(np.concatenate, zip(*self._contacts)))
            aimed = task.random.random(count) < settings.aimed_share
            proposed[aimed] = task.space.sweep(task.random, task.start, contacts, aimed.sum(), task.horizon)
        return proposed


class OwnProposals:
    """Whatever a function of the user's gives, such as samples of their policy, after the `guesses` [G,T,A]."""

    share = 1.0

    def __init__(self, task: Task, propose: Propose, guesses: np.ndarray) -> None:
        self._task, self._propose, self._untried = task, propose, guesses

    def draw(self, count: int) -> Candidates:
        task = self._task
        proposed = self._propose(count, task.horizon, task.random)
        actions = ActionChecker(task.imagination.description.spec).well_formed(proposed, "NTA")
        if len(actions) != count:
            raise OatError(f"the proposals were asked for {count} sequences, and gave {len(actions)}")
        guesses, self._untried = self._untried[:count], self._untried[count:]
        return task.candidates(np.concatenate([guesses, task.stretched(actions)])[:count])

    def learn(self, drawn: Candidates, costs: np.ndarray) -> None:
        pass

    def next_round(self, elites: np.ndarray) -> None:
        pass
