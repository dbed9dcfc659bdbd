"""Puts a policy's chunks in order. A chunk is short, so what it leaves to be done counts, and not how soon."""

from __future__ import annotations

from typing import Any, Iterable, Mapping

import numpy as np

from oat_runtime.backends import Arrays
from oat_runtime.errors import OatError
from oat_runtime.imagination import Imagination
from oat_runtime.planning import planner
from oat_runtime.planning.costs import Cost, own_cost
from oat_runtime.planning.goals import Goal
from oat_runtime.planning.probes import driven_rows
from oat_runtime.planning.space import ActionSpace
from oat_runtime.results import Ranking, State


def rank(
    imagination: Imagination,
    chunks: np.ndarray,
    picture: State | None,
    knows_robot: bool,
    targets: Mapping[int, Any],
    cost: Cost | None,
    ignore: Iterable[int],
) -> Ranking:
    """Of float32 `chunks` [N,T,A]. `planner.Request` describes the goal."""
    planner.check_goal("rank", picture, targets, cost)
    if chunks.shape[0] * chunks.shape[1] > planner.MOST_STEPS:
        raise OatError(f"the chunks may have at most {planner.MOST_STEPS:,} steps in all")
    description, state = imagination.description, imagination.state
    settings, unrolled = description.settings.rank, imagination.unroll(chunks)
    future = imagination.future(unrolled, chunks)
    doubt = None if future.doubt is None else future.doubt[:, -1]
    costs = np.zeros(len(chunks), np.float32)
    if picture is not None or targets:
        start = chunks[:, 0].mean(0) if state.action is None else state.action
        driven = driven_rows(imagination, ActionSpace(description.spec.actions), start)
        goal = Goal(imagination, driven, picture, targets, ignore, knows_robot)
        costs = _left_to_do(imagination, goal, unrolled)
        if doubt is not None:
            gain = np.maximum(goal.distance_now - costs, 0)
            costs += doubt * (settings.doubt_weight * gain + settings.doubt_cells * description.cell)
    if cost is not None:
        costs += own_cost(cost, future, chunks)
    costs[np.isnan(costs)] = np.inf
    return Ranking(np.argsort(costs, kind="stable"), costs, doubt, future)


def _left_to_do(imagination: Imagination, goal: Goal, unrolled: Arrays) -> np.ndarray:
    """[N]: the objects' distance from the goal after the last step, less what holding the right one is worth."""
    settings, cell = imagination.description.settings.rank, imagination.description.cell
    now = goal.errors(imagination.slots, imagination.centroids)
    end = goal.errors(unrolled["slots"][:, -1, 1:], unrolled["centroids"][:, -1])
    held = unrolled["held"][:, -1] if "held" in unrolled else np.zeros_like(end)
    # Lifting may take an object further from its goal. This is below both distances, and still falls as it nears.
    in_hand = np.where(now > settings.in_place_cells * cell, now * end / (now + end + 1e-6), end)
    left = np.linalg.norm(held * in_hand + (1 - held) * end, axis=-1)
    return left + settings.holding_cells * cell * held.max(-1)
