"""Measures what the built-in worlds' episodes hold, and how fast they are made: `python -m benchmarks.worlds`."""

import itertools
import json
import time

import numpy as np

from oat_data.worlds import record
from oat_data.worlds.hidden import runs
from oat_data.worlds.tabletop import Control, Tabletop

_MOVED = 0.25  # pixels in one step


def survey_tabletop(episodes: int = 100, seed: int = 0, control: Control = "tip") -> dict[str, float]:
    """Shares are of frames, unless they name episodes."""
    world = Tabletop(control)
    areas, centres, sizes = [], [], []
    for index in range(episodes):
        script = record.operate(world, seed, index)
        sizes.append([world.outline(i).sum() for i in range(3)])
        for action in itertools.islice(script, 50):
            areas.append(np.bincount(world.render()[1].ravel(), minlength=5))
            centres.append(world.positions())
            world.advance(action)
    arm, shown = np.split(np.reshape(areas, (episodes, 50, 5))[..., 1:], [1], axis=-1)
    positions = np.reshape(centres, (episodes, 50, 3, 2))
    in_frame = (np.abs(positions - 31.5) < 32).all(-1)
    hidden = (shown == 0) & in_frame
    moved = np.linalg.norm(np.diff(positions, axis=1), axis=-1) > _MOVED
    longest = np.array([max((len(run) for flags in each.T for run in runs(flags)), default=0) for each in hidden])
    return {
        "object_pixels_least": float(np.min(sizes)),
        "object_pixels_median": float(np.median(sizes)),
        "object_pixels_most": float(np.max(sizes)),
        "arm_pixels_median": float(np.median(arm)),
        "an_object_moves": moved.any(-1).mean(),
        "an_object_is_half_hidden": ((shown < np.array(sizes)[:, None] / 2) & in_frame).any(-1).mean(),
        "an_object_is_hidden": hidden.any(-1).mean(),
        "a_hidden_object_moves": (moved & hidden[:, 1:]).any(-1).mean(),
        "an_object_is_out_of_frame": (~in_frame).any(-1).mean(),
        "episodes_with_10_steps_hidden": (longest >= 10).mean(),
        "episodes_with_20_steps_hidden": (longest >= 20).mean(),
        "longest_hidden": float(longest.max()),
    }


def survey_room(episodes: int = 100, seed: int = 0) -> dict[str, float]:
    masks = np.array([episode.masks for episode in record.simulate("room", episodes, seed)])
    areas = np.array([[np.bincount(mask.ravel(), minlength=46)[1:] for mask in episode] for episode in masks])
    seen = areas > 0
    returns = np.array([[len(runs(flags)) > 1 for flags in episode.T] for episode in seen])
    return {
        "in_view_median": float(np.median(seen.sum(-1))),
        "in_view_95th_percentile": float(np.percentile(seen.sum(-1), 95)),
        "nothing_in_view": (~seen.any(-1)).mean(),
        "seen_in_an_episode_median": float(np.median(seen.any(1).sum(-1))),
        "object_pixels_median": float(np.median(areas[seen])),
        "sightings_under_12_pixels": (areas[seen] < 12).mean(),
        "foreground_share": (masks > 0).mean(),
        "episodes_in_which_an_object_returns": returns.any(-1).mean(),
        "seen_objects_that_return": returns.sum() / seen.any(1).sum(),
    }


def frames_per_second(name: str, episodes: int = 20) -> float:
    """On one core, with the physics, the policy and the masks."""
    start = time.process_time()
    return sum(len(episode.frames) for episode in record.simulate(name, episodes)) / (time.process_time() - start)


if __name__ == "__main__":
    surveys = {"tabletop": survey_tabletop(), "room": survey_room()}
    for name, figures in surveys.items():
        figures["frames_per_second"] = frames_per_second(name)
    print(json.dumps(surveys, indent=2))
