"""What the scenes' measures of doubt share."""

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.grasping.following import watch
from benchmarks.quality.figure import Figure
from oat_data import Episode
from oat_runtime import OatError, State, WorldModel

HORIZON, HOP = 30, 5


def remember(world: WorldModel, episode: Episode) -> list[State]:
    """The state after each frame."""
    states = []
    for step in range(len(episode.frames)):
        watch(world, episode, step, step + 1)
        states.append(world.state)
    return states


def auroc(scores: ArrayLike, wrong: ArrayLike) -> float | None:
    scores, wrong = np.asarray(scores), np.asarray(wrong)
    signs = np.sign(scores[wrong, None] - scores[~wrong])
    return float(signs.mean() + 1) / 2 if signs.size else None


def pixel_error(world: WorldModel, frame: np.ndarray) -> float:
    """Between the last frame and the model's picture of it."""
    return float(np.mean(np.square(world.decode(world.state.objects).frames / 255 - frame / 255)))


def finds(world: WorldModel, name: str, identity: int) -> bool:
    try:
        return world.find(name) == identity
    except OatError:
        return False


def radius_cases(world: WorldModel, states: list[State], actions: np.ndarray) -> np.ndarray:
    """[2,N]: the error and the radius of each imagined centroid whose object was then seen."""
    cases = []
    for first in range(1, len(actions), HOP):
        world.restore(states[first])
        future = world.imagine(actions[first : first + HORIZON])
        for step, state in enumerate(states[first + 1 : first + 1 + HORIZON]):
            seen = state.objects.visible & (state.objects.ids == future.ids[step])
            errors = np.linalg.norm(future.centroids[step] - state.objects.centroids, axis=-1)
            cases.append([errors[seen], future.radius[step, seen]])
    return np.concatenate(cases, 1)


def coverage(episodes: list[np.ndarray]) -> list[Figure]:
    errors, radii = np.concatenate(episodes, 1)
    share, count = float(np.mean(errors <= radii)), len(episodes)
    return [
        Figure("centroids of sound episodes inside the radius, at least", share, 0.85, count=count),
        Figure("and at most", share, 0.95, count=count, lower_is_better=True),
        Figure("the median radius, in camera pixels", float(np.median(radii)), count=count),
        Figure("one radius for all that holds as many", float(np.quantile(errors, share)), count=count),
    ]
