"""What the planner learns of a scene by asking the model, so that it needs no knowledge of the robot."""

from __future__ import annotations

import numpy as np

from oat_runtime.imagination import Imagination
from oat_runtime.planning.space import ActionSpace

PROBE_STEPS = 3
# A slot is driven if it moves this share of the most responsive slot's distance, and at least this many model pixels.
DRIVEN_SHARE, DRIVEN_PIXELS = 0.3, 0.25


def driven_rows(imagination: Imagination, space: ActionSpace, start: np.ndarray) -> np.ndarray:
    """bool [R]: the objects that the actions move directly, such as an arm's parts.

    Each action dimension is nudged both ways. The arm follows both nudges; an object that it touches, only one.
    """
    width = len(start)
    nudges = np.concatenate([np.eye(width), -np.eye(width), np.zeros((1, width))]) * space.pace * space.continuous
    ramps = nudges[:, None] * np.arange(1, PROBE_STEPS + 1)[:, None]
    ends = imagination.unroll((start + ramps).astype(np.float32))[1][:, -1]
    moved = np.linalg.norm(ends[:-1] - ends[-1], axis=-1)
    response = np.minimum(moved[:width], moved[width:]).max(0)
    return response > max(DRIVEN_SHARE * response.max(initial=0), DRIVEN_PIXELS)


def resting_action(imagination: Imagination, space: ActionSpace) -> np.ndarray:
    """The action [A] that moves the scene least. It stands in for the last action on the first frame."""
    random = np.random.default_rng(0)
    centre, spread = space.mean, 1.5 * space.std
    for _ in range(5):
        tried = (centre + spread * random.standard_normal((64, len(centre)))).astype(np.float32)
        tried[0] = centre
        tried = tried.clip(space.low, space.high)
        centroids = imagination.unroll(np.repeat(tried[:, None], 2, 1))[1]
        order = np.linalg.norm(centroids - imagination.centroids, axis=-1).sum((1, 2)).argsort()
        centre, spread = tried[order[0]], tried[order[:8]].std(0)
    return centre
