"""Scores a model on trials that a simulator recorded with the truth: masks, and each object's corners and place."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial import ConvexHull

from benchmarks.grasping.following import follow, object_near, watch
from benchmarks.quality.figure import Figure
from oat_data import Episode
from oat_runtime import Future, Objects, WorldModel
from oat_runtime.drawing import overlay

SEEN = 2
LIFTED_METRES, STILL_METRES = 0.04, 0.001
LEAVES_PIXELS = 10
HIDDEN, LOST = 0.25, 20
"""The share in view below which an object counts as hidden, and the pixels at which its error is cut off."""
ARM = 1


def read_trials(folder: Path) -> list[dict[str, np.ndarray]]:
    return [dict(np.load(path)) for path in sorted(folder.glob("*.npz"))]


def as_episode(trial: dict[str, np.ndarray]) -> Episode:
    cameras = {name: trial[name] for name in ("frames", "side") if name in trial}
    return Episode(trial["frames"], trial["actions"], joints=trial["joints"], cameras=cameras)


def measure(world: WorldModel, trials: list[dict[str, np.ndarray]]) -> list[Figure]:
    # What is arm in most frames is its base, which nothing tells from the background.
    moves = np.mean([np.mean(trial["masks"] == ARM, 0) for trial in trials], 0) < 0.5
    cases: dict[str, list] = defaultdict(list)
    both = either = 0
    for trial in trials:
        sights, future = follow(world, as_episode(trial), SEEN)
        arm = (trial["masks"] == ARM) & moves
        labels = np.stack([sight.labels for sight in sights])
        robot = (labels == np.bincount(labels[arm & (labels > 0)], minlength=2).argmax()) & moves
        both, either = both + np.sum(arm & robot), either + np.sum(arm | robot)
        for cube in range(trial["places"].shape[1]):
            for name, outcomes in _outcomes(world, trial, cube, sights, future).items():
                cases[name] += outcomes

    def share(name: str, key: str, must: float | None = None, aim: float | None = None) -> Figure:
        return Figure(name, float(np.mean(cases[key])) if cases[key] else None, must, aim, count=len(cases[key]))

    grasps, misses = share("grasps imagined as grasps", "grasp"), share("misses imagined as misses", "miss")
    balanced = None if grasps.value is None or misses.value is None else (grasps.value + misses.value) / 2
    return [
        Figure(
            "IoU of the robot's slot with the arm, its base aside", float(both / either), 0.75, 0.92, count=len(trials)
        ),
        share("frames in which a mostly visible object has its first id, within 3 pixels", "tracked", 0.9, 0.99),
        share("carried objects that end within 5 pixels", "carried", 0.85, 0.98),
        share("untouched objects that stay within 2 pixels", "untouched", 0.97, 1.0),
        share("pixels by which an object is off while it is hidden from the first camera", "hidden"),
        grasps,
        misses,
        Figure("balanced accuracy of imagining a grasp or a miss", balanced, 0.85, 0.97, count=len(trials)),
    ]


def hiding(world: WorldModel, trials: list[dict[str, np.ndarray]], columns: int = 6) -> Image.Image:
    """The tracked objects, through the trial in which the robot hides the object that it is after for longest."""
    spells = [np.flatnonzero(_shown(trial, trial["target"]) < HIDDEN) for trial in trials]
    longest = max(range(len(trials)), key=lambda index: len(spells[index]) * (0 not in spells[index]))
    episode, spell = as_episode(trials[longest]), spells[longest]
    sights = watch(world, episode, 0, len(episode.frames))
    during = spell[np.linspace(0, len(spell) - 1, columns - 2).astype(int)] if len(spell) else []
    steps = [0, *during, len(sights) - 1]
    return Image.fromarray(np.hstack([overlay(episode.frames[t], world.spec.geometry, sights[t], None) for t in steps]))


def _shown(trial: dict[str, np.ndarray], cube: int) -> np.ndarray:
    """[T]: the share of it that the first camera sees."""
    outlines = [ConvexHull(corners).volume for corners in trial["corners"][:, cube]]
    return np.sum(trial["masks"] == ARM + 1 + cube, (1, 2)) / outlines


def _outcomes(
    world: WorldModel, trial: dict[str, np.ndarray], cube: int, sights: list[Objects], future: Future
) -> dict[str, list]:
    centres, places, shown = trial["corners"][:, cube].mean(1), trial["places"][:, cube], _shown(trial, cube)
    in_view = np.flatnonzero(shown > 0.5)
    first_id = object_near(world, sights[in_view[0]], centres[in_view[0]]) if len(in_view) else None
    tracked = [_distance(sights[t], first_id, centres[t]) <= 3 for t in in_view]

    # An object that the first frames did not show has no imagined path, and counts as a failure.
    start = sights[SEEN - 1]
    identity = object_near(world, start, centres[SEEN - 1])
    known = _distance(start, identity, centres[SEEN - 1]) <= 5
    slot = int(np.argmax(start.ids == identity))
    path = future.centroids[:, slot]
    strays = np.linalg.norm(path - start.centroids[slot], axis=-1).max()
    hidden = [t for t in np.flatnonzero(shown < HIDDEN) if len(in_view) and t > in_view[0]]
    outcomes = {"tracked": tracked, "hidden": [min(_distance(sights[t], first_id, centres[t]), LOST) for t in hidden]}
    if places[:, 2].max() - places[0, 2] > LIFTED_METRES:
        outcomes["carried"] = [known and np.linalg.norm(path[-1] - centres[-1]) <= 5]
        outcomes["grasp"] = [known and strays > LEAVES_PIXELS]
    elif cube == trial["target"]:
        outcomes["miss"] = [known and strays <= LEAVES_PIXELS]
    elif np.linalg.norm(places - places[SEEN - 1], axis=-1)[SEEN:].max() < STILL_METRES:
        outcomes["untouched"] = [known and strays <= 2]
    return outcomes


def _distance(sight: Objects, identity: int | None, point: np.ndarray) -> float:
    """From the object with this id, if there still is one."""
    return float(np.linalg.norm(sight.centroids[sight.ids == identity] - point, axis=-1).min(initial=np.inf))
