"""python -m benchmarks.planning tabletop BUNDLE | pusht BUNDLE RECORDING DATASET"""

import functools
import json
from pathlib import Path
from typing import Literal

import tyro

from benchmarks.planning.trials import compare
from oat_runtime import WorldModel


def tabletop(bundle: Path, /, trials: int = 50, seed: int = 20_000) -> dict:
    """Success is `solved_at_the_end`: an object ends within 3 pixels of a goal that was 10 or more away.

    Args:
        seed: that of the first trial. The defaults of the planner were tuned on seeds below 1050.
    """
    from examples.tabletop import STEPS, Task

    world = WorldModel(bundle)
    return compare(world, [functools.partial(Task, world, seed + index) for index in range(trials)], STEPS)


def pusht(
    bundle: Path,
    recording: Path,
    dataset: Path,
    /,
    trials: int = 50,
    split: Literal["validation", "test"] = "test",
    seed: int = 0,
) -> dict:
    """Success is `solved_at_some_step`: the block is within 20 units and 20 degrees in 50 steps. Needs gym-pusht.

    Args:
        recording: pusht.zarr, for the true states that starts and goals are made from.
        dataset: its conversion, for the split. The defaults of the planner were tuned on validation.
    """
    from benchmarks.planning.recorded import tasks
    from examples.pusht import STEPS

    return compare(WorldModel(bundle), tasks(recording, dataset, split, trials, seed), STEPS)


if __name__ == "__main__":
    print(json.dumps(tyro.extras.subcommand_cli_from_dict({"tabletop": tabletop, "pusht": pusht}), indent=2))
