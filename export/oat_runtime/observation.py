"""What a robot senses, as named streams, and the one function that prepares it for a data set and for a model."""

from __future__ import annotations

import dataclasses
from typing import Any, Callable, Mapping

import numpy as np

from oat_runtime.actions import as_numbers
from oat_runtime.errors import OatError
from oat_runtime.spec import Geometry


@dataclasses.dataclass(frozen=True, eq=False)
class Observation:
    """One moment, or several along leading axes that all the streams share. A stream that is absent is None.

    Attributes:
        cameras: uint8 [...,H,W,3] by name, RGB.
        joints: float32 [...,J], any measured state of the robot, in its own units.
        times: float64 [...], in seconds.
        masks: uint8 [...,H,W], the first camera's true object ids.
    """

    cameras: Mapping[str, Any]
    joints: Any = None
    times: Any = None
    masks: Any = None

    @property
    def frames(self) -> Any:
        """The first camera's."""
        return next(iter(self.cameras.values()))

    def map(self, function: Callable[[Any], Any]) -> Observation:
        """The same streams, each passed through `function`."""
        others = (None if stream is None else function(stream) for stream in (self.joints, self.times, self.masks))
        return Observation({name: function(frames) for name, frames in self.cameras.items()}, *others)

    # With these two, `tf.nest` and `tf.function` see the arrays inside, and the cameras keep their order.

    def __tf_flatten__(self) -> tuple[Any, tuple[Any, ...]]:
        others = [name for name in ("joints", "times", "masks") if getattr(self, name) is not None]
        return (tuple(self.cameras), tuple(others)), (*self.cameras.values(), *(getattr(self, name) for name in others))

    @classmethod
    def __tf_unflatten__(cls, names: Any, arrays: tuple[Any, ...]) -> Observation:
        cameras, others = names
        return cls(dict(zip(cameras, arrays)), **dict(zip(others, arrays[len(cameras) :])))


def prepare(sensed: Observation, cameras: Mapping[str, Geometry], joint_count: int, bgr: bool = False) -> Observation:
    """Checks one moment, and crops and resizes its frames. Streams that are not asked for are left out.

    Args:
        cameras: those that are wanted, in their order.
        joint_count: how many joints there are, if `sensed` has any. With 0 they are left out.
        bgr: the frames have blue first.
    """
    frames = {}
    for name, geometry in cameras.items():
        if name not in sensed.cameras:
            raise OatError(f"there is no frame of the camera {name!r}, only of {', '.join(map(repr, sensed.cameras))}")
        frame = geometry.prepare_frame(sensed.cameras[name])
        # Resizing treats the channels alike, so they are swapped afterwards, on far fewer pixels.
        frames[name] = np.ascontiguousarray(frame[..., ::-1] if bgr else frame)
    joints = _checked_joints(sensed.joints, joint_count) if joint_count and sensed.joints is not None else None
    masks = None if sensed.masks is None else next(iter(cameras.values())).prepare_mask(sensed.masks)
    return Observation(frames, joints, sensed.times, masks)


def _checked_joints(joints: Any, count: int) -> np.ndarray:
    values = as_numbers(joints, "the joints")
    if values.shape != (count,):
        raise OatError(f"the joints must be {count} numbers, not an array of shape {values.shape}")
    if not np.isfinite(values).all():
        raise OatError("the joints hold NaN or infinity")
    return values
