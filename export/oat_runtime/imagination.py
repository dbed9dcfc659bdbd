"""Batched unrolls and their pictures, in pieces that fit the cache and bound the memory."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from oat_runtime.backends import Backend
from oat_runtime.bundle import Description
from oat_runtime.errors import OatError
from oat_runtime.results import Future, Picture, Slots, State
from oat_runtime.tracking import FREE, public_fields

UNROLL_BATCH, DECODE_BATCH = 128, 4
LEAST_PER_LANE = 16


class Imagination:
    """The futures of one state. Free slots are left out of the unroll, so R counts the occupied ones.

    Attributes:
        rows: [R], the memory slots that are unrolled.
        slots: [R,F], their present values.
        centroids: [R,2], their present places in model pixels.
    """

    def __init__(self, description: Description, backend: Backend, state: State) -> None:
        self.description, self.state, self._backend = description, state, backend
        objects = state.objects
        needed = (objects.ids != FREE) | (not description.skips_free_slots)
        # A graph may not cope with an axis of length zero, so an empty scene keeps one free slot.
        self.rows = np.flatnonzero(needed) if needed.any() else np.zeros(1, int)
        self._memory = state.memory[:, np.append(0, 1 + self.rows)]
        self._all_centroids = description.spec.geometry.to_model(objects.centroids)
        self.slots, self.centroids = objects.slots[self.rows], self._all_centroids[self.rows]

    def unroll(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Slots [N,T,1+R,F] and centroids [N,T,R,2], in model pixels, after float32 `actions` [N,T,A]."""
        lanes = max(1, min(self._backend.lanes, len(actions) // LEAST_PER_LANE))
        if lanes == 1 and len(actions) <= UNROLL_BATCH:
            return self._piece(actions)
        pieces = np.array_split(actions, min(len(actions), lanes * -(-len(actions) // (UNROLL_BATCH * lanes))))
        with ThreadPoolExecutor(lanes) as pool:
            slots, centroids = zip(*pool.map(self._piece, pieces))
        return np.concatenate(slots), np.concatenate(centroids)

    def future(self, slots: np.ndarray, centroids: np.ndarray) -> Future:
        """What `unroll` gave, with every memory slot in its own row again."""
        front, ids = slots.shape[:-2], self.state.objects.ids
        all_slots = np.zeros((*front, 1 + len(ids), slots.shape[-1]), np.float32)
        all_slots[..., np.append(0, 1 + self.rows), :] = slots
        all_centroids = np.broadcast_to(self._all_centroids, (*front, len(ids), 2)).copy()
        all_centroids[..., self.rows, :] = centroids
        return Future(**public_fields(all_slots, all_centroids, ids, self.description.spec.geometry))

    def imagine(self, actions: np.ndarray) -> Future:
        """The future under float32 `actions`, [T,A] or [N,T,A]."""
        if actions.ndim == 3:
            return self.future(*self.unroll(actions))
        slots, centroids = self.unroll(actions[None])
        return self.future(slots[0], centroids[0])

    def _piece(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs = self._backend.run("unroll", state=np.repeat(self._memory, len(actions), 0), actions=actions)
        return outputs["slots"], outputs["centroids"]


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
        # Slots with no visibility draw nothing, and cost as much as the others. A graph needs at least one object.
        kept = np.union1d([0, 1], np.flatnonzero(rows[part, :, 0].any(0)))
        decoded = backend.run("decode", slots=rows[part][:, kept])
        frames[part] = np.rint(255 * decoded["pixels"].clip(0, 1))
        labels[part] = kept[decoded["masks"].argmax(1)]
    return Picture(frames.reshape(*front, *size, 3), labels.reshape(*front, *size))
