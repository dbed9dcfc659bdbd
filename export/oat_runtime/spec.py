"""What a data set, a model and a bundle agree on: the cameras, the joints, timing and action statistics.

Conversion and the robot both prepare frames and actions with the functions here, so the two cannot drift apart.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Any, Sequence

import numpy as np
from PIL import Image

from oat_runtime.errors import OatError
from oat_runtime.topics import Topics

FILTERS: Any = getattr(Image, "Resampling", Image)  # Pillow moved them in 9.1

COMBINE_RULES = ("last", "sum", "mean")
UNNAMED_CAMERA = "camera"


@dataclasses.dataclass(frozen=True)
class Geometry:
    """How a camera frame becomes a model frame. Sizes are (height, width); `crop` is (top, left, height, width)."""

    camera_size: tuple[int, int]
    crop: tuple[int, int, int, int]
    size: tuple[int, int]

    def __post_init__(self) -> None:
        top, left, height, width = self.crop
        rows, columns = self.camera_size
        if min(top, left) < 0 or min(height, width) < 1 or top + height > rows or left + width > columns:
            raise OatError(f"the crop {self.crop} (top, left, height, width) does not fit a {rows}x{columns} frame")

    @classmethod
    def unchanged(cls, size: tuple[int, int]) -> Geometry:
        """No crop and no resizing."""
        return cls(size, (0, 0, *size), size)

    def prepare_frame(self, frame: np.ndarray) -> np.ndarray:
        """Crop and area-average one uint8 [H,W,3] camera frame. A frame of the model's own size is taken as it is."""
        frame = np.asarray(frame)
        if frame.dtype != np.uint8:
            raise OatError(f"a frame must be uint8 with values 0..255, not {frame.dtype}")
        if frame.shape == (*self.camera_size, 3):
            return self._resample(frame, FILTERS.BOX)
        if frame.shape == (*self.size, 3):
            return frame
        raise OatError(
            f"a frame must have the camera's shape {(*self.camera_size, 3)} or the model's {(*self.size, 3)}, "
            f"not {frame.shape}"
        )

    def prepare_mask(self, mask: np.ndarray) -> np.ndarray:
        """Crop and resize one uint8 [H,W] image of object ids, without mixing ids."""
        return self._resample(mask, FILTERS.NEAREST)

    def to_camera(self, points: np.ndarray) -> np.ndarray:
        """Model pixels [...,2] as x, y to uncropped camera pixels. The centre of the first pixel is 0, 0."""
        origin, zoom = self._origin_and_zoom()
        return (np.asarray(points, np.float32) + 0.5) * zoom - 0.5 + origin

    def to_model(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `to_camera`."""
        origin, zoom = self._origin_and_zoom()
        return (np.asarray(points, np.float32) - origin + 0.5) / zoom - 0.5

    def _origin_and_zoom(self) -> tuple[np.ndarray, np.ndarray]:
        top, left, height, width = self.crop
        return np.array([left, top], np.float32), np.array([width / self.size[1], height / self.size[0]], np.float32)

    def _resample(self, image: np.ndarray, method: Any) -> np.ndarray:
        top, left, height, width = self.crop
        cropped = image[top : top + height, left : left + width]
        if (height, width) == self.size:
            return cropped
        if image.ndim == 3 and 4 <= height / self.size[0] <= 256:
            cropped = _average_rows(cropped, self.size[0])
        return np.asarray(Image.fromarray(cropped).resize(self.size[::-1], method))


def _average_rows(image: np.ndarray, count: int) -> np.ndarray:
    """[H,W,3] to [count,W,3]. NumPy does this several times faster than Pillow, which has then few rows to narrow."""
    repeats = math.gcd(len(image), count)  # 480 rows become 64 as 32 repeats of 8 rows and 7
    blocks, parts = image.reshape(repeats, -1, *image.shape[1:]), count // repeats
    edges = [(2 * part * len(image) + count) // (2 * count) for part in range(parts + 1)]
    means = np.empty((repeats, parts, *image.shape[1:]), np.uint8)
    for part, (first, last) in enumerate(zip(edges, edges[1:])):
        means[:, part] = (blocks[:, first:last].sum(1, dtype=np.uint16) + (last - first) // 2) // (last - first)
    return means.reshape(count, *image.shape[1:])


@dataclasses.dataclass(frozen=True)
class ActionStatistics:
    """One value for each action dimension, in the robot's units, over the model steps of the training split.

    `change_std` and `change_limit` describe the difference between consecutive actions: its root mean square and its
    largest magnitude. `levels` lists the values of a dimension that only ever takes two or three, such as a gripper,
    and is empty for the others.
    """

    mean: tuple[float, ...]
    std: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    change_std: tuple[float, ...]
    change_limit: tuple[float, ...]
    levels: tuple[tuple[float, ...], ...]

    @property
    def scale(self) -> np.ndarray:
        """What the model divides centred actions by.

        A nearly constant dimension holds only sensor noise, which dividing by its own spread would magnify. So the
        scale has a floor: a twentieth of the typical moving dimension's, and a thousandth of its own magnitude.
        """
        std = np.array(self.std)
        moving = std[std > 1e-3 * std.max()]
        typical = np.median(moving) if moving.size and std.max() > 1e-6 else 1.0
        return np.maximum(std, np.maximum(0.05 * typical, 1e-3 * np.abs(self.mean))).astype(np.float32)


Statistics = ActionStatistics
"""The joints are described as the actions are."""


@dataclasses.dataclass(frozen=True)
class Spec:
    """Travels from the data set through the model into the bundle.

    One model step is `stride` camera frames and lasts `step_seconds` (None if unknown). `combine` holds, for each
    action dimension, the rule that makes one action of the `stride` that the robot took: "last", "sum" or "mean".
    `geometry` is the first camera's, and `joints` is None where none were recorded. `topics` is None unless
    the recordings were ROS bags.
    """

    geometry: Geometry
    actions: ActionStatistics
    combine: tuple[str, ...]
    stride: int = 1
    step_seconds: float | None = None
    action_names: tuple[str, ...] = ()
    camera_names: tuple[str, ...] = (UNNAMED_CAMERA,)
    other_geometries: tuple[Geometry, ...] = ()
    joints: Statistics | None = None
    joint_names: tuple[str, ...] = ()
    topics: Topics | None = None

    def __post_init__(self) -> None:
        count = 1 + len(self.other_geometries)
        if len(self.camera_names) != count or len(set(self.camera_names)) != count:
            raise OatError(f"{count} cameras need as many different names, not {self.camera_names}")

    @property
    def cameras(self) -> dict[str, Geometry]:
        return dict(zip(self.camera_names, (self.geometry, *self.other_geometries)))

    @property
    def joint_count(self) -> int:
        return len(self.joints.mean) if self.joints else 0

    @property
    def size(self) -> tuple[int, int]:
        """The model's frame size, (height, width)."""
        return self.geometry.size

    @property
    def action_width(self) -> int:
        return len(self.actions.mean)

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in dataclasses.asdict(self).items() if key != "topics" or value}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Spec:
        """The inverse of `to_dict`, also after a trip through JSON."""
        fields = with_tuples(stored)
        fields.update(geometry=Geometry(**fields["geometry"]), actions=ActionStatistics(**fields["actions"]))
        fields["other_geometries"] = tuple(Geometry(**other) for other in fields.get("other_geometries", ()))
        fields["joints"] = Statistics(**fields["joints"]) if fields.get("joints") else None
        fields["topics"] = Topics.from_dict(fields["topics"]) if fields.get("topics") else None
        return cls(**fields)


def combine_actions(actions: np.ndarray, rules: Sequence[str]) -> np.ndarray:
    """The actions [...,stride,A] taken at the camera's rate, as the one action [...,A] of a model step."""
    actions = np.asarray(actions, np.float32)
    rule = np.array(rules)
    return np.select([rule == "sum", rule == "mean"], [actions.sum(-2), actions.mean(-2)], actions[..., -1, :])


def split_action(action: np.ndarray, rules: Sequence[str], stride: int) -> np.ndarray:
    """One model step's action [...,A] as `stride` equal actions [...,stride,A] that combine to it."""
    share = np.where(np.array(rules) == "sum", 1 / stride, 1).astype(np.float32)
    return np.repeat((np.asarray(action, np.float32) * share)[..., None, :], stride, -2)


def with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: with_tuples(item) for key, item in value.items()}
    return tuple(map(with_tuples, value)) if isinstance(value, (list, tuple)) else value
