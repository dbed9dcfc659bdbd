"""A goal as a cost on imagined slots. R counts the occupied memory slots, and distances are in model pixels."""

from __future__ import annotations

from typing import Any, Iterable, Mapping

import numpy as np

from oat_runtime.actions import as_numbers
from oat_runtime.assignment import assign
from oat_runtime.bundle import Description
from oat_runtime.errors import OatError
from oat_runtime.imagination import Imagination
from oat_runtime.plan_settings import GoalSettings
from oat_runtime.results import State


def match(description: Description, now: State, goal: State) -> dict[int, int]:
    """For each memory slot that the goal frame shows, its slot in `goal`.

    The model's own alignment expects an object near its predicted place, which is just what a goal is not. So this
    goes by colour first, and by pose among objects of one colour. A robot with a slot of its own is itself.
    """
    settings, robot = description.settings.goal, description.robot_slot
    feature_weights, size = np.array(description.feature_weights, np.float32), max(description.spec.size)
    colour = np.abs(now.colours[:, None] - goal.colours).mean(-1) / settings.other_colour
    pose = np.abs(now.objects.slots[:, None] - goal.objects.slots) @ feature_weights
    # With the root, one object that moves far is likelier than two that move half as far.
    misfit = colour + settings.pose_misfit * np.sqrt(pose / size)
    misfit = misfit + settings.hidden_misfit * ~now.objects.visible[:, None]
    possible = (now.objects.ids >= 0)[:, None] & goal.objects.visible & (colour < 1)
    if robot is not None:
        possible[robot] = possible[:, robot] = False
        possible[robot, robot] = goal.objects.visible[robot]
    scores = np.where(possible, np.maximum(settings.worst_misfit - misfit, 1e-3), 0)
    pairs = assign(scores, goal.objects.visible) * possible
    return {int(slot): int(other) for slot, other in zip(*np.nonzero(pairs))}


def shape_weight(mask: np.ndarray, settings: GoalSettings) -> float:
    """How much the pose of an object with this mask [H,W] counts, beside its place."""
    pixels = np.argwhere(mask)
    inertia = 2 * np.pi * pixels.var(0).sum() / len(pixels) if len(pixels) else 1
    return settings.shape_weight * float(np.clip((inertia - 1) / (settings.sprawling - 1), settings.compact_share, 1))


class Goal:
    """Where the objects should be, from a goal frame, from pixel targets, or from both. See `planner.Request`."""

    def __init__(
        self,
        imagination: Imagination,
        driven: np.ndarray,
        picture: State | None,
        targets: Mapping[int, Any],
        ignore: Iterable[int],
        knows_robot: bool,
    ) -> None:
        description, state = imagination.description, imagination.state
        geometry, ids = description.spec.geometry, state.objects.ids[imagination.rows]
        settings = description.settings.goal
        self._settings, self._cell = settings, description.cell
        self._visible_above = description.settings.stream.visible_above
        self._feature_weights = np.array(description.feature_weights, np.float32)
        self._poses, self._places = np.zeros_like(imagination.slots), imagination.centroids.copy()
        self._pose_weights, self._place_weights = np.zeros((2, len(ids)), np.float32)

        ignored = _known_ids(ignore, state)
        pairs = match(description, state, picture) if picture else {}
        if description.robot_slot is not None and not knows_robot:
            pairs.pop(description.robot_slot, None)
        for row, slot in enumerate(imagination.rows.tolist()):
            if picture and slot in pairs and ids[row] not in ignored:
                self._poses[row] = picture.objects.slots[pairs[slot]]
                self._places[row] = geometry.to_model(picture.objects.centroids[pairs[slot]])
                mask = np.asarray(picture.objects.labels == 1 + pairs[slot])
                self._pose_weights[row] = shape_weight(mask, settings)
                wholeness = np.clip(mask.sum() / (settings.whole_area * self._cell**2), settings.sliver_weight, 1)
                self._place_weights[row] = settings.driven_weight if driven[row] else wholeness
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
        errors = self.errors(imagination.slots, imagination.centroids)
        self.distance_now = float(np.linalg.norm(errors))
        self._waiting, self._bonus = errors.argmax(), settings.touch_bonus * errors.max()
        # A hidden slot that the goal does not name may be a stale sliver, which the model drags along with the arm.
        real = state.objects.visible[imagination.rows] | (self._place_weights > 0)
        self._passive, self._now = real & ~driven & ~state.objects.held[imagination.rows], imagination.centroids

    def __call__(self, slots: np.ndarray, centroids: np.ndarray) -> np.ndarray:
        """The cost [N] of unrolls [N,T,R,...]. Later steps count more, but all count, so that no plan dawdles."""
        weights = np.arange(1, slots.shape[1] + 1, dtype=np.float32) ** self._settings.lateness
        moves = np.diff(centroids - self._now, axis=1, prepend=np.float32(0))[:, :, self._passive]
        distances = self.distance(slots, centroids)
        # Getting behind an object means hiding things for a while, so a setback that a plan makes good costs nothing.
        distances = np.clip(distances, distances[:, -1:], np.maximum(distances[:, -1:], self.distance_now))
        return (
            distances @ (weights / weights.sum())
            + self._settings.shove_weight / self._cell * np.sum(moves**2, (2, 3)).mean(1)
            - self._bonus * self.touches(centroids).any(1)
        )

    def distance(self, slots: np.ndarray, centroids: np.ndarray) -> np.ndarray:
        """[...]: how far the objects' slots [...,R,F] and centroids [...,R,2] are from the goal, in all.

        It is the root of a sum of squares, so that brushing an object aside is a small price for moving a distant one.
        """
        return np.linalg.norm(self.errors(slots, centroids), axis=-1)

    def touches(self, centroids: np.ndarray) -> np.ndarray:
        """bool [N,T]: the step at which each unroll [N,T,R,2] first shifts the object that is most out of place."""
        shifts = np.linalg.norm(centroids[:, :, self._waiting] - self._now[self._waiting], axis=-1)
        shifted = shifts > self._settings.touch_cells * self._cell
        return shifted & (shifted.cumsum(1) == 1)

    def helpfulness(self, centroids: np.ndarray) -> np.ndarray:
        """[C]: the cosine between that object's shift in centroids [C,R,2] and its way to the goal."""
        shift, way = (
            place - self._now[self._waiting] for place in (centroids[:, self._waiting], self._places[self._waiting])
        )
        return shift @ way / (np.linalg.norm(shift, axis=-1) * np.linalg.norm(way) + 1e-9)

    def errors(self, slots: np.ndarray, centroids: np.ndarray) -> np.ndarray:
        """[...,R]: each object's part in the `distance`."""
        used, offsets = np.flatnonzero(self._feature_weights), centroids - self._places
        pose = np.abs(slots[..., used] - self._poses[:, used]) @ self._feature_weights[used]
        shape = np.maximum(pose - np.abs(offsets).sum(-1), 0)
        hidden = self._settings.hidden_cells * self._cell * (slots[..., 0] < self._visible_above)
        return self._place_weights * (np.linalg.norm(offsets, axis=-1) + self._pose_weights * shape + hidden)


def _known_ids(ignore: Iterable[int], state: State) -> set[int]:
    """An id whose object has since lost its slot is fine, so that a running loop does not stop for it."""
    ids = list(ignore)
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
