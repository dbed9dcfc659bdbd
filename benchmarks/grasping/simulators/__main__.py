"""Records demonstrations in a public simulator, as one .npz an episode. Only those that succeed are kept."""

import argparse
import importlib
import itertools
from pathlib import Path

import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.grasping.simulators", description=__doc__)
    parser.add_argument("scene", choices=("cubes", "puck"))
    parser.add_argument("out", type=Path)
    parser.add_argument("--episodes", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0, help="of the first episode; the others count up from it")
    parser.add_argument(
        "--trials", action="store_true", help="for scoring: half aim beside the object, and all are kept with the truth"
    )
    parser.add_argument("--side", action="store_true", help="cubes: add a second camera, which looks from the side")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    module = importlib.import_module(f"{__package__}.{arguments.scene}")
    scene, seeds, kept = getattr(module, arguments.scene.title())(), itertools.count(arguments.seed), 0
    scene.side_camera = "front" if arguments.side else None
    while kept < arguments.episodes:
        seed = next(seeds)
        episode = scene.record(seed, 0.5 if arguments.trials else 0, arguments.trials)
        if arguments.trials or scene.succeeded():
            np.savez_compressed(arguments.out / f"{seed:06d}.npz", **episode)
            kept += 1
    scene.renderer.close()


if __name__ == "__main__":
    main()
