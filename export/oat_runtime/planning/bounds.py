"""The action sequences that a plan may use."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from oat_runtime.actions import ActionRangeWarning, as_numbers
from oat_runtime.errors import OatError
from oat_runtime.spec import ActionStatistics


class ActionBounds:
    """Bounds [A] on the actions and on their change in a step. Each is the recordings' unless it is given."""

    def __init__(self, statistics: ActionStatistics, low: Any = None, high: Any = None, max_change: Any = None) -> None:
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
            f"{cause} was in the recordings, so the plan begins with a jump", ActionRangeWarning, stacklevel=5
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


def step_changes(values: np.ndarray, start: Any) -> np.ndarray:
    return np.diff(values, axis=1, prepend=np.broadcast_to(start, values[:, :1].shape))


def _limit(values: np.ndarray, start: Any, most: Any, low: Any, high: Any) -> np.ndarray:
    """Clipping to the range never widens a step, so it can come second and both limits hold."""
    return (start + step_changes(values, start).clip(-most, most).cumsum(1)).clip(low, high)


def _per_dimension(given: Any, recorded: tuple[float, ...], name: str) -> np.ndarray:
    values = as_numbers(recorded if given is None else given, name)
    if values.shape not in ((), (len(recorded),)) or np.isnan(values).any():
        raise OatError(f"{name} must be one number, or one for each of the {len(recorded)} action dimensions: {given}")
    return np.broadcast_to(values, len(recorded))
