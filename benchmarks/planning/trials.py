"""Runs the same tasks in each way. Only the scoring reads the simulator's state.

A task has a `first_frame`, the present `joints`, a `wish` (the goal's arguments for `plan`), a `rest_action`, and the
methods `step`, `solved` and `distance`. If it has `blind`, setting that says that nobody looks at its frames.
"""

import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from tqdm import tqdm

from examples.control import Controller
from oat_runtime import StreamWarning, WorldModel
from oat_runtime.commands.bench import percentiles
from oat_runtime.planning.policy import PART

Way = Literal["planner", "proposals_alone", "search_alone", "random_actions", "standing_still"]
WAYS: tuple[Way, ...] = ("planner", "proposals_alone", "search_alone", "random_actions", "standing_still")
Policy = Callable[[np.ndarray, np.ndarray | None], np.ndarray]
"""From a frame and the joints to the actions [stride,A] of one model step."""


class Imitator:
    """Follows the learned proposals, with no search."""

    def __init__(self, world: WorldModel, replan: int, wish: dict[str, Any]) -> None:
        self.world, self.replan, self.wish, self.action, self.waiting = world, replan, wish, None, []
        world.reset()

    def __call__(self, frame: np.ndarray, joints: np.ndarray | None) -> np.ndarray:
        self.world.observe(frame, self.action, joints=joints)
        self.waiting = self.waiting or list(self.world.propose(**self.wish)[: self.replan])
        self.action = self.waiting.pop(0)
        return self.world.split_action(self.action)


def compare(
    world: WorldModel,
    tasks: Sequence[Callable[[], Any]],
    steps: int,
    ways: Sequence[Way] = WAYS,
    replan: int = 3,
    stops: bool = True,
) -> dict[str, Any]:
    """`tasks` each make a fresh task. With `stops`, a trial ends once it is solved."""
    report: dict[str, Any] = {"trials": len(tasks), "steps": steps, "replan": replan}
    warnings.simplefilter("ignore", StreamWarning)
    if PART not in world.description.calibration:  # the planner is then the search alone
        ways = [way for way in ways if way not in ("proposals_alone", "search_alone")]
    for way in ways:
        outcomes, seconds = [], []
        for seed, make in enumerate(tqdm(tasks, way, disable=None, leave=False)):
            task = make()
            outcomes.append(trial(task, _policy(way, world, task, seed, replan, seconds), steps // world.stride, stops))
        ever, at_end, distances = zip(*outcomes, strict=True)
        report[way] = {
            "solved_at_some_step": float(np.mean(ever)),
            **({} if stops else {"solved_at_the_end": float(np.mean(at_end))}),
            "median_final_distance": float(np.median(distances)),
            **({"observe_and_plan_ms": percentiles(seconds)} if seconds else {}),
            "solved": "".join(str(int(solved)) for solved in ever),
        }
    return report


def trial(task: Any, policy: Policy, steps: int, stops: bool) -> tuple[bool, bool, float]:
    """Whether the task was ever solved, whether it is at the end, and the distance then."""
    frame, ever = task.first_frame, False
    for _ in range(steps):
        for action in policy(frame, task.joints):
            frame = task.step(action)
            ever = ever or task.solved()
        if ever and stops:
            break
    return ever, task.solved(), task.distance()


def _policy(way: Way, world: WorldModel, task: Any, seed: int, replan: int, seconds: list[float]) -> Policy:
    """The times of warm-started plans are added to `seconds`."""
    if way == "proposals_alone":
        return Imitator(world, replan, task.wish)
    if way in ("random_actions", "standing_still"):
        random, actions, task.blind = np.random.default_rng(seed), world.spec.actions, True
        if way == "standing_still":
            return lambda *_: world.split_action(task.rest_action)
        return lambda *_: world.split_action(random.uniform(actions.low, actions.high))
    control = Controller(world, seed, replan, **task.wish, proposals="random" if way == "search_alone" else None)

    def timed(frame: np.ndarray, joints: np.ndarray | None) -> np.ndarray:
        began, is_warm = time.perf_counter(), control.plan is not None
        chosen = control(frame, joints)
        if is_warm and control.taken == 1:
            seconds.append(time.perf_counter() - began)
        return chosen

    return timed
