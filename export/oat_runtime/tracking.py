"""One tick of the stream: predict, check the frame, detect, assign, merge, and keep the ids."""

from __future__ import annotations

import dataclasses

import numpy as np

from oat_runtime.assignment import assign
from oat_runtime.backends import Arrays, Backend
from oat_runtime.bundle import Description
from oat_runtime.camera_faults import FROZEN, Look
from oat_runtime.errors import OatError
from oat_runtime.observation import Observation
from oat_runtime.results import FREE, Alarm, Objects, State, public_fields
from oat_runtime.sensing import encode_inputs


class Tracker:
    """Makes the next state from the last one. It keeps nothing itself, so a tick that fails changes nothing."""

    def __init__(self, description: Description, backend: Backend) -> None:
        self._description, self._run = description, backend.run
        count, features, width = (description.sizes[name] for name in ("memory", "features", "state"))
        described: Arrays = {"slots": np.zeros((1 + count, features), np.float32), "centroids": np.zeros((count, 2))}
        nothing = self._unseen(described, np.full(count, FREE))
        memory, colours = np.zeros((1, 1 + count, width), np.float32), np.zeros((count, 3), np.float32)
        self.empty = State(memory, nothing, colours, action=None, next_id=0, model=description.fingerprint)

    def tick(self, state: State, action: np.ndarray | None, observation: Observation | None) -> State:
        """The state after `action` [A] and what was sensed then. The first tick has no action."""
        predicted = state if action is None else self.predict(state, action)
        if observation is None:
            return dataclasses.replace(predicted, camera=state.camera.missing())
        settings, history = self._description.settings.camera, state.camera
        if not settings.checked:
            return self.correct(predicted, observation)
        look = Look.of(observation.frames, settings)
        change = history.change(look, settings)
        fault = history.fault(look, change, settings)
        if fault:
            nothing = np.zeros(self._description.spec.size, np.uint8)
            objects = dataclasses.replace(predicted.objects, labels=nothing, alarm=Alarm(fault))
            return dataclasses.replace(predicted, objects=objects, joints=observation.joints, camera=history.missing())
        corrected = self.correct(predicted, observation)
        objects = corrected.objects
        stuck = history.is_repeated_by(look) and self._surprised(predicted.objects, objects)
        history = history.believing(look, change, stuck, settings)
        if history.repeats >= settings.frozen_steps:
            objects = dataclasses.replace(objects, alarm=Alarm(FROZEN))
        return dataclasses.replace(corrected, objects=objects, camera=history)

    def predict(self, state: State, action: np.ndarray) -> State:
        """The state after `action` [A], before the frame that it leads to is seen."""
        if state.camera.missed and not state.memory.any():  # no frame has been believed yet
            return dataclasses.replace(state, objects=self.empty.objects, action=action)
        unrolled = self._run("unroll", state=state.memory, actions=action[None, None])
        memory = _finite(unrolled.pop("final"))
        described = {name: values[0, 0] for name, values in unrolled.items()}
        objects = self._unseen(described, np.where(described["slots"][1:].any(-1), state.objects.ids, FREE))
        joints = described.get("joints", state.joints)
        return dataclasses.replace(state, memory=memory, objects=objects, action=action, joints=joints)

    def encode(self, observation: Observation) -> Arrays:
        """The outputs of `encode`, with a batch of one."""
        return self._run("encode", **encode_inputs(self._description, observation.map(lambda stream: stream[None])))

    def correct(self, predicted: State, observation: Observation) -> State:
        """The state once an observation is merged in."""
        encoded = self.encode(observation)
        inputs = {"state": predicted.memory, "detections": encoded["detections"]}
        aligned = self._run("align", **inputs)
        assignment = assign(_finite(aligned["scores"][0]), aligned["present"][0] > 0.5)
        merged = self._run("merge", **inputs, assignment=assignment[None])
        described = {name: values[0] for name, values in merged.items()}

        before = predicted.objects
        occupied, seen = described["slots"][1:].any(-1), assignment.sum(1) > 0
        new = occupied & ((described["fresh"] > 0.5) | (before.ids == FREE))
        ids = np.where(new, predicted.next_id + np.cumsum(new) - 1, np.where(occupied, before.ids, FREE))
        fields = public_fields(self._description, described, ids)
        surprise = np.linalg.norm(fields["centroids"] - before.centroids, axis=-1) * (seen & occupied & ~new)
        colours = assignment @ encoded["colours"][0, 1:]  # zeros where the first camera does not show the object
        label_of_detection = np.append(0, np.arange(1, len(ids) + 1) @ assignment).astype(np.uint8)
        return dataclasses.replace(
            predicted,
            memory=_finite(merged["merged"]),
            objects=Objects(**fields, surprise=surprise, labels=_labels(encoded["masks"][0], label_of_detection)),
            colours=np.where(colours.any(-1, keepdims=True), colours, predicted.colours),
            next_id=predicted.next_id + int(new.sum()),
            joints=observation.joints,
        )

    def _surprised(self, predicted: Objects, seen: Objects) -> bool:
        description, geometry = self._description, self._description.spec.geometry
        misses = geometry.to_model(seen.centroids) - geometry.to_model(predicted.centroids)
        furthest = np.linalg.norm(misses[seen.surprise > 0], axis=-1).max(initial=0)
        return bool(furthest > description.settings.camera.frozen_cells * description.cell)

    def _unseen(self, described: Arrays, ids: np.ndarray) -> Objects:
        fields = public_fields(self._description, described, ids)
        return Objects(**fields, surprise=np.zeros(len(ids), np.float32), labels=None)


def _labels(masks: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`labels[masks.argmax(0)]` for masks [K,H,W], in a fraction of the time that NumPy takes along a first axis."""
    count = len(masks)
    from_last = (masks == masks.max(0)) * np.arange(count, 0, -1, dtype=np.uint8)[:, None, None]
    return np.append(labels[:1], labels[::-1]).take(from_last.max(0))


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise OatError("the model gave NaN or infinity, so this step was dropped; check the action's units, or reset")
    return values
