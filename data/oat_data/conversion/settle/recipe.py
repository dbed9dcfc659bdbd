"""How every episode of one source is converted."""

import dataclasses
from typing import Literal

from oat_data.conversion.clock.tolerances import Tolerances
from oat_data.conversion.settle.pixels import PixelFormat
from oat_data.layout import Layout
from oat_runtime.spec import UNNAMED_CAMERA, Geometry
from oat_runtime.topics import Topics


@dataclasses.dataclass(frozen=True)
class Camera:
    pixels: PixelFormat
    geometry: Geometry


@dataclasses.dataclass(frozen=True)
class Recipe:
    """Everything that the options left open has been decided.

    Attributes:
        cameras: by key. The first one's frames are the model's steps.
        bgr: whether frames have blue first, or None to follow what each episode declares.
        action_keys: empty where the next joints are the action.
        action_offset: the row of the actions that leads away from frame 0.
        follow_offset: the offset is the format's, and every episode must agree on it.
        joint_keys: those that are read. They may serve only to find pauses or actions, unless `has_joints`.
        fps: the rate that every episode must have, or None if any will do.
        frozen: what becomes of a frozen camera's frames.
    """

    cameras: dict[str, Camera]
    bgr: bool | None
    action_keys: tuple[str, ...]
    action_names: tuple[str, ...]
    action_offset: int
    follow_offset: bool
    actions_per_frame: int
    joint_keys: tuple[str, ...]
    joint_names: tuple[str, ...]
    stride: int
    combine: tuple[str, ...]
    step_seconds: float | None
    fps: float | None
    has_joints: bool
    has_times: bool
    has_masks: bool
    ignore_stamps: bool
    cut_pauses: float | None
    frozen: Literal["cut", "warn", "keep"]
    tolerances: Tolerances
    topics: Topics | None = None
    warnings: tuple[str, ...] = ()

    @property
    def camera(self) -> str:
        return next(iter(self.cameras))

    @property
    def layout(self) -> Layout:
        names = [UNNAMED_CAMERA] if list(self.cameras) == ["frames"] else self.cameras  # that key names no view
        sizes = {name: camera.geometry.size for name, camera in zip(names, self.cameras.values(), strict=True)}
        joint_count = len(self.joint_names) if self.has_joints else 0
        return Layout(sizes, len(self.action_names), joint_count, self.has_times, self.has_masks)
