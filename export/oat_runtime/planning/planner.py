"""Puts a plan together from its settings."""

from __future__ import annotations

import dataclasses
import numbers
from typing import Any, Callable, Iterable, Mapping

import numpy as np

from oat_runtime.actions import ActionChecker, as_numbers
from oat_runtime.errors import OatError
from oat_runtime.imagination import Imagination
from oat_runtime.planning.goals import Goal
from oat_runtime.planning.probes import driven_rows, resting_action
from oat_runtime.planning.search import search
from oat_runtime.planning.space import ActionSpace, Contacts
from oat_runtime.results import Future, Plan, State

Cost = Callable[[Future, np.ndarray], Any]
HORIZON, CANDIDATES, ITERATIONS = 20, 96, 3
MOST_STEPS = 1_000_000
# Model pixels for moving as much as the recordings do. It keeps plans smooth, and a finished arm still.
EFFORT_WEIGHT = 0.05


@dataclasses.dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `WorldModel.plan`, which describes them. `picture` is the goal frame, already perceived."""

    picture: State | None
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
        if not isinstance(self.targets, Mapping):
            raise OatError(f"targets maps an object's id to a pixel, as in {{2: (320, 240)}}, not {self.targets!r}")
        if self.picture is None and not self.targets and self.cost is None:
            raise OatError("plan needs a goal: a goal frame, targets={id: (x, y)} or cost=function")
        for name, least in (("horizon", 1), ("candidates", 2), ("iterations", 1)):
            value = getattr(self, name)
            if not isinstance(value, numbers.Integral) or value < least:
                raise OatError(f"{name} must be a whole number of at least {least}, not {value!r}")
        if self.horizon > 1000 or self.horizon * self.candidates > MOST_STEPS:
            raise OatError(f"the horizon may be at most 1000, and horizon times candidates at most {MOST_STEPS:,}")


def make_plan(imagination: Imagination, request: Request) -> Plan:
    check, space = ActionChecker(imagination.description.spec).well_formed, request.space
    start = imagination.state.action if request.last_action is None else check(request.last_action, "A")
    start = resting_action(imagination, space) if start is None else start
    goal = Goal(imagination, driven_rows(imagination, space, start), request.picture, request.targets, request.ignore)
    has_goal = request.picture is not None or bool(request.targets)

    def score(actions: np.ndarray) -> tuple[np.ndarray, Contacts]:
        slots, centroids = imagination.unroll(actions)
        total = goal(slots[:, :, 1:], centroids) + EFFORT_WEIGHT * space.effort(actions, start) if has_goal else 0
        if request.cost is not None:
            total = total + _own_cost(request.cost, imagination.future(slots, centroids), actions)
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
        candidates=request.candidates,
        iterations=request.iterations,
        deadline=request.deadline,
        random=np.random.default_rng(request.seed),
    )
    if best == np.inf:
        raise OatError(f"none of the {tried} candidates has a finite cost; check the cost function and the bounds")
    slots, centroids = (values[0] for values in imagination.unroll(actions[None]))
    return Plan(actions, best, imagination.future(slots, centroids), goal.distance(slots[:, 1:], centroids), tried)


def _own_cost(cost: Cost, future: Future, actions: np.ndarray) -> np.ndarray:
    values = as_numbers(cost(future, actions.copy()), "the result of the cost function")
    if values.shape != actions.shape[:1]:
        raise OatError(f"the cost function must return one number a candidate, {actions.shape[:1]}, not {values.shape}")
    if np.isnan(values).any():
        raise OatError("the cost function returned NaN; return infinity to rule a candidate out")
    return values
