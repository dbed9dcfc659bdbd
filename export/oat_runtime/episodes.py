"""Recorded episodes on the host: reading one, and streaming it through a world model."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from oat_runtime.actions import ActionChecker
from oat_runtime.bundle import read_arrays
from oat_runtime.errors import OatError
from oat_runtime.results import Objects
from oat_runtime.spec import Spec
from oat_runtime.world import WorldModel


def check_episode(spec: Spec, frames: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`frames` [T,H,W,3] at the model's size, and float32 actions [T-1,A]. One after the last frame is dropped."""
    if np.ndim(frames) != 4 or len(frames) < 2:
        raise OatError(f"an episode needs two or more frames, as [T,H,W,3], not an array of shape {np.shape(frames)}")
    actions = ActionChecker(spec).well_formed(actions, "TA")
    if len(actions) not in (len(frames) - 1, len(frames)):
        raise OatError(f"{len(frames)} frames need {len(frames) - 1} actions between them, not {len(actions)}")
    return np.stack([spec.geometry.prepare_frame(frame) for frame in frames]), actions[: len(frames) - 1]


def read_episode(spec: Spec, path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The checked `frames` and `actions` of an .npz file that holds one frame for each model step."""
    frames, actions = read_arrays(path, ("frames", "actions"))
    try:
        return check_episode(spec, frames, actions)
    except OatError as error:
        raise OatError(f"{path}: {error}") from None


def stream(world: WorldModel, frames: np.ndarray, actions: np.ndarray) -> list[Objects]:
    """Reset, then observe every frame."""
    world.reset()
    return [world.observe(frame, action) for frame, action in zip(frames, [None, *actions])]
