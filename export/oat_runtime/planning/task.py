"""What all the parts of one search share."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oat_runtime.imagination import Imagination
from oat_runtime.planning.goals import Goal
from oat_runtime.planning.search import Candidates
from oat_runtime.planning.space import ActionSpace


class Task(NamedTuple):
    imagination: Imagination
    goal: Goal | None
    """None if there is only the user's own cost."""
    space: ActionSpace
    start: np.ndarray
    """[A], the action that the plan follows on from."""
    horizon: int
    random: np.random.Generator

    def candidates(self, actions: np.ndarray) -> Candidates:
        """The nearest allowed sequences to `actions` [N,T,A], unrolled."""
        allowed = self.space.constrain(actions, self.start)
        return Candidates(allowed, self.imagination.unroll(allowed))

    def stretched(self, actions: np.ndarray) -> np.ndarray:
        """Sequences [...,T',A], cut to the horizon or with their last action repeated up to it."""
        return actions[..., np.minimum(np.arange(self.horizon), actions.shape[-2] - 1), :]
