"""What really moves in uint8 frames [T,H,W,3], and which of the model's identities [T,H,W] it belongs to."""

from typing import NamedTuple

import numpy as np

from oat_tf.evaluation.metrics import ratio

MOVING_CHANGE = 0.1  # well above sensor and video-codec noise
FEWEST_PIXELS = 4
# Of the pixels that an identity owned at first or owns now, the share that it has left or entered once it has moved.
MOVED_SHARE = 0.3


def differs(frames: np.ndarray, others: np.ndarray) -> np.ndarray:
    """bool [...,H,W]"""
    return (np.abs(frames.astype(np.int16) - others) > 255 * MOVING_CHANGE).any(-1)


def steady_edges(frames: np.ndarray) -> float:
    """The share of the first frame's edges that never change. It is near zero if the camera moves."""
    first = frames[0]
    edges = differs(first[1:, 1:], first[:-1, 1:]) | differs(first[1:, 1:], first[1:, :-1])
    return float(ratio(np.sum(edges & ~differs(frames, first)[:, 1:, 1:].any(0)), edges.sum()))


class Shift(NamedTuple):
    """The pixels that have changed both their colour and their owner since the first frame, so no shadow counts.

    Attributes:
        total: how many there are.
        pixels: [I], how many of them each identity has left or entered. The background has none.
        shares: [I], the same as a share of all that it owned then or owns now, and 0 for a few stray pixels.
    """

    total: int
    pixels: np.ndarray
    shares: np.ndarray

    @classmethod
    def between(cls, frames: np.ndarray, labels: np.ndarray, t: int) -> "Shift":
        def count(owners: np.ndarray) -> np.ndarray:
            return np.bincount(owners.ravel(), minlength=labels.max() + 1)

        passed = labels[t] != labels[0]
        shifted = passed & differs(frames[t], frames[0])
        pixels = count(labels[0][shifted]) + count(labels[t][shifted])
        pixels[0] = 0
        areas = count(labels[0]) + count(labels[t][passed])
        return cls(int(shifted.sum()), pixels, np.where(pixels >= FEWEST_PIXELS, pixels / np.maximum(areas, 1), 0))

    @property
    def is_clear(self) -> bool:
        return bool(self.shares.max() >= MOVED_SHARE)

    @property
    def stirring(self) -> set[int]:
        """The identities that have at least begun to move."""
        return set(np.flatnonzero(self.shares >= MOVED_SHARE / 2).tolist())


def first_movers(frames: np.ndarray, labels: np.ndarray) -> set[int]:
    """The identities that are under way when the first has clearly moved: the robot, and what it carries."""
    for t in range(1, len(frames)):
        shift = Shift.between(frames, labels, t)
        if shift.is_clear:
            return shift.stirring | {int(shift.pixels.argmax())}
    return set()
