"""Drives a LeRobot `Robot` with a world model. It calls the robot's own methods and does not import `lerobot`."""

from __future__ import annotations

import time
from typing import Any, Iterable, Iterator, Mapping, Sequence

import numpy as np

from oat_runtime.control import Pilot, Reading, Stale, Step, age_limit, camera_period
from oat_runtime.errors import OatError
from oat_runtime.spec import UNNAMED_CAMERA, Spec, combine_actions
from oat_runtime.world import WorldModel

# What `lerobot-record` puts before a camera's name in a data set.
_CAMERA_PREFIX = "observation.images."


def drive(
    world: WorldModel,
    robot: Any,
    steps: int,
    *,
    cameras: Sequence[str] | None = None,
    recorded_clipped: bool | None = None,
    max_age: float | None = None,
    **goal: Any,
) -> Iterator[Step]:
    """Plans and acts, and yields each model step. It ends after `steps`, or after the first that has `trouble`.

    However the loop is left, velocities are set to zero.

    Args:
        robot: a connected `lerobot.robots.Robot`.
        cameras: the robot's names for the bundle's cameras, if they are not those of the recordings.
        recorded_clipped: whether the recordings hold what `send_action` returned and not what it was given. By default
            the robot's `record_sent_action` says so, as it does to `lerobot-record`.
        max_age: the seconds that reading and planning may take. By default 0.5, or two model steps if that is longer.
        goal: the arguments of `WorldModel.plan`, such as `goal_frame=`.
    """
    if recorded_clipped is None:
        recorded_clipped = bool(getattr(robot, "record_sent_action", False))
    pilot = Pilot(world, Link(world.spec, robot, cameras, recorded_clipped, max_age), **goal)
    pilot.start()
    try:
        for _ in range(steps):
            yield pilot.step()
            if pilot.stopped:
                return
    finally:
        pilot.stop("the loop has ended")


class Link:
    """A LeRobot robot as a `control.Robot`. `drive` describes the arguments."""

    def __init__(
        self, spec: Spec, robot: Any, cameras: Sequence[str] | None, recorded_clipped: bool, max_age: float | None
    ) -> None:
        self._spec, self._robot, self._recorded_clipped = spec, robot, recorded_clipped
        self.max_age = age_limit(spec, max_age)
        features = robot.observation_features
        views = [key for key, shape in features.items() if isinstance(shape, tuple)]
        if cameras is None:
            unnamed = spec.camera_names == (UNNAMED_CAMERA,) and len(views) == 1
            cameras = views if unnamed else [name.split(_CAMERA_PREFIX)[-1] for name in spec.camera_names]
        if isinstance(cameras, str) or len(cameras) != len(spec.camera_names):
            raise OatError(f"cameras must be a list with the robot's name for each of {list(spec.camera_names)}")
        self._cameras = dict(zip(spec.camera_names, cameras))
        _require("camera", cameras, views)
        _require("joint", spec.joint_names, features)
        _require("action", spec.action_names or ["without a name"], robot.action_features)
        self._velocities = np.array([name.endswith(".vel") for name in spec.action_names])
        self._velocities |= np.array(spec.combine) != "last"
        self._taken: list[np.ndarray] = []
        self._last_sent: np.ndarray | None = None
        self._due = -np.inf

    def now(self) -> float:
        return time.monotonic()

    def wait_until(self, moment: float) -> None:
        time.sleep(max(0.0, moment - self.now()))

    def sense(self) -> Reading:
        self.wait_until(self._due)
        asked, taken, self._taken = self.now(), self._taken, []
        self._due = asked + self._spec.stride * camera_period(self._spec)
        try:
            seen = self._robot.get_observation()
        except TimeoutError as error:  # a LeRobot camera raises this when its newest frame is too old
            raise Stale(f"stale frame: {error}") from error
        measured = np.array([seen.get(name, np.nan) for name in self._spec.action_names], np.float32)
        holding = np.where(self._velocities, 0, measured)
        return Reading(
            frames={name: seen[key] for name, key in self._cameras.items()},
            time=asked,
            joints=_numbers(seen, self._spec.joint_names) if self._spec.joint_count else None,
            action=combine_actions(np.array(taken), self._spec.combine) if len(taken) == self._spec.stride else None,
            holding=holding if np.isfinite(holding).all() else None,
        )

    def send(self, action: np.ndarray) -> None:
        self._last_sent = action
        clipped = self._robot.send_action(dict(zip(self._spec.action_names, action.tolist())))
        self._taken.append(_numbers(clipped, self._spec.action_names) if self._recorded_clipped else action)

    def halt(self) -> None:
        if self._last_sent is not None and self._velocities.any():
            self.send(np.where(self._velocities, 0, self._last_sent))


def _numbers(by_name: Mapping[str, Any], names: Sequence[str]) -> np.ndarray:
    return np.array([by_name[name] for name in names], np.float32)


def _require(what: str, names: Iterable[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            raise OatError(f"the bundle needs the {what} {name}, and the robot has {', '.join(known) or 'none'}")
