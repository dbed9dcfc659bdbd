"""Episodes with a known fault: failed grasps from a simulator, and faults spliced into real footage."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.grasping.can import LEAVES, can_mask
from benchmarks.grasping.cubes import LIFTED_METRES, as_episode
from oat_data import Episode

SOUND, OFF_AIM = "sound", "aimed off but holds"
GRASP_STEPS, SPLICE_STEPS = 10, 25
CLOSED = 0.5
"""A missed grasp begins when the gripper closes this far, which is nearly the width of a cube."""
FALLING_METRES = 0.04
SHIFT_PIXELS, EARLIEST, BEFORE_LEAVING = (3, 8), 10, 5


@dataclasses.dataclass(frozen=True)
class Case:
    """`onset` is the first frame of the fault, and the episode ends with the last in which an alarm is in time."""

    kind: str
    episode: Episode
    onset: int | None = None


def grasps(folder: Path) -> Iterator[Case]:
    """The trials or the drops that a simulator recorded, labelled by what the cube really did."""
    for path in sorted(folder.glob("*.npz")):
        trial = dict(np.load(path))
        episode, heights = as_episode(trial), trial["places"][:, trial["target"], 2]
        closed = trial["joints"][:, -1] > CLOSED
        # The policy opens the gripper only once the cube is down, so one that falls before then has slipped.
        falls = closed[1:] & (np.diff(heights) < -FALLING_METRES) & (trial["actions"][:, 2] > 0)
        if "dropped" in trial:
            kind, onset = "dropped", int(trial["dropped"])
        elif heights.max() - heights[0] <= LIFTED_METRES:
            kind, onset = "missed", int(closed.argmax())
        elif falls.any():
            kind, onset = "dropped", int(falls.argmax()) + 1
        else:
            yield Case(OFF_AIM if trial["miss"] else SOUND, episode)
            continue
        yield Case(kind, episode.window(0, onset + GRASP_STEPS), onset)


def splices(episode: Episode, other: Episode, random: np.random.Generator) -> Iterator[Case]:
    """Five faults in footage of the can. The joints stay as they were recorded, and `other` lends wrong actions."""
    frames, masks = episode.frames, np.stack([can_mask(frame) for frame in episode.frames])
    around = ndimage.binary_dilation(masks, np.ones((1, 5, 5), bool))
    hidden = np.broadcast_to(around[::4, ..., None], frames[::4].shape)
    behind = np.ma.median(np.ma.masked_array(frames[::4], hidden), 0).filled(np.median(frames[0])).astype(np.uint8)
    without = np.where(around[..., None], behind, frames)

    def spliced(kind: str, onset: int, later: np.ndarray, actions: np.ndarray = episode.actions) -> Case:
        pictures = np.concatenate([frames[:onset], np.broadcast_to(later, frames.shape)[onset:]])
        return Case(kind, Episode(pictures, actions, joints=episode.joints).window(0, onset + SPLICE_STEPS), onset)

    centres = np.array([ndimage.center_of_mass(mask) if mask.any() else (np.nan, np.nan) for mask in masks])
    has_left = np.linalg.norm(centres - centres[0], axis=-1) > LEAVES * frames.shape[2]
    if has_left.any():
        onset = max(int(has_left.argmax()) - BEFORE_LEAVING, 1)
        yield spliced("the can stays", onset, np.where(around[onset, ..., None], frames[onset], without))
    vanishes, freezes, shifts, errs = random.integers(EARLIEST, len(frames) - SPLICE_STEPS, 4).tolist()
    yield spliced("the can vanishes", vanishes, without)
    yield spliced("frozen picture", freezes, frames[freezes - 1])
    distance, angle = random.uniform(*SHIFT_PIXELS), random.uniform(0, 2 * np.pi)
    offset = np.rint(distance * np.array([0, np.sin(angle), np.cos(angle), 0]))
    yield spliced("shifted picture", shifts, ndimage.shift(frames, offset, order=0, mode="nearest"))
    lent = other.actions.take(np.arange(errs - 1, len(episode.actions)), 0, mode="clip")
    yield spliced("wrong actions", errs, frames, np.concatenate([episode.actions[: errs - 1], lent]))
