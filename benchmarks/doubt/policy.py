"""python -m benchmarks.doubt.policy BUNDLE OUT.json, in the simulators' environment: examples/cubes.py, many times."""

import argparse
import json
from pathlib import Path

from examples import cubes
from oat_runtime import WorldModel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("out", type=Path)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=400000, help="of the first trial")
    parser.add_argument("--ways", nargs="+", choices=cubes.WAYS, default=list(cubes.WAYS))
    arguments = parser.parse_args()
    world, scene = WorldModel(arguments.bundle), cubes.Cubes()
    report = {"aim_metres": cubes.AIM_METRES, "seed": arguments.seed}
    for way in arguments.ways:
        outcomes = [cubes.trial(world, scene, arguments.seed + number, way) for number in range(arguments.trials)]
        report[way] = {
            "trials": arguments.trials,
            "placed": sum(placed for placed, _ in outcomes),
            "alarmed": sum(bool(alarms) for _, alarms in outcomes),
            "by_trial": "".join(str(int(placed)) for placed, _ in outcomes),
        }
        print(way, report[way], flush=True)
        arguments.out.write_text(json.dumps(report, indent=2) + "\n")
    scene.renderer.close()


if __name__ == "__main__":
    main()
