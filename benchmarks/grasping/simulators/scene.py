"""What the simulated scenes share: the camera, the truth for scoring, and recording an episode."""

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

PIXELS = 128
MISS_METRES = (0.02, 0.07)
Point = tuple[float, float, float]


class Scene:
    """Shadows, reflections and anti-aliasing are off, since they take most of OSMesa's time.

    Args:
        objects: the names of their bodies.
        robot: the name of its root body.
        hull: [N,3], points on an object's surface that span it, in its own frame.
    """

    target = 0
    """The object that the demonstration is after."""
    side_camera: str | None = None

    def __init__(self, model: Any, data: Any, camera: str, objects: list[str], robot: str, hull: np.ndarray) -> None:
        self.model, self.data, self.camera, self.objects, self.hull = model, data, camera, objects, hull
        model.vis.quality.shadowsize = model.vis.quality.offsamples = 0
        model.mat_reflectance[:] = 0
        self.renderer = mujoco.Renderer(model, PIXELS, PIXELS)
        ids = {model.body(name).rootid[0]: 1 + index for index, name in enumerate([robot, *objects])}
        self.id_of_geom = np.array([ids.get(root, 0) for root in model.body_rootid[model.geom_bodyid]], "uint8")

    def start(self, seed: int) -> None:
        raise NotImplementedError

    def act(self, action: np.ndarray) -> None:
        raise NotImplementedError

    def joints(self) -> np.ndarray:
        raise NotImplementedError

    def demonstration(self, miss: np.ndarray) -> Iterator[np.ndarray]:
        """The benchmark's scripted actions, from a policy that believes the object to be `miss` [3] from its place."""
        raise NotImplementedError

    def succeeded(self) -> bool:
        raise NotImplementedError

    def places(self) -> np.ndarray:
        """The objects' centres in metres."""
        return np.array([self.data.body(name).xpos for name in self.objects])

    def sense(self) -> dict[str, np.ndarray]:
        side = {"side": self.render(self.side_camera)} if self.side_camera else {}
        return {"frames": self.render(self.camera), **side, "joints": self.joints().astype("float32")}

    def render(self, camera: str) -> np.ndarray:
        self.renderer.update_scene(self.data, camera)
        return self.renderer.render()

    def truth(self) -> dict[str, np.ndarray]:
        """For scoring alone: the masks (1 the robot, then the objects), and each object's corners and place."""
        self.renderer.enable_segmentation_rendering()
        geoms, kinds = np.moveaxis(self.render(self.camera), -1, 0)
        self.renderer.disable_segmentation_rendering()
        masks = self.id_of_geom[np.where(kinds == mujoco.mjtObj.mjOBJ_GEOM, geoms, 0)] * (geoms >= 0)
        return {"masks": masks, "corners": self.corners(), "places": self.places()}

    def corners(self) -> np.ndarray:
        """Each object's hull in pixels."""
        bodies = map(self.data.body, self.objects)
        return self.project(np.array([body.xpos + self.hull @ body.xmat.reshape(3, 3).T for body in bodies]))

    def project(self, points: np.ndarray) -> np.ndarray:
        """Metres [...,3] to pixels [...,2]."""
        camera, lens = self.data.camera(self.camera), self.model.camera(self.camera)
        local = (points - camera.xpos) @ camera.xmat.reshape(3, 3)
        focus = PIXELS / 2 / np.tan(np.radians(lens.fovy[0]) / 2)
        return (PIXELS - 1) / 2 + focus * local[..., :2] * (1, -1) / -local[..., 2:]

    def record(self, seed: int, miss_share: float, with_truth: bool) -> dict[str, Any]:
        random = np.random.default_rng(seed)
        distance, angle = random.uniform(*MISS_METRES) * (random.random() < miss_share), random.uniform(0, 2 * np.pi)

        def look() -> dict[str, np.ndarray]:
            return self.sense() | (self.truth() if with_truth else {})

        self.start(seed)
        moments, actions = [look()], []
        for action in self.demonstration(distance * np.array([np.cos(angle), np.sin(angle), 0])):
            self.act(action)
            actions.append(action)
            moments.append(look())
        episode = {key: np.array([moment[key] for moment in moments]) for key in moments[0]}
        outcome = {"target": self.target, "miss": distance} if with_truth else {}
        return episode | {"actions": np.array(actions, "float32")} | outcome


def aim(camera: Any, eye: Point, target: Point, degrees: float) -> None:
    """Moves one of a model's cameras, and keeps it level."""
    back = np.subtract(eye, target) / np.linalg.norm(np.subtract(eye, target))
    right = np.cross((0, 0, 1), back) / np.linalg.norm(back[:2])
    camera.pos, camera.fovy = eye, degrees
    mujoco.mju_mat2Quat(camera.quat, np.stack([right, np.cross(back, right), back], 1).ravel())
