"""Whether the robot is one slot. It needs no labels, since the first thing to move in an episode is the robot."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from oat_data.episode import Episode
from oat_runtime import Objects, WorldModel
from oat_tf.evaluation.motion import Shift
from oat_tf.evaluation.rollout import identities, show

MOST_EPISODES, MOST_FRAMES = 20, 60


def robot_identity(world: WorldModel, objects: Objects) -> int | None:
    """That of the robot's slot, if the model keeps one. It is 0, the background's, while the slot is free."""
    slot = getattr(getattr(world, "description", None), "robot_slot", None)
    return None if slot is None else int(objects.ids[slot]) + 1


def one_slot(world: WorldModel, episodes: Iterable[Episode]) -> dict[str, Any]:
    """The median share of an episode's first motion that is the robot's slot's, or else the busiest slot's."""
    found = (_share(world, episode) for episode in itertools.islice(episodes, MOST_EPISODES))
    shares = [share for share in found if share is not None]
    return {"share": np.median(shares) if shares else None, "cases": len(shares)}


def _share(world: WorldModel, episode: Episode) -> float | None:
    first = show(world, episode, 0)
    start = identities(first.labels, first.ids)
    for t in range(1, min(len(episode.frames), MOST_FRAMES)):
        objects = show(world, episode, t)
        shift = Shift.between(episode.frames[[0, t]], np.stack([start, identities(objects.labels, objects.ids)]), 1)
        if shift.is_clear:
            robot = robot_identity(world, objects)
            owned = shift.pixels.max() if robot is None else shift.pixels[robot : robot + 1].sum()
            return float(owned / shift.total)
    return None
