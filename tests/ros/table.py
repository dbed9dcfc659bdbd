"""The stored toy bundles' world, with a clock that costs no time: a red disc that is the hand pushes a green one."""

import dataclasses

import numpy as np
from PIL import Image

from oat_runtime import WorldModel
from oat_runtime.ros import images, values
from oat_runtime.topics import Topic, Topics
from tests.runtime.discs import draw, on_camera

GOAL = (22, 20)
GOAL_FRAME = on_camera(draw(green=GOAL))
CAMERA, JOINTS, COMMANDS = "/front/image", "/joint_states", "/hand/trajectory"
TOPICS = Topics(
    (Topic(CAMERA, images.RAW),),
    (Topic(JOINTS, values.JOINT_STATE, ("x", "y")),),
    (Topic(COMMANDS, values.TRAJECTORY, ("to_x", "to_y")),),
)


class Table:
    """Its joints are a tenth of the hand's place."""

    def __init__(self):
        self.hand, self.green = np.array((6.0, 16)), np.array((14.0, 16))

    def move(self, target):
        self.hand = np.array(target, float)
        away = self.green - self.hand
        self.green = self.green + away * max(5 / np.linalg.norm(away) - 1, 0)

    def frame(self):
        return on_camera(draw(red=self.hand, green=self.green))

    def distance(self):
        return np.linalg.norm(self.green - GOAL)


def respecified(world, **changes):
    """The same graphs under another Spec, with the first camera alone."""
    spec = dataclasses.replace(world.spec, **{"camera_names": (CAMERA,), "other_geometries": (), **changes})
    return WorldModel.from_backend(dataclasses.replace(world.description, spec=spec), world.backend)


def save_goal(folder):
    Image.fromarray(GOAL_FRAME).save(folder / "goal.png")
    return str(folder / "goal.png")
