"""The robot's side of the pushing examples: plan, act, look, and plan again. It needs only `oat_runtime`."""

from __future__ import annotations

from typing import Any

import numpy as np

from oat_runtime import Plan, WorldModel


class Controller:
    """Call it with each frame, and take the actions that it returns before the next one.

    Args:
        replan: steps from one plan to the next. Every frame is observed.
        goal: the arguments of `WorldModel.plan`, such as `goal_frame=` or `targets=`.
    """

    def __init__(self, world: WorldModel, seed: int = 0, replan: int = 3, **goal: Any) -> None:
        self.world, self.replan, self.goal = world, replan, goal
        self.plan: Plan | None = None
        self.taken = 0  # of the plan's actions
        self._random = np.random.default_rng(seed)
        world.reset()

    def __call__(self, frame: np.ndarray, joints: np.ndarray | None = None) -> np.ndarray:
        """The actions [stride,A] of one model step."""
        self.world.observe(frame, self.plan.actions[self.taken - 1] if self.plan else None, joints=joints)
        if self.plan is None or self.taken >= min(self.replan, len(self.plan.actions)):
            rest = self.plan.actions[self.taken :] if self.plan else None
            self.plan, self.taken = self.world.plan(**self.goal, warm_start=rest, seed=self._random), 0
        self.taken += 1
        return self.world.split_action(self.plan.actions[self.taken - 1])
