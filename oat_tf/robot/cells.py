"""Convolutions run on a grid of cells, so that their cost does not grow with the frame."""

import math

from keras import ops

from oat_tf.tensors import Size, Tensor, flatten_pixels


def cell_side(size: Size, most_cells: int) -> int:
    """In pixels: the smallest even side with which at most `most_cells` span the frame."""
    return 2 * math.ceil(max(size) / (2 * most_cells))


def planes(images: Tensor) -> Tensor:
    """[B,H,W,C] to [B,C,P]. Broadcasting is slow along a short last axis."""
    return ops.swapaxes(flatten_pixels(images), 1, 2)


def as_planes(cells: Tensor, side: int, size: Size) -> Tensor:
    """Cells [B,h,w,side·side·C] to planes of pixels [B,C,P], cropped to `size`."""
    _, height, width, channels = cells.shape
    rows = ops.transpose(ops.reshape(cells, (-1, width, side, channels // side)), (0, 2, 1, 3))
    images = ops.reshape(rows, (-1, side * height, side * width, channels // side**2))[:, : size[0], : size[1]]
    return planes(images)
