"""A goal as a cost on imagined slots. R counts the occupied memory slots, and distances are in model pixels."""

from __future__ import annotations

from typing import Any, Iterable, Mapping

import numpy as np

from oat_runtime.actions import as_numbers
from oat_runtime.assignment import assign
from oat_runtime.errors import OatError
from oat_runtime.imagination import Imagination
from oat_runtime.results import State

# The mean difference in RGB, from 0 to 1, past which two things are not the same object.
OTHER_COLOUR = 0.2
# The arm's pose in a goal frame counts for little, or the cheapest plan would be to go there and leave the objects.
DRIVEN_WEIGHT = 0.05
# What the goal frame shows in fewer pixels than this counts for less: it may be a sliver of something mostly hidden.
WHOLE_PIXELS = 16
# Against a pixel of the centroid's distance, for a pixel's worth of the rest of the pose.
SHAPE_WEIGHT = 0.8
# A compact object looks much the same however it is turned, so its shape mostly tells how much of it the hand hides.
# It keeps this share of the weight. An outline whose inertia is `SPRAWLING` times a disc's of its area gets all of it.
COMPACT_SHARE, SPRAWLING = 0.15, 1.7
# Pixels for an object of the goal that ends hidden. Its place is then only a belief, so a plan should uncover it.
HIDDEN_PIXELS = 2.0
LATENESS = 1.5  # a step's weight is its number to this power
# For the mean square of the pixels that the objects move in a step. A model predicts a gentle push best.
SHOVE_WEIGHT = 0.6
# Shifting the object that is most out of place by this many pixels earns this share of its distance. That draws the
# arm to it even when the horizon is too short for a useful push.
TOUCH_PIXELS, TOUCH_BONUS = 1.5, 0.1


def match(now: State, goal: State, feature_weights: np.ndarray, size: int) -> dict[int, int]:
    """For each memory slot that the goal frame shows, its slot in `goal`.

    The model's own alignment expects an object near its predicted place, which is just what a goal is not. So this
    goes by colour first, and by pose among objects of one colour.
    """
    colour = np.abs(now.colours[:, None] - goal.colours).mean(-1) / OTHER_COLOUR
    pose = np.abs(now.objects.slots[:, None] - goal.objects.slots) @ feature_weights
    # With the root, one object that moves far is likelier than two that move half as far.
    misfit = colour + 0.5 * np.sqrt(pose / size) + 0.6 * ~now.objects.visible[:, None]
    possible = (now.objects.ids >= 0)[:, None] & goal.objects.visible & (colour < 1)
    scores = np.where(possible, np.maximum(2 - misfit, 1e-3), 0)
    pairs = assign(scores, goal.objects.visible) * possible
    return {int(slot): int(other) for slot, other in zip(*np.nonzero(pairs))}


def shape_weight(mask: np.ndarray) -> float:
    """How much the pose of an object with this mask [H,W] counts, beside its place."""
    pixels = np.argwhere(mask)
    inertia = 2 * np.pi * pixels.var(0).sum() / len(pixels) if len(pixels) else 1
    return SHAPE_WEIGHT * float(np.clip((inertia - 1) / (SPRAWLING - 1), COMPACT_SHARE, 1))


