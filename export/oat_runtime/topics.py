"""The ROS topics that a data set was converted from, which travel in its `Spec` so that the node finds them again."""

from __future__ import annotations

import dataclasses
from typing import Any


@dataclasses.dataclass(frozen=True)
class Topic:
    """One stream of a bag.

    Attributes:
        name: such as "/joint_states".
        type: such as "sensor_msgs/msg/JointState".
        values: the names of the numbers that are taken from its messages, in the model's order. A camera has none.
        field: of a message that has several for each joint, "position", "velocity" or "effort".
        frame: the coordinate frame of a stamped pose or twist.
    """

    name: str
    type: str
    values: tuple[str, ...] = ()
    field: str = "position"
    frame: str = ""


@dataclasses.dataclass(frozen=True)
class Topics:
    """Each in the order in which the model takes them.

    Without `commands`, the action is the joints that were measured next. `bgr` says that the cameras' red and blue
    are the other way round from what their messages declare.
    """

    cameras: tuple[Topic, ...]
    joints: tuple[Topic, ...] = ()
    commands: tuple[Topic, ...] = ()
    bgr: bool = False

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Topics:
        roles = (tuple(Topic(**topic) for topic in stored[role]) for role in ("cameras", "joints", "commands"))
        cameras, joints, commands = roles
        return cls(cameras, joints, commands, stored["bgr"])
