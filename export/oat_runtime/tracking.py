"""One tick of the stream: predict, detect, assign, merge, and keep the ids."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from oat_runtime.assignment import assign
from oat_runtime.backends import Backend
from oat_runtime.bundle import Description
from oat_runtime.errors import OatError
from oat_runtime.results import Objects, State
from oat_runtime.spec import Geometry

FREE = -1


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
        self._run, self._geometry = backend.run, description.spec.geometry
        count, features, width = (description.sizes[name] for name in ("memory", "features", "state"))
        nothing = self._unseen(np.zeros((1 + count, features)), np.zeros((count, 2)), np.full(count, FREE))
        memory, colours = np.zeros((1, 1 + count, width), np.float32), np.zeros((count, 3), np.float32)
        self._empty = State(memory, nothing, colours, action=None, next_id=0, model=description.fingerprint)

    def start(self, frame: np.ndarray) -> State:
        """The state after a first frame [H,W,3] of the model's size."""
        return self.correct(self._empty, frame)

    def predict(self, state: State, action: np.ndarray) -> State:
        """The state after `action` [A], before the frame that it leads to is seen."""
        predicted = self._run("unroll", state=state.memory, actions=action[None, None])
        slots = predicted["slots"][0, 0]
        objects = self._unseen(
            slots, predicted["centroids"][0, 0], np.where(slots[1:].any(-1), state.objects.ids, FREE)
        )
        return dataclasses.replace(state, memory=_finite(predicted["final"]), objects=objects, action=action)

    def correct(self, predicted: State, frame: np.ndarray) -> State:
        """The state once a frame [H,W,3] of the model's size is merged in."""
        encoded = self._run("encode", frames=frame[None])
        inputs = {"state": predicted.memory, "detections": encoded["detections"]}
        aligned = self._run("align", **inputs)
        assignment = assign(_finite(aligned["scores"][0]), aligned["present"][0] > 0.5)
        merged = self._run("merge", **inputs, assignment=assignment[None])

        slots, before = merged["slots"][0], predicted.objects
        occupied, seen = slots[1:].any(-1), assignment.sum(1) > 0
        new = occupied & ((merged["fresh"][0] > 0.5) | (before.ids == FREE))
        ids = np.where(new, predicted.next_id + np.cumsum(new) - 1, np.where(occupied, before.ids, FREE))
        fields = public_fields(slots, merged["centroids"][0], ids, self._geometry)
        surprise = np.linalg.norm(fields["centroids"] - before.centroids, axis=-1) * (seen & occupied & ~new)
        label_of_detection = np.append(0, np.arange(1, len(ids) + 1) @ assignment).astype(np.uint8)
        return dataclasses.replace(
            predicted,
            memory=_finite(merged["merged"]),
            objects=Objects(**fields, surprise=surprise, labels=label_of_detection[encoded["masks"][0].argmax(0)]),
            colours=np.where(seen[:, None], assignment @ encoded["colours"][0, 1:], predicted.colours),
            next_id=predicted.next_id + int(new.sum()),
        )

    def _unseen(self, slots: np.ndarray, centroids: np.ndarray, ids: np.ndarray) -> Objects:
        fields = public_fields(slots, centroids, ids, self._geometry)
        return Objects(**fields, surprise=np.zeros(len(ids), np.float32), labels=None)


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise OatError("the model gave NaN or infinity, so this step was dropped; check the action's units, or reset")
    return values
