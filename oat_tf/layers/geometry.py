"""The part of a fast latent that is computed from the mask, not learned."""

import numpy as np
from keras import ops

from oat_tf.tensors import Size, Tensor, axes, pixel_pitch

CENTRE = slice(0, 2)
"""x, y in image coordinates."""
SPREAD = slice(2, 4)
"""log(standard deviation / UNIT_SPREAD) along x and y."""
SLANT = slice(4, 5)
"""The correlation of x and y."""
SKEW = slice(5, 9)
"""The standardised moments x³, x²y, xy² and y³."""
AREA = slice(9, 10)
"""log(pixels / UNIT_AREA) / 2, where the unit grows with the frame as `MONet.area` says."""
COLOUR = slice(10, 13)
"""Mean RGB, from -1 to 1."""
GEOMETRY = 13

UNIT_SPREAD, UNIT_AREA = 0.1, 32.0


def describe_masks(masks: Tensor, colours: Tensor, size: Size, unit_area: float = UNIT_AREA) -> tuple[Tensor, Tensor]:
    """Takes masks [B,K,P] and pixels [B,P,3]. Gives the geometry [B,K,13] and five fourth moments [B,K,5]."""
    count = masks.shape[1]
    area = ops.sum(masks, -1, keepdims=True) + 1e-3
    weights = ops.reshape(masks / area, (-1, count, *size))
    centres, spreads, powers = [], [], []
    for axis, marginal in zip(axes(size), (ops.sum(weights, 2), ops.sum(weights, 3)), strict=True):
        centre = ops.sum(marginal * axis, -1, keepdims=True)
        offset = axis - centre
        spread = ops.sqrt(ops.sum(marginal * ops.square(offset), -1, keepdims=True) + pixel_pitch(size) ** 2 / 4)
        # Without the clip, a few stray pixels far away would decide the higher moments.
        first = ops.clip(offset / spread, -3, 3)
        second = ops.square(first)
        powers.append(ops.stack([ops.ones_like(first), first, second, second * first, ops.square(second)], 2))
        centres.append(centre)
        spreads.append(ops.log(spread / UNIT_SPREAD))
    table = ops.matmul(ops.matmul(powers[1], weights), ops.swapaxes(powers[0], 2, 3))  # [B,K,power of y,power of x]
    wanted = [(1, 1)] + [(y, order - y) for order in (3, 4) for y in range(order + 1)]
    moments = ops.take(ops.reshape(table, (-1, count, 25)), np.array([5 * y + x for y, x in wanted], "int32"), axis=2)
    colour = 2 * ops.matmul(masks, colours) / area - 1
    parts = [*centres, *spreads, moments[..., :5], ops.log(area / unit_area + 1e-3) / 2, colour]
    return ops.concatenate(parts, -1), moments[..., 5:]
