"""What a world model makes of whole episodes. It tracks many at once, which the robot's stream cannot."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from oat_runtime.assignment import assign
from oat_runtime.backends import Arrays
from oat_runtime.calibration import Recording
from oat_runtime.sensing import encode_inputs
from oat_runtime.world import WorldModel

_EPISODES_TOGETHER, _FRAMES_TOGETHER = 16, 8


class Track(NamedTuple):
    """An episode of T moments, with M memory slots."""

    slots: np.ndarray
    """[T,M,F]"""
    centroids: np.ndarray
    """[T,M,2], in model pixels."""
    lives: np.ndarray
    """[T,M]: how many objects the slot has held so far, and 0 while it is free."""
    held: np.ndarray
    """bool [T,M]"""
    actions: np.ndarray
    joints: np.ndarray | None
    states: np.ndarray | None
    """[T,R,S], up to the last row in use. Like the joints, only from a model that predicts those."""


def tracks_of(world: WorldModel, episodes: Iterable[Recording]) -> Iterator[Track]:
    detected = ((_detect(world, episode), episode[0].joints, episode[1]) for episode in episodes if len(episode[1]))
    while some := list(itertools.islice(detected, _EPISODES_TOGETHER)):
        detections, joints, actions = zip(*some, strict=True)
        followed = _follow(world, _stacked(detections), _stacked(actions))
        slots = followed["slots"][:, :, 1:]
        lives = (1 + np.cumsum(followed["fresh"] > 0.5, axis=1)) * slots.any(-1)
        held = followed.get("held", 0 * lives) > world.settings.stream.held_above
        for index, length in enumerate(map(len, detections)):
            own = [values[index, :length] for values in (slots, followed["centroids"], lives, held)]
            states = followed["merged"][index, :length]
            if world.description.skips_free_slots:
                states = states[:, : 1 + np.flatnonzero(states.any((0, 2))).max(initial=1)]
            robot = (joints[index], states.astype(np.float16)) if "joints" in followed else (None, None)
            yield Track(own[0], own[1], own[2], own[3], actions[index], *robot)


def _detect(world: WorldModel, episode: Recording) -> np.ndarray:
    inputs = encode_inputs(world.description, episode[0])
    starts = range(0, len(episode[0].frames), _FRAMES_TOGETHER)
    pieces = ({name: values[start : start + _FRAMES_TOGETHER] for name, values in inputs.items()} for start in starts)
    return np.concatenate([world.backend.run("encode", **piece)["detections"] for piece in pieces])


def _follow(world: WorldModel, detections: np.ndarray, actions: np.ndarray) -> Arrays:
    """The outputs [B,T,...] of `merge`."""
    run, sizes = world.backend.run, world.description.sizes
    state, steps = np.zeros((len(detections), 1 + sizes["memory"], sizes["state"]), np.float32), []
    for step in range(detections.shape[1]):
        if step:
            state = run("unroll", state=state, actions=actions[:, step - 1 : step])["final"]
        inputs = {"state": state, "detections": detections[:, step]}
        aligned = run("align", **inputs)
        assignment = np.stack([*map(assign, aligned["scores"], aligned["present"] > 0.5)])
        steps.append(run("merge", **inputs, assignment=assignment))
        state = steps[-1]["merged"]
    return {name: np.stack([step[name] for step in steps], 1) for name in steps[0]}


def _stacked(series: tuple[np.ndarray, ...]) -> np.ndarray:
    """The shorter ones repeat their last step."""
    steps = np.arange(max(map(len, series)))
    return np.stack([values[np.minimum(steps, len(values) - 1)] for values in series])
