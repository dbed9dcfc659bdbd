"""What the planner learns of a scene by asking the model, so that it needs no knowledge of the robot."""

from __future__ import annotations

import numpy as np

from oat_runtime.imagination import Imagination
from oat_runtime.planning.space import ActionSpace
from oat_runtime.results import FREE


def driven_ids(imagination: Imagination) -> list[int]:
    """Those of the `driven_rows`, and of what the robot holds."""
    state, space = imagination.state, ActionSpace(imagination.description.spec.actions)
    driven = imagination.is_robot
    if not driven.any():
        start = resting_action(imagination, space) if state.action is None else state.action
        driven = driven_rows(imagination, space, start)
    ids = state.objects.ids[imagination.rows]
    return ids[(driven | state.objects.held[imagination.rows]) & (ids != FREE)].tolist()


def driven_rows(imagination: Imagination, space: ActionSpace, start: np.ndarray) -> np.ndarray:
    """bool [R]: the objects that the actions move directly, such as an arm's parts.

    Unless the model keeps a slot for the robot, each action dimension is nudged both ways. The arm follows both nudges,
    in opposite directions. An object that it touches does not, at least in the second half, which is all that counts.
    """
    if imagination.is_robot.any():
        return imagination.is_robot
    settings = imagination.description.settings.probes
    least = settings.driven_cells * imagination.description.cell
    width = len(start)
    nudges = np.concatenate([np.eye(width), -np.eye(width)]) * space.pace * space.continuous
    ramps = nudges[:, None] * np.arange(1, settings.steps + 1)[:, None]
    paths = imagination.unroll((start + ramps).astype(np.float32))["centroids"]
    moved = paths[:, -1] - paths[:, settings.steps // 2 - 1]
    response = np.sqrt(np.maximum(-np.sum(moved[:width] * moved[width:], -1), 0)).max(0)
    visible, colours = imagination.state.objects.visible[imagination.rows], imagination.state.colours[imagination.rows]
    # The model may think that an object behind the hand goes along with it.
    response *= visible | (response == response.max())
    driven = response > max(settings.driven_share * response.max(), least)
    alike = driven.any() & (np.abs(colours - colours[response.argmax()]).mean(-1) < settings.same_colour)
    return driven | (alike & ((response > least) | ~visible))


def resting_action(imagination: Imagination, space: ActionSpace) -> np.ndarray:
    """The action [A] that holds the scene still. It stands in for the last action on the first frame.

    Stillness alone is no guide, since a model may predict no motion for a leap that it never saw. So this is the action
    from which two opposite nudges move the arm most, and equally far either way.
    """
    random, settings = np.random.default_rng(0), imagination.description.settings.probes
    slack = settings.rest_drift_cells * imagination.description.cell
    ramp = np.arange(settings.rest_steps, dtype=np.float32)[:, None] * space.pace * space.continuous
    best = space.mean[None]
    for count, spread in settings.rest_rounds:
        scatter = spread * space.std * random.standard_normal((count, len(space.mean)))
        tried = np.concatenate([best, best[np.arange(count) % len(best)] + scatter]).astype(np.float32)
        tried = tried.clip(space.low, space.high)
        paths = imagination.unroll(np.concatenate([tried[:, None] + ramp, tried[:, None] - ramp]))["centroids"]
        one, other = np.split(paths - imagination.centroids, 2)
        drift = np.linalg.norm(one + other, axis=-1).mean(1).sum(-1)
        response = np.linalg.norm(one - other, axis=-1)[:, -1].max(-1)
        best = tried[np.argsort((drift + slack) / (response + 1e-3))[: max(1, int(count * settings.rest_kept_share))]]
    return best[0]
