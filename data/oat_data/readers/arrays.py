"""Tells cameras from signals among the named arrays of a Zarr, HDF5 or NPZ file, by their shapes."""

import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from oat_data import limits
from oat_data.source import Streams

_SMALLEST_SIDE = 8  # of a frame without channels: anything narrower is a table of keypoints or poses
_BLOCK_BYTES = 16 << 20


def streams_of(arrays: Mapping[str, Any], rows: range | None = None) -> Streams:
    """`arrays` have a shape, a dtype and slices along time. `rows` is the episode's part of each."""
    streams = Streams()
    for key, array in arrays.items():
        if not array.shape or array.dtype.kind not in "buif":
            continue
        span = range(array.shape[0]) if rows is None else rows
        if key == "masks" and len(array.shape) >= 3:
            streams.masks = functools.partial(_frames, array, span)
        elif is_video(array.shape) and "action" not in key.lower():
            streams.cameras[key] = functools.partial(_frames, array, span)
        else:
            streams.signals[key] = functools.partial(_signal, array, span)
    return streams


def is_video(shape: tuple[int, ...]) -> bool:
    return (len(shape) == 4 and sorted(shape[1:])[1] > 1) or (len(shape) == 3 and min(shape[1:]) >= _SMALLEST_SIDE)


def _signal(array: Any, rows: range) -> np.ndarray:
    limits.check_length(len(rows))
    limits.check_action_width(math.prod(array.shape[1:]))
    return np.asarray(array[rows.start : rows.stop])


def _frames(array: Any, rows: range) -> Iterator[np.ndarray]:
    """Reads in blocks that end where the stored chunks do, so that no chunk is decompressed twice."""
    limits.check_length(len(rows))
    limits.check_camera(*sorted(array.shape[1:])[-2:])
    chunk = (getattr(array, "chunks", None) or (1,))[0]
    frame_bytes = math.prod(array.shape[1:]) * array.dtype.itemsize
    block = chunk * max(1, _BLOCK_BYTES // (chunk * frame_bytes))
    if block * frame_bytes > 8 * _BLOCK_BYTES:  # chunks that are long in time and small in area: save memory, not time
        block = max(1, 8 * _BLOCK_BYTES // frame_bytes)
    for start in range(rows.start - rows.start % block, rows.stop, block):
        yield from array[max(start, rows.start) : min(start + block, rows.stop)]
