"""Batched unrolls and their pictures, in pieces that fit the cache and bound the memory."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from oat_runtime.backends import Arrays, Backend
from oat_runtime.bundle import Description
from oat_runtime.doubt.doubter import Doubter
from oat_runtime.doubt.signs import Start
from oat_runtime.errors import OatError
from oat_runtime.results import FREE, Future, Picture, Slots, State, public_fields

UNROLL_BATCH, DECODE_BATCH = 128, 4
LEAST_PER_LANE = 10


class Imagination:
    """The futures of one state. Free slots are left out of the unroll, so R counts the occupied ones.

    Attributes:
        rows: [R], the memory slots that are unrolled.
        slots: [R,F], their present values.
        centroids: [R,2], their present places in model pixels.
        is_robot: bool [R], all False unless the model keeps a slot for the robot.
    """

    def __init__(
        self, description: Description, backend: Backend, state: State, doubter: Doubter | None = None
    ) -> None:
        self.description, self.state, self._backend, self._doubter = description, state, backend, doubter
        objects = state.objects
        is_robot = np.arange(len(objects.ids)) == description.robot_slot
        needed = (objects.ids != FREE) | is_robot | (not description.skips_free_slots)
        # A graph may not cope with an axis of length zero, so an empty scene keeps one free slot.
        self.rows = np.flatnonzero(needed) if needed.any() else np.zeros(1, int)
        self._memory = state.memory[:, np.append(0, 1 + self.rows)]
        self._all_centroids = description.spec.geometry.to_model(objects.centroids)
        self.slots, self.centroids = objects.slots[self.rows], self._all_centroids[self.rows]
        self.is_robot, self.start = is_robot[self.rows], Start(state, self.rows, self.centroids)

    def unroll(self, actions: np.ndarray, states: np.ndarray | None = None) -> Arrays:
        """What follows float32 `actions` [N,T,A], from now or from `states` [N,1+R,S] that earlier unrolls ended in.

        It has those "final" states, "slots" [N,T,1+R,F] and "centroids" [N,T,R,2] in model pixels, and from a model
        that tells them "held" [N,T,R] and "joints" [N,T,J].
        """
        shape = (len(actions), *self._memory.shape[1:])
        if states is None:
            states = np.broadcast_to(self._memory, shape)
        elif states.shape != shape:
            raise OatError(f"{len(actions)} candidates go on from states of shape {shape}, not {states.shape}")
        lanes = max(1, min(self._backend.lanes, len(actions) // LEAST_PER_LANE))
        if lanes == 1 and len(actions) <= UNROLL_BATCH:
            return self._piece(actions, states)
        count = min(len(actions), lanes * -(-len(actions) // (UNROLL_BATCH * lanes)))
        pieces = list(zip(np.array_split(actions, count), np.array_split(states, count)))
        share = -(-count // lanes)
        # This thread takes a share, and so starts one thread fewer.
        with ThreadPoolExecutor(max(lanes - 1, 1)) as pool:
            others = [pool.submit(self._piece, *piece) for piece in pieces[share:]]
            unrolled = [self._piece(*piece) for piece in pieces[:share]] + [other.result() for other in others]
        return {name: np.concatenate([piece[name] for piece in unrolled]) for name in unrolled[0]}

    def future(self, unrolled: Arrays, actions: np.ndarray) -> Future:
        """What `unroll` gave for `actions`, with every memory slot in its own row again."""
        front, ids = unrolled["slots"].shape[:-2], self.state.objects.ids
        slots = np.zeros((*front, 1 + len(ids), self.slots.shape[-1]), np.float32)
        slots[..., np.append(0, 1 + self.rows), :] = unrolled["slots"]
        centroids = np.broadcast_to(self._all_centroids, (*front, len(ids), 2)).copy()
        centroids[..., self.rows, :] = unrolled["centroids"]
        held = np.zeros((*front, len(ids)), np.float32)
        held[..., self.rows] = unrolled.get("held", 0)
        described = {**unrolled, "slots": slots, "centroids": centroids, "held": held}
        fields = public_fields(self.description, described, ids)
        if self._doubter is None:
            return Future(**fields)
        radius = np.zeros_like(held)
        doubt, radius[..., self.rows] = self._doubter(self.start, actions, unrolled)
        return Future(**fields, doubt=doubt, radius=radius)

    def doubt(self, unrolled: Arrays, actions: np.ndarray) -> np.ndarray | None:
        """[N], that of the last step. None if the model was never calibrated."""
        return None if self._doubter is None else self._doubter(self.start, actions, unrolled)[0][:, -1]

    def unroll_one(self, actions: np.ndarray) -> Arrays:
        """`unroll` for actions [T,A]."""
        return {name: values[0] for name, values in self.unroll(actions[None]).items()}

    def imagine(self, actions: np.ndarray) -> Future:
        """The future under float32 `actions`, [T,A] or [N,T,A]."""
        return self.future(self.unroll(actions) if actions.ndim == 3 else self.unroll_one(actions), actions)

    def _piece(self, actions: np.ndarray, states: np.ndarray) -> Arrays:
        return self._backend.run("unroll", state=np.ascontiguousarray(states), actions=actions)


def decode(description: Description, backend: Backend, scene: Slots) -> Picture:
    """A picture for each set of slots, whatever axes are in front."""
    if not isinstance(scene, Slots):
        raise OatError(f"decode takes what observe or imagine returned, not {type(scene).__name__}")
    shape = (description.sizes["memory"], description.sizes["features"])
    if scene.slots.shape[-2:] != shape:
        raise OatError(f"this model decodes slots of shape {shape}, not {scene.slots.shape[-2:]}")
    rows = np.concatenate([scene.background[..., None, :], scene.slots], -2).astype(np.float32)
    front, size = rows.shape[:-2], description.spec.size
    rows = rows.reshape(-1, *rows.shape[-2:])
    frames, labels = np.empty((len(rows), *size, 3), np.uint8), np.empty((len(rows), *size), np.uint8)
    for start in range(0, len(rows), DECODE_BATCH):
        part = slice(start, start + DECODE_BATCH)
        # Slots with no visibility draw nothing, and cost as much as the others. The first stays: it may be the robot,
        # and a graph needs at least one object.
        kept = np.union1d([0, 1], np.flatnonzero(rows[part, :, 0].any(0)))
        decoded = backend.run("decode", slots=rows[part][:, kept])
        frames[part] = np.rint(255 * decoded["pixels"].clip(0, 1))
        labels[part] = kept[decoded["masks"].argmax(1)]
    return Picture(frames.reshape(*front, *size, 3), labels.reshape(*front, *size))
