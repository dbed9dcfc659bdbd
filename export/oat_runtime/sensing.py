"""From what a robot passes to `observe` to the `Observation` that the graphs read."""

from __future__ import annotations

import math
import numbers
import warnings
from typing import Any, Mapping, Union

import numpy as np

from oat_runtime.bundle import Description
from oat_runtime.errors import OatError, StreamWarning
from oat_runtime.observation import Observation, prepare
from oat_runtime.spec import UNNAMED_CAMERA, Spec

Frame = Union[np.ndarray, Mapping[str, Any]]
"""The first camera's frame, or frames by the camera's name."""


def sense(description: Description, frame: Frame, joints: Any, bgr: bool) -> Observation:
    """The streams that the model reads, checked and at its size. It costs nothing to pass others."""
    spec, name = description.spec, description.spec.camera_names[0]
    reads_joints = "joints" in description.streams
    if reads_joints and joints is None:
        names = f" ({', '.join(spec.joint_names)})" if spec.joint_names else ""
        raise OatError(f"this model reads the robot's {spec.joint_count} joints{names}: pass joints= with each frame")
    frames, cameras = {name: first_frame(spec, frame)}, {name: spec.geometry}
    if "cameras" in description.streams and isinstance(frame, Mapping):
        frames.update({other: frame[other] for other in spec.camera_names[1:] if frame.get(other) is not None})
        cameras = {camera: spec.cameras[camera] for camera in frames}
    return prepare(Observation(frames, joints), cameras, spec.joint_count if reads_joints else 0, bgr)


def camera_inputs(spec: Spec, streams: tuple[str, ...]) -> dict[str, str]:
    """The camera behind each input of `encode` that takes frames. A camera's own name may be any text."""
    cameras = spec.camera_names if "cameras" in streams else spec.camera_names[:1]
    return {f"frames_{index + 1}" if index else "frames": camera for index, camera in enumerate(cameras)}


def encode_inputs(description: Description, observations: Observation) -> dict[str, np.ndarray]:
    """The inputs of `encode`, from streams [B,...]. A further camera that gave no frame is black, and sees nothing."""
    spec, inputs = description.spec, {}
    for name, camera in camera_inputs(spec, description.streams).items():
        shape = (len(observations.frames), *spec.cameras[camera].size, 3)
        inputs[name] = observations.cameras[camera] if camera in observations.cameras else np.zeros(shape, np.uint8)
    return {**inputs, "joints": observations.joints} if "joints" in description.streams else inputs


def check_cameras(description: Description, frame: Frame | None) -> None:
    """Warns of a further camera that was forgotten, as opposed to one whose frame is None."""
    given = frame if isinstance(frame, Mapping) else {}
    for camera in list(camera_inputs(description.spec, description.streams).values())[1:]:
        if frame is not None and camera not in given:
            advice = "pass {name: frame} for every camera, with None for a lost frame"
            warnings.warn(f"this model also reads the camera {camera!r}; {advice}", StreamWarning, stacklevel=3)


def first_frame(spec: Spec, frame: Frame | None) -> Any:
    """The first camera's, which is None if it was dropped."""
    if not isinstance(frame, Mapping):
        return frame
    name = spec.camera_names[0]
    if name in frame:
        return frame[name]
    if name == UNNAMED_CAMERA and len(frame) == 1:
        return next(iter(frame.values()))
    raise OatError(f"there is no frame of the camera {name!r}, only of {', '.join(map(repr, frame)) or 'none'}")


def check_time(description: Description, time: Any, before: float | None) -> float | None:
    """`time` as a float, with a warning unless it is about one model step after the time `before`."""
    if time is None:
        return None
    if not isinstance(time, numbers.Real) or not math.isfinite(time):
        raise OatError(f"time must be a finite number of seconds, not {time!r}")
    if before is not None:
        step, elapsed = description.spec.step_seconds, float(time) - before
        # Python remembers each distinct text, so the times stay out of these.
        if elapsed <= 0:
            warnings.warn("a frame is no later than the one before it; check its clock", StreamWarning, stacklevel=3)
        elif step and abs(elapsed / step - 1) > description.settings.stream.step_tolerance:
            advice = "observe once a step, with frame=None for one that was lost"
            warnings.warn(f"frames are not {step:.3g} s apart, as in training; {advice}", StreamWarning, stacklevel=3)
    return float(time)
