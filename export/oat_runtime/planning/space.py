"""The action sequences that a plan may use, and random ones among them that move as the recordings do."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np

from oat_runtime.actions import ActionRangeWarning, as_numbers
from oat_runtime.errors import OatError
from oat_runtime.plan_settings import MotionSettings
from oat_runtime.spec import ActionStatistics


class Contacts(NamedTuple):
    """The moments at which sequences first shifted the object that is to be moved."""

    actions: np.ndarray
    """[C,A]"""
    changes: np.ndarray
    """[C,A]: how the action had just changed."""
    helpfulness: np.ndarray
    """[C]: from -1 for a shift straight away from the goal to 1 for one towards it."""


class ActionSpace:
    """Bounds [A] on the actions and on their change in a step. Each is the recordings' unless it is given."""

    def __init__(
        self,
        statistics: ActionStatistics,
        low: Any = None,
        high: Any = None,
        max_change: Any = None,
        settings: MotionSettings | None = None,
    ) -> None:
        self.settings = settings or MotionSettings()
        self._given_range = tuple(
            _per_dimension(given, (endless,) * len(statistics.mean), name)
            for given, endless, name in ((low, -np.inf, "low"), (high, np.inf, "high"))
        )
        self._given_change = max_change is not None
        self.low = _per_dimension(low, statistics.low, "low")
        self.high = _per_dimension(high, statistics.high, "high")
        self.max_change = _per_dimension(max_change, statistics.change_limit, "max_change")
        if (self.low > self.high).any():
            raise OatError(f"low {self.low.tolist()} is above high {self.high.tolist()}")
        if (self.max_change < 0).any():
            raise OatError(f"max_change must not be negative, but is {self.max_change.tolist()}")
        self.mean, self.std = np.array(statistics.mean, np.float32), np.array(statistics.std, np.float32)
        self.pace = np.maximum(np.array(statistics.change_std, np.float32), 1e-12)
        self.levels = {}
        for dimension, recorded in enumerate(statistics.levels):
            values = np.sort(np.array(recorded, np.float32))
            allowed = values[(values >= self.low[dimension]) & (values <= self.high[dimension])]
            if allowed.size:
                self.levels[dimension] = allowed
            elif recorded:
                raise OatError(f"action dimension {dimension} only takes {recorded}, and the bounds exclude them all")
        self.continuous = np.array([dimension not in self.levels for dimension in range(len(self.low))])

    def check_reach(self, start: np.ndarray) -> None:
        """No plan can keep to both its bounds and `max_change` if the last action is over a step outside them."""
        gaps = np.abs(start.clip(*self._given_range) - start)
        for dimension, levels in self.levels.items():
            if gaps[dimension]:
                gaps[dimension] = np.abs(levels - start[dimension]).min()
        # Rounding may put a bound that is exactly one step away a little further.
        beyond = np.flatnonzero(gaps > self.max_change + 2 * np.spacing(np.abs(start) + gaps))
        if not beyond.size:
            return
        cause = f"in action dimension {beyond[0]}, low and high are further from the last action than max_change"
        if self._given_change:
            raise OatError(f"{cause}: {gaps[beyond[0]]:.4g} away; widen them, or raise max_change")
        warnings.warn(
            f"{cause} was in the recordings, so the plan begins with a jump", ActionRangeWarning, stacklevel=4
        )

    def constrain(self, actions: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Allowed sequences [N,T,A] near `actions`, to follow the action `start` [A].

        From outside the recordings' range, they come back into it as fast as `max_change` lets them.
        """
        reach = np.arange(1, actions.shape[1] + 1, dtype=np.float32)[:, None] * self.max_change
        origin = start.clip(self._given_range[0] - self.max_change, self._given_range[1] + self.max_change)
        low, high = np.minimum(self.low, origin + reach), np.maximum(self.high, origin - reach)
        allowed = _limit(actions, origin, self.max_change, low, high).clip(*self._given_range)
        for dimension, levels in self.levels.items():
            gaps = [np.max(levels[jump:] - levels[:-jump]) for jump in range(1, len(levels))]
            most = np.sum(np.array(gaps) <= self.max_change[dimension] * (1 + 1e-6))
            wanted = np.abs(actions[..., dimension, None] - levels).argmin(-1)
            first = np.abs(start[dimension] - levels).argmin()
            if not self.low[dimension] <= start[dimension] <= self.high[dimension]:
                wanted[:, 0] = first  # coming within the bounds is the first step's change
            allowed[..., dimension] = levels[_limit(wanted, first, most, 0, len(levels) - 1)]
        return allowed.astype(np.float32)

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
        changes = self.continuous * _changes(actions, start) / self.pace
        speeds = np.sqrt(np.mean(changes**2, -1))
        jerks = np.sum(np.diff(changes, axis=1) ** 2, (1, 2)) / changes[0].size
        haste = np.maximum(speeds - self.settings.fastest, 0) ** 2
        return np.mean(speeds**2 + self.settings.haste_weight * haste, 1) + self.settings.jerk_weight * jerks


def _log_uniform(random: np.random.Generator, bounds: tuple[float, float], shape: tuple[int, ...]) -> np.ndarray:
    return np.exp(random.uniform(np.log(bounds[0]), np.log(bounds[1]), shape))


def _direction(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def _changes(values: np.ndarray, start: Any) -> np.ndarray:
    return np.diff(values, axis=1, prepend=np.broadcast_to(start, values[:, :1].shape))


def _limit(values: np.ndarray, start: Any, most: Any, low: Any, high: Any) -> np.ndarray:
    """Clipping to the range never widens a step, so it can come second and both limits hold."""
    return (start + _changes(values, start).clip(-most, most).cumsum(1)).clip(low, high)


def _per_dimension(given: Any, recorded: tuple[float, ...], name: str) -> np.ndarray:
    values = as_numbers(recorded if given is None else given, name)
    if values.shape not in ((), (len(recorded),)) or np.isnan(values).any():
        raise OatError(f"{name} must be one number, or one for each of the {len(recorded)} action dimensions: {given}")
    return np.broadcast_to(values, len(recorded))
