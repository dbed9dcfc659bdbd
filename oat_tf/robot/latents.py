"""Where things lie in the latents. Row 0 is the background, row 1 the robot, and the objects follow.

Places are those that the camera would see if it had not been nudged.
"""

import numpy as np
from keras import ops

from oat_tf.layers.geometry import AREA, CENTRE, GEOMETRY, SLANT, SPREAD
from oat_tf.tensors import Tensor

ROBOT, OBJECTS = 1, slice(2, None)
SCENE = 2
"""The background's latent is the camera's nudge, in the place of a centre, and from here on the scene's code."""
_OUTLINE = np.r_[CENTRE, SPREAD, SLANT, AREA]


def outline_of(latents: Tensor) -> Tensor:
    return ops.take(latents, _OUTLINE.astype("int32"), axis=-1)


def from_outline(outlines: Tensor, width: int) -> Tensor:
    """Latents that hold these outlines, and zeros besides."""
    return ops.matmul(outlines, np.eye(width, dtype="float32")[_OUTLINE])


def robot_latent(centre: Tensor, joints: Tensor, width: int) -> Tensor:
    """[B,1,F-1], from its centroid [B,2] and its scaled joints [B,J]."""
    places = np.r_[CENTRE, GEOMETRY : GEOMETRY + joints.shape[-1]]
    return ops.matmul(ops.concatenate([centre, joints], -1), np.eye(width, dtype="float32")[places])[:, None]


def joints_of(latents: Tensor, count: int) -> Tensor:
    """The scaled joints [...,J], from all the rows [...,R,F-1]."""
    return latents[..., ROBOT, GEOMETRY : GEOMETRY + count]


def widened(features: Tensor, width: int) -> Tensor:
    return ops.matmul(features, np.eye(features.shape[-1], width, dtype="float32"))
