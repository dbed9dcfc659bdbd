"""A goal as a cost on imagined slots. R counts the occupied memory slots, and distances are in model pixels."""

from __future__ import annotations

from typing import Any, Iterable, Mapping, Sequence

import numpy as np

from oat_runtime.actions import as_numbers
from oat_runtime.bundle import Description
from oat_runtime.errors import OatError
from oat_runtime.imagination import Imagination
from oat_runtime.plan_settings import GoalSettings
from oat_runtime.planning.matching import match
from oat_runtime.results import State


def shape_weight(mask: np.ndarray, settings: GoalSettings) -> float:
    """How much the pose of an object with this mask [H,W] counts, beside its place."""
    pixels = np.argwhere(mask)
    inertia = 2 * np.pi * pixels.var(0).sum() / len(pixels) if len(pixels) else 1
    return settings.shape_weight * float(np.clip((inertia - 1) / (settings.sprawling - 1), settings.compact_share, 1))


class Goal:
    """Where the objects should be, from a goal frame, from pixel targets, or from both. See `planner.Request`.

    Attributes:
        places, slots: [R,2] and [R,F], as they should be.
        named, shaped, driven: bool [R]: whether it has a place, whether also a shape, and whether it is the robot's.
        pose: [P], the robot's, as in `policy.Moment`. It is known if `places_robot`.
    """

    def __init__(
        self,
        imagination: Imagination,
        driven: np.ndarray,
        picture: State | None,
        targets: Mapping[int, Any],
        ignore: Iterable[int],
        knows_robot: bool,
        places_robot: bool = False,
    ) -> None:
        description, state = imagination.description, imagination.state
        geometry, ids = description.spec.geometry, state.objects.ids[imagination.rows]
        settings = description.settings.goal
        self._settings, self._cell = settings, description.cell
        self._visible_above = description.settings.stream.visible_above
        self._feature_weights = np.array(description.feature_weights, np.float32)
        self.slots, self.places = np.zeros_like(imagination.slots), imagination.centroids.copy()
        self._pose_weights, self._place_weights = np.zeros((2, len(ids)), np.float32)

        ignored = _known_ids(ignore, state)
        pairs = match(description, state, picture) if picture else {}
        if description.robot_slot is not None and not knows_robot:
            pairs.pop(description.robot_slot, None)
        for row, slot in enumerate(imagination.rows.tolist()):
            if picture and slot in pairs and ids[row] not in ignored:
                self.slots[row] = picture.objects.slots[pairs[slot]]
                self.places[row] = geometry.to_model(picture.objects.centroids[pairs[slot]])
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
            self.places[row] = geometry.to_model(_pixel(pixel, geometry.camera_size))
            self._pose_weights[row], self._place_weights[row] = 0, 1
        self.named, self.shaped, self.driven = self._place_weights > 0, self._pose_weights > 0, driven
        self._errors_now = self.errors(imagination.slots, imagination.centroids) * ~driven
        self._held = state.objects.held[imagination.rows]
        self.places_robot, self.pose = places_robot, self.places[np.argmax(driven)]
        if places_robot:
            if picture is None or not self.named[driven].any():
                raise OatError(
                    "robot_pose needs a goal frame that shows the robot, and goal_joints if there are joints"
                )
            self.pose = self.pose if picture.objects.joints is None else picture.objects.joints
            # The robot goes to its place last, or the cheapest plan would be to go there and leave the objects.
            turn = settings.placed_cells * self._cell / (np.linalg.norm(self._errors_now) + 1e-6)
            self._place_weights[driven & self.named] = np.clip(turn**2, settings.driven_weight, 1)
        self.distance_now = float(self.distance(imagination.slots, imagination.centroids))

    def next_row(self) -> int:
        """The object to attend to: one with a goal that is in the hand, or else the one that is most out of place."""
        in_hand = self._held & self.named & ~self.driven
        return int(np.argmax(in_hand if in_hand.any() else self._errors_now + self.named - 2 * self.driven))

    def distance(self, slots: np.ndarray, centroids: np.ndarray) -> np.ndarray:
        """[...]: how far the objects' slots [...,R,F] and centroids [...,R,2] are from the goal, in all.

        It is the root of a sum of squares, so that brushing an object aside is a small price for moving a distant one.
        """
        return np.linalg.norm(self.errors(slots, centroids), axis=-1)

    def errors(self, slots: np.ndarray, centroids: np.ndarray) -> np.ndarray:
        """[...,R]: each object's part in the `distance`."""
        used, offsets = np.flatnonzero(self._feature_weights), centroids - self.places
        pose = np.abs(slots[..., used] - self.slots[:, used]) @ self._feature_weights[used]
        shape = np.maximum(pose - np.abs(offsets).sum(-1), 0)
        hidden = self._settings.hidden_cells * self._cell * (slots[..., 0] < self._visible_above)
        return self._place_weights * (np.linalg.norm(offsets, axis=-1) + self._pose_weights * shape + hidden)


def targets_now(description: Description, state: State, stages: Sequence[Mapping[int, Any]]) -> dict[int, Any]:
    """The targets of all the `stages` up to the first in which an object is out of place or still in the hand."""
    objects, geometry = state.objects, description.spec.geometry
    near, targets = description.settings.goal.placed_cells * description.cell, {}
    if len({identity for stage in stages for identity in stage}) < sum(map(len, stages)):
        raise OatError("an object may be in one stage of the targets only; plan its next move once it has arrived")
    places = [{identity: _pixel(pixel, geometry.camera_size) for identity, pixel in stage.items()} for stage in stages]
    for stage in places:
        targets.update(stage)
        for identity, pixel in stage.items():
            own = (objects.ids == identity) & ~objects.held
            gaps = np.linalg.norm(geometry.to_model(objects.centroids[own]) - geometry.to_model(pixel), axis=-1)
            if not np.any(gaps <= near):
                return targets
    return targets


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
