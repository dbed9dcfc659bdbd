"""Tasks in OGBench's cube scene. Making one starts the scene anew, so they are run one after another."""

import itertools

import numpy as np
from scipy.spatial import ConvexHull

from benchmarks.grasping.simulators.cubes import HALF_SIDE, PLACED_WITHIN, Cubes

TABLE = ((0.3, -0.3), (0.55, 0.3))
"""Where the benchmark puts cubes and goals, in metres."""
LEAST_WAY, CLEARANCE, LIFTED = 0.1, 0.08, 0.005
_ROBOT, _FIRST_CUBE = 1, 2  # in the true masks


class _Task:
    blind, rest_action = False, np.zeros(5, np.float32)
    goals: dict[int, np.ndarray]

    def __init__(self, scene: Cubes, seed: int) -> None:
        self.scene, self.random = scene, np.random.default_rng(seed)
        scene.start(seed)

    @property
    def joints(self) -> np.ndarray:
        return self.scene.joints()

    def step(self, action: np.ndarray) -> np.ndarray | None:
        self.scene.act(action)
        return None if self.blind else self.frame()

    def frame(self) -> np.ndarray:
        return self.scene.render(self.scene.camera)

    def distance(self) -> float:
        return max(float(np.linalg.norm(self.scene.places()[cube] - goal)) for cube, goal in self.goals.items())

    def solved(self) -> bool:
        return self.distance() <= PLACED_WITHIN


class FromRest(_Task):
    """`count` cubes are to be put down elsewhere, and let go. The goal frame shows at least half of each."""

    def __init__(self, scene: Cubes, seed: int, count: int) -> None:
        super().__init__(scene, seed)
        cubes, places = [scene.target, 1 - scene.target][:count], scene.places()
        self.first_frame = self.frame()
        while True:
            self.goals = {cube: np.append(self.random.uniform(*TABLE), HALF_SIDE) for cube in cubes}
            far = all(np.linalg.norm(goal - places[cube]) >= LEAST_WAY for cube, goal in self.goals.items())
            others = {cube: [places[1 - cube], self.goals.get(1 - cube, places[1 - cube])] for cube in cubes}
            clear = all(np.linalg.norm(others[cube] - self.goals[cube], axis=1).min() >= CLEARANCE for cube in cubes)
            with scene.supposing(self.goals):
                if far and clear and self._shows(cubes):
                    self.wish = {"goal_frame": self.frame()}
                    break

    def solved(self) -> bool:
        on_table = all(self.scene.places()[cube, 2] < HALF_SIDE + LIFTED for cube in self.goals)
        touching = np.sort(self.scene.id_of_geom[self.scene.data.contact.geom], -1).tolist()
        return (
            super().solved() and on_table and not any([_ROBOT, _FIRST_CUBE + cube] in touching for cube in self.goals)
        )

    def _shows(self, cubes: list[int]) -> bool:
        truth = self.scene.truth()
        return all(
            np.sum(truth["masks"] == _FIRST_CUBE + cube) >= ConvexHull(truth["corners"][cube]).volume / 2
            for cube in cubes
        )


class FromDemonstration(_Task):
    """From a random moment of a demonstration to where its cube is `ahead` steps later, which may be in the hand."""

    def __init__(self, scene: Cubes, seed: int, ahead: int) -> None:
        super().__init__(scene, seed)
        actions = []
        for action in scene.demonstration(np.zeros(3)):
            scene.act(action)
            actions.append(action)
        scene.start(seed)
        waiting = iter(actions)
        for action in itertools.islice(waiting, int(self.random.integers(len(actions) - ahead + 1))):
            scene.act(action)
        self.first_frame = self.frame()
        with scene.supposing({}):
            for action in itertools.islice(waiting, ahead):
                scene.act(action)
            self.goals = {scene.target: scene.places()[scene.target]}
            self.wish = {"goal_frame": self.frame(), "goal_joints": self.joints}
