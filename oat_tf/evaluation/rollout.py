"""Runs a world model over one window, through the calls that a robot makes."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oat_data.episode import Episode
from oat_runtime import Objects, WorldModel


@dataclasses.dataclass(frozen=True, eq=False)
class Rollout:
    """What the model made of a window of T frames: it saw the first S and imagined the other U.

    Labels here are identities, an object's id plus one, so a slot that passes to a new object changes its label.

    Attributes:
        observed: [T,H,W], the attention's labels when the model is shown every frame.
        reconstructed: uint8 [T,H,W,3], decoded from those observations.
        predicted: uint8 [U,H,W,3], imagined from the first S frames and the actions alone.
        imagined: [U,H,W], the decoded labels of the predictions.
        centroids: where each identity is predicted to be at the last step, as x, y in model pixels.
        shuffled: uint8 [U,H,W,3], imagined with another window's actions, or None.
        followed: for each frame, where each identity is when the model is shown every frame.
    """

    window: Episode
    seen: int
    observed: np.ndarray
    reconstructed: np.ndarray
    predicted: np.ndarray
    imagined: np.ndarray
    centroids: dict[int, np.ndarray]
    shuffled: np.ndarray | None
    followed: Sequence[dict[int, np.ndarray]] = ()

    @property
    def frames(self) -> np.ndarray:
        """[T,H,W,3]: the reconstructions of the seen frames, then the predictions."""
        return np.concatenate([self.reconstructed[: self.seen], self.predicted])

    @property
    def labels(self) -> np.ndarray:
        """[T,H,W]: the labels of the seen frames, then those of the predictions."""
        return np.concatenate([self.observed[: self.seen], self.imagined])


Roll = Callable[[Episode, int, np.ndarray | None], Rollout]
"""`roll_out`, with its model filled in."""


def roll_out(world: WorldModel, window: Episode, seen: int, other_actions: np.ndarray | None = None) -> Rollout:
    """Resets `world`. The future is imagined before any of its frames is shown."""
    sights = [show(world, window, t) for t in range(seen)]
    future = world.imagine(window.actions[seen - 1 :])
    picture = world.decode(future)
    shuffled = None if other_actions is None else world.decode(world.imagine(other_actions[seen - 1 :])).frames
    ids = sights[-1].ids
    sights += [show(world, window, t) for t in range(seen, len(window.frames))]

    def by_identity(ids: np.ndarray, centroids: np.ndarray) -> dict[int, np.ndarray]:
        points = world.spec.geometry.to_model(centroids)
        return {int(identity) + 1: point for identity, point in zip(ids, points, strict=True) if identity >= 0}

    return Rollout(
        window,
        seen,
        observed=np.stack([identities(sight.labels, sight.ids) for sight in sights]),
        reconstructed=np.stack([world.decode(sight).frames for sight in sights]),
        predicted=picture.frames,
        imagined=identities(picture.labels, ids),
        centroids=by_identity(ids, future.centroids[-1]),
        shuffled=shuffled,
        followed=[by_identity(sight.ids, sight.centroids) for sight in sights],
    )


def show(world: WorldModel, episode: Episode, t: int) -> Objects:
    """Lets `world` observe every stream of the episode at step `t`. Step 0 resets it."""
    if t == 0:
        world.reset()
    frame: Any = episode.frames[t]
    if len(episode.cameras) > 1 and world.spec.camera_names[0] in episode.cameras:
        frame = {name: frames[t] for name, frames in episode.cameras.items()}
    others = {} if episode.joints is None else {"joints": episode.joints[t]}
    return world.observe(frame, episode.actions[t - 1] if t else None, **others)


def identities(labels: np.ndarray | None, ids: np.ndarray) -> np.ndarray:
    """Labels by slot as labels by identity, given the slots' `ids` [M]."""
    assert labels is not None, "only a dropped frame has no labels"
    return np.concatenate([[0], ids + 1]).astype(np.int32)[labels]
