"""Small tensor helpers that several layers share.

Axes, here and throughout: B batch, T time, H×W the frame, P all its pixels, N some of them, K detections, M memory
slots, R = 1+M rows with the background first, F features, A action width.
"""

import contextlib
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
from keras import ops

Tensor = Any
Size = tuple[int, int]


def pixel_pitch(size: Size) -> float:
    """A pixel's side in image coordinates, which run from -1 to 1 along the longer side of the frame."""
    return 2 / max(size)


def axes(size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Image coordinates of the columns [W] and of the rows [H]."""
    y, x = (((np.arange(count) - (count - 1) / 2) * pixel_pitch(size)).astype("float32") for count in size)
    return x, y


def grid(size: Size) -> np.ndarray:
    """[P,2]: x, y of each pixel."""
    return np.stack(np.meshgrid(*axes(size)), -1).reshape(-1, 2)


def flatten_pixels(images: Tensor) -> Tensor:
    """[B,H,W,C] to [B,P,C]."""
    _, height, width, channels = images.shape
    return ops.reshape(images, (-1, height * width, channels))


def take_pixels(values: Tensor, index: Tensor) -> Tensor:
    """Rows `index` [B,N] of `values` [B,P,C], as [B,N,C]."""
    _, count, channels = values.shape
    first = ops.arange(ops.shape(index)[0], dtype="int32")[:, None] * count
    return ops.take(ops.reshape(values, (-1, channels)), ops.cast(index, "int32") + first, axis=0)


def upsample(images: Tensor, factor: int) -> Tensor:
    """Repeats each pixel of [B,H,W,C]. XLA has no gradient for a nearest-neighbour resize."""
    _, height, width, channels = images.shape
    wide = ops.reshape(ops.concatenate([images] * factor, -1), (-1, height, width * factor * channels))
    return ops.reshape(ops.concatenate([wide] * factor, -1), (-1, height * factor, width * factor, channels))


def depth_to_space(images: Tensor) -> Tensor:
    """[B,H,W,4C] to [B,2H,2W,C]."""
    _, height, width, channels = images.shape
    rows = ops.transpose(ops.reshape(images, (-1, width, 2, channels // 2)), (0, 2, 1, 3))
    return ops.reshape(rows, (-1, 2 * height, 2 * width, channels // 4))


def blur(masks: Tensor, size: Size) -> Tensor:
    """The mean of [B,K,P] over each pixel's 3×3 neighbours: high inside a blob, low on a fringe."""
    down, across = ((np.abs(np.subtract.outer(*[np.arange(count)] * 2)) <= 1).astype("float32") for count in size)
    blurred = ops.matmul(down / 9, ops.matmul(ops.reshape(masks, (-1, *size)), across))
    return ops.reshape(blurred, (-1, *masks.shape[1:]))


def pad_to_multiple(images: Tensor, multiple: int) -> Tensor:
    """Adds zeros below and to the right of [B,H,W,C]."""
    rows, columns = (-count % multiple for count in images.shape[1:3])
    return ops.pad(images, ((0, 0), (0, rows), (0, columns), (0, 0))) if rows or columns else images


def length(vectors: Tensor) -> Tensor:
    """Along the last axis, which is kept. It has a gradient at zero."""
    return ops.sqrt(ops.sum(ops.square(vectors), -1, keepdims=True) + 1e-8)


def ramp(values: Tensor, off: float, on: float) -> Tensor:
    """Exactly 0 up to `off` and exactly 1 from `on`, which may be the lower of the two."""
    return ops.clip((values - off) / (on - off), 0, 1)


def log_sigmoid(x: Tensor) -> Tensor:
    return -ops.softplus(-x)


def silu(x: Tensor) -> Tensor:
    """TensorFlow's own has a custom gradient, of which a SavedModel warns as it loads."""
    return x * ops.sigmoid(x)


def log_softmax(x: Tensor, axis: int) -> Tensor:
    """TensorFlow's own transposes for any axis but the last, which is slow and does not compile inside a loop."""
    shifted = x - ops.stop_gradient(ops.max(x, axis, keepdims=True))
    return shifted - ops.log(ops.sum(ops.exp(shifted), axis, keepdims=True))


def softmax(x: Tensor, axis: int) -> Tensor:
    """See `log_softmax`."""
    powers = ops.exp(x - ops.stop_gradient(ops.max(x, axis, keepdims=True)))
    return powers / ops.sum(powers, axis, keepdims=True)


def full_precision(x: Tensor) -> Tensor:
    """Under a mixed policy only convolutions and dense layers run in 16 bits; logarithms and losses never do."""
    return ops.cast(x, "float32")


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Keras's initializers take their seeds from Python's generator. This seeds it for a while, then puts it back."""
    before = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(before)
