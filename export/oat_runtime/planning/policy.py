"""What the recordings did to move an object to a goal: a small network that `oat_tf.imitation` trains."""

from __future__ import annotations

import base64
import functools
import io
from typing import Any, Mapping, NamedTuple

import numpy as np

from oat_runtime.bundle import Description

PART = "proposals"


class Moment(NamedTuple):
    """The robot and the one object that is to be moved. Any axes may be in front, and places are in model pixels.

    It has no speeds: a policy that saw its own would learn to keep it up, whatever the object does.
    """

    pose: np.ndarray
    """[...,P]: the robot's joints, or without joints the centroid of what the actions drive."""
    centroid: np.ndarray
    slot: np.ndarray
    """[...,F]"""
    held: np.ndarray
    """bool [...,1]"""


class Wish(NamedTuple):
    """Where that object should be. The flags [...,1] say whether `slot` and `pose` are known."""

    centroid: np.ndarray
    slot: np.ndarray
    has_slot: np.ndarray
    pose: np.ndarray
    has_pose: np.ndarray


class Body(NamedTuple):
    """What was fitted to the robot's poses [...,P]. The maps are linear, with the constant in their last row."""

    rest_map: np.ndarray
    hand_map: np.ndarray
    usual_pose: np.ndarray

    def rest(self, pose: np.ndarray) -> np.ndarray:
        """The action [...,A] that keeps the robot in a pose."""
        return pose @ self.rest_map[:-1] + self.rest_map[-1]

    def hand(self, pose: np.ndarray) -> np.ndarray:
        """The `geometry` of an object that it carries."""
        return quadratic(pose - self.usual_pose) @ self.hand_map[:-1] + self.hand_map[-1]


_pairs = functools.lru_cache(maxsize=None)(np.triu_indices)


def quadratic(values: np.ndarray) -> np.ndarray:
    """The values [...,P], and the product of each pair."""
    one, other = _pairs(values.shape[-1])
    return np.concatenate([values, values[..., one] * values[..., other]], -1)


def geometry(description: Description, centroid: np.ndarray, slot: np.ndarray) -> np.ndarray:
    """An object's centroid, and then the features of its pose. Its size tells a hand before it from a hand on it."""
    return np.concatenate([centroid, slot[..., np.flatnonzero(description.feature_weights)]], -1)


def inputs(description: Description, body: Body, now: Moment, wish: Wish) -> np.ndarray:
    """[...,I], before scaling. Offsets also come squashed, since their last few pixels decide a grasp."""
    posed, hand = np.flatnonzero(description.feature_weights), body.hand(now.pose)
    here = geometry(description, now.centroid, now.slot)
    offsets = (now.centroid - hand[..., :2], wish.centroid - now.centroid, wish.centroid - hand[..., :2])
    scales = description.cell * np.array(description.settings.imitation.offset_cells, np.float32)
    parts = (
        *(np.tanh(offset / scale) for offset in offsets for scale in scales),
        now.pose,
        here,
        here - hand,
        wish.centroid,
        wish.centroid - now.centroid,
        wish.has_slot * (wish.slot - now.slot)[..., posed],
        wish.has_pose * (wish.pose - now.pose),
        wish.has_slot,
        wish.has_pose,
        *(() if description.robot_slot is None else (now.held,)),
    )
    joined, end = np.empty((*hand.shape[:-1], sum(part.shape[-1] for part in parts)), np.float32), 0
    for part in parts:  # some of which are the same for every moment
        start, end = end, end + part.shape[-1]
        joined[..., start:end] = part
    return joined


class Policy:
    """A network that gives the next K actions as offsets from the resting action.

    Attributes:
        horizon: the steps that the recordings take to move an object, from rest until it is let go.
        needed: bool [A]. The other dimensions were idle in the recordings.
        positional: bool [A], the dimensions that follow the pose, so that repeating one keeps the robot still.
    """

    def __init__(self, description: Description, stored: Mapping[str, Any]) -> None:
        arrays = unpacked(stored["arrays"])
        self._description, self.horizon = description, stored["horizon"]
        self.needed, self.positional = np.array(stored["needed"]), np.array(stored["positional"])
        self._mean, self._spread, self._reach = arrays["mean"], arrays["spread"], arrays["reach"]
        self._pose_range = arrays["pose_range"]
        self.body = Body(*(arrays[name] for name in Body._fields))
        self._layers = [(arrays[f"kernel_{index}"], arrays[f"bias_{index}"]) for index in range(stored["layers"])]

    @classmethod
    def of(cls, description: Description) -> Policy | None:
        """None if the model has learned no proposals."""
        return cls(description, description.calibration[PART]) if PART in description.calibration else None

    def __call__(self, now: Moment, wish: Wish) -> np.ndarray:
        """The actions [N,K,A], for N moments."""
        # A gripper that has closed on nothing is further shut than any in the recordings.
        known = now._replace(pose=now.pose.clip(*self._pose_range))
        values = (inputs(self._description, self.body, known, wish) - self._mean) / self._spread
        for kernel, bias in self._layers[:-1]:
            values = np.maximum(values @ kernel + bias, 0)
        offsets = values @ self._layers[-1][0] + self._layers[-1][1]
        return self.body.rest(now.pose)[:, None] + self._reach * offsets.reshape(-1, *self._reach.shape)


def packed(arrays: Mapping[str, Any]) -> str:
    """As text that JSON can hold: an .npz file in base64."""
    file = io.BytesIO()
    np.savez(file, **arrays)
    return base64.b64encode(file.getvalue()).decode()


def unpacked(text: str) -> dict[str, np.ndarray]:
    with np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False) as stored:
        return {name: stored[name].astype(np.float32) for name in stored.files}