class Goal:
    """Where the objects should be, from a goal frame, from pixel targets, or from both."""

    def __init__(
        self,
        imagination: Imagination,
        driven: np.ndarray,
        picture: State | None,
        targets: Mapping[int, Any],
        ignore: Iterable[int],
    ) -> None:
        description, state = imagination.description, imagination.state
        geometry, ids = description.spec.geometry, state.objects.ids[imagination.rows]
        self._feature_weights = np.array(description.feature_weights, np.float32)
        self._poses, self._places = np.zeros_like(imagination.slots), imagination.centroids.copy()
        self._pose_weights, self._place_weights = np.zeros((2, len(ids)), np.float32)

        ignored = _known_ids(ignore, state)
        pairs = match(state, picture, self._feature_weights, max(geometry.size)) if picture else {}
        for row, slot in enumerate(imagination.rows.tolist()):
            if picture and slot in pairs and ids[row] not in ignored:
                self._poses[row] = picture.objects.slots[pairs[slot]]
                self._places[row] = geometry.to_model(picture.objects.centroids[pairs[slot]])
                mask = np.asarray(picture.objects.labels == 1 + pairs[slot])
                self._pose_weights[row] = shape_weight(mask)
                self._place_weights[row] = DRIVEN_WEIGHT if driven[row] else np.clip(mask.sum() / WHOLE_PIXELS, 0.1, 1)
        if picture and not self._place_weights.any():
            raise OatError(
                "the goal frame shows none of the tracked objects, or only ignored ones; "
                "take it with the same camera and colour order"
            )
        # If all that the frame shows is driven, such as an object in the hand, then that is the goal.
        if picture:
            self._place_weights /= self._place_weights.max()
        for identity, pixel in targets.items():
            if identity not in ids.tolist() or identity in ignored:
                raise OatError(f"the target's id {identity!r} is ignored or not tracked; the ids are {ids.tolist()}")
            row = ids.tolist().index(identity)
            self._places[row] = geometry.to_model(_pixel(pixel, geometry.camera_size))
            self._pose_weights[row], self._place_weights[row] = 0, 1
        errors = self._errors(imagination.slots, imagination.centroids)
        self._distance_now = np.linalg.norm(errors)
        self._waiting, self._bonus = errors.argmax(), TOUCH_BONUS * errors.max()
        # A hidden slot that the goal does not name may be a stale sliver, which the model drags along with the arm.
        real = state.objects.visible[imagination.rows] | (self._place_weights > 0)
        self._passive, self._now = real & ~driven, imagination.centroids

    def __call__(self, slots: np.ndarray, centroids: np.ndarray) -> np.ndarray:
        """The cost [N] of unrolls [N,T,R,...]. Later steps count more, but all count, so that no plan dawdles."""
        weights = np.arange(1, slots.shape[1] + 1, dtype=np.float32) ** LATENESS
        moves = np.diff(centroids - self._now, axis=1, prepend=np.float32(0))[:, :, self._passive]
        distances = self.distance(slots, centroids)
        # Getting behind an object means hiding things for a while, so a setback that a plan makes good costs nothing.
        distances = np.clip(distances, distances[:, -1:], np.maximum(distances[:, -1:], self._distance_now))
        return (
            distances @ (weights / weights.sum())
            + SHOVE_WEIGHT * np.sum(moves**2, (2, 3)).mean(1)
            - self._bonus * self.touches(centroids).any(1)
        )

    def distance(self, slots: np.ndarray, centroids: np.ndarray) -> np.ndarray:
        """[...]: how far the objects' slots [...,R,F] and centroids [...,R,2] are from the goal, in all.

        It is the root of a sum of squares, so that brushing an object aside is a small price for moving a distant one.
        """
        return np.linalg.norm(self._errors(slots, centroids), axis=-1)

    def touches(self, centroids: np.ndarray) -> np.ndarray:
        """bool [N,T]: the step at which each unroll [N,T,R,2] first shifts the object that is most out of place."""
        shifted = np.linalg.norm(centroids[:, :, self._waiting] - self._now[self._waiting], axis=-1) > TOUCH_PIXELS
        return shifted & (shifted.cumsum(1) == 1)

    def helpfulness(self, centroids: np.ndarray) -> np.ndarray:
        """[C]: the cosine between that object's shift in centroids [C,R,2] and its way to the goal."""
        shift, way = (
            place - self._now[self._waiting] for place in (centroids[:, self._waiting], self._places[self._waiting])
        )
        return shift @ way / (np.linalg.norm(shift, axis=-1) * np.linalg.norm(way) + 1e-9)

    def _errors(self, slots: np.ndarray, centroids: np.ndarray) -> np.ndarray:
        used, offsets = np.flatnonzero(self._feature_weights), centroids - self._places
        pose = np.abs(slots[..., used] - self._poses[:, used]) @ self._feature_weights[used]
        shape = np.maximum(pose - np.abs(offsets).sum(-1), 0)
        hidden = HIDDEN_PIXELS * (slots[..., 0] < 0.5)
        return self._place_weights * (np.linalg.norm(offsets, axis=-1) + self._pose_weights * shape + hidden)


def _known_ids(ignore: Iterable[int], state: State) -> set[int]:
    """An id whose object has since lost its slot is fine, so that a running loop does not stop for it."""
    ids = np.atleast_1d(ignore).tolist() if np.isscalar(ignore) else list(ignore)
    for identity in ids:
        if identity not in range(state.next_id):
            raise OatError(f"cannot ignore {identity!r}: no object has had that id (see objects.ids, or overlay)")
    return set(ids)


def _pixel(pixel: Any, camera_size: tuple[int, int]) -> np.ndarray:
    point = as_numbers(pixel, "a target")
    height, width = camera_size
    if point.shape != (2,) or not (-0.5 <= point[0] <= width and -0.5 <= point[1] <= height):
        raise OatError(f"a target is x, y inside the camera's frame, {width} wide and {height} high, not {pixel}")
    return point
