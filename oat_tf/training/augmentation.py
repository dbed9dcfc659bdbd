"""Keeps perception from learning a small data set by heart."""

import numpy as np

_SHIFT = 0.04  # of the longer side
_LIGHT = 0.15


def jitter(frames: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Shifts half of the frames [B,H,W,·] a little, as a knock to the camera would, and changes their light."""
    frames = frames.copy()
    height, width = frames.shape[1:3]
    most = round(_SHIFT * max(height, width))
    for frame in frames[::2]:
        down, right = random.integers(-most, most + 1, 2)
        rows, columns = (np.arange(height) + down).clip(0, height - 1), (np.arange(width) + right).clip(0, width - 1)
        frame[:] = frame[rows][:, columns]
        frame[..., :3] = np.minimum(frame[..., :3] * random.uniform(1 - _LIGHT, 1 + _LIGHT) + 0.5, 255)
    return frames
