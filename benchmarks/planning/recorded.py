"""Push-T tasks from the recording: from a state of an episode to the state 25 steps later."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import zarr

import oat_data
from examples.pusht import TOLERANCE, TOLERANCE_DEGREES, Task, block_error

AHEAD = 25


class PublicTask(Task):
    """As stable-worldmodel scores it: the pusher's and the block's places share one tolerance."""

    def __init__(self, start: np.ndarray, goal: np.ndarray) -> None:
        super().__init__(start, goal)
        self.wish["robot_pose"] = True

    def distance(self) -> float:
        return float(np.linalg.norm(self.state[:4] - self.goal[:4]))

    def solved(self) -> bool:
        return self.distance() < TOLERANCE and block_error(self.state, self.goal)[1] < TOLERANCE_DEGREES


def tasks(recording: Path, dataset: Path, split: str, count: int, seed: int, public: bool) -> list[Callable[[], Task]]:
    """Drawn evenly from the split's moments: all if `public`, else those after which the block moves far."""
    group = zarr.open_group(recording, mode="r")
    episodes = np.split(group["data/state"][:].astype(np.float64), group["meta/episode_ends"][:-1])
    chosen = [episodes[int(name.removeprefix("episode_"))] for name in oat_data.load(dataset).names(split)]
    pairs = [pair for states in chosen for pair in zip(states, states[AHEAD:], strict=False)]
    pairs = [pair for pair in pairs if public or block_error(*pair)[0] > 2 * TOLERANCE]
    order = np.random.default_rng(seed).permutation(len(pairs))
    return [functools.partial(PublicTask if public else Task, *pairs[index]) for index in order[:count]]
