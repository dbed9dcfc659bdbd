"""Invented detours. Recordings of successes never show the way back from a wrong pose, so the model is asked for some.

A detour leaves a recorded moment by an offset in the actions, over a few steps. Taking that back leads to it again.
"""

from typing import NamedTuple

import numpy as np

from oat_runtime.world import WorldModel


class Detours(NamedTuple):
    offsets: np.ndarray
    """[N,A]"""
    poses: np.ndarray
    slots: np.ndarray
    centroids: np.ndarray
    """These three are what the model expects at the far end."""
    sound: np.ndarray
    """[N]: whether the way back restores the scene. It does not if something was dropped, or a joint met its stop."""


def invent(
    world: WorldModel, states: np.ndarray, holding: np.ndarray, positional: np.ndarray, random: np.random.Generator
) -> Detours:
    """From `states` [N,R,S] of a model with joints, in which the actions `holding` [N,A] keep the robot still."""
    settings, actions, joints = world.settings.imitation, world.spec.actions, world.spec.joints
    assert joints
    steps, count = settings.detour_steps, len(states)
    usual = np.where(positional, actions.change_std, actions.std) * [not levels for levels in actions.levels]
    offsets = steps * usual * random.uniform(0, settings.detour_size, (count, 1)) * random.normal(size=holding.shape)
    offsets *= random.random(holding.shape) < settings.detour_dimension_share
    back = way_back(offsets, positional, steps, steps + 1)
    out = np.where(positional, offsets[:, None] - back, -back)[:, :steps]
    tried = holding[:, None] + np.concatenate([out, back], 1)
    gone, stayed = (
        world.backend.run("unroll", state=states, actions=each.astype(np.float32))
        for each in (tried, np.broadcast_to(holding[:, None], tried.shape))
    )
    strayed = np.abs(gone["joints"] - stayed["joints"])[:, -1] / np.maximum(joints.change_std, 1e-6)
    shifted = np.linalg.norm(gone["centroids"] - stayed["centroids"], axis=-1)[:, -1] / world.description.cell
    sound = (np.sqrt(np.mean(strayed**2, -1)) <= settings.detour_paces) & (shifted.max(-1) <= settings.rest_cells)
    poses, slots, centroids = (gone[name][:, steps - 1] for name in ("joints", "slots", "centroids"))
    free = ((0, 0), (0, 1 + world.description.sizes["memory"] - states.shape[1]), (0, 0))
    return Detours(offsets, poses, np.pad(slots[:, 1:], free), np.pad(centroids, free), sound)


def way_back(offsets: np.ndarray, positional: np.ndarray, steps: int, length: int) -> np.ndarray:
    """[N,length,A]: what to add to the actions that follow a detour, to take its `offsets` [N,A] back in `steps`."""
    taken = np.arange(1, length + 1)[:, None]
    return offsets[:, None] * np.where(positional, np.maximum(1 - taken / steps, 0), (taken <= steps) / -steps)
