"""Puts a search together from its parts: proposals, costs and bounds."""

from __future__ import annotations

import dataclasses
import functools
import numbers
import time
from typing import Any, Iterable, Mapping

import numpy as np

from oat_runtime.actions import ActionChecker
from oat_runtime.errors import OatError
from oat_runtime.imagination import Imagination
from oat_runtime.plan_settings import SearchSettings
from oat_runtime.planning import costs, trust
from oat_runtime.planning.costs import Cost
from oat_runtime.planning.goals import Goal
from oat_runtime.planning.learned import LearnedProposals
from oat_runtime.planning.policy import Policy
from oat_runtime.planning.probes import driven_rows, resting_action
from oat_runtime.planning.pushing import Pushing
from oat_runtime.planning.sampling import OwnProposals, Propose, RandomProposals
from oat_runtime.planning.search import Proposals, search
from oat_runtime.planning.space import ActionSpace
from oat_runtime.planning.task import Task
from oat_runtime.results import Plan, State

LEARNED, RANDOM = "learned", "random"
MOST_STEPS, MOST_HORIZON = 1_000_000, 1000


@dataclasses.dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `WorldModel.plan`, which describes them.

    `picture` is the goal frame, already perceived, and `knows_robot` says whether the robot's pose in it is true.
    """

    picture: State | None
    knows_robot: bool
    targets: Mapping[int, Any]
    ignore: Iterable[int]
    space: ActionSpace
    robot_pose: bool = False
    last_action: Any = None
    cost: Cost | None = None
    proposals: str | Propose | None = None
    horizon: int | None = None
    candidates: int | None = None
    iterations: int | None = None
    deadline: float | None = None
    seed: Any = None
    warm_start: Any = None

    @property
    def has_goal(self) -> bool:
        return self.picture is not None or bool(self.targets)


def check_goal(method: str, picture: State | None, targets: Mapping[int, Any], cost: Cost | None) -> None:
    if picture is None and not targets and cost is None:
        raise OatError(f"{method} needs a goal: a goal frame, targets={{id: (x, y)}} or cost=function")


def deadline_after(time_budget: float | None) -> float | None:
    if time_budget is not None and not 0 < time_budget < np.inf:
        raise OatError(f"time_budget must be a positive number of seconds, not {time_budget}")
    return None if time_budget is None else time.perf_counter() + time_budget


def make_plan(imagination: Imagination, policy: Policy | None, request: Request) -> Plan:
    check_goal("plan", request.picture, request.targets, request.cost)
    description, policy = imagination.description, _policy_to_use(policy, request)
    grasps = description.robot_slot is not None
    only_learned = policy is not None and (grasps or request.proposals == LEARNED)
    settings = _search_settings(imagination, policy if only_learned else None, request)
    task = _task(imagination, policy, request, settings.horizon)
    pushing = Pushing(imagination, task.goal) if task.goal and not (grasps and only_learned) else None

    warm = np.zeros((0, task.horizon, len(task.start)), np.float32)
    if request.warm_start is not None and np.size(request.warm_start):
        warm = task.stretched(ActionChecker(description.spec).well_formed(request.warm_start, "TA"))[None]
    sources: list[Proposals] = []
    if callable(request.proposals):
        sources.append(OwnProposals(task, request.proposals, warm))
    elif not only_learned:
        # Holding the last action stands still where actions are positions, and zero does where they are velocities.
        still = task.stretched(np.stack([task.start, 0 * task.start])[:, None])
        sources.append(RandomProposals(task, np.concatenate([warm, still]), pushing))
    if policy and task.goal:
        sources.append(LearnedProposals(task, task.goal, policy, warm if only_learned else warm[:0]))

    cost = functools.partial(costs.total, costs.terms(task, pushing, request.cost))
    found = search(sources, cost, settings, request.deadline)
    if found.cost == np.inf:
        raise OatError(
            f"none of the {found.tried} candidates has a finite cost; check the cost function and the bounds"
        )
    future, distances = imagination.future(found.unrolled, found.actions), np.zeros(task.horizon, np.float32)
    objection = trust.out_of_range(description, task.start, found.actions) or trust.doubtful(description, future.doubt)
    if task.goal:
        distances = task.goal.distance(found.unrolled["slots"][:, 1:], found.unrolled["centroids"])
        objection = objection or trust.no_progress(description, task.goal.distance_now, float(distances[-1]))
    return Plan(found.actions, found.cost, future, distances, found.tried, objection)


def propose(imagination: Imagination, policy: Policy | None, request: Request) -> np.ndarray:
    """The learned policy's next actions [K,A]."""
    policy = _policy_to_use(policy, dataclasses.replace(request, proposals=LEARNED))
    task = _task(imagination, policy, request, 1)
    assert policy and task.goal
    return LearnedProposals(task, task.goal, policy, np.zeros(0)).chunk()


def _policy_to_use(policy: Policy | None, request: Request) -> Policy | None:
    """None if this search is to do without it. Also checks the request's `proposals`."""
    if not callable(request.proposals) and request.proposals not in (None, LEARNED, RANDOM):
        raise OatError(f"proposals must be {LEARNED!r}, {RANDOM!r} or a function, not {request.proposals!r}")
    if request.proposals == LEARNED and policy is None:
        raise OatError("this model has learned no proposals; `oat calibrate` does, from episodes in which objects move")
    if request.proposals == LEARNED and not request.has_goal:
        raise OatError("learned proposals need a goal frame or targets")
    return policy if request.has_goal and request.proposals in (None, LEARNED) else None


def _search_settings(imagination: Imagination, policy: Policy | None, request: Request) -> SearchSettings:
    """The request's, or the default for random proposals or for a `policy`'s alone."""
    settings, learned = imagination.description.settings.search, imagination.description.settings.proposals
    if policy:
        size = {"horizon": policy.horizon, "candidates": learned.candidates, "iterations": learned.iterations}
        settings = dataclasses.replace(settings, **size)
    for name, least in (("horizon", 1), ("candidates", 2), ("iterations", 1)):
        value = getattr(settings, name) if getattr(request, name) is None else getattr(request, name)
        if not isinstance(value, numbers.Integral) or value < least:
            raise OatError(f"{name} must be a whole number of at least {least}, not {value!r}")
        settings = dataclasses.replace(settings, **{name: value})  # type: ignore[arg-type]
    if settings.horizon > MOST_HORIZON or settings.horizon * settings.candidates > MOST_STEPS:
        raise OatError(
            f"the horizon may be at most {MOST_HORIZON}, and horizon times candidates at most {MOST_STEPS:,}"
        )
    return settings


def _task(imagination: Imagination, policy: Policy | None, request: Request, horizon: int) -> Task:
    state, space = imagination.state, request.space
    if request.last_action is not None:
        start = ActionChecker(imagination.description.spec).well_formed(request.last_action, "A")
    elif state.action is not None:
        start = state.action
    elif policy and state.objects.joints is not None:
        start = policy.body.rest(state.objects.joints).clip(space.low, space.high)
    else:
        start = resting_action(imagination, space)
    space.check_reach(start)
    driven = driven_rows(imagination, space, start)
    wish = (request.picture, request.targets, request.ignore, request.knows_robot, request.robot_pose)
    goal = Goal(imagination, driven, *wish)
    return Task(
        imagination, goal if request.has_goal else None, space, start, horizon, np.random.default_rng(request.seed)
    )
