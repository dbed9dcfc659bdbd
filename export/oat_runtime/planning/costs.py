"""What a candidate costs, as terms that are added. Each gives [N], in model pixels."""

from __future__ import annotations

import functools
from typing import Any, Callable, Sequence

import numpy as np

from oat_runtime.actions import as_numbers
from oat_runtime.errors import OatError
from oat_runtime.planning.goals import Goal
from oat_runtime.planning.pushing import Pushing
from oat_runtime.planning.search import Candidates
from oat_runtime.planning.task import Task
from oat_runtime.results import Future

Cost = Callable[[Future, np.ndarray], Any]
"""The user's own: from a future [N,T,...] and its actions [N,T,A] to costs [N]."""
Term = Callable[[Candidates], Any]


def terms(task: Task, pushing: Pushing | None, own: Cost | None) -> list[Term]:
    chosen: list[Term] = [functools.partial(_goal, task, task.goal)] if task.goal else []
    if pushing:
        chosen.append(pushing.cost)
    if own:
        chosen.append(
            lambda drawn: own_cost(own, task.imagination.future(drawn.unrolled, drawn.actions), drawn.actions)
        )
    return chosen


def total(chosen: Sequence[Term], drawn: Candidates) -> np.ndarray:
    costs = np.sum([term(drawn) for term in chosen], 0)
    return np.where(np.isnan(costs), np.inf, costs)


def own_cost(cost: Cost, future: Future, actions: np.ndarray) -> np.ndarray:
    values = as_numbers(cost(future, actions.copy()), "the result of the cost function")
    if values.shape != actions.shape[:1]:
        raise OatError(f"the cost function must return one number a candidate, {actions.shape[:1]}, not {values.shape}")
    if np.isnan(values).any():
        raise OatError("the cost function returned NaN; return infinity to rule a candidate out")
    return values


def _goal(task: Task, goal: Goal, drawn: Candidates) -> np.ndarray:
    """The distance from the goal and the effort. Of what a candidate gains, a share is lost to its doubt."""
    imagination, unrolled = task.imagination, drawn.unrolled
    settings, cell = imagination.description.settings.goal, imagination.description.cell
    distances = goal.distance(unrolled["slots"][:, :, 1:], unrolled["centroids"])
    if "held" in unrolled and not goal.places_robot:
        # A picture cannot tell an object on the table from one that is held above it.
        distances = distances + settings.holding_cells * cell * unrolled["held"].max(-1)
    # Getting behind an object means hiding things for a while, so a setback that a plan makes good costs nothing.
    distances = np.clip(distances, distances[:, -1:], np.maximum(distances[:, -1:], goal.distance_now))
    # Later steps count more, but all count, so that no plan dawdles.
    weights = np.arange(1, task.horizon + 1, dtype=np.float32) ** settings.lateness
    costs = distances @ (weights / weights.sum())
    doubt = imagination.doubt(unrolled, drawn.actions)
    if doubt is not None:
        costs += doubt * (
            settings.doubt_weight * np.maximum(goal.distance_now - costs, 0) + settings.doubt_cells * cell
        )
    return costs + settings.effort_cells * cell * task.space.effort(drawn.actions, task.start)
