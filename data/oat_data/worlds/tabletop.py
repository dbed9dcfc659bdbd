"""The tabletop as an environment to step: an arm, three objects and a fixed camera."""

import copy
import dataclasses
from collections.abc import Sequence
from typing import Literal

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from oat_data.worlds import arm, table
from oat_data.worlds.camera import Camera, Size
from oat_data.worlds.render import Scene, View
from oat_runtime.errors import OatError

Control = Literal["tip", "joints"]
STEP_SECONDS = 0.1

_TIP_SPEED = 0.04  # metres a step
_JOINT_SPEED = 0.25  # radians a step
_SERVO_UPDATES = 4  # in each step, so that the arm glides to its target
_DISTANCE = 1.4
_PITCH = np.radians(53)
_VIEW_WIDTH = 0.64  # metres, at the table's centre
_PHYSICS = mujoco.mjtState.mjSTATE_INTEGRATION


@dataclasses.dataclass(frozen=True, eq=False)
class TabletopState:
    """Everything that decides what follows, from `Tabletop.get_state`."""

    scene: Scene
    physics: np.ndarray
    setpoint: np.ndarray


class Tabletop:
    """A six-jointed arm that pushes three objects. A new instance is as after `reset(0)`.

    Args:
        control: "tip": an action is the fingertip's target x, y in metres. "joints": six target angles in radians.
        size: height and width of the frames.
        camera_shift: moves the camera to its right by this share of the view.
        light_change: 0.2 makes the light 20% stronger, -0.2 weaker.
    """

    def __init__(
        self, control: Control = "tip", size: Size = (64, 64), camera_shift: float = 0.0, light_change: float = 0.0
    ) -> None:
        if control not in ("tip", "joints"):
            raise OatError(f"there is no control {control!r}; choose tip or joints")
        if not abs(camera_shift) <= 0.5:
            raise OatError(f"the camera shift is a share of the view from -0.5 to 0.5 (2% is 0.02), not {camera_shift}")
        if not abs(light_change) <= 1:
            raise OatError(f"the light change is a share from -1 to 1 (20% is 0.2), not {light_change}")
        self.control, self.size, self._light_change = control, size, light_change
        self.action_low = (table.TIP_LOW if control == "tip" else arm.JOINT_LOW).copy()
        self.action_high = (table.TIP_HIGH if control == "tip" else arm.JOINT_HIGH).copy()
        position = [camera_shift * _VIEW_WIDTH, -_DISTANCE * np.cos(_PITCH), _DISTANCE * np.sin(_PITCH) + 0.06]
        self.camera = Camera(np.array(position), np.pi / 2, _PITCH, 2 * np.arctan(_VIEW_WIDTH / 2 / _DISTANCE))
        self.reset(0)

    def reset(self, seed: int | Sequence[int] = 0) -> np.ndarray:
        """Draws new objects, light and table, and gives the first frame, uint8 [H,W,3]."""
        scene, tip = table.random_table(np.random.default_rng(seed))
        look = dataclasses.replace(scene.look, light=scene.look.light * (1 + self._light_change))
        self._scene, self._data = Scene(scene.model, look), mujoco.MjData(scene.model)
        self._data.qpos[:6] = self._data.ctrl[:] = arm.joints_for(tip)
        self._setpoint = tip if self.control == "tip" else arm.joints_for(tip)
        mujoco.mj_forward(scene.model, self._data)
        return self.render()[0]

    def step(self, action: ArrayLike) -> np.ndarray:
        """`advance`, then the new frame, uint8 [H,W,3]."""
        self.advance(action)
        return self.render()[0]

    def advance(self, action: ArrayLike) -> None:
        """Moves towards the target [A] for one step, within the arm's limits of range and speed."""
        target = np.asarray(action, np.float64)
        if target.shape != self.action_low.shape or not np.isfinite(target).all():
            raise OatError(f"{self.control} control takes {len(self.action_low)} finite numbers, not {target.tolist()}")
        move = np.clip(target, self.action_low, self.action_high) - self._setpoint
        speed = np.linalg.norm(move) / _TIP_SPEED if self.control == "tip" else np.abs(move).max() / _JOINT_SPEED
        self._setpoint = self._setpoint + move / max(speed, 1)
        angles = arm.joints_for(self._setpoint) if self.control == "tip" else self._setpoint
        turn = (angles - self._data.ctrl) / _SERVO_UPDATES
        for _ in range(_SERVO_UPDATES):
            self._data.ctrl += turn
            mujoco.mj_step(self._scene.model, self._data, round(STEP_SECONDS / table.TIMESTEP / _SERVO_UPDATES))
        mujoco.mj_kinematics(self._scene.model, self._data)

    def render(self, size: Size | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The frame, uint8 [H,W,3], and its mask, uint8 [H,W]: 0 the table, 1 the arm, 2 to 4 the objects."""
        return self.view(size)[:2]

    def view(self, size: Size | None = None) -> View:
        """As `render`, and also which ids colour any part of a pixel."""
        return self._scene.render(self._data, self.camera, size or self.size)

    def outline(self, index: int, size: Size | None = None) -> np.ndarray:
        """The pixels, bool [H,W], that object 0, 1 or 2 would show with nothing in front of it."""
        _check_index(index)
        return self._scene.outline(self._data, self.camera, size or self.size, table.OBJECT_IDS[index])

    @property
    def rest_action(self) -> np.ndarray:
        """The action [A] that keeps the arm where it is."""
        return self._setpoint.astype(np.float32)

    @property
    def tip(self) -> np.ndarray:
        """The fingertip's x, y [2] in metres."""
        return self._data.site("tip").xpos[:2].copy()

    @property
    def objects(self) -> np.ndarray:
        """The objects' x, y [3,2] in metres."""
        return self._poses[:, :2].copy()

    def positions(self, size: Size | None = None) -> np.ndarray:
        """The objects' true centres, hidden or not: x, y [3,2] in pixels. Row i has the id i + 2 in the masks."""
        return self.camera.project(self._poses[:, :3], size or self.size)

    def tip_pixel(self, size: Size | None = None) -> np.ndarray:
        """The fingertip's x, y [2] in pixels."""
        return self.camera.project(self._data.site("tip").xpos, size or self.size)

    def to_table(self, pixel: ArrayLike, size: Size | None = None) -> np.ndarray:
        """The x, y [2] in metres of an object whose centre shows at this pixel [2]."""
        point = np.asarray(pixel, np.float64)
        if point.shape != (2,) or not np.isfinite(point).all():
            raise OatError(f"a pixel is two finite numbers, x and y, not {point.tolist()}")
        ray = self.camera.rays(point[:, None], size or self.size)[:, 0]
        return (self.camera.position + ray * (table.OBJECT_HEIGHT / 2 - self.camera.position[2]) / ray[2])[:2]

    def place(self, index: int, pixel: ArrayLike, size: Size | None = None) -> None:
        """Puts object 0, 1 or 2 at a pixel [2], whatever is there. On a `copy`, this makes a goal frame."""
        _check_index(index)
        self._poses[index, :2] = self.to_table(pixel, size)
        self._data.qvel[6:].reshape(-1, 6)[index] = 0
        mujoco.mj_kinematics(self._scene.model, self._data)

    def get_state(self) -> TabletopState:
        physics = np.empty(mujoco.mj_stateSize(self._scene.model, _PHYSICS))
        mujoco.mj_getState(self._scene.model, self._data, physics, _PHYSICS)
        return TabletopState(self._scene, physics, self._setpoint.copy())

    def set_state(self, state: TabletopState) -> None:
        """Returns to a state, also one from before a `reset`. The same actions then give the same frames."""
        if state.setpoint.shape != self.action_low.shape:
            raise OatError(f"this state is not from a tabletop with {self.control} control")
        if state.scene is not self._scene:
            self._data = mujoco.MjData(state.scene.model)
        self._scene, self._setpoint = state.scene, state.setpoint.copy()
        mujoco.mj_setState(state.scene.model, self._data, state.physics, _PHYSICS)
        mujoco.mj_kinematics(state.scene.model, self._data)

    def copy(self) -> "Tabletop":
        """An independent tabletop in the same state."""
        twin = copy.copy(self)
        twin._data = mujoco.MjData(self._scene.model)
        twin.set_state(self.get_state())
        return twin

    @property
    def _poses(self) -> np.ndarray:
        """A view [3,7] of each object's position and quaternion."""
        return self._data.qpos[6:].reshape(-1, 7)


def _check_index(index: int) -> None:
    if index not in range(len(table.OBJECT_IDS)):
        raise OatError(f"there is no object {index}; the indices are 0, 1 and 2 (a mask's id minus two)")
