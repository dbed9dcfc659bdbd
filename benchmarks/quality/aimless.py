"""python -m benchmarks.quality.aimless --out DATASET: aimless pushes in gym-pusht, as a data set to train on.

The recording's operator always steers the block to one goal, so it cannot tell whether a model knows what a push does.
"""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tyro

import oat_data
from oat_data import Episode

LENGTH = 50
_LOW, _HIGH = 20.0, 492.0  # of the targets, on a table that is 512 wide


def episodes(count: int, seed: int) -> Iterator[Episode]:
    """At the recording's 96×96, from the simulator's own random starts."""
    from gym_pusht.envs import PushTEnv

    simulator = PushTEnv(obs_type="pixels")
    for index in range(count):
        random = np.random.default_rng([seed, index])
        frames = [simulator.reset(seed=int(random.integers(2**31)))[0]]
        actions = []
        for target in itertools.islice(_targets(simulator, random), LENGTH - 1):
            frames.append(simulator.step(target)[0])
            actions.append(target)
        yield Episode(np.stack(frames), np.array(actions, np.float32), name=f"aimless-seed{seed}-{index:06d}")


def _targets(simulator: Any, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Strokes that are never corrected. Most head for somewhere near the block, and the others for anywhere."""
    target, velocity = np.array(simulator.agent.position), np.zeros(2)
    while True:
        block = np.array(simulator.block.local_to_world(simulator.block.center_of_gravity))
        towards = block + random.normal(0, 40, 2) if random.random() < 0.75 else random.uniform(_LOW, _HIGH, 2)
        x, y = towards - target
        speed, tremor = random.uniform(6, 30), random.uniform(0, 6)
        steps = int(np.clip((np.hypot(x, y) + random.uniform(-40, 60)) / speed, 2, 12))
        for heading in np.arctan2(y, x) + random.normal(0, 0.06) * np.arange(steps):
            wanted = speed * np.array([np.cos(heading), np.sin(heading)]) + random.normal(0, tremor, 2)
            velocity = 0.3 * velocity + 0.7 * wanted
            target = np.clip(target + velocity, _LOW, _HIGH)
            yield target


def main(out: Path, count: int = 1200, seed: int = 0) -> None:
    oat_data.convert(episodes(count, seed), out, size=(48, 48), split=(94, 5, 1))


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
