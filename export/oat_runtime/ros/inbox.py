"""The newest frame of each camera, and the last few seconds of each joint and command."""

from __future__ import annotations

import collections
import threading
from typing import Any, Sequence

import numpy as np

from oat_runtime.errors import OatError
from oat_runtime.ros import images, values
from oat_runtime.topics import Topic

_KEPT = 2048  # samples of each number: two seconds of the quickest drivers
_RECENT = 8  # samples from which a command's rate is judged
_SAME_RATE = 0.1  # commands whose period is within this share of the camera's come at its rate


class Inbox:
    """One thread may `put` while another reads. Frames stay undecoded, since most are never used.

    Args:
        any_clock: a stamp that is far from its arrival, as in a replayed bag, gives way to it. Otherwise it is stale.
    """

    def __init__(self, any_clock: bool) -> None:
        self._any_clock = any_clock
        self.frames: dict[str, tuple[float, Any]] = {}
        """By topic: its time, and the message."""
        self.faults: dict[str, str] = {}
        """By topic: why its last message could not be read."""
        self._numbers: dict[tuple[str, str, str], collections.deque[tuple[float, float]]] = collections.defaultdict(
            lambda: collections.deque(maxlen=_KEPT)
        )
        self._lock = threading.Lock()

    def put(self, topic: Topic, message: Any, arrival: float) -> None:
        time = values.stamp(message)
        if not time or (self._any_clock and abs(arrival - time) > values.OTHER_CLOCK):
            time = arrival
        if topic.type in images.TYPES:
            self.frames[topic.name] = time, message
            return
        try:
            samples = values.samples(message, topic.type)
        except OatError as error:
            self.faults[topic.name] = str(error)
            return
        self.faults.pop(topic.name, None)
        with self._lock:
            if topic.type == values.TRAJECTORY:
                self._overtake(topic.name, message.joint_names if samples else (), time)
            for sample in samples:
                for name, value in zip(sample.names, sample.values):
                    if value == value:  # NaN stands for what a message does not carry
                        self._numbers[topic.name, sample.field, name].append((time + sample.delay, value))

    def measured(self, topics: Sequence[Topic], time: float, max_age: float) -> np.ndarray:
        """The topics' values nearest to `time`, with NaN for any that has none within `max_age`."""
        nearest = (_nearest(history, time) for history in self._histories(topics, time))
        return np.array([value if abs(when - time) <= max_age else np.nan for when, value in nearest], np.float32)

    def latest(self, topics: Sequence[Topic]) -> np.ndarray:
        """The topics' last values, however old, with NaN for any that was never heard."""
        return np.array([history[0][1] if history else np.nan for history in self._histories(topics, np.inf)])

    def commanded(self, topics: Sequence[Topic], moments: np.ndarray, rules: Sequence[str]) -> np.ndarray:
        """The action of a step whose frames had the times `moments` [stride+1], with NaN for what is unknown."""
        histories = self._histories(topics, moments[0])
        return np.array([_action(history[::-1], moments, rule) for history, rule in zip(histories, rules)], np.float32)

    def _histories(self, topics: Sequence[Topic], time: float) -> list[list[tuple[float, float]]]:
        """For each value, newest first, its samples back to a few before `time`."""
        found = []
        with self._lock:
            for key in ((topic.name, topic.field, name) for topic in topics for name in topic.values):
                history, earlier = [], 0
                for sample in reversed(self._numbers[key]):
                    history.append(sample)
                    earlier += sample[0] <= time
                    if earlier == _RECENT:
                        break
                found.append(history)
        return found

    def _overtake(self, topic: str, joints: Sequence[str], time: float) -> None:
        """A new trajectory ends the old one of its joints. An empty one ends all."""
        for (name, _, joint), history in self._numbers.items():
            while name == topic and (joint in joints or not joints) and history and history[-1][0] > time:
                history.pop()


def _nearest(history: Sequence[tuple[float, float]], time: float) -> tuple[float, float]:
    return min(history, key=lambda sample: abs(sample[0] - time), default=(np.inf, np.nan))


def _action(history: Sequence[tuple[float, float]], moments: np.ndarray, rule: str) -> float:
    """From one value's samples, oldest first. As in conversion, a frame takes the command that is in force."""
    times, numbers = np.array(history).reshape(-1, 2).T
    period = moments[1] - moments[0]
    # At the camera's own rate a frame and a command belong together, whichever was stamped first.
    paired = len(times) > 1 and abs(np.median(np.diff(times)) / period - 1) < _SAME_RATE
    in_force = np.searchsorted(times, moments + paired * period / 2, "right") - 1
    if in_force[0] < 0:
        return np.nan
    if rule == "last":
        return numbers[in_force[-2]]
    # The command of the step's last frame may not have come yet, so its place is not asked for.
    end = in_force[-2] + 1 if paired else in_force[-1]
    if rule == "sum":
        return numbers[in_force[0] : end].sum()
    return numbers[in_force[0] : max(end, in_force[0] + 1)].mean()
