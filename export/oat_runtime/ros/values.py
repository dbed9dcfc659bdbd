"""Messages of joints and commands to named numbers, and back. Numbers are matched by name, never by place."""

from __future__ import annotations

import functools
import operator
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from oat_runtime.errors import OatError
from oat_runtime.topics import Topic

JOINT_STATE, TRAJECTORY = "sensor_msgs/msg/JointState", "trajectory_msgs/msg/JointTrajectory"
TWISTS = ("geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped")
POSE = "geometry_msgs/msg/PoseStamped"
ARRAYS = ("std_msgs/msg/Float64MultiArray", "std_msgs/msg/Float32MultiArray")
SCALARS = ("std_msgs/msg/Float64", "std_msgs/msg/Float32")
TYPES = (JOINT_STATE, TRAJECTORY, *TWISTS, POSE, *ARRAYS, *SCALARS)

FIELDS = {"position": "positions", "velocity": "velocities", "effort": "effort"}
"""What a JointState calls each field, and what a trajectory's point does."""
TWIST_NAMES = tuple(f"{part}.{axis}" for part in ("linear", "angular") for axis in "xyz")
POSE_NAMES = (*(f"position.{axis}" for axis in "xyz"), *(f"orientation.{axis}" for axis in "xyzw"))
OTHER_CLOCK = 10.0
"""The seconds between a stamp and its message's arrival past which they cannot be on one clock."""


class Sample(NamedTuple):
    """Some of a topic's numbers. `delay` is the seconds from the message's stamp until they take force."""

    field: str
    names: Sequence[str]
    values: Any
    delay: float = 0.0


def stamp(message: Any) -> float:
    """The header's time in seconds. 0 means that there is none, and that the time of arrival has to do."""
    return _seconds(message.header.stamp) if hasattr(message, "header") else 0.0


@functools.lru_cache(maxsize=64)
def numbered(count: int) -> tuple[str, ...]:
    """The names of numbers that have none."""
    return tuple(map(str, range(count)))


def samples(message: Any, kind: str) -> list[Sample]:
    """All that a message of the type `kind` carries. A point of a trajectory is the target until it is due."""
    if kind == JOINT_STATE:
        found = [_sample(field, message.name, getattr(message, field)) for field in FIELDS]
    elif kind == TRAJECTORY:
        begins = [0.0, *(_seconds(point.time_from_start) for point in message.points[:-1])]
        found = [
            _sample(field, message.joint_names, getattr(point, plural), begin)
            for point, begin, following in zip(message.points, begins, [*begins[1:], np.inf])
            for field, plural in FIELDS.items()
            if following > begin
        ]
    elif kind in TWISTS:
        found = [Sample("velocity", TWIST_NAMES, operator.attrgetter(*TWIST_NAMES)(getattr(message, "twist", message)))]
    elif kind == POSE:
        found = [Sample("position", POSE_NAMES, operator.attrgetter(*POSE_NAMES)(message.pose))]
    else:
        found = [_sample("position", (), message.data if kind in ARRAYS else [message.data])]
    return [sample for sample in found if len(sample.values)]


def compose(make: Callable[[str], Any], topic: Topic, numbers: np.ndarray, now: float, period: float) -> Any:
    """The command that `samples` reads as `numbers`, to be reached within `period` seconds.

    Args:
        make: gives an empty message of a type.
    """
    message, values = make(topic.type), np.asarray(numbers, float).tolist()
    names = [] if topic.values == numbered(len(values)) else list(topic.values)
    if topic.type == JOINT_STATE:
        message.name = names
        setattr(message, topic.field, values)
    elif topic.type == TRAJECTORY:
        point = make(f"{TRAJECTORY}Point")
        setattr(point, FIELDS[topic.field], values)
        set_time(point.time_from_start, period)
        message.joint_names, message.points = names, [point]
        return message  # unstamped, which means now: a controller rejects a trajectory that has already ended
    elif topic.type in TWISTS:
        _assign(getattr(message, "twist", message), TWIST_NAMES, values)
    elif topic.type == POSE:
        length = float(np.linalg.norm(values[3:]))
        if length < 1e-6:
            raise OatError(f"the pose for {topic.name} has a quaternion of zeros, which is no orientation")
        _assign(message.pose, POSE_NAMES, values[:3] + [value / length for value in values[3:]])
    else:
        message.data = values if topic.type in ARRAYS else values[0]
    if hasattr(message, "header"):
        set_time(message.header.stamp, now)
        message.header.frame_id = topic.frame
    return message


def set_time(time: Any, seconds: float) -> None:
    time.sec, time.nanosec = divmod(round(seconds * 1e9), 10**9)


def _seconds(time: Any) -> float:
    return time.sec + time.nanosec * 1e-9


def _sample(field: str, names: Sequence[str], values: Any, delay: float = 0.0) -> Sample:
    if len(values) and len(names) and not len(values) == len(names) == len(set(names)):
        raise OatError(f"a message has {len(values)} values of {field} for {len(set(names))} different joints")
    return Sample(field, names or numbered(len(values)), values, delay)


def _assign(message: Any, paths: Sequence[str], values: Sequence[float]) -> None:
    for path, value in zip(paths, values):
        part, axis = path.split(".")
        setattr(getattr(message, part), axis, value)
