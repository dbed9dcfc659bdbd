"""Adds the alarm and the suspicion to each step of a stream."""

from __future__ import annotations

import dataclasses
import math
import numbers
import warnings
from typing import Any

import numpy as np

from oat_runtime.backends import Backend
from oat_runtime.bundle import Description
from oat_runtime.camera_faults import CORRUPT, COVERED
from oat_runtime.errors import BundleError, CalibrationWarning, OatError
from oat_runtime.observation import Observation
from oat_runtime.results import State
from oat_runtime.watching.habits import Grip, Habits
from oat_runtime.watching.hindsight import Hindsight
from oat_runtime.watching.limits import Limits
from oat_runtime.watching.settings import WatchSettings
from oat_runtime.watching.signs import SIGNS, Signs

PART, VERSION = "alarms", 1


class Watcher:
    """It keeps nothing itself. `false_alarms` is the share that it can promise, which may be more than was asked."""

    def __init__(self, description: Description, backend: Backend) -> None:
        part, self._asked = description.calibrated(PART), description.settings.stream.false_alarms
        if part["version"] > VERSION:
            raise BundleError("this model's alarms were calibrated by a later release; upgrade oat-runtime")
        self._settings, self._limits = WatchSettings(**part["settings"]), Limits(**part["limits"])
        self._habits = Habits(**{**part["habits"], "grips": [Grip(*grip) for grip in part["habits"]["grips"]]})
        self._hindsight = Hindsight(description, backend, self._settings)
        self._bars = self._limits.threshold(self._asked) * np.array(self._limits.scales)
        self.false_alarms = self._asked if self._limits.can_promise(self._asked) else self._limits.least_false_alarms

    @classmethod
    def of(cls, description: Description, backend: Backend) -> Watcher | None:
        """None where the model is not calibrated, or the settings turn the alarms off."""
        settings = description.settings
        wanted = settings.camera.checked and checked_share(settings.stream.false_alarms) > 0
        return cls(description, backend) if wanted and PART in description.calibration else None

    def warn_if_unsure(self) -> None:
        limits = self._limits
        if limits.can_promise(self._asked):
            return
        refused = limits.episodes - len(limits.scores)
        needed = math.ceil(round((1 + refused) / self._asked, 9)) - 1
        also = f", {refused} of them with a bad frame," if refused else ""
        warnings.warn(
            f"{limits.episodes} validation episodes{also} are too few to promise false_alarms={self._asked:g}, "
            f"so it is {self.false_alarms:.2g}; calibrate on {needed} or more",
            CalibrationWarning,
            stacklevel=3,
        )

    def watch(self, state: State, observation: Observation | None) -> State:
        """`state` is what the tracker made of `observation`, and still has the last step's `past`."""
        past = self._hindsight.after(state.past, state, believed_frame(state, observation))
        signs = Signs(past.moments, self._habits, self._settings)
        shares, alarm = signs.values / self._bars, state.objects.alarm
        if alarm is None and (shares > 1).any():
            alarm = signs.alarm(SIGNS[int(np.argmax(shares > 1))])
        objects = dataclasses.replace(state.objects, alarm=alarm, suspicion=float(shares.max()))
        return dataclasses.replace(state, objects=objects, past=past)


def asking(description: Description, false_alarms: float) -> Description:
    """The description with that setting, which only a calibrated model can meet."""
    if checked_share(false_alarms):
        description.calibrated(PART)
    return dataclasses.replace(description, settings=description.settings.with_false_alarms(float(false_alarms)))


def believed_frame(state: State, observation: Observation | None) -> np.ndarray | None:
    alarm = state.objects.alarm
    return None if observation is None or (alarm and alarm.cause in (COVERED, CORRUPT)) else observation.frames


def checked_share(false_alarms: Any) -> float:
    if not isinstance(false_alarms, numbers.Real) or not 0 <= float(false_alarms) < 1:
        raise OatError(f"false_alarms is a share of the episodes, from 0 to under 1, such as 0.1; not {false_alarms!r}")
    return float(false_alarms)


def as_part(settings: WatchSettings, habits: Habits, limits: Limits) -> dict[str, Any]:
    fields: dict[str, Any] = {"settings": settings, "habits": habits, "limits": limits}
    return {"version": VERSION, **{name: dataclasses.asdict(value) for name, value in fields.items()}}
