"""A scripted policy with poor aim puts a cube somewhere else in OGBench: alone, with `rank`, and with retries.

python -m examples.cubes BUNDLE, in the simulators' environment. docs/doubt.md says how to make both.
"""

import argparse
import warnings
from collections.abc import Iterator

import numpy as np

from benchmarks.grasping.simulators.cubes import GAIN, CubePlanOracle, Cubes
from examples import supervisor
from oat_runtime import Alarm, StreamWarning, WorldModel

WAYS = {"alone": (1, 0), "rank": (16, 0), "retry": (1, 2)}
"""How many chunks are ranked, and how often it may begin again."""
AIM_METRES = 0.017
"""The standard deviation of the policy's error in the cube's x and y. Each chunk has its own."""
CHUNK_STEPS, STEP_SECONDS = 19, 0.1
MOST_STEPS_TO_GET_READY = 19
CLOSING, CLOSED_ON_A_CUBE = "proprio/gripper_opening", 0.56
NEAR, HIGH = 0.2, 0.13  # metres from the cube, at which a chunk may begin
FAR_AWAY = np.array([0, 0, 100.0])


class Robot:
    def __init__(self, scene: Cubes) -> None:
        self.scene, self.act = scene, scene.act

    def sense(self) -> tuple[np.ndarray, np.ndarray]:
        sensed = self.scene.sense()
        return sensed["frames"], sensed["joints"]

    def goal_frame(self) -> np.ndarray:
        """The scene with the cube at its goal."""
        with self.scene.supposing({self.scene.target: self.scene.info["privileged/target_block_pos"]}):
            return self.sense()[0]


class Policy:
    """The benchmark's script, told a wrong place for the cube. It reaches, grasps and lifts in one blind chunk."""

    def __init__(self, scene: Cubes, seed: int) -> None:
        self.scene, self.random = scene, np.random.default_rng(seed)

    def propose(self) -> np.ndarray:
        """Rehearsed with the cubes taken away, so nothing in the chunk tells whether the hand would meet one."""
        scene, key = self.scene, f"privileged/block_{self.scene.target}_pos"
        self.script, chunk = CubePlanOracle(env=scene.env), []
        self.script.reset(None, scene.info | {key: scene.info[key] + (*self.random.normal(0, AIM_METRES, 2), 0)})
        with scene.supposing({0: FAR_AWAY, 1: FAR_AWAY + 1}):
            for _ in range(CHUNK_STEPS):
                chunk.append(self._follow(scene.info | {CLOSING: np.minimum(scene.info[CLOSING], CLOSED_ON_A_CUBE)}))
                scene.act(chunk[-1])
        return np.array(chunk)

    def finish(self) -> Iterator[np.ndarray]:
        """Every script goes to the same goal, so the last one serves whichever chunk was taken."""
        while not self.script.done:
            yield self._follow(self.scene.info)

    def get_ready(self) -> Iterator[np.ndarray]:
        """Opens the hand, and brings it up and near enough for a chunk to reach the cube."""
        for _ in range(MOST_STEPS_TO_GET_READY):
            info = self.scene.info
            way = self.scene.places()[self.scene.target] - info["proprio/effector_pos"]
            across, low, closed = way[:2] * (np.abs(way[:2]) > NEAR), way[2] > -HIGH, info[CLOSING][0] > 0.1
            yield GAIN * np.array([*np.sign(across), low, 0, -0.5 * closed], "float32")
            if not (across.any() or low or closed):
                return

    def _follow(self, info: dict) -> np.ndarray:
        ahead = info | {"time": info["time"] + STEP_SECONDS / 2}
        return np.clip(GAIN * self.script.select_action(None, ahead), -1, 1).astype("float32")


def trial(world: WorldModel, scene: Cubes, seed: int, way: str) -> tuple[bool, list[Alarm]]:
    """Whether the cube ended at its goal, and the alarms on the way. Every way gets the same scene and first chunk."""
    scene.start(seed)
    robot, (chunks, retries) = Robot(scene), WAYS[way]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", StreamWarning)
        alarms = supervisor.run(world, robot, Policy(scene, seed), robot.goal_frame(), chunks, retries)
    return scene.succeeded(), alarms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("--seed", type=int, default=100000)
    arguments = parser.parse_args()
    world, scene = WorldModel(arguments.bundle), Cubes()
    for way in WAYS:
        placed, alarms = trial(world, scene, arguments.seed, way)
        print(f"{way}: {'placed' if placed else 'failed'}", *(f"after the alarm '{alarm}'" for alarm in alarms))
    scene.renderer.close()


if __name__ == "__main__":
    main()
