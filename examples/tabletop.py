"""Push an object to where a goal frame shows it, in the built-in tabletop world.

oat export builtin:tabletop --out bundle
python -m examples.tabletop bundle
"""

from pathlib import Path

import numpy as np
import tyro

from examples.control import Controller
from examples.film import film
from oat_data.worlds import OBJECT_IDS, Tabletop, table
from oat_runtime import WorldModel

STEPS = 60
# In pixels of a 64x64 frame, whatever the camera's size.
SIZE, LEAST_DISTANCE, TOLERANCE = (64, 64), 10, 3
_CLEARANCE = 0.11  # metres between the goal and the other objects


class Task:
    """A random scene, and a free place for one of its objects. The object shows at the start and in the goal frame.

    `benchmarks.planning` runs it too, and is what reads `joints`, `rest_action` and `solved`.
    """

    def __init__(self, world: WorldModel, seed: int) -> None:
        control = "tip" if world.spec.action_width == 2 else "joints"
        self.table = Tabletop(control, world.spec.geometry.camera_size)
        self.step = self.table.step
        random = np.random.default_rng(seed)
        while True:
            self.first_frame = self.table.reset([seed, int(random.integers(1 << 30)), 7])
            self.index, place = int(random.integers(len(OBJECT_IDS))), random.uniform(-table.ZONE, table.ZONE)
            self.goal = self.table.camera.project(np.append(place, table.OBJECT_HEIGHT / 2), SIZE)
            solved = self.table.copy()
            solved.place(self.index, self.goal, SIZE)
            free = np.linalg.norm(np.delete(self.table.objects, self.index, 0) - place, axis=1).min() > _CLEARANCE
            if free and self.distance() >= LEAST_DISTANCE and self._shows(self.table) and self._shows(solved):
                break
        self.goal_frame, self.rest_action = solved.render()[0], self.table.rest_action
        self.wish, self.joints = {"goal_frame": self.goal_frame}, None

    def distance(self) -> float:
        return float(np.linalg.norm(self.table.positions(SIZE)[self.index] - self.goal))

    def solved(self) -> bool:
        return self.distance() <= TOLERANCE

    def _shows(self, scene: Tabletop) -> bool:
        return (scene.render()[1] == OBJECT_IDS[self.index]).sum() > 0.8 * scene.outline(self.index).sum()


def main(bundle: Path, /, seed: int = 0, steps: int = STEPS, out: Path = Path("tabletop.gif")) -> None:
    world = WorldModel(bundle)
    task = Task(world, seed)
    before = task.distance()
    film(Controller(world, **task.wish), task.first_frame, task.step, task.goal_frame, steps, out)
    print(f"The object began {before:.1f} pixels from its goal and ended {task.distance():.1f} from it. See {out}")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
