"""The short episode on which a bundle's graphs are checked, and which it keeps."""

import warnings
from typing import Any

import numpy as np
import tensorflow as tf

from oat_export.graphs import Graphs
from oat_runtime.episodes import as_observations, check_episode, part
from oat_runtime.errors import OatError
from oat_runtime.observation import Observation

# Enough for `oat-runtime unroll` to see 4 frames and imagine 15.
SAMPLE_FRAMES = 19


def choose_sample(graphs: Graphs, episode: Any) -> tuple[Observation, np.ndarray, str]:
    """The streams and actions to keep, and whether they are "recorded" or "synthetic"."""
    model = graphs.model
    if episode is None:
        episode = getattr(model, "sample_episode", None) or model.sample
    if episode is None:
        warnings.warn(
            "the model has seen no data, so it is checked on a synthetic episode; pass episode= for a real one",
            stacklevel=3,
        )
        return *_synthetic_episode(graphs), "synthetic"
    if hasattr(episode, "frames"):
        cameras = getattr(episode, "cameras", None) or {model.spec.camera_names[0]: episode.frames}
        observations = Observation(cameras, getattr(episode, "joints", None), getattr(episode, "times", None))
        actions = episode.actions
    else:
        frames, actions = episode
        observations = as_observations(model.spec, frames)
    if "joints" in graphs.streams and observations.joints is None:
        raise OatError("the model reads the robot's joints, but the episode to check it on has none; pass one that has")
    return *check_episode(model.spec, part(observations, slice(SAMPLE_FRAMES)), actions[:SAMPLE_FRAMES]), "recorded"


def _synthetic_episode(graphs: Graphs, length: int = 6) -> tuple[Observation, np.ndarray]:
    """A red square that crosses the model's own background, since on a strange one its rounding errors are larger."""
    spec, sizes, random = graphs.model.spec, graphs.model.sizes, np.random.default_rng(0)
    empty = np.zeros((1, 1 + sizes["memory"], sizes["features"]), np.float32)
    empty[0, 0, 0] = 1
    floor = 255 * graphs.decode(tf.constant(empty))["pixels"].numpy()
    frames = np.clip(np.nan_to_num(floor) + random.integers(-2, 3, (length, *spec.size, 3)), 0, 255).astype(np.uint8)
    side = max(1, min(spec.size) // 8)
    for t, frame in enumerate(frames):
        frame[3 * side : 4 * side, 3 * side + t : 4 * side + t] = (230, 40, 30)
    actions = random.uniform(spec.actions.low, spec.actions.high, (length - 1, spec.action_width))
    joints = np.array([spec.joints.mean] * length, np.float32) if spec.joints else None
    return Observation({spec.camera_names[0]: frames}, joints), actions.astype(np.float32)
