"""Runs a world model over one window, through the calls that a robot makes."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from oat_data.episode import Episode
from oat_runtime.errors import OatError
from oat_runtime.spec import Spec

if TYPE_CHECKING:
    from oat_runtime import WorldModel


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
    """

    window: Episode
    seen: int
    observed: np.ndarray
    reconstructed: np.ndarray
    predicted: np.ndarray
    imagined: np.ndarray
    centroids: dict[int, np.ndarray]
    shuffled: np.ndarray | None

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
    world.reset()
    actions = [None, *window.actions]
    sights = [world.observe(window.frames[t], actions[t]) for t in range(seen)]
    future = world.imagine(window.actions[seen - 1 :])
    picture = world.decode(future)
    shuffled = None if other_actions is None else world.decode(world.imagine(other_actions[seen - 1 :])).frames
    ids = sights[-1].ids
    sights += [world.observe(window.frames[t], actions[t]) for t in range(seen, len(actions))]
    centroids = world.spec.geometry.to_model(future.centroids[-1])
    return Rollout(
        window,
        seen,
        observed=np.stack([identities(sight.labels, sight.ids) for sight in sights]),
        reconstructed=np.stack([world.decode(sight).frames for sight in sights]),
        predicted=picture.frames,
        imagined=identities(picture.labels, ids),
        centroids={int(identity) + 1: point for identity, point in zip(ids, centroids, strict=True) if identity >= 0},
        shuffled=shuffled,
    )


def identities(labels: np.ndarray | None, ids: np.ndarray) -> np.ndarray:
    """Labels by slot as labels by identity, given the slots' `ids` [M]."""
    assert labels is not None, "only a dropped frame has no labels"
    return np.concatenate([[0], ids + 1]).astype(np.int32)[labels]


def check_fit(model: Spec, data: Spec) -> None:
    """Refuses a data set whose frames, actions or steps mean something else than the model's."""
    if model.size != data.size:
        ours, theirs = ("x".join(map(str, spec.size)) for spec in (model, data))
        raise OatError(f"the model takes {ours} frames but the data set's are {theirs}; convert it with --size {ours}")
    if model.action_width != data.action_width:
        raise OatError(
            f"the model takes actions of width {model.action_width} but the data set's have width "
            f"{data.action_width}; use a model trained on this robot's actions"
        )
    if model.step_seconds and data.step_seconds:
        if not math.isclose(model.step_seconds, data.step_seconds, rel_tol=0.1):
            raise OatError(
                f"the model's step lasts {model.step_seconds:.3g} s but the data set's lasts "
                f"{data.step_seconds:.3g} s; convert it with a --stride that makes them equal"
            )
    elif model.stride != data.stride:
        raise OatError(
            f"the model's stride is {model.stride} but the data set's is {data.stride}; "
            f"convert it with --stride {model.stride}"
        )
