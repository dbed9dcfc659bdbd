"""What random proposals need in order to find a push."""

from __future__ import annotations

import numpy as np

from oat_runtime.imagination import Imagination
from oat_runtime.planning.goals import Goal
from oat_runtime.planning.search import Candidates
from oat_runtime.planning.space import Contacts


class Pushing:
    """A cost term and the contacts, both for the object that is most out of place."""

    def __init__(self, imagination: Imagination, goal: Goal) -> None:
        self._settings, self._cell = imagination.description.settings.goal, imagination.description.cell
        errors = goal.errors(imagination.slots, imagination.centroids)
        self._now, self._row = imagination.centroids, errors.argmax()
        self._bonus = self._settings.touch_bonus * errors.max()
        self._way = goal.places[self._row] - self._now[self._row]
        # A hidden slot that the goal does not name may be a stale sliver, which the model drags along with the arm.
        self._passive = (imagination.state.objects.visible[imagination.rows] | goal.named) & ~goal.driven
        self._passive &= ~imagination.state.objects.held[imagination.rows]

    def cost(self, drawn: Candidates) -> np.ndarray:
        """[N]: a price on shoving any object, less a bonus for shifting that one."""
        centroids = drawn.unrolled["centroids"]
        moves = np.diff(centroids - self._now, axis=1, prepend=np.float32(0))[:, :, self._passive]
        shoving = self._settings.shove_weight / self._cell * np.sum(moves**2, (2, 3)).mean(1)
        return shoving - self._bonus * self._touches(centroids).any(1)

    def contacts(self, drawn: Candidates, start: np.ndarray) -> Contacts:
        centroids = drawn.unrolled["centroids"]
        which, step = np.nonzero(self._touches(centroids))
        met, before = (
            drawn.actions[which, step],
            np.insert(drawn.actions, 0, start, axis=1)[which, np.maximum(step - 1, 0)],
        )
        shift = centroids[which, step, self._row] - self._now[self._row]
        cosine = shift @ self._way / (np.linalg.norm(shift, axis=-1) * np.linalg.norm(self._way) + 1e-9)
        return Contacts(met, met - before, cosine)

    def _touches(self, centroids: np.ndarray) -> np.ndarray:
        """bool [N,T]: the step at which each unroll [N,T,R,2] first shifts it."""
        shifts = np.linalg.norm(centroids[:, :, self._row] - self._now[self._row], axis=-1)
        shifted = shifts > self._settings.touch_cells * self._cell
        return shifted & (shifted.cumsum(1) == 1)
