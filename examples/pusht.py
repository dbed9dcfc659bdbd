"""Push the T to where a goal frame shows it, in the public gym-pusht simulator.

pip install gym-pusht
oat export builtin:pusht --out bundle
python -m examples.pusht bundle

It stops once the block is in place. Some seeds never get it there: docs/planning.md has the planner's success rate.
"""

from pathlib import Path

import numpy as np
import tyro
from gym_pusht.envs import PushTEnv

from examples.control import Controller
from examples.film import film
from oat_runtime import WorldModel

STEPS = 50
TOLERANCE, TOLERANCE_DEGREES = 20, 20  # the table is 512 wide
# A state is the pusher's x, y, then the block's x, y and angle.
START, GOAL = (150.0, 400.0, 200.0, 300.0, 0.2), (215.0, 330.0, 256.0, 256.0, np.pi / 4)


class Task:
    """The simulator at one state, and a picture of it at another.

    `benchmarks.planning` runs it too, and is what reads `joints`, `rest_action` and `distance`.
    """

    def __init__(self, start: np.ndarray, goal: np.ndarray) -> None:
        self._simulator = PushTEnv(obs_type="pixels")
        self.goal, self.rest_action = goal, start[:2]
        self.goal_frame, self.first_frame = self._show(goal), self._show(start)
        self.wish, self.joints = {"goal_frame": self.goal_frame}, None

    def step(self, action: np.ndarray) -> np.ndarray:
        return self._simulator.step(action.astype(np.float64))[0]

    @property
    def state(self) -> np.ndarray:
        return np.array([*self._simulator.agent.position, *self._simulator.block.position, self._simulator.block.angle])

    def distance(self) -> float:
        return block_error(self.state, self.goal)[0]

    def solved(self) -> bool:
        distance, degrees = block_error(self.state, self.goal)
        return distance <= TOLERANCE and degrees <= TOLERANCE_DEGREES

    def _show(self, state: np.ndarray) -> np.ndarray:
        self._simulator.reset(seed=0)
        # The angle goes first. The simulator's own `reset_to_state` sets it last, which shifts the block.
        self._simulator.block.angle = state[4]
        self._simulator.agent.position, self._simulator.block.position = state[:2].tolist(), state[2:4].tolist()
        self._simulator.space.reindex_shapes_for_body(self._simulator.agent)
        self._simulator.space.reindex_shapes_for_body(self._simulator.block)
        return self._simulator.get_obs()


def block_error(state: np.ndarray, goal: np.ndarray) -> tuple[float, float]:
    """How far the block is from the goal, in table units and in degrees."""
    turn = (state[4] - goal[4] + np.pi) % (2 * np.pi) - np.pi
    return float(np.linalg.norm(state[2:4] - goal[2:4])), float(np.degrees(abs(turn)))


def main(bundle: Path, /, seed: int = 1, steps: int = STEPS, out: Path = Path("pusht.gif")) -> None:
    task = Task(np.array(START), np.array(GOAL))
    control = Controller(WorldModel(bundle), seed, **task.wish)
    film(control, task.first_frame, task.step, task.goal_frame, steps, out, until=task.solved)
    distance, degrees = block_error(task.state, task.goal)
    print(f"The block ended {distance:.0f} of 512 units and {degrees:.0f} degrees from its goal. See {out}")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
