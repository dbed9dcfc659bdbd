"""Push-T tasks from the recording: from a state of an episode to the state 25 steps later."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import zarr

import oat_data
from examples.pusht import TOLERANCE, Task, block_error

AHEAD = 25


def tasks(recording: Path, dataset: Path, split: str, count: int, seed: int) -> list[Callable[[], Task]]:
    """Drawn evenly from the split's moments after which the block moves by more than twice the tolerance."""
    group = zarr.open_group(recording, mode="r")
    episodes = np.split(group["data/state"][:].astype(np.float64), group["meta/episode_ends"][:-1])
    chosen = [episodes[int(name.removeprefix("episode_"))] for name in oat_data.load(dataset).names(split)]
    pairs = [pair for states in chosen for pair in zip(states, states[AHEAD:], strict=False)]
    moving = [pair for pair in pairs if block_error(*pair)[0] > 2 * TOLERANCE]
    order = np.random.default_rng(seed).permutation(len(moving))
    return [functools.partial(Task, *moving[index]) for index in order[:count]]
