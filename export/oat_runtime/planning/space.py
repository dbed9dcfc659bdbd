"""Random action sequences that move as the recordings do."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from oat_runtime.plan_settings import MotionSettings
from oat_runtime.planning.bounds import ActionBounds, step_changes
from oat_runtime.spec import ActionStatistics


class Contacts(NamedTuple):
    """The moments at which sequences first shifted the object that is to be moved."""

    actions: np.ndarray
    """[C,A]"""
    changes: np.ndarray
    """[C,A]: how the action had just changed."""
    helpfulness: np.ndarray
    """[C]: from -1 for a shift straight away from the goal to 1 for one towards it."""


class ActionSpace(ActionBounds):
    """The bounds, and ways to move within them."""

    def __init__(
        self,
        statistics: ActionStatistics,
        low: Any = None,
        high: Any = None,
        max_change: Any = None,
        settings: MotionSettings | None = None,
    ) -> None:
        super().__init__(statistics, low, high, max_change)
        self.settings = settings or MotionSettings()
        self.mean, self.std = np.array(statistics.mean, np.float32), np.array(statistics.std, np.float32)
        self.pace = np.maximum(np.array(statistics.change_std, np.float32), 1e-12)

    def wander(self, random: np.random.Generator, trunks: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Keep `trunks` [N,1+T,A], whose step 0 is the start, up to step `kept` [N]; then visit random waypoints.

        A waypoint is an action that the recordings could have reached a few steps later. Where actions are positions,
        that is nearby, and the sequence glides towards it. Where they are velocities it is anywhere in their range,
        and is reached at once and held. So neither kind has to be declared.
        """
        (count, length, width), settings = trunks.shape, self.settings
        reach = _log_uniform(random, settings.leg_steps, (count, 1))
        memory = np.exp(-0.5 * (reach * self.pace / np.maximum(self.std, 1e-12)) ** 2)
        turns = random.integers(kept[:, None] + 1, length + 1, (count, settings.legs - 1))
        turns = np.sort(turns, 1).clip(max=length - 1)
        paths = trunks
        for begin in (kept, *turns.T):
            here = paths[np.arange(count), begin]
            scatter = (
                settings.waypoint_spread * self.std * np.sqrt(1 - memory**2) * random.standard_normal((count, width))
            )
            offset = (self.mean + memory * (here - self.mean) + scatter).clip(self.low, self.high) - here
            # A discrete dimension jumps to a random level, or stays.
            for dimension, levels in self.levels.items():
                jump = random.choice(levels, count) - here[:, dimension]
                offset[:, dimension] = jump * (random.random(count) < settings.switch_chance)
            distance = np.sqrt(np.mean((self.continuous * offset / self.pace) ** 2, -1, keepdims=True))
            elapsed = np.arange(length) - begin[:, None]
            speed = random.uniform(settings.slowest, settings.fastest, (count, 1))
            progress = np.minimum(elapsed * speed / (distance + 1e-6), 1)
            moved = here[:, None] + np.where(self.continuous, progress[..., None], 1) * offset[:, None]
            paths = np.where(elapsed[..., None] > 0, moved, paths)
        return paths[:, 1:]

    def sweep(
        self, random: np.random.Generator, start: np.ndarray, contacts: Contacts, count: int, horizon: int
    ) -> np.ndarray:
        """Sequences [N,T,A] that go round to one side of the `contacts`, and then slowly through them.

        Few wandering sequences meet a distant object from behind. But those that meet it at all show where it is, and
        which way it goes shows from which side to push.
        """
        settings = self.settings
        unit = self.pace * np.sqrt(max(self.continuous.sum(), 1))
        centre = (contacts.actions[random.integers(len(contacts.actions), size=(count, 2))].mean(1) - start) / unit
        arrivals = _direction(contacts.changes * self.continuous / unit)
        ridge = settings.heading_ridge * np.eye(len(start))
        fitted = np.linalg.solve(arrivals.T @ arrivals + ridge, arrivals.T @ contacts.helpfulness)
        scatter = random.uniform(*settings.push_scatter, (count, 1)) * _direction(
            random.standard_normal(centre.shape) * self.continuous
        )
        heading = _direction(_direction(fitted) + scatter)
        stand_off = random.uniform(*settings.stand_off, (count, 1))
        behind = centre - stand_off * heading
        # The straight way there leads through the object if it is the far side, so that one bends sideways.
        along = np.sum(centre * heading, -1, keepdims=True)
        beside = centre + stand_off * (_direction(along * heading - centre) - settings.detour_lead * heading)
        beyond = centre + heading * _log_uniform(random, settings.push_length, (count, 1))
        corners = np.stack([np.zeros_like(centre), np.where(along < 0, beside, behind), behind, beyond], 1)
        legs = np.diff(np.clip(corners, (self.low - start) / unit, (self.high - start) / unit), axis=1)
        travel, push = (settings.cruising, settings.fastest), (settings.slowest, settings.cruising)
        slowest, fastest = np.transpose([travel, travel, push])
        speeds = random.uniform(slowest, fastest, (count, 3))
        durations = np.linalg.norm(legs, axis=-1)[:, None] / speeds[:, None] + 1e-6
        elapsed = np.arange(1, horizon + 1)[:, None] - (durations.cumsum(-1) - durations)
        return start + np.clip(elapsed / durations, 0, 1) @ legs * unit

    def jitter(self, random: np.random.Generator, count: int, horizon: int) -> np.ndarray:
        """Smooth noise [N,T,A] of about one step's change, each sequence with its own size."""
        steps, settings = np.arange(horizon), self.settings
        blur = np.exp(-0.5 * ((steps[:, None] - steps) / settings.jitter_steps) ** 2)
        noise = (
            blur / np.linalg.norm(blur, axis=1, keepdims=True) @ random.standard_normal((count, horizon, len(self.low)))
        )
        size = _log_uniform(random, settings.jitter_size, (count, 1, 1))
        return noise * size * self.pace * np.minimum((steps[:, None] + 1) / settings.jitter_onset, 1)

    def effort(self, actions: np.ndarray, start: np.ndarray) -> np.ndarray:
        """[N]: about 1 for moving as the recordings do, and far more for haste and jerks, which a model seldom saw."""
        changes = self.continuous * step_changes(actions, start) / self.pace
        speeds = np.sqrt(np.mean(changes**2, -1))
        jerks = np.sum(np.diff(changes, axis=1) ** 2, (1, 2)) / changes[0].size
        haste = np.maximum(speeds - self.settings.fastest, 0) ** 2
        return np.mean(speeds**2 + self.settings.haste_weight * haste, 1) + self.settings.jerk_weight * jerks


def _log_uniform(random: np.random.Generator, bounds: tuple[float, float], shape: tuple[int, ...]) -> np.ndarray:
    return np.exp(random.uniform(np.log(bounds[0]), np.log(bounds[1]), shape))


def _direction(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
