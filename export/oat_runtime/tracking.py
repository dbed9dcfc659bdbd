"""One tick of the stream: predict, detect, assign, merge, and keep the ids."""

from __future__ import annotations

from typing import Any

import numpy as np

from oat_runtime.backends import Backend
from oat_runtime.bundle import Description
from oat_runtime.errors import OatError
from oat_runtime.results import Objects, State
from oat_runtime.spec import Geometry

FREE = -1


def assign(scores: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The 0/1 assignment [M,D] with the highest total of `scores` [M,D], among the `present` [D] detections."""
    # Imported here because it takes longer than all the rest, and conversion uses this package without it.
    from scipy.optimize import linear_sum_assignment

    kept = np.flatnonzero(present)
    rows, columns = linear_sum_assignment(-scores[:, kept])
    assignment = np.zeros_like(scores)
    assignment[rows, kept[columns]] = 1
    return assignment


def public_fields(slots: np.ndarray, centroids: np.ndarray, ids: np.ndarray, geometry: Geometry) -> dict[str, Any]:
    """The graphs' slots [...,1+M,F] and centroids [...,M,2] as the fields of `Slots`."""
    return {
        "slots": slots[..., 1:, :],
        "background": slots[..., 0, :],
        "centroids": geometry.to_camera(centroids),
        "visible": (slots[..., 1:, 0] > 0.5) & (ids != FREE),
        "ids": np.broadcast_to(ids, centroids.shape[:-1]),
    }


class Tracker:
    """Makes the next state from the last one. It keeps nothing itself, so a tick that fails changes nothing."""

    def __init__(self, description: Description, backend: Backend) -> None:
        self._description, self._run = description, backend.run
        self._geometry = description.spec.geometry

    def start(self, frame: np.ndarray) -> State:
        """The state after a first frame [H,W,3] of the model's size."""
        sizes = self._description.sizes
        memory = np.zeros((1, 1 + sizes["memory"], sizes["state"]), np.float32)
        return self._correct(memory, np.zeros((sizes["memory"], 2)), np.full(sizes["memory"], FREE), 0, frame, None)

    def advance(self, state: State, frame: np.ndarray | None, action: np.ndarray) -> State:
        """The state after `action` [A] and the frame that it led to, if there is one."""
        predicted = self._run("unroll", state=state.memory, actions=action[None, None])
        memory, centroids, ids = _finite(predicted["final"]), predicted["centroids"][0, 0], state.objects.ids
        if frame is not None:
            return self._correct(memory, self._geometry.to_camera(centroids), ids, state.next_id, frame, action)
        slots = predicted["slots"][0, 0]
        fields = public_fields(slots, centroids, np.where(slots[1:].any(-1), ids, FREE), self._geometry)
        objects = Objects(**fields, surprise=np.zeros(len(ids), np.float32), labels=None)
        return State(memory, objects, action, state.next_id, state.model)

    def _correct(
        self,
        memory: np.ndarray,
        expected: np.ndarray,
        ids: np.ndarray,
        next_id: int,
        frame: np.ndarray,
        action: np.ndarray | None,
    ) -> State:
        """Merge a frame into the predicted `memory`, whose objects are `expected` [M,2] in camera pixels."""
        encoded = self._run("encode", frames=frame[None])
        aligned = self._run("align", state=memory, detections=encoded["detections"])
        assignment = assign(_finite(aligned["scores"][0]), aligned["present"][0] > 0.5)
        merged = self._run("merge", state=memory, detections=encoded["detections"], assignment=assignment[None])

        slots = merged["slots"][0]
        occupied = slots[1:].any(-1)
        new = occupied & ((merged["fresh"][0] > 0.5) | (ids == FREE))
        ids = np.where(new, next_id + np.cumsum(new) - 1, np.where(occupied, ids, FREE))
        fields = public_fields(slots, merged["centroids"][0], ids, self._geometry)
        miss = np.linalg.norm(fields["centroids"] - expected, axis=-1)
        surprise = np.where(assignment.any(1) & occupied & ~new, miss, 0).astype(np.float32)
        label_of_detection = np.append(0, np.arange(1, len(ids) + 1) @ assignment).astype(np.uint8)
        objects = Objects(**fields, surprise=surprise, labels=label_of_detection[encoded["masks"][0].argmax(0)])
        return State(
            _finite(merged["merged"]), objects, action, next_id + int(new.sum()), self._description.fingerprint
        )


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise OatError("the model gave NaN or infinity, so this step was dropped; check the action's units, or reset")
    return values
