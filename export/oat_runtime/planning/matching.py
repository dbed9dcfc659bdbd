"""Which object in a goal frame is which of the tracked ones."""

from __future__ import annotations

import numpy as np

from oat_runtime.assignment import assign
from oat_runtime.bundle import Description
from oat_runtime.results import State


def match(description: Description, now: State, goal: State) -> dict[int, int]:
    """For each memory slot that the goal frame shows, its slot in `goal`.

    The model's own alignment expects an object near its predicted place, which is just what a goal is not. So this
    goes by colour first, then by size and outline, and last by place. A robot with a slot of its own is itself.
    """
    settings, robot = description.settings.goal, description.robot_slot
    feature_weights, size = np.array(description.feature_weights, np.float32), max(description.spec.size)
    colour = np.abs(now.colours[:, None] - goal.colours).mean(-1) / settings.other_colour
    pose = np.abs(now.objects.slots[:, None] - goal.objects.slots) @ feature_weights
    here, there = (description.spec.geometry.to_model(state.objects.centroids) for state in (now, goal))
    areas = np.bincount(np.asarray(goal.objects.labels).ravel(), minlength=1 + len(there))[1:]
    shape = (pose - np.abs(here[:, None] - there).sum(-1)) / np.sqrt(np.maximum(areas, 1) / np.pi)
    # With the root, one object that moves far is likelier than two that move half as far.
    misfit = colour + settings.pose_misfit * np.sqrt(pose / size) + settings.shape_misfit * shape.clip(0, 1)
    misfit = misfit + settings.hidden_misfit * ~now.objects.visible[:, None]
    possible = (now.objects.ids >= 0)[:, None] & goal.objects.visible & (colour < 1)
    if robot is not None:
        possible[robot] = possible[:, robot] = False
        possible[robot, robot] = goal.objects.visible[robot]
    scores = np.where(possible, np.maximum(settings.worst_misfit - misfit, 1e-3), 0)
    pairs = assign(scores, goal.objects.visible) * possible
    return {int(slot): int(other) for slot, other in zip(*np.nonzero(pairs))}
