"""Batches are dictionaries, as `tf.data` gives them. Inside the model, their streams are an `Observation`."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from oat_runtime.errors import OatError
from oat_runtime.observation import Observation
from oat_runtime.spec import Spec
from oat_tf.tensors import Tensor

_DTYPES = {"joints": "float32", "times": "float64", "masks": "uint8"}
_REMEDIES = {
    "cameras": "convert the recording with each of them after --camera",
    "joints": "convert the recording with --joints",
    "times": "convert a recording that has time stamps",
    "masks": "a model with true_masks needs dataset.windows(..., masks=True)",
}


@dataclasses.dataclass(frozen=True)
class Feed:
    """What a model is fed. It says what is wrong with a batch, before TensorFlow says it less clearly.

    Attributes:
        streams: what the model reads besides the first camera: any of "cameras", "joints", "times" and "masks".
        mask_ids: how many ids a mask may hold.
    """

    spec: Spec
    streams: tuple[str, ...] = ()
    mask_ids: int = 256

    @property
    def cameras(self) -> dict[str, tuple[int, int]]:
        """The frame size of each camera that is read."""
        sizes = [(name, geometry.size) for name, geometry in self.spec.cameras.items()]
        return dict(sizes if "cameras" in self.streams else sizes[:1])

    @property
    def pixels(self) -> int:
        """Of one moment."""
        return sum(map(math.prod, self.cameras.values()))

    def signature(self) -> Observation:
        """The `tf.TensorSpec` of each stream, [B,...]."""
        shapes = {"joints": (self.spec.joint_count,), "times": (), "masks": self.spec.size}
        return Observation(
            {name: tf.TensorSpec((None, *size, 3), "uint8") for name, size in self.cameras.items()},
            **{name: tf.TensorSpec((None, *shapes[name]), _DTYPES[name]) for name in _DTYPES if name in self.streams},
        )

    def select(self, observation: Observation) -> Observation:
        """Only the streams that are read. Each of them must be there."""
        first, *others = self.cameras
        missing = [name for name in _DTYPES if name in self.streams and getattr(observation, name) is None]
        missing += ["cameras"] if set(others) - set(observation.cameras) else []
        if missing:
            raise OatError(f'this model reads "{missing[0]}", and the data lacks them; {_REMEDIES[missing[0]]}')
        streams = {name: _cast(getattr(observation, name), _DTYPES[name]) for name in _DTYPES if name in self.streams}
        if isinstance(streams.get("masks"), np.ndarray) and (last := int(observation.masks.max())) >= self.mask_ids:
            raise OatError(f"the masks hold the id {last}, which needs {last + 1} slots or more")
        return Observation(
            {first: observation.frames} | {name: observation.cameras[name] for name in others}, **streams
        )

    def split(self, batch: Any) -> tuple[Observation, Tensor]:
        """The streams [B,T,...] that are read, and the actions [B,T-1,A]."""
        self.check(batch)
        return self.select(observation_of(batch, self.spec)), keras.ops.cast(batch["actions"], "float32")

    def check(self, batch: Any) -> None:
        """Takes a batch, or a data set's `element_spec`."""
        if not isinstance(batch, Mapping) or not {"frames", "actions"} <= set(batch):
            found = f"the keys {sorted(batch)}" if isinstance(batch, Mapping) else f"a {type(batch).__name__}"
            raise OatError(f'a batch is a dictionary with "frames" and "actions", but this one is {found}')
        frames, actions, spec = tuple(batch["frames"].shape), tuple(batch["actions"].shape), self.spec
        dtype = keras.backend.standardize_dtype(batch["frames"].dtype)
        if dtype != "uint8":
            raise OatError(f"frames must be uint8 with values 0..255, not {dtype}")
        if len(frames) != 5 or frames[2:] != (*spec.size, 3):
            raise OatError(f"frames must be {_axes(*spec.size, 3)} for this model, not {frames}")
        if frames[1] is None or frames[1] < 2:
            raise OatError(f"windows must all have one known length of 2 frames or more, but frames are {frames}")
        if len(actions) != 3 or actions[2] != spec.action_width:
            raise OatError(
                f"this model's actions have width {spec.action_width}, but the batch's actions are {actions}"
            )
        if actions[1] != frames[1] - 1:
            raise OatError(f"{frames[1]} frames need {frames[1] - 1} actions between them, not {actions[1]}")
        self._check_streams(observation_of(batch, spec), frames[1])

    def _check_streams(self, given: Observation, length: int) -> None:
        wanted = self.signature()
        streams = [("cameras", given.cameras.get(name), its) for name, its in wanted.cameras.items()]
        streams += [(name, getattr(given, name), getattr(wanted, name)) for name in _DTYPES if name in self.streams]
        for name, stream, its in streams:
            if stream is None or tuple(stream.shape)[1:] != (length, *its.shape[1:]):
                found = "none" if stream is None else tuple(stream.shape)
                axes = _axes(*its.shape[1:])
                raise OatError(f'this model reads "{name}" as {axes}, and the batch has {found}; {_REMEDIES[name]}')


def observation_of(batch: Mapping[str, Any], spec: Spec) -> Observation:
    """Every stream of a batch. `tf.data` sorts a dictionary, so the cameras take their order from `spec`."""
    first, *others = spec.camera_names
    given = batch.get("cameras", {})
    cameras = {first: batch["frames"]} | {name: given[name] for name in others if name in given}
    return Observation(cameras, **{name: batch.get(name) for name in _DTYPES})


def as_batch(observation: Observation, actions: Tensor) -> dict[str, Any]:
    """From streams [B,T,...] and actions [B,T-1,A]."""
    streams = {name: getattr(observation, name) for name in _DTYPES if getattr(observation, name) is not None}
    cameras = {"cameras": dict(observation.cameras)} if len(observation.cameras) > 1 else {}
    return {"frames": observation.frames, "actions": actions, **cameras, **streams}


def fold_time(observation: Observation) -> Observation:
    """[B,T,...] to [B·T,...]."""
    return observation.map(lambda stream: keras.ops.reshape(stream, (-1, *stream.shape[2:])))


def _cast(stream: Tensor, dtype: str) -> Tensor:
    return stream.astype(dtype, copy=False) if isinstance(stream, np.ndarray) else tf.cast(stream, dtype)


def _axes(*sizes: int) -> str:
    return f"[{', '.join(['batch', 'time', *map(str, sizes)])}]"
