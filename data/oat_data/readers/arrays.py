"""Tells cameras from signals among the named arrays of a Zarr, HDF5 or NPZ file, by their shapes."""

import functools
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from oat_data import limits
from oat_data.readers.files import natural
from oat_data.source import Streams
from oat_runtime.errors import OatError

_SMALLEST_SIDE = 8  # of a frame without channels: anything narrower is a table of keypoints or poses
_BLOCK_BYTES = 8 << 20
_EPISODE = re.compile(r"(demo|episode|ep|traj|trajectory|rollout)?[_\- ]?[0-9]+", re.IGNORECASE)


def streams_of(arrays: Mapping[str, Any], rows: range | None = None) -> Streams:
    """`arrays` have a shape, a dtype and slices along time. `rows` is the episode's part of each."""
    streams = Streams()
    for key, array in arrays.items():
        if key in ("action", "actions") and array.dtype.kind not in "buif":
            raise OatError(f"its {key!r} holds {array.dtype}, not plain numbers")
        if not array.shape or array.dtype.kind not in "buif":
            continue
        span = range(array.shape[0]) if rows is None else rows
        if key == "masks" and len(array.shape) >= 3:
            streams.masks = functools.partial(_frames, array, span)
        elif is_video(array.shape) and "action" not in key.lower():
            streams.cameras[key] = functools.partial(_frames, array, span)
        else:
            streams.signals[key] = functools.partial(_signal, array, span)
    batches = [key for key in streams.signals if len(arrays[key].shape) == 5]
    if batches and not streams.cameras:
        raise OatError(
            f"its {batches[0]!r} has the shape {arrays[batches[0]].shape}, an axis more than one camera's [T,H,W,C]; "
            "save each episode in a file of its own, and each camera under a key of its own"
        )
    return streams


def episode_groups(names: Iterable[str]) -> list[str]:
    """Those of a file's groups that are numbered episodes, in order."""
    return sorted(filter(_EPISODE.fullmatch, names), key=natural)


def episode_rows(arrays: Mapping[str, Any]) -> dict[str, range]:
    """The rows of each episode, where flat arrays come with `episode_ends`."""
    stored = arrays.get("meta/episode_ends", arrays.get("episode_ends"))
    ends = [] if stored is None else np.ravel(stored[0 : stored.shape[0]]).astype(int).tolist()
    lengths = {array.shape[0] for array in arrays.values() if is_video(array.shape)}
    if ends and lengths and ends[-1] + 1 == min(lengths):
        raise OatError(
            f"episode_ends stops at {ends[-1]} of {min(lengths)} rows; each end must be one past the last row"
        )
    return {f"episode_{index}": range(*bounds) for index, bounds in enumerate(itertools.pairwise([0, *ends]))}


def rate_of(value: Any) -> float | None:
    """A file's own word on its frames a second, if that is a positive number."""
    number = np.asarray(value)
    return float(number.item()) if number.size == 1 and number.dtype.kind in "uif" and 0 < number < np.inf else None


def is_video(shape: tuple[int, ...]) -> bool:
    return (len(shape) == 4 and sorted(shape[1:])[1] > 1) or (len(shape) == 3 and min(shape[1:]) >= _SMALLEST_SIDE)


def _check_rows(array: Any, rows: range) -> None:
    if not 0 <= rows.start <= rows.stop <= array.shape[0]:
        raise OatError(f"episode_ends gives it rows {rows.start} to {rows.stop} of an array of {array.shape[0]}")
    limits.check_length(len(rows))


def _signal(array: Any, rows: range) -> np.ndarray:
    _check_rows(array, rows)
    limits.check_action_width(math.prod(array.shape[1:]))
    return np.asarray(array[rows.start : rows.stop])


def _frames(array: Any, rows: range) -> Iterator[np.ndarray]:
    """Reads in blocks that end where the stored chunks do, so that no chunk is decompressed twice."""
    _check_rows(array, rows)
    limits.check_camera(*sorted(array.shape[1:])[-2:])
    chunk = (getattr(array, "chunks", None) or (1,))[0]
    frame_bytes = max(1, math.prod(array.shape[1:]) * array.dtype.itemsize)
    block = chunk * max(1, _BLOCK_BYTES // (chunk * frame_bytes))
    if block * frame_bytes > 16 * _BLOCK_BYTES:  # chunks that are long in time and small in area: save memory, not time
        block = max(1, 16 * _BLOCK_BYTES // frame_bytes)
    for start in range(rows.start - rows.start % block, rows.stop, block):
        yield from array[max(start, rows.start) : min(start + block, rows.stop)]
