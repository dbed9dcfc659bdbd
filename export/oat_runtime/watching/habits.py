"""What the training episodes say of the scene and the robot: an object's size, the joints' errors, and the grips."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple, Sequence

import numpy as np

from oat_runtime.spec import Spec
from oat_runtime.watching.hindsight import Moment
from oat_runtime.watching.settings import WatchSettings


class Grip(NamedTuple):
    """A joint that is past a level while something is carried. `side` is 1 for above and -1 for below."""

    joint: int
    level: float
    side: int

    def is_closed(self, joints: np.ndarray | None) -> bool:
        return joints is not None and self.side * (joints[self.joint] - self.level) > 0


@dataclasses.dataclass(frozen=True)
class Habits:
    """`area` is an object's usual one, in cells. `joint_errors` [J] are the usual worst of an episode, if known."""

    area: float
    joint_errors: Sequence[float]
    grips: Sequence[Grip]

    @classmethod
    def of(cls, episodes: Sequence[Sequence[Moment]], spec: Spec, settings: WatchSettings) -> Habits:
        areas = np.concatenate([moment.area for episode in episodes for moment in episode])
        area = float(areas @ areas / areas.sum()) if areas.any() else 1.0  # by pixel, so that specks count for little
        told = [[moment for moment in episode if moment.joint_error is not None] for episode in episodes]
        if spec.joints is None or not any(told):
            return cls(area, (), ())
        worst = [np.abs([moment.joint_error for moment in episode]).max(0) for episode in told if episode]
        usual, scale = np.sqrt(np.mean(np.square(worst), 0)), spec.joints.scale
        # A joint that was idle in these episodes has no error to go by, so it gets that of the others.
        errors = np.maximum(usual, max(np.median(usual / scale), settings.least_joint_error) * scale)
        joints = np.array([moment.joints for episode in told for moment in episode])
        carries = np.array([moment.held.any() for episode in told for moment in episode])
        grips = [_grip(joint, side, joints, carries, settings) for joint in range(len(scale)) for side in (1, -1)]
        return cls(area, errors.tolist(), [grip for grip in grips if grip])


def _grip(joint: int, side: int, joints: np.ndarray, carries: np.ndarray, settings: WatchSettings) -> Grip | None:
    """The level that best tells the steps that carry from the others, if it is good enough."""
    if not 0 < carries.mean() < settings.grip_precision:
        return None
    order = np.argsort(-side * joints[:, joint])
    values, hits = joints[order, joint], np.cumsum(carries[order])[:-1]
    precision, recall = hits / np.arange(1, len(order)), hits / carries.sum()
    good = (precision >= settings.grip_precision) & (recall >= settings.grip_recall) & (np.diff(values) != 0)
    best = int(np.argmax(good * precision * recall))
    return Grip(joint, float(values[best : best + 2].mean()), side) if good.any() else None
