"""A robot that is known by its topics, as a `control.Robot`. The middleware is passed in as three functions."""

from __future__ import annotations

import dataclasses
from typing import Any, Callable, Sequence

import numpy as np

from oat_runtime.control import Reading, Stale, camera_period
from oat_runtime.errors import OatError
from oat_runtime.ros import images
from oat_runtime.ros.inbox import Inbox
from oat_runtime.spec import Spec, combine_actions
from oat_runtime.topics import Topic, Topics

_POLL_SECONDS = 0.002


@dataclasses.dataclass(eq=False)
class Link:
    """Steps follow the first camera's stamps, as they do in conversion.

    Attributes:
        velocities: bool [A], the actions that are zero at rest.
        start_action: [A], what holds the robot still at first, where neither its joints nor a command tell.
        publish: sends a command's numbers on its topic.
    """

    spec: Spec
    topics: Topics
    inbox: Inbox
    velocities: np.ndarray
    start_action: Sequence[float] | None
    max_age: float
    now: Callable[[], float]
    sleep: Callable[[float], None]
    publish: Callable[[Topic, np.ndarray], None]

    def __post_init__(self) -> None:
        self._period = camera_period(self.spec)
        self._time = -np.inf  # of the last reading
        self._sent: list[np.ndarray] = []  # since then
        self._last_sent: np.ndarray | None = None

    def wait_until(self, time: float) -> None:
        for _ in range(int(self.max_age / _POLL_SECONDS)):  # counted, because a simulator's clock may stand still
            if self.now() >= time:
                return
            self.sleep(_POLL_SECONDS)

    def sense(self) -> Reading:
        before, self._time = self._time, -np.inf
        newest = self._await_frames(before)
        time, sent, self._sent = newest[0][0], self._sent, []
        joints = self.inbox.measured(self.topics.joints, time, self.max_age)
        if not np.isfinite(joints).all():
            topic, name = [(one.name, name) for one in self.topics.joints for name in one.values][_first_gap(joints)]
            self.wait_until(self.now() + self._period)
            raise Stale(f"stale joints: {self.inbox.faults.get(topic, f'no recent {name}')} on {topic}")
        frames = {name: self._decode(name, message) for name, (_, message) in zip(self.spec.camera_names, newest)}
        self._time = time
        action = self._action(before, time, sent) if np.isfinite(before) else None
        return Reading(frames, time, joints if self.spec.joint_count else None, action, self._holding(time))

    def send(self, action: np.ndarray) -> None:
        self._publish(action, np.ones_like(self.velocities))
        self._sent.append(action)

    def halt(self) -> None:
        if self._last_sent is not None:
            self._publish(np.where(self.velocities, 0, self._last_sent), self.velocities)

    def _publish(self, action: np.ndarray, needed: np.ndarray) -> None:
        self._last_sent = action
        edges = np.cumsum([0, *(len(topic.values) for topic in self.topics.commands)])
        for topic, begin, end in zip(self.topics.commands, edges, edges[1:]):
            if needed[begin:end].any():
                self.publish(topic, action[begin:end])

    def _await_frames(self, before: float) -> list[tuple[float, Any]]:
        """Each camera's newest, once the first has one for the next step and none is too old."""
        due = before + (self.spec.stride - 0.5) * self._period
        trouble = ""
        # Counted, so that a camera is found to be silent even if the clock has stopped with it.
        for _ in range(int((self.max_age + self.spec.stride * self._period) / _POLL_SECONDS)):
            newest = [self.inbox.frames.get(topic.name, (-np.inf, None)) for topic in self.topics.cameras]
            now = self.now()
            ages = np.abs([now - time for time, _ in newest])
            worst = int(ages.argmax())
            if ages[worst] <= self.max_age and newest[0][0] >= due:
                return newest
            name, age = self.topics.cameras[worst].name, now - newest[worst][0]
            trouble = f"the newest of {name} is {age:.2f} s old" if np.isfinite(age) else f"none has come on {name}"
            if ages[worst] > self.max_age and np.isfinite(before):
                break
            self.sleep(_POLL_SECONDS)
        raise Stale(f"stale frame: {trouble}")

    def _decode(self, camera: str, message: Any) -> np.ndarray:
        try:
            frame = images.to_rgb(message)
        except OatError as error:
            self.wait_until(self.now() + self._period)
            raise Stale(f"unreadable frame of {camera}: {error}") from None
        return frame[..., ::-1] if self.topics.bgr else frame

    def _action(self, before: float, time: float, sent: list[np.ndarray]) -> np.ndarray | None:
        spec, moments = self.spec, np.linspace(before, time, self.spec.stride + 1)
        if spec.topics and not spec.topics.commands:
            rows = [self.inbox.measured(self.topics.joints, moment, self.max_age) for moment in moments[1:]]
            action = combine_actions(np.array(rows), spec.combine)
        elif len(sent) == spec.stride:
            action = combine_actions(np.array(sent), spec.combine)
        else:
            action = self.inbox.commanded(self.topics.commands, moments, spec.combine)
        return action if np.isfinite(action).all() else None

    def _holding(self, time: float) -> np.ndarray | None:
        """Each value from the first that knows it. A measurement comes before a command, which may be long outdated."""
        commands = self.topics.commands or self.topics.joints
        measured = dict(
            zip(
                [(topic.field, name) for topic in self.topics.joints for name in topic.values],
                self.inbox.measured(self.topics.joints, time, self.max_age),
            )
        )
        # The numbers of an array are no names: its third value need not be another array's third.
        named = [(topic.field, "" if name.isdigit() else name) for topic in commands for name in topic.values]
        holding = np.where(self.velocities, 0, [measured.get(key, np.nan) for key in named])
        for fallback in (self.inbox.latest(commands), self._last_sent, self.start_action):
            holding = holding if fallback is None else np.where(np.isnan(holding), fallback, holding)
        return holding.astype(np.float32) if np.isfinite(holding).all() else None


def _first_gap(numbers: np.ndarray) -> int:
    return int(np.isfinite(numbers).argmin())
