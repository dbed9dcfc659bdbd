"""Tells cameras, signals and clocks apart among a file's named arrays, by their shapes and names."""

import functools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from oat_data import limits
from oat_data.readers import clocks, cuts, media, names
from oat_data.readers.cuts import Cut
from oat_data.readers.files import natural
from oat_data.source import Deferred, Streams
from oat_runtime.errors import OatError

_SMALLEST_SIDE = 8  # of a frame without channels: anything narrower is a table of keypoints or poses
_BLOCK_BYTES = 8 << 20
_EPISODE = re.compile(r"(demo|episode|ep|traj|trajectory|rollout)?[_\- ]?[0-9]+", re.IGNORECASE)


def streams_of(
    arrays: Mapping[str, Any], cut: Cut | None = None, encoded: Mapping[str, Any] | None = None, file: str = ""
) -> Streams:
    """One episode's streams.

    Args:
        arrays: each has a shape, a dtype and slices along time.
        cut: the episode's part of them, if they hold more.
        encoded: cameras that have a length, and an image file's bytes at each index.
        file: what a message calls their file, if the episode has several.
    """

    def part(length: int) -> range:
        return cut.of(length) if cut else range(length)

    streams, spans = Streams(), {key: part(array.shape[0]) for key, array in arrays.items() if array.shape}
    for key, span in spans.items():
        array = arrays[key]
        if key in ("action", "actions") and array.dtype.kind not in "buif":
            raise OatError(f"its {key!r} holds {array.dtype}, not plain numbers")
        if array.dtype.kind not in "buif":
            continue
        if key == "masks" and len(array.shape) >= 3:
            streams.masks = functools.partial(_frames, array, span)
        elif is_camera(key, array):
            streams.cameras[key] = functools.partial(_frames, array, span)
        else:
            streams.signals[key] = functools.partial(_signal, array, span)
    batches = [key for key in streams.signals if len(arrays[key].shape) == 5]
    if batches and not streams.cameras:
        raise OatError(
            f"its {batches[0]!r} has the shape {arrays[batches[0]].shape}, an axis more than one camera's [T,H,W,C]; "
            "save each episode in a file of its own, and each camera under a key of its own"
        )
    columns = {
        key: np.ravel(arrays[key][span.start : span.stop])
        for key, span in spans.items()
        if _may_be_clock(key, arrays[key]) and 0 <= span.start < span.stop <= arrays[key].shape[0]
    }
    for key, images in (encoded or {}).items():
        spans[key] = part(len(images))
        streams.cameras[key] = functools.partial(_encoded_frames, images, spans[key])
    keys, found = clocks.find(columns, file)
    clocks.attach(streams, {key: len(spans[key]) for key in (*streams.cameras, *streams.signals)}, found)
    streams.clocks = tuple(key for key in keys if key in streams.signals)
    streams.joints = names.joints(key for key in streams.signals if key not in keys)
    return streams


def episode_groups(groups: Iterable[str]) -> list[str]:
    """Those of a file's groups that are numbered episodes, in order."""
    return sorted(filter(_EPISODE.fullmatch, groups), key=natural)


def episode_cuts(arrays: Mapping[str, Any], encoded: Mapping[str, Any] | None = None) -> dict[str, Cut]:
    """The episodes of flat arrays by name, or none if they hold one."""
    lengths = [array.shape[0] for key, array in arrays.items() if is_camera(key, array)]
    found = cuts.find(arrays, min([*lengths, *map(len, (encoded or {}).values())], default=None))
    return {f"episode_{cut.index}": cut for cut in found}


def of_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a file's attributes that may list its episodes."""
    return {key: np.asarray(attributes[key]) for key in attributes if cuts.is_mark(key)}


def rate_of(value: Any) -> float | None:
    """A file's own word on its frames a second, if that is a positive number."""
    number = np.asarray(value)
    return float(number.item()) if number.size == 1 and number.dtype.kind in "uif" and 0 < number < np.inf else None


def is_video(shape: tuple[int, ...]) -> bool:
    return (len(shape) == 4 and sorted(shape[1:])[1] > 1) or (len(shape) == 3 and min(shape[1:]) >= _SMALLEST_SIDE)


def is_camera(key: str, array: Any) -> bool:
    return is_video(array.shape) and "action" not in key.lower()


def _may_be_clock(key: str, array: Any) -> bool:
    named = clocks.may_be(key) if array.dtype.kind in "uif" else clocks.is_about_time(key)
    return named and array.shape[1:] in ((), (1,)) and array.dtype.kind not in "bV"


def _check_rows(length: int, rows: range) -> None:
    if not 0 <= rows.start <= rows.stop <= length:
        raise OatError(f"the file's list of episodes gives it rows {rows.start} to {rows.stop} of an array of {length}")
    limits.check_length(len(rows))


def _signal(array: Any, rows: range) -> np.ndarray:
    _check_rows(array.shape[0], rows)
    limits.check_action_width(math.prod(array.shape[1:]))
    return np.asarray(array[rows.start : rows.stop])


def _encoded_frames(images: Any, rows: range) -> Iterator[Deferred]:
    _check_rows(len(images), rows)
    return media.image_frames(images[row] for row in rows)


def _frames(array: Any, rows: range) -> Iterator[np.ndarray]:
    """Reads in blocks that end where the stored chunks do, so that no chunk is decompressed twice."""
    _check_rows(array.shape[0], rows)
    limits.check_camera(*sorted(array.shape[1:])[-2:])
    chunk = (getattr(array, "chunks", None) or (1,))[0]
    frame_bytes = max(1, math.prod(array.shape[1:]) * array.dtype.itemsize)
    block = chunk * max(1, _BLOCK_BYTES // (chunk * frame_bytes))
    if block * frame_bytes > 16 * _BLOCK_BYTES:  # chunks that are long in time and small in area: save memory, not time
        block = max(1, 16 * _BLOCK_BYTES // frame_bytes)
    for start in range(rows.start - rows.start % block, rows.stop, block):
        yield from array[max(start, rows.start) : min(start + block, rows.stop)]
