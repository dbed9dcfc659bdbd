"""What the planner learns of a scene by asking the model, so that it needs no knowledge of the robot."""

from __future__ import annotations

import numpy as np

from oat_runtime.imagination import Imagination
from oat_runtime.planning.space import ActionSpace

PROBE_STEPS, REST_STEPS = 8, 4
# A slot is driven if it moves this share of the most responsive slot's distance, and at least this many model pixels.
DRIVEN_SHARE, DRIVEN_PIXELS = 0.4, 0.25
# The mean difference in RGB, from 0 to 1, within which a slot that moves less, or is hidden, is a piece of that one.
SAME_COLOUR = 0.1


def driven_rows(imagination: Imagination, space: ActionSpace, start: np.ndarray) -> np.ndarray:
    """bool [R]: the objects that the actions move directly, such as an arm's parts.

    Each action dimension is nudged both ways. The arm follows both nudges, in opposite directions. An object that it
    touches does not, at least in the second half of the nudge, which is all that counts.
    """
    width = len(start)
    nudges = np.concatenate([np.eye(width), -np.eye(width)]) * space.pace * space.continuous
    ramps = nudges[:, None] * np.arange(1, PROBE_STEPS + 1)[:, None]
    paths = imagination.unroll((start + ramps).astype(np.float32))[1]
    moved = paths[:, -1] - paths[:, PROBE_STEPS // 2 - 1]
    response = np.sqrt(np.maximum(-np.sum(moved[:width] * moved[width:], -1), 0)).max(0)
    visible, colours = imagination.state.objects.visible[imagination.rows], imagination.state.colours[imagination.rows]
    # The model may think that an object behind the hand goes along with it.
    response *= visible | (response == response.max())
    driven = response > max(DRIVEN_SHARE * response.max(), DRIVEN_PIXELS)
    alike = driven.any() & (np.abs(colours - colours[response.argmax()]).mean(-1) < SAME_COLOUR)
    return driven | (alike & ((response > DRIVEN_PIXELS) | ~visible))


def resting_action(imagination: Imagination, space: ActionSpace) -> np.ndarray:
    """The action [A] that holds the scene still. It stands in for the last action on the first frame.

    Stillness alone is no guide, since a model may predict no motion for a leap that it never saw. So this is the action
    from which two opposite nudges move the arm most, and equally far either way.
    """
    random = np.random.default_rng(0)
    ramp = np.arange(REST_STEPS, dtype=np.float32)[:, None] * space.pace * space.continuous
    best = space.mean[None]
    for count, spread in ((320, 1.5), (96, 0.25), (48, 0.1), (32, 0.04)):
        scatter = spread * space.std * random.standard_normal((count, len(space.mean)))
        tried = np.concatenate([best, best[np.arange(count) % len(best)] + scatter]).astype(np.float32)
        tried = tried.clip(space.low, space.high)
        paths = imagination.unroll(np.concatenate([tried[:, None] + ramp, tried[:, None] - ramp]))[1]
        one, other = np.split(paths - imagination.centroids, 2)
        drift = np.linalg.norm(one + other, axis=-1).mean(1).sum(-1)
        response = np.linalg.norm(one - other, axis=-1)[:, -1].max(-1)
        best = tried[np.argsort((drift + 1) / (response + 1e-3))[: count // 20]]
    return best[0]
