"""Plans on real footage of a robot and a can, judged without the model's own idea of where the hand is.

The can is model-labelled by its colours. Where the hand holds it, for given joints, is read off the recordings.
"""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.kernel_ridge import KernelRidge

import oat_data
from benchmarks.grasping.can import LEAVES, can_centre
from benchmarks.grasping.following import object_near, watch
from oat_runtime import WorldModel

SEEN = 2
# As shares of the camera's width: 30 pixels of 256, which is about the can's own width, and a pixel a step.
IN_HAND, MOVING = 30 / 256, 1 / 256
_STEPS = 4


def measure(world: WorldModel, path: Path, split: str, count: int) -> dict[str, Any]:
    """Each plan starts in an episode of the split. Its goal is the last frame of that episode, or else of another."""
    dataset = oat_data.load(path)
    geometry, episodes = dataset.spec.geometry, list(dataset.episodes(split))
    width, hand = geometry.camera_size[1], _hand(dataset)
    places = np.array([[geometry.to_camera(can_centre(each.frames[t])) for t in (0, -1)] for each in episodes])
    pairs = [
        (start, (start + shift) % len(episodes)) for shift, start in itertools.product(range(len(episodes)), repeat=2)
    ]
    pairs = [pair for pair in pairs if np.linalg.norm(places[pair[0], 0] - places[pair[1], 1]) > 2 * LEAVES * width]
    rows = []
    for seed, (start, goal) in enumerate(pairs[:count]):
        sight = watch(world, episodes[start], 0, SEEN)[-1]
        slot = int(np.argmax(sight.ids == object_near(world, sight, places[start, 0])))
        plan = world.plan(episodes[goal].frames[-1], seed=seed)
        way = np.vstack([sight.centroids[slot], plan.future.centroids[:, slot]])
        moves = np.linalg.norm(np.diff(way, axis=0), axis=-1) > MOVING * width
        gap = np.linalg.norm(way[1:] - hand(plan.future.joints), axis=-1)[moves].max(initial=0)
        before, after = np.linalg.norm(way[[0, -1]] - places[goal, 1], axis=-1)
        rows.append(
            (plan.trusted, gap <= IN_HAND * width, np.linalg.norm(way[-1] - way[0]) > LEAVES * width, before, after)
        )
    trusted, touched, moved, before, after = map(np.array, zip(*rows, strict=True))
    return {
        "plans": len(rows),
        "trusted": int(trusted.sum()),
        "trusted, and the can is moved with the hand on it": int(np.sum(trusted & touched & moved)),
        "trusted, though the can moves untouched": int(np.sum(trusted & ~touched)),
        "median pixels from the goal, before and after": [float(np.median(before)), float(np.median(after))],
    }


def _hand(dataset: oat_data.Dataset) -> Callable[[np.ndarray], np.ndarray]:
    """From joints [T,J] to where a can in the hand would be, fitted to the training frames in which it moves."""
    geometry, poses, centres = dataset.spec.geometry, [], []
    for episode in dataset.episodes("train"):
        path = geometry.to_camera(np.array([can_centre(frame) for frame in episode.frames]))
        carried = np.linalg.norm(path[_STEPS:] - path[:-_STEPS], axis=-1) > _STEPS * MOVING * geometry.camera_size[1]
        poses.append(episode.joints[_STEPS // 2 : -_STEPS // 2][carried])
        centres.append(path[_STEPS // 2 : -_STEPS // 2][carried])
    pose, centre = np.concatenate(poses), np.concatenate(centres)
    known = np.isfinite(centre).all(1)
    fitted = KernelRidge(alpha=0.1, kernel="poly", degree=2, gamma=1).fit(pose[known] - pose.mean(0), centre[known])
    return lambda joints: fitted.predict(joints - pose.mean(0))
