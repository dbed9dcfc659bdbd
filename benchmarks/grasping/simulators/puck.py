"""Meta-World's pick-place (Yu et al. 2019): a red Sawyer lifts a red puck off a wooden table. It needs `metaworld`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from metaworld.envs import SawyerPickPlaceEnvV3
from metaworld.policies import SawyerPickPlaceV3Policy

from benchmarks.grasping.simulators.scene import Scene, aim

TICKS_A_STEP, STEPS = 2, 34
RADIUS = HALF_HEIGHT = 0.02
PLACED_WITHIN = 0.07
# The benchmark's own cameras show the whole room, in which the puck has four pixels. This one looks at the table.
CAMERA, EYE, AIM, FIELD_OF_VIEW = "corner4", (0.55, 1.1, 0.5), (0.0, 0.68, 0.13), 42
JOINTS = [*(f"right_j{joint}" for joint in range(7)), "r_close", "l_close"]


class Puck(Scene):
    def __init__(self) -> None:
        self.env: Any = SawyerPickPlaceEnvV3()
        # Meta-World has no public way to draw each episode's task from a seed.
        self.env._set_task_called, self.env._freeze_rand_vec = True, False
        model = self.env.model
        model.site_rgba[:, 3] = 0  # the goal's marker is no part of a real scene
        aim(model.camera(CAMERA), EYE, AIM, FIELD_OF_VIEW)
        turns = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        rims = [
            (RADIUS * np.cos(turn), RADIUS * np.sin(turn), z) for turn in turns for z in (-HALF_HEIGHT, HALF_HEIGHT)
        ]
        super().__init__(model, self.env.data, CAMERA, ["obj"], "base", np.array(rims))

    def start(self, seed: int) -> None:
        np.random.seed(seed)
        self.state = self.env.reset()[0]

    def act(self, action: np.ndarray) -> None:
        for _ in range(TICKS_A_STEP):
            self.state = self.env.step(action)[0]

    def joints(self) -> np.ndarray:
        return np.concatenate([self.data.joint(name).qpos for name in JOINTS])

    def demonstration(self, miss: np.ndarray) -> Iterator[np.ndarray]:
        policy = SawyerPickPlaceV3Policy()
        for _ in range(STEPS):
            believed = self.state.copy()
            believed[4:7] += miss
            believed[-3:] = self.goal()
            yield np.clip(policy.get_action(believed), -1, 1).astype("float32")

    def goal(self) -> np.ndarray:
        return self.model.site("goal").pos

    def succeeded(self) -> bool:
        return bool(np.linalg.norm(self.places()[0] - self.goal()) < PLACED_WITHIN)
