"""What export needs of a model.

Axes: B batch, H×W the model's frame, K detections, M memory slots, F features, S state width, A actions, J joints.
Detections, slots and states have the background in row 0, so there are K-1 object detections and 1+M rows of slots.
Feature 0 of a detection or a slot is its visibility, from 0 to 1. A row of zeros is an empty detection or a free slot.
"""

from typing import Any, Protocol

import numpy as np

from oat_runtime.spec import Spec

Tensor = Any


class Exportable(Protocol):
    """A Keras model with no hidden state. The state [B,1+M,S] is opaque, and all zeros before the first frame.

    It may also have these attributes:
        streams: with "joints", `encode` takes `joints=` as well, float32 [B,J] in the robot's units. With "cameras",
            it takes the frames of every camera, by name; one that gave no frame is black.
        robot_slot: 0 if the first memory slot is always the robot. Its row is then never left out.
        sample_episode: like `sample`, but with `cameras`, `joints` and `times`, as an `oat_data.Episode` has them.
        calibration: what `oat_runtime.calibration.calibrate` gave for these weights.
    """

    spec: Spec

    @property
    def sizes(self) -> dict[str, int]:
        """K, M, F and S, as "detections", "memory", "features" and "state"."""

    @property
    def feature_weights(self) -> np.ndarray:
        """[F]: sum(weights * |a - b|) is how far apart the poses of two slots are, in about model pixels."""

    @property
    def sample(self) -> tuple[np.ndarray, np.ndarray] | None:
        """A few real frames, uint8 [T,H,W,3], and their actions [T-1,A]. None before the model has seen data."""

    def encode(self, frames: Tensor) -> dict[str, Tensor]:
        """uint8 [B,H,W,3] to "detections" [B,K,F] and the attention "masks" [B,K,H,W]."""

    def align(self, state: Tensor, detections: Tensor) -> dict[str, Tensor]:
        """The "adjacency" [B,M,K-1], its logarithm "scores" to maximise, and "present" [B,K-1], 0 or 1.

        Detections that are not present must be left out of the assignment.
        """

    def merge(self, state: Tensor, detections: Tensor, assignment: Tensor) -> dict[str, Tensor]:
        """Takes a 0/1 assignment [B,M,K-1]. Gives the "merged" state, and "fresh" [B,M]: 1 for a new object."""

    def step(self, state: Tensor, action: Tensor) -> Tensor:
        """The state after `action` [B,A], which is in the robot's own units.

        This and `describe` must take any number of rows, because the runtime unrolls only the occupied ones.
        """

    def describe(self, state: Tensor) -> dict[str, Tensor]:
        """The "slots" [B,1+M,F] and the objects' "centroids" [B,M,2] as x, y in model pixels, counted from 0.

        It may add "held" [B,M], from 0 to 1, and the robot's "joints" [B,J] in its own units.
        """

    def decode(self, slots: Tensor) -> dict[str, Tensor]:
        """[B,R,F], for any R, to "pixels" [B,H,W,3] in 0..1 and "masks" [B,R,H,W], which sum to one over the rows."""
