"""How time and memory grow with the number of episodes, and with their resolution."""

import os
import tempfile
from pathlib import Path

import av
import numpy as np

from benchmarks.data import cost
from oat_runtime.backends import usable_cores


def scale(episodes: int = 30, frames: int = 100) -> dict:
    """On H.264 videos of 240x320 beside NPY actions, which it writes itself.

    Args:
        episodes: in the small recording. The large one has ten times as many.
        frames: in an episode. The long ones have ten times as many, once of 120x160 and once of 480x640.
    """
    cases = {
        "small": (episodes, frames, (240, 320)),
        "large": (10 * episodes, frames, (240, 320)),
        "long": (3, 10 * frames, (120, 160)),
        "long_and_sharp": (3, 10 * frames, (480, 640)),
    }
    costs = {}
    for name, case in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            _record(Path(folder), *case)
            costs[name] = cost.convert(Path(folder), "--size", "48x64")
    return {
        "cores": usable_cores(),
        **{name: cost.rounded(its) for name, its in costs.items()},
        "ten_times_the_episodes": cost.ratio(costs["large"], costs["small"]),
        "sixteen_times_the_pixels": cost.ratio(costs["long_and_sharp"], costs["long"]),
    }


def _record(folder: Path, episodes: int, frames: int, size: tuple[int, int]) -> None:
    """Every episode shows the same drifting tiles, with actions of its own."""
    random = np.random.default_rng(0)
    tiles = random.integers(0, 256, (size[0] // 20, size[1] // 20, 3), np.uint8).repeat(20, 0).repeat(20, 1)
    with av.open(folder / "0.mp4", "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "ultrafast"})
        stream.height, stream.width = size
        for step in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(tiles, 2 * step, 1), "rgb24")))
        container.mux(stream.encode())
    for index in range(episodes):
        np.save(folder / f"{index}.npy", random.normal(size=(frames, 7)))
        if index:
            os.link(folder / "0.mp4", folder / f"{index}.mp4")
