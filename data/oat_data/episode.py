"""One trajectory, as readers and simulators give it and as data sets give it back."""

import dataclasses

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class Episode:
    """`actions[t]` is taken after `frames[t]` is seen, and leads to `frames[t + 1]`.

    Attributes:
        frames: uint8 [T,H,W,3], RGB.
        actions: float32 [T-1,A], in the robot's own units.
        masks: uint8 [T,H,W] object ids, or None. 0 is the background, and an id lasts the episode.
        name: what identifies the episode within its source. It decides the split.
    """

    frames: np.ndarray
    actions: np.ndarray
    masks: np.ndarray | None = None
    name: str | None = None
