"""python -m benchmarks.training kills|memory|steps|paper|learning"""

import json

import tyro

from benchmarks.training.kills import kills
from benchmarks.training.learning import learning
from benchmarks.training.memory import memory
from benchmarks.training.steps import paper, steps

if __name__ == "__main__":
    commands = {command.__name__: command for command in (kills, memory, steps, paper, learning)}
    print(json.dumps(tyro.extras.subcommand_cli_from_dict(commands), indent=2))
