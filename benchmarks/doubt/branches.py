"""python -m benchmarks.doubt.branches TRIALS OUT.npz, in the simulators' environment.

Replays each trial of the cube scene to some moments, and from there takes random actions. Nothing is rendered: the
frames up to those moments are the trial's own.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from benchmarks.grasping.simulators.cubes import GAIN, Cubes

HORIZON, FIRST_MOMENT = 15, 3
SMOOTH_STEPS, SIZES = (1, 5), (0.1, 0.7)


def random_actions(random: np.random.Generator, width: int) -> np.ndarray:
    """Smooth noise within the recordings' range. Each sequence has its own size and smoothness."""
    noise = gaussian_filter1d(random.standard_normal((10 * HORIZON, width)), random.uniform(*SMOOTH_STEPS), axis=0)
    return np.clip(random.uniform(*SIZES) * noise[-HORIZON:] / noise.std(), -GAIN, GAIN).astype("float32")


def branch(scene: Cubes, seed: int, recorded: np.ndarray, random: np.random.Generator) -> dict:
    moment = random.integers(FIRST_MOMENT, len(recorded) - HORIZON)
    actions = random_actions(random, recorded.shape[1])
    scene.start(seed)
    for action in (*recorded[:moment], *actions):
        scene.act(action)
    return {"seed": seed, "moment": moment, "actions": actions, "joints": scene.joints(), "corners": scene.corners()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--branches", type=int, default=2, help="of each trial")
    arguments = parser.parse_args()
    scene, branches = Cubes(), []
    for path in sorted(arguments.trials.glob("*.npz")):
        seed, recorded = int(path.stem), np.load(path)["actions"]
        random = np.random.default_rng(seed)
        branches += [branch(scene, seed, recorded, random) for _ in range(arguments.branches)]
    scene.renderer.close()
    np.savez(arguments.out, **{key: [each[key] for each in branches] for key in branches[0]})


if __name__ == "__main__":
    main()
