"""Runs the same tasks under each policy. Only the scoring reads the simulator's state."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from examples.control import Controller
from oat_runtime import WorldModel
from oat_runtime.commands.bench import percentiles

Policy = Callable[[np.ndarray], np.ndarray]
"""From a frame to the actions [stride,A] of one model step."""


def compare(world: WorldModel, tasks: Sequence[Callable[[], Any]], steps: int) -> dict[str, Any]:
    """`tasks` each make a fresh `Task` of one of the examples."""
    actions, seconds = world.spec.actions, []

    def planner(task: Any, seed: int) -> Policy:
        control = Controller(world, seed, goal_frame=task.goal_frame)

        def timed(frame: np.ndarray) -> np.ndarray:
            began = time.perf_counter()
            chosen = control(frame)
            if control.taken == 1:  # this step made a plan
                seconds.append(time.perf_counter() - began)
            return chosen

        return timed

    def random_actions(task: Any, seed: int) -> Policy:
        random = np.random.default_rng(seed)
        return lambda frame: world.split_action(random.uniform(actions.low, actions.high))

    def standing_still(task: Any, seed: int) -> Policy:
        return lambda frame: world.split_action(task.rest_action)

    report: dict[str, Any] = {"trials": len(tasks), "steps": steps}
    for policy in (planner, random_actions, standing_still):
        outcomes = []
        for seed, make in enumerate(tqdm(tasks, policy.__name__, disable=None, leave=False)):
            task = make()
            outcomes.append(trial(task, policy(task, seed), steps // world.stride))
        ever, at_end, distances = zip(*outcomes, strict=True)
        report[policy.__name__] = {
            "solved_at_some_step": float(np.mean(ever)),
            "solved_at_the_end": float(np.mean(at_end)),
            "median_final_distance": float(np.median(distances)),
        }
    return report | {"observe_and_plan_ms": percentiles(seconds)}


def trial(task: Any, policy: Policy, steps: int) -> tuple[bool, bool, float]:
    """Whether the task was ever solved, whether it is at the end, and the distance then. Success stops nothing."""
    frame, ever = task.first_frame, False
    for _ in range(steps):
        for action in policy(frame):
            frame = task.step(action)
            ever = ever or task.solved()
    return ever, task.solved(), task.distance()
