"""What speaks against carrying a plan out. It cannot tell whether the model's prediction is true."""

from __future__ import annotations

import numpy as np

from oat_runtime.bundle import Description


def out_of_range(description: Description, start: np.ndarray, actions: np.ndarray) -> str | None:
    """Whether `actions` [T,A] leave the recordings' range, or would jump into it from the last action `start` [A]."""
    spec = description.spec
    low, high, slack = spec.actions.low, spec.actions.high, description.settings.trust.range_slack * spec.actions.scale
    for what, values, allowed in (
        ("the robot is", start[None], slack + spec.actions.change_limit),
        ("the plan goes", actions, slack),
    ):
        outside = np.flatnonzero((np.abs(values - values.clip(low, high)) > allowed).any(0))
        if outside.size:
            name = spec.action_names[outside[0]] if spec.action_names else f"action dimension {outside[0]}"
            return f"{what} outside the recordings' range in {name}"
    return None


def doubtful(description: Description, doubt: np.ndarray | None) -> str | None:
    """Whether the `doubt` [T] gets too high. A model that was never calibrated has none to tell."""
    if doubt is None or doubt[-1] <= description.settings.trust.most_doubt:
        return None
    return f"the recordings do not cover it: its doubt is {doubt[-1]:.2f}"


def no_progress(description: Description, now: float, end: float) -> str | None:
    """Whether a plan that takes the distance to the goal from `now` to `end`, in model pixels, is of no use."""
    trust = description.settings.trust
    if end <= max(now - trust.progress_cells * description.cell, trust.arrived_cells * description.cell):
        return None
    return f"it gets no nearer its goal, from {now:.1f} to {end:.1f} model pixels"
