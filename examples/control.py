"""The robot's side of both examples: plan, act, look, and plan again. It needs only `oat_runtime`."""

from __future__ import annotations

from typing import Any

import numpy as np

from oat_runtime import Plan, WorldModel


class Controller:
    """Call it with each frame, and take the actions that it returns before the next one.

    Args:
        goal: the arguments of `WorldModel.plan`, such as `goal_frame=` or `targets=`.
    """

    def __init__(self, world: WorldModel, seed: int = 0, **goal: Any) -> None:
        self.world, self.goal = world, goal
        self.plan: Plan | None = None
        self._random = np.random.default_rng(seed)
        world.reset()

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        """The actions [stride,A] of one model step."""
        taken, rest = (self.plan.actions[0], self.plan.actions[1:]) if self.plan else (None, None)
        self.world.observe(frame, taken)
        self.plan = self.world.plan(**self.goal, warm_start=rest, seed=self._random)
        return self.world.split_action(self.plan.actions[0])
