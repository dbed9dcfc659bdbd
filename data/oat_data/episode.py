"""One trajectory, as readers and simulators give it and as data sets give it back."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from oat_runtime.errors import OatError
from oat_runtime.observation import Observation
from oat_runtime.spec import UNNAMED_CAMERA


@dataclasses.dataclass(frozen=True, eq=False)
class Episode:
    """`actions[t]` is taken after `frames[t]` is seen, and leads to `frames[t + 1]`.

    Attributes:
        frames: uint8 [T,H,W,3], RGB: the first camera's. Several cameras may be passed here, as `{name: frames}`.
        actions: float32 [T-1,A], in the robot's own units.
        masks: uint8 [T,H,W] object ids in the first camera, or None. 0 is the background, and an id lasts the episode.
        name: what identifies the episode within its source. It decides the split.
        joints: float32 [T,J], the robot's measured state in its own units, or None.
        times: float64 [T], when each frame was taken in seconds, or None.
        cameras: every camera's frames by name. The first is always `frames`.
    """

    frames: np.ndarray
    actions: np.ndarray
    masks: np.ndarray | None = None
    name: str | None = None
    joints: np.ndarray | None = None
    times: np.ndarray | None = None
    cameras: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.frames, Mapping):
            cameras = dict(self.frames)
        else:
            cameras = dict(self.cameras or {})
            if self.frames is not None:  # so that `dataclasses.replace(episode, frames=...)` changes both
                cameras[next(iter(cameras), UNNAMED_CAMERA)] = self.frames
        if not cameras:
            raise OatError("an episode needs the frames of at least one camera")
        object.__setattr__(self, "cameras", cameras)
        object.__setattr__(self, "frames", next(iter(cameras.values())))

    @classmethod
    def of(cls, observations: Observation, actions: np.ndarray, name: str | None = None) -> "Episode":
        """From streams [T,...] and the actions between them."""
        seen = observations
        return cls(seen.frames, actions, seen.masks, name, seen.joints, seen.times, seen.cameras)

    @property
    def observations(self) -> Observation:
        """Every stream, [T,...]."""
        return Observation(self.cameras, self.joints, self.times, self.masks)

    def window(self, start: int, length: int) -> "Episode":
        """A copy of `length` frames of every stream, and of the actions between them."""
        observations = self.observations.map(lambda stream: stream[start : start + length].copy())
        return Episode.of(observations, self.actions[start : start + length - 1].copy(), self.name)
