"""Takes a whole episode through a world model."""

import numpy as np

from oat_data import Episode
from oat_runtime import Future, Objects, WorldModel
from oat_runtime.episodes import as_observations, part


def watch(world: WorldModel, episode: Episode, start: int, stop: int) -> list[Objects]:
    """Observes these frames. From frame 0, it resets first."""
    if start == 0:
        world.reset()
    observations = as_observations(world.spec, episode.observations)
    actions, moments = [None, *episode.actions], {t: part(observations, t) for t in range(start, stop)}
    return [world.observe(moment.cameras, actions[t], joints=moment.joints) for t, moment in moments.items()]


def follow(world: WorldModel, episode: Episode, seen: int) -> tuple[list[Objects], Future]:
    """What it made of every frame, and all that it imagined after the first `seen`."""
    sights = watch(world, episode, 0, seen)
    future = world.imagine(episode.actions[seen - 1 :])
    return sights + watch(world, episode, seen, len(episode.frames)), future


def object_near(world: WorldModel, sight: Objects, point: np.ndarray) -> int | None:
    """The id of the visible object, other than the robot, that is nearest to a camera pixel."""
    candidates = sight.visible & (np.arange(len(sight.ids)) != world.description.robot_slot)
    distances = np.linalg.norm(sight.centroids[candidates] - point, axis=-1)
    return int(sight.ids[candidates][distances.argmin()]) if candidates.any() else None
