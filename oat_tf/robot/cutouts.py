"""Finds clear examples of the objects in the recordings, with no labels.

The joints nearly tell where a usual object is, so "what the joints do not explain" would miss it. An object is rather
a patch that keeps still while the robot moves, that is gone at another time of its episode, and that other episodes
lack although their joints are the same.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from oat_tf.robot import colours
from oat_tf.robot_settings import RobotSettings

_SQUARE = np.ones((3, 3), bool)


class Cutout(NamedTuple):
    pixels: np.ndarray
    """uint8 [h,w,4]: RGB and opacity."""
    corner: tuple[int, int]
    """Its row and column in the frame."""


class Glimpses(NamedTuple):
    """Some of one episode's moments, in order."""

    frames: np.ndarray
    """uint8 [T,H,W,3]"""
    contrast: np.ndarray
    """[T,H,W]: each pixel's distance from the background, in thresholds, so that above 1 it is foreground."""
    joints: np.ndarray
    """[T,J], scaled."""


class Examples(NamedTuple):
    """What is known of the objects in N glimpsed frames."""

    cutouts: list[Cutout]
    frames: np.ndarray
    """uint8 [N,H,W,3]"""
    doubtful: np.ndarray
    """[N,H,W]: may show an object. No other pixel does."""
    robot: np.ndarray
    """[N,H,W]: the rest of the foreground."""


def find_examples(episodes: Sequence[Glimpses], threshold: float, settings: RobotSettings) -> Examples:
    """`threshold` is the distance between two colours from which they differ."""
    cutouts, surely_robot = [], []
    for episode in episodes:
        others = [other for other in episodes if other is not episode]
        emptiest = np.take_along_axis(episode.frames, episode.contrast.argmin(0)[None, ..., None], 0)[0]
        ever_bare = episode.contrast.min(0) < 1
        for moment, frame in enumerate(episode.frames):
            poses = _other_poses(episode.joints, moment, settings)
            passing, *changes = (_differ(frame, other, threshold) for other in (emptiest, *episode.frames[poses]))
            found = [
                _cut(frame, patch)
                for patch in _still_patches(episode.contrast[moment] > 1, passing, changes, settings)
                # Of two objects that touch, the one that never moves would not leave its place bare.
                if ever_bare[patch].mean() > settings.clear_share
                and not _follows_from_joints(patch, episode.joints[moment], others, settings)
            ]
            cutouts += found
            # While the episode's object stands clear, what moves is the robot, even if it has an object's colours.
            surely_robot.append(np.all(changes, 0) if found else np.zeros_like(passing))
    frames = np.concatenate([episode.frames for episode in episodes])
    foreground = np.concatenate([episode.contrast > 1 for episode in episodes])
    shown = [cutout.pixels[cutout.pixels[..., 3] > 0, :3] for cutout in cutouts]
    typical = colours.typical_of(shown, frames[foreground], settings)
    cutouts = list(itertools.compress(cutouts, colours.believable(shown, typical, settings)))
    doubtful = foreground & typical[colours.bins(frames)] & ~np.array(surely_robot)
    doubtful = ndimage.binary_dilation(doubtful, _SQUARE[None])
    return Examples(cutouts, frames, doubtful, foreground & ~doubtful)


def _still_patches(
    foreground: np.ndarray, passing: np.ndarray, changes: Sequence[np.ndarray], settings: RobotSettings
) -> Iterator[np.ndarray]:
    """Masks [H,W] of whole things that are `passing`, gone at some other time, and that one of `changes` spares."""
    labels = ndimage.label(ndimage.binary_opening(foreground & passing, _SQUARE))[0]
    for label in 1 + np.flatnonzero(np.bincount(labels.ravel())[1:] > settings.least_area * labels.size):
        patch = labels == label
        if not any(changed[patch].mean() < 1 - settings.still_share for changed in changes):
            continue
        # The opening took its corners off.
        patch = ndimage.binary_fill_holes(ndimage.binary_dilation(patch, _SQUARE) & foreground)
        around = ndimage.binary_dilation(patch, _SQUARE, 2) & ~patch
        if not around.any() or (foreground | passing)[around].mean() > 1 - settings.clear_share:
            continue
        # A plain link that slides along itself changes few of its own pixels, but it changes those at its end too.
        if any(changed[patch].mean() + changed[around].mean() < 1 - settings.still_share for changed in changes):
            yield patch


def _differ(one: np.ndarray, other: np.ndarray, threshold: float) -> np.ndarray:
    return np.square(one.astype("float32") - other) @ np.ones(3, "float32") > (255 * threshold) ** 2


def _other_poses(joints: np.ndarray, moment: int, settings: RobotSettings) -> list[int]:
    """The last moment before this one, and the first after it, at which the robot stood otherwise."""
    moved = np.flatnonzero(_distances(joints, joints[moment]) > settings.pose_change)
    return [*moved[moved < moment][-1:], *moved[moved > moment][:1]]


def _follows_from_joints(
    patch: np.ndarray, joints: np.ndarray, others: Sequence[Glimpses], settings: RobotSettings
) -> bool:
    """Whether the episodes that come nearest to this pose all have something there too, as with an idle arm."""
    distances = [_distances(other.joints, joints) for other in others]
    twins = np.argsort([each.min() for each in distances])[: settings.twins]
    covered = [np.mean(others[twin].contrast[distances[twin].argmin()][patch] > 1) > 0.5 for twin in twins]
    return bool(covered) and all(covered)


def _distances(joints: np.ndarray, pose: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(np.square(joints - pose), -1))


def _cut(frame: np.ndarray, patch: np.ndarray) -> Cutout:
    ((rows, columns),) = ndimage.find_objects(patch.astype("uint8"))
    return Cutout(np.dstack([frame, 255 * patch.astype("uint8")])[rows, columns], (rows.start, columns.start))
