"""A robot's loop, whatever carries its messages: watch, and if asked, plan and act until there is cause to stop."""

from __future__ import annotations

import dataclasses
import threading
from typing import Any, Mapping, Protocol

import numpy as np

from oat_runtime.errors import OatError
from oat_runtime.results import Objects, Plan
from oat_runtime.spec import Spec
from oat_runtime.world import WorldModel


class Stale(OatError):
    """A frame or a joint is missing, too old or unreadable, so nothing is known of the present."""


@dataclasses.dataclass(frozen=True, eq=False)
class Reading:
    """What a robot sensed at one model step.

    Attributes:
        frames: by the bundle's names for the cameras.
        time: when they were taken, by the robot's clock.
        joints: [J], if the bundle has any.
        action: [A], what led here from the last reading, as conversion would store it. None if unknown.
        holding: [A], the action that keeps the robot as it is. None if unknown.
    """

    frames: Mapping[str, np.ndarray]
    time: float
    joints: np.ndarray | None
    action: np.ndarray | None
    holding: np.ndarray | None


class Robot(Protocol):
    """What a `Pilot` needs of a robot. `max_age` is the seconds after which a frame is too old to act on."""

    max_age: float

    def now(self) -> float: ...

    def wait_until(self, time: float) -> None: ...

    def sense(self) -> Reading:
        """Waits for the next model step. Raises `Stale`."""

    def send(self, action: np.ndarray) -> None: ...

    def halt(self) -> None:
        """Sets velocities to zero, and leaves positions at their last target."""


@dataclasses.dataclass(frozen=True, eq=False)
class Step:
    """What came of one model step. `trouble` is what stops a robot, also where nothing was being sent."""

    reading: Reading | None = None
    objects: Objects | None = None
    plan: Plan | None = None
    trouble: str | None = None
    sent: bool = False


class Pilot:
    """Sends nothing before `start`, and after any trouble nothing until `start` is called again.

    One thread calls `step` in a loop; any may call `start` and `stop`.

    Args:
        goal: the arguments of `WorldModel.plan`. Without any, the pilot only watches. `time_budget` is half a step
            unless it is given.
    """

    def __init__(self, world: WorldModel, robot: Robot, **goal: Any) -> None:
        self.world, self.robot = world, robot
        self._period = camera_period(world.spec)
        self._goal = {"time_budget": 0.5 * world.stride * self._period, **goal} if goal else {}
        self.stopped: str | None = "it has not been started"
        """Why nothing is sent. None while the pilot drives."""
        self._last: Plan | None = None  # the plan whose first action was sent in the last step
        self._sending = threading.Lock()
        world.reset()

    def start(self) -> None:
        if not self._goal:
            raise OatError("there is no goal to drive to")
        self.stopped = None

    def stop(self, cause: str) -> None:
        """No command follows, once this has returned."""
        with self._sending:
            if self.stopped is None:
                self.stopped = cause
                self.robot.halt()

    def step(self) -> Step:
        """Sense, observe, plan and send. Takes one model step's time."""
        try:
            return self._step()
        except BaseException as error:
            self.stop(str(error) or type(error).__name__)
            raise

    def _step(self) -> Step:
        last, self._last = self._last, None
        try:
            reading = self.robot.sense()
        except Stale as error:
            self.world.reset()  # the objects may be anywhere by the time that a frame comes
            self.stop(str(error))
            return Step(trouble=str(error))
        began = self.robot.now()
        objects = self._observe(reading)
        plan, trouble = None, None if objects.alarm is None else f"alarm: {objects.alarm}"
        if self._goal and not trouble:
            plan, trouble = self._plan(reading, last)
        if trouble:
            self.stop(trouble)
        elif plan is not None and self._send(plan, began):
            self._last = plan
        return Step(reading, objects, plan, trouble, sent=self._last is not None)

    def _observe(self, reading: Reading) -> Objects:
        action = reading.holding if reading.action is None else reading.action
        if action is None or self.world.state is None:  # with no action to predict from, each frame stands alone
            self.world.reset()
            action = None
        return self.world.observe(reading.frames, action, joints=reading.joints, time=reading.time)

    def _plan(self, reading: Reading, last: Plan | None) -> tuple[Plan | None, str | None]:
        start, rest = (reading.holding, None) if last is None else (last.actions[0], last.actions[1:])
        if start is None:
            return None, "the command that holds the robot where it is is unknown, so the first one could jump"
        try:
            plan = self.world.plan(**{**self._goal, "last_action": start, "warm_start": rest})
        except OatError as error:  # such as a goal frame whose objects are out of sight
            return None, f"no plan: {error}"
        if not plan.trusted:
            return plan, f"the plan is not trusted: {plan.objection}"
        age = self.robot.now() - reading.time
        return plan, f"stale frame: it was {age:.2f} s old after planning" if age > self.robot.max_age else None

    def _send(self, plan: Plan, began: float) -> bool:
        """Spreads the step's commands over what planning has left of it."""
        first, stride = self.robot.now(), self.world.stride
        gap = max(self._period - (first - began) / stride, self._period / 2)
        for index, action in enumerate(self.world.split_action(plan.actions[0])):
            if self.stopped is None:
                self.robot.wait_until(first + index * gap)
            with self._sending:
                if self.stopped is not None:
                    return False
                self.robot.send(action)
        return True


def camera_period(spec: Spec) -> float:
    """The seconds from one recorded frame to the next, and so from one command to the next."""
    if spec.step_seconds is None:
        raise OatError("the bundle does not say how long a step lasts; convert the recordings with --step-seconds")
    return spec.step_seconds / spec.stride


def age_limit(spec: Spec, given: float | None) -> float:
    """By default half a second, or two model steps if that is longer."""
    if given is not None and not 0 < given < np.inf:
        raise OatError(f"the greatest age of a frame must be a positive number of seconds, not {given}")
    return given or max(0.5, 2 * spec.stride * camera_period(spec))
