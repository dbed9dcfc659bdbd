"""`oat-runtime unroll`: see the start of an episode, imagine the rest from its actions, and draw both."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from oat_runtime import pictures
from oat_runtime.episodes import part, read_episode, stream
from oat_runtime.errors import OatError
from oat_runtime.publishing import new_file
from oat_runtime.world import WorldModel


def unroll(world: WorldModel, episode: Path, out: Path, seen: int = 4, horizon: int = 15) -> dict[str, Any]:
    """Write future.npz, future.png and future.gif into `out`. A short episode cuts the horizon."""
    if min(seen, horizon) < 1:
        raise OatError(f"--seen and --horizon must be at least 1, not {seen} and {horizon}")
    observations, actions = read_episode(world.spec, episode, world.description.streams)
    frames = observations.frames
    if len(frames) <= seen:
        raise OatError(f"{episode} has {len(frames)} frames, which leaves none after {seen} seen; lower --seen")
    if (out / "future.npz").resolve() == episode.resolve():
        raise OatError(f"the result would overwrite {episode}; choose another --out")
    stream(world, part(observations, slice(seen)), actions)
    future = world.imagine(actions[seen - 1 :][:horizon])
    picture, truth = world.decode(future), frames[seen:][:horizon]

    arrays = {name: values for name, values in {**vars(future), **vars(picture)}.items() if values is not None}
    strips = [pictures.Strip(truth, picture.frames, picture.labels)]
    with new_file(out / "future.npz") as path:
        np.savez_compressed(path, **arrays)
    with new_file(out / "future.png") as path:
        pictures.sheet(strips).save(path)
    with new_file(out / "future.gif") as path:
        path.write_bytes(pictures.film(strips, world.step_seconds))
    return {
        "seen": seen,
        "imagined": len(truth),
        "objects": int((future.ids[0] >= 0).sum()),
        "pixel_error": _mean_squared(picture.frames, truth),
        "pixel_error_of_repeating_the_last_frame": _mean_squared(frames[seen - 1], truth),
        "picture": str(out / "future.png"),
    }


def _mean_squared(frames: np.ndarray, truth: np.ndarray) -> float:
    return float(np.mean((frames / 255 - truth / 255) ** 2))
