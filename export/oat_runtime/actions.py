"""Checks on the actions that a user passes in."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from oat_runtime.errors import OatError
from oat_runtime.settings import StreamSettings
from oat_runtime.spec import Spec


class ActionRangeWarning(UserWarning):
    """An action lies so far outside the recordings that the prediction is a guess."""


class ActionChecker:
    """Refuses malformed actions and warns of unfamiliar ones."""

    def __init__(self, spec: Spec, settings: StreamSettings | None = None) -> None:
        self._spec, settings = spec, settings or StreamSettings()
        low, high = np.array(spec.actions.low), np.array(spec.actions.high)
        # The range of an idle joint says only where it was left in a few episodes, and the next may leave it elsewhere.
        pace = np.array(spec.actions.change_std) / np.maximum(high - low, spec.actions.scale)
        share = np.where(pace < settings.idle_pace * pace.max(), settings.idle_margin, settings.action_margin)
        margin = np.maximum(share * (high - low), spec.actions.scale)
        self._floor, self._ceiling = low - margin, high + margin

    def __call__(self, actions: Any, *layouts: str) -> np.ndarray:
        """As `well_formed`, with a warning if the actions are far outside the recordings."""
        values = self.well_formed(actions, *layouts)
        unfamiliar = (values < self._floor) | (values > self._ceiling)
        if unfamiliar.any():
            self._warn(int(np.nonzero(unfamiliar)[-1][0]))
        return values

    def well_formed(self, actions: Any, *layouts: str) -> np.ndarray:
        """A float32 copy of `actions`, whose axes must be one of `layouts`, such as "A" or "NTA"."""
        width = self._spec.action_width
        values = as_numbers(actions, "an action")
        if values.ndim not in map(len, layouts):
            shapes = " or ".join(f"[{','.join(layout)}]" for layout in layouts)
            raise OatError(f"expected actions of shape {shapes} with A = {width}, not {values.shape}")
        if values.shape[-1] != width:
            names = f" ({', '.join(self._spec.action_names)})" if self._spec.action_names else ""
            raise OatError(f"an action has width {values.shape[-1]}, but the model was trained on width {width}{names}")
        if not values.size:
            raise OatError(f"actions of shape {values.shape} are empty: give at least one")
        if not np.isfinite(values).all():
            raise OatError("an action holds NaN or infinity")
        return values

    def _warn(self, dimension: int) -> None:
        # Python remembers each distinct text, so the value stays out of it: a long run would warn, and grow, forever.
        name = f" ({self._spec.action_names[dimension]})" if self._spec.action_names else ""
        low, high = self._spec.actions.low[dimension], self._spec.actions.high[dimension]
        warnings.warn(
            f"action dimension {dimension}{name} is far outside its training range of {low:.4g} to {high:.4g}; "
            "check its units and the order of the dimensions",
            ActionRangeWarning,
            stacklevel=4,
        )


def as_numbers(values: Any, what: str) -> np.ndarray:
    """A float32 copy of real numbers. NumPy alone would also take text, None and complex numbers."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise OatError(f"{what} must be a regular array of numbers: {error}") from None
    if array.dtype.kind not in "fiub":
        raise OatError(f"{what} must hold real numbers, not {array.dtype}")
    return array.astype(np.float32)
