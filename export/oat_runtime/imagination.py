"""Batched unrolls and their pictures, in pieces that fit the cache and bound the memory."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from oat_runtime.backends import Backend
from oat_runtime.bundle import Description
from oat_runtime.errors import OatError
from oat_runtime.results import Future, Picture, Slots, State
from oat_runtime.tracking import public_fields

UNROLL_BATCH, DECODE_BATCH = 32, 4


def unroll(backend: Backend, memory: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Slots [N,T,1+M,F] and centroids [N,T,M,2], in model pixels, from one `memory` [1,1+M,S] and `actions` [N,T,A]."""

    def piece(part: np.ndarray) -> dict[str, np.ndarray]:
        return backend.run("unroll", state=np.repeat(memory, len(part), 0), actions=part)

    if len(actions) <= UNROLL_BATCH:
        whole = piece(actions)
        return whole["slots"], whole["centroids"]
    with ThreadPoolExecutor(backend.lanes) as pool:
        pieces = list(pool.map(piece, np.array_split(actions, -(-len(actions) // UNROLL_BATCH))))
    return np.concatenate([each["slots"] for each in pieces]), np.concatenate([each["centroids"] for each in pieces])


def imagine(description: Description, backend: Backend, state: State, actions: np.ndarray) -> Future:
    """The future of `state` under checked `actions`, [T,A] or [N,T,A]."""
    slots, centroids = unroll(backend, state.memory, actions.reshape(-1, *actions.shape[-2:]))
    if actions.ndim == 2:
        slots, centroids = slots[0], centroids[0]
    return Future(**public_fields(slots, centroids, state.objects.ids, description.spec.geometry))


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
        decoded = backend.run("decode", slots=rows[part])
        frames[part] = np.rint(255 * decoded["pixels"].clip(0, 1))
        labels[part] = decoded["masks"].argmax(1)
    return Picture(frames.reshape(*front, *size, 3), labels.reshape(*front, *size))
