"""The robot's side of the grasping example: choose among a policy's chunks, and try again after an alarm.

It needs only `oat_runtime`.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from oat_runtime import Alarm, WorldModel


def run(world: WorldModel, robot: Any, policy: Any, goal_frame: np.ndarray, chunks: int, retries: int) -> list[Alarm]:
    """Does the task, and gives the alarms that made it begin again.

    Args:
        robot: has `act(action)`, and `sense()`, which gives a frame and the joints.
        policy: has `propose()`, which gives a chunk [T,A], and `get_ready()` and `finish()`, which yield actions.
        chunks: how many proposals are ranked. Of one, there is no need to look.
    """
    alarms: list[Alarm] = []
    while True:
        carry_out(robot, policy.get_ready())
        watched = len(alarms) < retries
        if watched or chunks > 1:
            frame, joints = robot.sense()
            world.reset()
            world.observe(frame, joints=joints)
        proposals = np.stack([policy.propose() for _ in range(chunks)])
        best = world.rank(proposals, goal_frame).order[0] if chunks > 1 else 0
        alarm = carry_out(robot, itertools.chain(proposals[best], policy.finish()), world if watched else None)
        if alarm is None:
            return alarms
        alarms.append(alarm)


def carry_out(robot: Any, actions: Iterable[np.ndarray], world: WorldModel | None = None) -> Alarm | None:
    """Takes the actions. If a world model watches, it stops at the first alarm."""
    for action in actions:
        robot.act(action)
        if world is not None:
            frame, joints = robot.sense()
            alarm = world.observe(frame, action, joints=joints).alarm
            if alarm:
                return alarm
    return None
