"""Records grasps that are dropped in mid-air, in the cube scene: python -m benchmarks.grasping.simulators.drops OUT

In every other one the gripper opens although its command says closed. In the rest the cube is pulled out from below.
"""

import argparse
import itertools
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.grasping.simulators.cubes import Cubes

HEIGHTS, PULLED_METRES = (0.09, 0.22), 0.05
OPEN_STEPS, STEPS_AFTER = 3, 12


def record(scene: Cubes, seed: int) -> dict[str, Any] | None:
    """`dropped` is the first frame that shows the fault. None if the cube never got that high."""
    height = np.random.default_rng(seed).uniform(*HEIGHTS)
    scene.start(seed)
    moments, actions, dropped = [scene.sense() | {"places": scene.places()}], [], None
    for frame, action in enumerate(scene.demonstration(np.zeros(3)), 1):
        if dropped is None and scene.places()[scene.target, 2] > height:
            dropped = frame
            if seed % 2:
                scene.data.joint(f"object_joint_{scene.target}").qpos[2] -= PULLED_METRES
        opens = dropped is not None and not seed % 2 and frame < dropped + OPEN_STEPS
        scene.act(np.append(action[:-1], -0.5) if opens else action)
        actions.append(action)
        moments.append(scene.sense() | {"places": scene.places()})
        if dropped is not None and frame == dropped + STEPS_AFTER:
            episode = {key: np.array([moment[key] for moment in moments]) for key in moments[0]}
            return episode | {"actions": np.array(actions, "float32"), "target": scene.target, "dropped": dropped}
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--episodes", type=int, default=25)
    parser.add_argument("--seed", type=int, default=0, help="of the first episode; the others count up from it")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    scene = Cubes()
    recorded = ((seed, episode) for seed in itertools.count(arguments.seed) if (episode := record(scene, seed)))
    for seed, episode in itertools.islice(recorded, arguments.episodes):
        np.savez_compressed(arguments.out / f"{seed:06d}.npz", **episode)
    scene.renderer.close()


if __name__ == "__main__":
    main()
