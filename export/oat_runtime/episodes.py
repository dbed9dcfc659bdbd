"""Recorded episodes on the host: checking one, its .npz file, and streaming it through a world model.

An episode here is an `Observation` [T,...] and the actions [T-1,A] between its moments.
"""

from __future__ import annotations

import contextlib
import dataclasses
import operator
import warnings
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from oat_runtime.actions import ActionChecker, ActionRangeWarning
from oat_runtime.bundle import read_arrays
from oat_runtime.errors import OatError, StreamWarning
from oat_runtime.observation import Observation, prepare
from oat_runtime.results import Objects
from oat_runtime.spec import Spec
from oat_runtime.world import WorldModel


def as_observations(spec: Spec, frames: Any) -> Observation:
    """From an `Observation`, frames by camera, or the first camera's frames.

    Where an `Observation` has no camera of the name that the model's first has, its own first takes that name.
    """
    if isinstance(frames, Observation):
        first, others = spec.camera_names[0], dict(list(frames.cameras.items())[1:])
        named = first in frames.cameras
        return frames if named else dataclasses.replace(frames, cameras={first: frames.frames, **others})
    return Observation(frames if isinstance(frames, dict) else {spec.camera_names[0]: frames})


def part(observations: Observation, index: int | slice) -> Observation:
    return observations.map(operator.itemgetter(index))


def check_episode(spec: Spec, observations: Observation, actions: Any) -> tuple[Observation, np.ndarray]:
    """The streams that `spec` knows, at the model's size, and float32 actions. One after the last frame is dropped."""
    first, *others = spec.camera_names
    frames = observations.cameras.get(first, observations.frames)
    if np.ndim(frames) != 4 or len(frames) < 2:
        raise OatError(f"an episode needs two or more frames, as [T,H,W,3], not an array of shape {np.shape(frames)}")
    actions = ActionChecker(spec).well_formed(actions, "TA")
    if len(actions) not in (len(frames) - 1, len(frames)):
        raise OatError(f"{len(frames)} frames need {len(frames) - 1} actions between them, not {len(actions)}")
    cameras = {first: frames, **{name: observations.cameras[name] for name in others if name in observations.cameras}}
    known = Observation(cameras, observations.joints if spec.joint_count else None, observations.times)
    for name, values in as_arrays(known).items():
        if np.shape(values)[:1] != (len(frames),):
            raise OatError(f"there are {len(frames)} frames, but {name!r} has the shape {np.shape(values)}")
    geometries = {name: spec.cameras[name] for name in cameras}
    moments = [prepare(part(known, t), geometries, spec.joint_count) for t in range(len(frames))]
    prepared = {name: np.stack([moment.cameras[name] for moment in moments]) for name in cameras}
    joints = None if known.joints is None else np.stack([moment.joints for moment in moments])
    return dataclasses.replace(known, cameras=prepared, joints=joints), actions[: len(frames) - 1]


def as_arrays(observations: Observation) -> dict[str, np.ndarray]:
    """The streams under their names in an .npz file."""
    others = {f"cameras/{name}": frames for name, frames in list(observations.cameras.items())[1:]}
    arrays = {"frames": observations.frames, **others, "joints": observations.joints, "times": observations.times}
    return {name: values for name, values in arrays.items() if values is not None}


def read_episode(spec: Spec, path: Path, streams: tuple[str, ...] = ()) -> tuple[Observation, np.ndarray]:
    """The checked episode of an .npz file with one frame for each model step. `streams` may demand "joints"."""
    keys = {name: f"cameras/{name}" if index else "frames" for index, name in enumerate(spec.camera_names)}
    needed = ("frames", "actions", "joints") if "joints" in streams else ("frames", "actions")
    arrays = read_arrays(path, needed, optional=(*keys.values(), "joints", "times"))
    cameras = {name: arrays[key] for name, key in keys.items() if key in arrays}
    try:
        return check_episode(spec, Observation(cameras, arrays.get("joints"), arrays.get("times")), arrays["actions"])
    except OatError as error:
        raise OatError(f"{path}: {error}") from None


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Without the warnings that are meant for a running robot."""
    with warnings.catch_warnings():
        for category in (StreamWarning, ActionRangeWarning):
            warnings.simplefilter("ignore", category)
        yield


def stream(world: WorldModel, frames: Observation | np.ndarray, actions: np.ndarray) -> list[Objects]:
    """Reset, then observe every moment."""
    observations = as_observations(world.spec, frames)
    moments = (part(observations, t) for t in range(len(observations.frames)))
    world.reset()
    return [
        world.observe(moment.cameras, action, joints=moment.joints, time=moment.times)
        for moment, action in zip(moments, [None, *actions])
    ]
