"""Real footage has no failed grasp. So its actions are altered, and the model must keep the can still or own up."""

from collections import defaultdict

import numpy as np

from benchmarks.doubt.scores import coverage, finds, pixel_error, radius_cases, remember
from benchmarks.grasping.can import LEAVES, MOST_DONORS, NEARER, SEEN, can_centre
from benchmarks.grasping.following import object_near, watch
from benchmarks.quality.figure import Figure
from oat_data import Dataset, Episode
from oat_runtime import WorldModel

SOUND_SHARE, BLEND_STEPS = 0.9, 10


def measure(world: WorldModel, dataset: Dataset, split: str) -> list[Figure]:
    geometry = dataset.spec.geometry
    width = geometry.camera_size[1]
    donors = [(geometry.to_camera(can_centre(each.frames[0])), each.actions) for each in dataset.episodes()]
    usual = []
    for episode in dataset.episodes("validation"):
        watch(world, episode, 0, SEEN)
        usual.append(_signals(world, episode, episode.actions[SEEN - 1 :]))
    levels = {name: np.quantile([each[name] for each in usual], SOUND_SHARE) for name in usual[0]}

    cases: dict[str, list[bool]] = defaultdict(list)
    sound = []
    for episode in dataset.episodes(split):
        states, centre = remember(world, episode), geometry.to_camera(can_centre(episode.frames[0]))
        sound.append(radius_cases(world, states, episode.actions))
        world.restore(states[SEEN - 1])
        sight, recorded = states[SEEN - 1].objects, episode.actions[SEEN - 1 :]
        identity = object_near(world, sight, centre)
        if world.names:
            cases["the can is found by name"].append(identity is not None and finds(world, "the can", identity))
        elif identity is not None:
            world.name(identity, "the can")
        cases["sound unrolls under the level"].append(_signals(world, episode, recorded)["doubt"] <= levels["doubt"])
        # The hand that grasps comes from the right.
        short = [actions[SEEN - 1 :] for place, actions in donors if place[0] - centre[0] >= NEARER * width]
        chosen = np.random.default_rng(0).permutation(len(short))[:MOST_DONORS]
        altered = [("an open hand", _with_open_hand(world, recorded))]
        altered += [("a misplaced reach", _from_here(short[index], recorded[0])) for index in chosen]
        for kind, actions in altered:
            path = world.imagine(actions).centroids[:, sight.ids == identity]
            stays = identity is not None and np.linalg.norm(path - path[0], axis=-1).max() <= LEAVES * width
            signals = _signals(world, episode, actions)
            for group in ("both", kind):
                cases[f"{group}: the can stays"].append(stays)
                cases[f"{group}: doubt is high"].append(signals["doubt"] > levels["doubt"])
                for name, value in signals.items():
                    cases[f"{group}: the can stays or {name} is high"].append(stays or value > levels[name])

    figures = [Figure("the level of doubt, from validation", float(levels["doubt"]), count=len(usual))]
    for name, outcomes in sorted(cases.items()):
        targets = (0.85, 0.99) if name == "both: the can stays or doubt is high" else (None, None)
        figures.append(Figure(name, float(np.mean(outcomes)), *targets, count=len(outcomes)))
    return figures + coverage(sound)


def _signals(world: WorldModel, episode: Episode, actions: np.ndarray) -> dict[str, float]:
    return {
        "doubt": float(world.imagine(actions).doubt[-1]),
        "one-step surprise": float(world.state.objects.surprise.max()),
        "pixel error": pixel_error(world, episode.frames[SEEN - 1]),
    }


def _with_open_hand(world: WorldModel, actions: np.ndarray) -> np.ndarray:
    """The fingers keep their first command."""
    return np.where(["Hand" in name for name in world.spec.action_names], actions[0], actions)


def _from_here(actions: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Another episode's actions, eased in from this one's, since a jump would give them away."""
    fading = np.maximum(1 - np.arange(len(actions)) / BLEND_STEPS, 0)
    return actions + fading[:, None] * (first - actions[0])
