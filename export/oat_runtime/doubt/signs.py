"""What an unroll shows of its own trouble. Arrays have [T] or [N,T] in front, and R counts the unrolled slots."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oat_runtime.backends import Arrays
from oat_runtime.bundle import Description
from oat_runtime.doubt.density import Density
from oat_runtime.results import State
from oat_runtime.spec import Statistics

_FAR = 1e4  # in spreads; it keeps the square of an absurd action's novelty within float32


class Start(NamedTuple):
    """What was unrolled: a state, its memory slots `rows` [R], and their `centroids` [R,2] in model pixels."""

    state: State
    rows: np.ndarray
    centroids: np.ndarray


class Signs(NamedTuple):
    strain: np.ndarray
    """[...,T]: the most novelty that any window of steps has held so far."""
    causes: np.ndarray
    """[...,T,R,C]: things that make a centroid's error grow. None is negative."""


class SignReader:
    def __init__(self, description: Description) -> None:
        self._settings, spec = description.settings.doubt, description.spec
        self._visible_above, self._robot_slot = description.settings.stream.visible_above, description.robot_slot
        self._actions = self._units(spec.actions)
        self._joints = self._units(spec.joints) if spec.joints and "joints" in description.streams else None

    def steps(self, actions: np.ndarray, last_action: np.ndarray | None, joints: np.ndarray | None) -> np.ndarray:
        """[...,T,D]: each action with the pose that it is taken in and how that changes. `joints` are [...,1+T,J].

        A model without joints has the action and how that changed.
        """
        mean, scale, pace = self._actions
        if self._joints is None or joints is None:
            context = [_changes(actions, actions[..., :1, :] if last_action is None else last_action) / pace]
        else:
            before, (middle, spread, joint_pace) = joints[..., :-1, :], self._joints
            context = [(before - middle) / spread, (joints[..., 1:, :] - before) / joint_pace]
        return np.concatenate([(actions - mean) / scale, *context], -1).clip(-_FAR, _FAR)

    def read(self, density: Density, start: Start, actions: np.ndarray, unrolled: Arrays) -> Signs:
        joints, centroids = unrolled.get("joints"), unrolled["centroids"]
        if joints is not None:
            joints = _after(joints[..., :1, :] if start.state.joints is None else start.state.joints, joints)
        novelty = density.novelty(self.steps(actions, start.state.action, joints))
        held = unrolled["held"] if "held" in unrolled else np.zeros_like(centroids[..., 0])
        undecided = 4 * held * (1 - held)
        total = np.cumsum(novelty * (1 + self._settings.undecided_weight * undecided.max(-1)), -1)
        total[..., self._settings.window :] -= total[..., : -self._settings.window].copy()

        moves = _changes(centroids.reshape(*novelty.shape, -1), start.centroids.ravel()).reshape(centroids.shape)
        lengths, oddity = np.hypot(moves[..., 0], moves[..., 1]), np.sqrt(novelty)[..., None]
        is_robot = start.rows == self._robot_slot
        hidden = unrolled["slots"][..., 1:, 0] < self._visible_above
        each_step = (~is_robot, is_robot * oddity, is_robot * lengths * oddity, ~is_robot * lengths * oddity)
        growth = np.empty((*held.shape, 6), np.float32)
        for index, cause in enumerate((*each_step, undecided, hidden)):
            growth[..., index] = cause
        sums = growth.cumsum(-3)
        # Errors that keep their direction add up, and those that do not grow as the root.
        return Signs(np.maximum.accumulate(total, -1), np.concatenate([sums, np.sqrt(sums.clip(0))], -1))

    def _units(self, statistics: Statistics) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scale = statistics.scale
        pace = np.maximum(np.array(statistics.change_std, np.float32), self._settings.least_pace * scale)
        return np.array(statistics.mean, np.float32), scale, pace


def _after(first: np.ndarray, values: np.ndarray) -> np.ndarray:
    """[...,T,X] with `first` [X] before its first step."""
    joined = np.empty((*values.shape[:-2], 1 + values.shape[-2], values.shape[-1]), np.float32)
    joined[..., :1, :], joined[..., 1:, :] = first, values
    return joined


def _changes(values: np.ndarray, first: np.ndarray) -> np.ndarray:
    return values - _after(first, values)[..., :-1, :]
