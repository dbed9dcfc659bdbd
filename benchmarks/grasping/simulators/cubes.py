"""OGBench's cube scene (Park et al. 2024): a UR5e puts one of the cubes somewhere else. It needs `ogbench`."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import gymnasium
import mujoco
import numpy as np
import ogbench.manipspace  # noqa: F401  (it registers the scenes)
from ogbench.manipspace.oracles.plan.cube_plan import CubePlanOracle

from benchmarks.grasping.simulators.scene import Scene, aim

TICKS_A_STEP = 2
"""The simulator runs at 20 Hz, and an action is held for two of its ticks."""
GAIN = 0.7
"""The scripted policy expects one tick for each action, so it is slowed down or it would overshoot."""
HALF_SIDE, PLACED_WITHIN, LEAST_GAP = 0.02, 0.04, 0.06  # metres
SIDE_EYE, SIDE_AIM = (0.62, 0.95, 0.5), (0.42, 0.0, 0.06)


class Cubes(Scene):
    def __init__(self) -> None:
        options = {"mode": "data_collection", "terminate_at_goal": False, "visualize_info": False}
        self.env: Any = gymnasium.make("cube-double-v0", **options).unwrapped
        self.info = self.env.reset(seed=0)[1]
        box = HALF_SIDE * np.array(list(itertools.product((-1, 1), repeat=3)))
        super().__init__(self.env.model, self.env.data, "front_pixels", ["object_0", "object_1"], "ur5e/base", box)
        aim(self.model.camera("front"), SIDE_EYE, SIDE_AIM, degrees=38)

    def start(self, seed: int) -> None:
        np.random.seed(seed)  # the scripted policy draws from NumPy's global generator
        self.info = self.env.reset(seed=seed)[1]
        # The benchmark sometimes puts one cube inside another.
        while np.linalg.norm(np.subtract(*self.places())) < LEAST_GAP:
            self.info = self.env.reset()[1]
        self.target = self.info["privileged/target_block"]

    def act(self, action: np.ndarray) -> None:
        for _ in range(TICKS_A_STEP):
            self.info = self.env.step(action)[-1]

    def joints(self) -> np.ndarray:
        return np.append(self.info["proprio/joint_pos"], self.info["proprio/gripper_opening"])

    def demonstration(self, miss: np.ndarray) -> Iterator[np.ndarray]:
        key, policy = f"privileged/block_{self.target}_pos", CubePlanOracle(env=self.env)
        policy.reset(None, self.info | {key: self.info[key] + miss})
        while not policy.done:
            ahead = self.info | {"time": self.info["time"] + 0.05}
            yield np.clip(GAIN * policy.select_action(None, ahead), -1, 1).astype("float32")

    def succeeded(self) -> bool:
        gap = self.places()[self.target] - self.info["privileged/target_block_pos"]
        return bool(np.linalg.norm(gap) < PLACED_WITHIN)

    @contextlib.contextmanager
    def supposing(self, places: dict[int, np.ndarray]) -> Iterator[None]:
        """Puts cubes elsewhere, and afterwards undoes that and all that happened since."""
        info, kind = self.info, mujoco.mjtState.mjSTATE_INTEGRATION
        before = np.empty(mujoco.mj_stateSize(self.model, kind))
        mujoco.mj_getState(self.model, self.data, before, kind)
        for cube, place in places.items():
            self.data.joint(f"object_joint_{cube}").qpos[:3] = place
        mujoco.mj_kinematics(self.model, self.data)
        yield
        mujoco.mj_setState(self.model, self.data, before, kind)
        mujoco.mj_forward(self.model, self.data)
        self.info = info
