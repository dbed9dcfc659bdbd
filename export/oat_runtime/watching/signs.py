"""Reads the last steps for signs of trouble. Each sign is a number that is small in sound episodes."""

from __future__ import annotations

import itertools

import numpy as np

from oat_runtime.camera_faults import FROZEN
from oat_runtime.results import Alarm
from oat_runtime.watching.habits import Habits
from oat_runtime.watching.hindsight import Moment, column
from oat_runtime.watching.settings import WatchSettings

CAMERA_MOVED, JOINTS = "camera moved", "joints did not follow the command"
MISSED, DROPPED, LEFT_BEHIND = "grasp missed", "dropped", "did not follow the hand"
UNTOUCHED, VANISHED = "moved untouched", "vanished"
SIGNS = (FROZEN, CAMERA_MOVED, JOINTS, LEFT_BEHIND, VANISHED, MISSED, UNTOUCHED)
"""In the order in which they explain each other: a camera that has moved also makes objects seem to."""


def least_signs(settings: WatchSettings) -> np.ndarray:
    steps, cells = settings.least_steps, settings.least_cells
    return np.array([steps, settings.least_turn, 1, cells, steps, steps, cells])


class Signs:
    """`values` are in the order of SIGNS. `moments` has the newest first."""

    def __init__(self, moments: tuple[Moment, ...], habits: Habits, settings: WatchSettings) -> None:
        self._moments, self._habits, self._settings = moments, habits, settings
        now, last = moments[0], moments[:2][-1]
        self._same = column(moments, "ids") == now.ids
        shown = column(moments, "area")
        areas, in_view = shown * self._same, shown.sum(1)
        size = areas.sum(0) / np.maximum((areas > 0).sum(0), 1)
        weight = np.minimum(size / (settings.full_size * habits.area), 1)
        weight *= np.minimum(now.sightings / settings.steps, 1)
        # An object that lives on under another id has not vanished: as much is in view as before.
        gone = np.minimum((in_view.max() - in_view[0]) / (size + 1e-9), 1)
        # An object must be off in two frames running, so that one bad detection is no fault.
        self._by_slot = {
            LEFT_BEHIND: weight * np.minimum(now.lag, last.lag),
            UNTOUCHED: weight * np.minimum(now.drift, last.drift),
            VANISHED: weight * gone * now.bare * (column(moments, "bare") & self._same).sum(0),
        }
        known = now.joint_error is not None and len(habits.joint_errors)
        self._joint_errors = now.joint_error / habits.joint_errors if known else np.zeros(1)
        values = {name: by_slot.max() for name, by_slot in self._by_slot.items()}
        values.update({FROZEN: now.repeats, CAMERA_MOVED: now.turn, JOINTS: np.abs(self._joint_errors).max()})
        values[MISSED] = sum(1 for _ in itertools.takewhile(self._grips_nothing, moments))
        self.values = np.array([values[name] for name in SIGNS], float)

    def alarm(self, sign: str) -> Alarm:
        """What a user would call it. The same sign has another name once the object has been on its way."""
        carried = self._carried()
        if sign in self._by_slot:
            slot = int(self._by_slot[sign].argmax())
            return Alarm(DROPPED if sign == LEFT_BEHIND and carried[slot] else sign, int(self._moments[0].ids[slot]))
        closes = {JOINTS: self._grip_error(), MISSED: 1}.get(sign, 0)
        if closes and carried.any():
            return Alarm(DROPPED, int(self._moments[0].ids[carried.argmax()]))
        if closes > 0:
            touched = self._moments[0].ids[(column(self._moments, "held") & self._same).any(0)]
            return Alarm(MISSED, int(touched[0]) if len(touched) else None)
        return Alarm(sign)

    def _grips_nothing(self, moment: Moment) -> bool:
        return not moment.held.any() and any(grip.is_closed(moment.joints) for grip in self._habits.grips)

    def _carried(self) -> np.ndarray:
        """bool [M]: whether it was seen to move while it was held."""
        in_hand = column(self._moments, "held") & self._same & (column(self._moments, "area") > 0)
        steps = np.linalg.norm(np.diff(column(self._moments, "places"), axis=0), axis=-1)
        return (steps * (in_hand[1:] & in_hand[:-1])).sum(0) > self._settings.carried_cells

    def _grip_error(self) -> int:
        """1 if a grip has closed further than imagined, -1 if it has opened, and 0 if the arm is off about as much."""
        errors, sides = np.abs(self._joint_errors), {grip.joint: grip.side for grip in self._habits.grips}
        worst = int(errors.argmax())
        if worst not in sides or np.delete(errors, list(sides)).max(initial=0) > errors[worst] / 2:
            return 0
        return int(sides[worst] * np.sign(self._joint_errors[worst]))
