"""An episode's streams, frame by frame of its first camera."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np

from oat_data.conversion.clock.by_count import Count


@dataclasses.dataclass
class Timeline:
    """T moments. Where nothing says how many frames there are, T is the most that the other streams allow.

    Attributes:
        cameras: for each, the index [T] of its stored frame.
        commands: float32 [rows,A], so many to a frame. The last frame may have none.
        joints: float32 [T,J], or None.
        times: float64 [T] in seconds, or None.
        breaks: the steps t that do not lead on to frame t + 1, each with the cause.
        uncommanded: the frames at which no command was in force.
        counts: to be checked against the number of frames, once those are decoded.
        counted: the other cameras that must then prove to have as many.
    """

    cameras: dict[str, np.ndarray]
    commands: np.ndarray
    joints: np.ndarray | None
    times: np.ndarray | None
    breaks: dict[int, str]
    uncommanded: set[int]
    counts: list[Count]
    counted: list[str]

    def __len__(self) -> int:
        return len(next(iter(self.cameras.values())))

    def stretches(self) -> Iterator[range]:
        """The runs of at least two frames between the breaks."""
        edges = [0, *sorted(step + 1 for step in self.breaks if 0 <= step < len(self) - 1), len(self)]
        return (range(start, stop) for start, stop in itertools.pairwise(edges) if stop - start > 1)
