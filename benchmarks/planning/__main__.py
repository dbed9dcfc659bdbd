"""python -m benchmarks.planning cubes BUNDLE | pusht BUNDLE RECORDING DATASET | tabletop BUNDLE | can BUNDLE DATASET"""

import functools
import json
from pathlib import Path
from typing import Literal

import tyro

from benchmarks.planning.trials import WAYS, Way, compare
from oat_runtime import WorldModel

Split = Literal["validation", "test"]


def cubes(
    bundle: Path,
    /,
    task: Literal["one", "both", "public"] = "one",
    trials: int = 100,
    seed: int = 500_000,
    ways: tuple[Way, ...] = WAYS,
    replan: int = 3,
) -> dict:
    """Run it in the simulators' environment.

    Args:
        task: put one cube down elsewhere in 80 steps, or both in 160; or the protocol of stable-worldmodel, whose
            goal is 25 of the simulator's steps on, with 50 to reach it. One step of the model is two of those.
        seed: that of the first trial. Training took seeds below 1000, and tuning those from 100,000 to 100,099.
    """
    from benchmarks.grasping.simulators.cubes import Cubes
    from benchmarks.planning.cubes import FromDemonstration, FromRest

    kind, size, steps = {"one": (FromRest, 1, 80), "both": (FromRest, 2, 160), "public": (FromDemonstration, 13, 25)}[
        task
    ]
    scene = Cubes()
    tasks = [functools.partial(kind, scene, seed + index, size) for index in range(trials)]
    report = compare(WorldModel(bundle, false_alarms=0), tasks, steps, ways, replan)
    scene.renderer.close()
    return report


def pusht(
    bundle: Path,
    recording: Path,
    dataset: Path,
    /,
    task: Literal["public", "block"] = "public",
    trials: int = 50,
    split: Split = "test",
    seed: int = 0,
    ways: tuple[Way, ...] = WAYS,
    replan: int = 3,
) -> dict:
    """From a state of an episode to the state 25 steps later, in 50 steps. Needs gym-pusht.

    Args:
        recording: pusht.zarr, for the true states that starts and goals are made from.
        dataset: its conversion, for the split. The defaults of the planner were tuned on validation.
        task: the protocol of stable-worldmodel, in which the pusher's place counts too; or the block alone, from
            moments after which it moves by more than twice the tolerance.
    """
    from benchmarks.planning.recorded import tasks
    from examples.pusht import STEPS

    chosen = tasks(recording, dataset, split, trials, seed, public=task == "public")
    return compare(WorldModel(bundle, false_alarms=0), chosen, STEPS, ways, replan)


def tabletop(bundle: Path, /, trials: int = 50, seed: int = 400_000, ways: tuple[Way, ...] = WAYS) -> dict:
    """Success is `solved_at_the_end`: an object ends within 3 pixels of a goal that was 10 or more away.

    Args:
        seed: that of the first trial. The defaults of the planner were tuned on seeds below 21,000.
    """
    from examples.tabletop import STEPS, Task

    world = WorldModel(bundle, false_alarms=0)
    tasks = [functools.partial(Task, world, seed + index) for index in range(trials)]
    return compare(world, tasks, STEPS, ways, stops=False)


def can(bundle: Path, dataset: Path, /, plans: int = 20, split: Split = "test") -> dict:
    """Plans on real footage, from an episode's start to a later frame of it. No robot carries them out."""
    from benchmarks.planning.can import measure

    return measure(WorldModel(bundle, false_alarms=0), dataset, split, plans)


if __name__ == "__main__":
    commands = {command.__name__: command for command in (cubes, pusht, tabletop, can)}
    print(json.dumps(tyro.extras.subcommand_cli_from_dict(commands), indent=2))
