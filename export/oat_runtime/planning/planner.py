"""Puts a plan together from its settings."""

from __future__ import annotations

import dataclasses
import numbers
import time
from typing import Any, Callable, Iterable, Mapping

import numpy as np

from oat_runtime.actions import ActionChecker, as_numbers
from oat_runtime.errors import OatError
from oat_runtime.imagination import Imagination
from oat_runtime.planning import trust
from oat_runtime.planning.goals import Goal
from oat_runtime.planning.probes import driven_rows, resting_action
from oat_runtime.planning.search import search
from oat_runtime.planning.space import ActionSpace, Contacts
from oat_runtime.results import Future, Plan, State

Cost = Callable[[Future, np.ndarray], Any]
MOST_STEPS = 1_000_000


@dataclasses.dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `WorldModel.plan`, which describes them.

    `picture` is the goal frame, already perceived, and `knows_robot` says whether the robot's pose in it is true.
    """

    picture: State | None
    knows_robot: bool
    targets: Mapping[int, Any]
    cost: Cost | None
    ignore: Iterable[int]
    space: ActionSpace
    horizon: int
    candidates: int
    iterations: int
    deadline: float | None
    seed: Any
    warm_start: Any
    last_action: Any

    def __post_init__(self) -> None:
        check_goal("plan", self.picture, self.targets, self.cost)
        for name, least in (("horizon", 1), ("candidates", 2), ("iterations", 1)):
            value = getattr(self, name)
            if not isinstance(value, numbers.Integral) or value < least:
                raise OatError(f"{name} must be a whole number of at least {least}, not {value!r}")
        if self.horizon > 1000 or self.horizon * self.candidates > MOST_STEPS:
            raise OatError(f"the horizon may be at most 1000, and horizon times candidates at most {MOST_STEPS:,}")


def check_goal(method: str, picture: State | None, targets: Mapping[int, Any], cost: Cost | None) -> None:
    if picture is None and not targets and cost is None:
        raise OatError(f"{method} needs a goal: a goal frame, targets={{id: (x, y)}} or cost=function")


def deadline_after(time_budget: float | None) -> float | None:
    if time_budget is not None and not 0 < time_budget < np.inf:
        raise OatError(f"time_budget must be a positive number of seconds, not {time_budget}")
    return None if time_budget is None else time.perf_counter() + time_budget


def make_plan(imagination: Imagination, request: Request) -> Plan:
    description, space = imagination.description, request.space
    check = ActionChecker(description.spec).well_formed
    start = imagination.state.action if request.last_action is None else check(request.last_action, "A")
    start = resting_action(imagination, space) if start is None else start
    space.check_reach(start)
    driven = driven_rows(imagination, space, start)
    goal = Goal(imagination, driven, request.picture, request.targets, request.ignore, request.knows_robot)
    has_goal = request.picture is not None or bool(request.targets)
    effort_weight = description.settings.goal.effort_cells * description.cell

    def score(actions: np.ndarray) -> tuple[np.ndarray, Contacts]:
        unrolled = imagination.unroll(actions)
        slots, centroids = unrolled["slots"][:, :, 1:], unrolled["centroids"]
        total = goal(slots, centroids) + effort_weight * space.effort(actions, start) if has_goal else 0
        if request.cost is not None:
            total = total + own_cost(request.cost, imagination.future(unrolled, actions), actions)
        which, step = np.nonzero(goal.touches(centroids) & has_goal)
        met, before = actions[which, step], np.insert(actions, 0, start, axis=1)[which, np.maximum(step - 1, 0)]
        contacts = Contacts(met, met - before, goal.helpfulness(centroids[which, step]))
        return np.where(np.isnan(total), np.inf, total), contacts

    # Holding the last action stands still where actions are positions, and zero does where they are velocities.
    guesses = [start[None], np.zeros_like(start)[None]]
    if request.warm_start is not None and np.size(request.warm_start):
        guesses.insert(0, check(request.warm_start, "TA"))
    steps = np.arange(request.horizon)
    actions, best, tried = search(
        score,
        space,
        start,
        np.stack([guess[np.minimum(steps, len(guess) - 1)] for guess in guesses]),
        dataclasses.replace(description.settings.search, candidates=request.candidates, iterations=request.iterations),
        deadline=request.deadline,
        random=np.random.default_rng(request.seed),
    )
    if best == np.inf:
        raise OatError(f"none of the {tried} candidates has a finite cost; check the cost function and the bounds")
    unrolled = imagination.unroll_one(actions)
    distances = goal.distance(unrolled["slots"][:, 1:], unrolled["centroids"])
    future = imagination.future(unrolled, actions)
    objection = trust.out_of_range(description, start, actions) or trust.doubtful(description, future.doubt)
    if has_goal and not objection:
        objection = trust.no_progress(description, goal.distance_now, float(distances[-1]))
    return Plan(actions, best, future, distances, tried, objection)


def own_cost(cost: Cost, future: Future, actions: np.ndarray) -> np.ndarray:
    values = as_numbers(cost(future, actions.copy()), "the result of the cost function")
    if values.shape != actions.shape[:1]:
        raise OatError(f"the cost function must return one number a candidate, {actions.shape[:1]}, not {values.shape}")
    if np.isnan(values).any():
        raise OatError("the cost function returned NaN; return infinity to rule a candidate out")
    return values
