"""Whether objects move only when something reaches them, under actions for which there is no recording to copy."""

from typing import Any

import numpy as np
from scipy import ndimage

from oat_runtime import Future, Objects, Spec, WorldModel
from oat_tf.evaluation.metrics import average
from oat_tf.evaluation.motion import FEWEST_PIXELS, Shift, first_movers
from oat_tf.evaluation.robot_scores import robot_identity
from oat_tf.evaluation.rollout import Rollout, identities, show

# In 64ths of the frame's longer side, and at least in pixels: how far an object may stray, and how near is a touch.
STAY_CELLS, TOUCH_CELLS = 2, 2
TOUCH_AREA = 2  # square cells, so that a mask's flickering edge is no touch


class ContactScores:
    """For each window and test, whether all the resting objects that nothing reached stayed where they were."""

    def __init__(self, world: WorldModel) -> None:
        self._world = world
        self._cell = max(1, max(world.spec.size) / 64)
        self._verdicts: dict[str, list[bool]] = {"stay_when_missed": [], "stay_when_still": []}

    def add(self, rollout: Rollout, borrowed: np.ndarray | None) -> None:
        """`borrowed` [T-1,A] are the actions of a window from another episode."""
        world, window, seen = self._world, rollout.window, rollout.seen
        objects = [show(world, window, t) for t in range(seen)][-1]
        declared = robot_identity(world, objects)
        robot = first_movers(window.frames, rollout.observed) if declared is None else {declared}
        if not robot:
            return
        moving = robot.union(*(Shift.between(window.frames, rollout.observed, t).stirring for t in range(seen)))
        futures = {"stay_when_still": self._keeping_still(objects, robot, window.actions, seen)}
        if borrowed is not None:
            futures["stay_when_missed"] = world.imagine(borrowed[seen - 1 :])
        for test, future in futures.items():
            if stayed := self._stayed(objects, future, moving):
                self._verdicts[test].append(all(stayed))

    def figures(self) -> dict[str, Any]:
        return {test: {"share": average(stayed), "cases": len(stayed)} for test, stayed in self._verdicts.items()}

    def _keeping_still(self, objects: Objects, robot: set[int], actions: np.ndarray, seen: int) -> Future:
        """Holding the last action keeps still where actions are positions, and zero does where they are velocities."""
        statistics, last = self._world.spec.actions, actions[max(seen - 2, 0)]
        zero = np.where([bool(levels) for levels in statistics.levels], last, 0).clip(statistics.low, statistics.high)
        held, zeroed = (self._world.imagine(np.tile(action, (len(actions) - seen + 1, 1))) for action in (last, zero))
        rows = np.isin(objects.ids + 1, list(robot))
        drifts = [self._distances(objects, future)[:, rows].sum() for future in (held, zeroed)]
        # A model may predict no motion for a leap that it never saw, so zero has to be clearly the stiller.
        return zeroed if drifts[1] < drifts[0] / 2 else held

    def _stayed(self, objects: Objects, future: Future, moving: set[int]) -> list[bool]:
        """For each resting object that nothing reached in time to explain a move, whether it stayed.

        Only what moves can reach, so an idle second arm beside an object excuses nothing. An object that is reached
        and then moves can reach others.
        """
        now = identities(objects.labels, objects.ids)
        rows = {int(identity) + 1: row for row, identity in enumerate(objects.ids) if identity >= 0}
        resting = [key for key in rows if key not in moving and np.sum(now == key) >= FEWEST_PIXELS]
        if not resting:
            return []
        near = {key: ndimage.distance_transform_edt(now != key) <= TOUCH_CELLS * self._cell for key in resting}
        start, imagined = (identities(self._world.decode(scene).labels, objects.ids) for scene in (objects, future))
        has_moved = self._distances(objects, future) > STAY_CELLS * self._cell
        moving, reached, strayed = set(moving), set[int](), set[int]()
        for labels, moved in zip(imagined, has_moved, strict=True):
            while True:
                swept = (labels != start) & (np.isin(start, list(moving)) | np.isin(labels, list(moving)))
                for key in set(resting) - strayed:
                    # Its own leaving may uncover the robot, or cover it.
                    if np.sum(swept & near[key] & (start != key) & (labels != key)) >= TOUCH_AREA * self._cell**2:
                        reached.add(key)
                pushed = {key for key in reached - moving if moved[rows[key]]}
                if not pushed:
                    break
                moving |= pushed
            strayed |= {key for key in resting if key not in reached and moved[rows[key]]}
        return [key not in strayed for key in resting if key not in reached]

    def _distances(self, objects: Objects, future: Future) -> np.ndarray:
        """[T,M], in model pixels from where each object is now."""
        to_model = self._world.spec.geometry.to_model
        return np.linalg.norm(to_model(future.centroids) - to_model(objects.centroids), axis=-1)


def lenders(spec: Spec, actions: list[np.ndarray], episodes: list[int], seen: int) -> list[np.ndarray | None]:
    """For each window, the actions of the one from another episode that sets out most like it.

    Those are a sensible reach, only for things that stood elsewhere. A random window's would begin with a leap.
    """
    firsts, numbers = np.array([window[seen - 1] for window in actions]) / spec.actions.scale, np.array(episodes)
    gaps = (
        np.where(numbers == number, np.inf, np.linalg.norm(firsts - first, axis=-1))
        for first, number in zip(firsts, numbers, strict=True)
    )
    return [actions[gap.argmin()] if np.isfinite(gap.min()) else None for gap in gaps]
