"""Where the whole of an object is, when its latent describes only the part that shows."""

from keras import ops

from oat_tf.layers.geometry import AREA, CENTRE, SPREAD, UNIT_SPREAD
from oat_tf.scene_settings import SceneSettings
from oat_tf.tensors import Tensor, ramp

WIDTH = 5
"""An extent is a centre, the standard deviations along x and y, and an area."""


def extent_of(latents: Tensor) -> Tensor:
    spread, area = UNIT_SPREAD * ops.exp(latents[..., SPREAD]), ops.exp(2 * latents[..., AREA])
    return ops.concatenate([latents[..., CENTRE], spread, area], -1)


def covered(whole: Tensor, part: Tensor, settings: SceneSettings) -> Tensor:
    """[B,M,1], from 0 to 1: whether much less of an object shows than there is."""
    return ramp(1 - part[..., -1:] / ops.maximum(whole[..., -1:], 1e-6), *settings.covered_band)


def follow(whole: Tensor, latents: Tensor, coverable: Tensor, settings: SceneSettings) -> Tensor:
    """The extents [B,M,WIDTH] after new latents. Only what is `coverable` [B,M,1] can be larger than it looks.

    A covered object keeps its size, and moves no further than it must to hold the part that shows.
    """
    part = extent_of(latents)
    (centre, spread, area), (part_centre, part_spread, part_area) = (ops.split(x, [2, 4], -1) for x in (whole, part))
    slack = coverable * covered(whole, part, settings) * settings.half_extent * ops.relu(spread - part_spread)
    centre = ops.minimum(ops.maximum(centre, part_centre - slack), part_centre + slack)
    kept = coverable * ops.cast(area > part_area, "float32")
    return ops.concatenate([centre, part[..., 2:] + kept * (whole - part)[..., 2:]], -1)
