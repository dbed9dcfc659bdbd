"""The background's edges, which change together only when the camera moves."""

from __future__ import annotations

import dataclasses
import zlib

import numpy as np
from PIL import Image


@dataclasses.dataclass(frozen=True, eq=False)
class View:
    """`edges` [2,h,w] go from -1 to 1, so that a change of light alters them little. `background` is bool [h,w]."""

    edges: np.ndarray
    background: np.ndarray
    checksum: int

    @classmethod
    def of(cls, frame: np.ndarray, labels: np.ndarray, step: int, faint: float) -> View:
        grey = np.asarray(Image.fromarray(frame).convert("L").reduce(step), np.float32)
        edges = np.stack([grey[1:, 1:] - grey[:-1, 1:], grey[1:, 1:] - grey[1:, :-1]])
        return cls(edges / (np.abs(edges) + faint), labels[step::step, step::step] == 0, zlib.crc32(frame.tobytes()))

    def turn_from(self, before: View) -> float:
        """The squared distance of the edges, as a share of their strength: 0 if alike, about 1 if unrelated."""
        both = self.background & before.background
        now, then = (self.edges * both).ravel(), (before.edges * both).ravel()
        strength = now @ now + then @ then
        return float((strength - 2 * now @ then) / (strength + 1))


def is_background(labels: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """For points [M,2]. What lies outside the frame is not."""
    points = np.rint(pixels).astype(int)
    inside = points.clip(0, np.array(labels.shape[::-1]) - 1)
    return (labels[inside[:, 1], inside[:, 0]] == 0) & (inside == points).all(-1)
