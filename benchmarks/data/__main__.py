"""python -m benchmarks.data speed RECORDING | scale | memory | pipeline DATASET"""

import json

import tyro

from benchmarks.data.memory import memory
from benchmarks.data.pipeline import pipeline
from benchmarks.data.scale import scale
from benchmarks.data.speed import speed

if __name__ == "__main__":
    commands = {"speed": speed, "scale": scale, "memory": memory, "pipeline": pipeline}
    print(json.dumps(tyro.extras.subcommand_cli_from_dict(commands), indent=2))
