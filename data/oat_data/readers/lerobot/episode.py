"""The streams of one episode."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from oat_data.readers import clocks, media, names, video
from oat_data.readers.files import require, short_name
from oat_data.readers.lerobot import parquet
from oat_data.readers.lerobot.layout import Info, Location, Segment
from oat_data.source import Deferred, Stamps, Streams
from oat_runtime.errors import OatError

_IMAGE_ROWS, _NUMBER_ROWS = 16, 8192  # read at a time
_STATE = "observation.state"


@contextlib.contextmanager
def streams(root: Path, info: Info, at: Location) -> Iterator[Streams]:
    with parquet.opened(at.table) as file:
        columns = file.schema_arrow.names
    stamps = functools.cache(functools.partial(_stamps, at, columns, info["fps"]))
    labels = {key: _labels(feature.get("names")) for key, feature in info["features"].items()}
    found = Streams(fps=info["fps"], labels=labels, in_step=True)
    for key, feature in info["features"].items():
        if feature["dtype"] == "video":
            found.cameras[key] = functools.partial(_video, at.videos[key], stamps, info["fps"])
        elif key in columns and feature["dtype"] == "image":
            found.cameras[key] = functools.partial(_images, root, at, key)
        elif key in columns and re.match("float|u?int|bool", feature["dtype"]):
            found.signals[key] = functools.partial(_column, at, key)
    found.not_views = tuple(key for key in found.cameras if _is_depth(info["features"][key]))
    found.stamps = dict.fromkeys([*found.cameras, *found.signals], stamps)
    found.clocks = tuple(key for key in found.signals if clocks.is_named(key) or key.endswith("_index"))
    found.joints = (_STATE,) if _STATE in found.signals else names.joints(found.signals)
    yield found


def _cells(at: Location, key: str, size: int) -> Iterator[Any]:
    for batch in parquet.batches(at.table, at.index if at.shared else None, key, size):
        yield from batch.to_pylist()


def _column(at: Location, key: str) -> np.ndarray:
    values = list(_cells(at, key, _NUMBER_ROWS))
    if not values or at.length not in (None, len(values)):
        listed = f" where the metadata in meta/episodes lists {at.length}" if at.shared else ""
        raise OatError(f"{short_name(at.table)} has {len(values)} of its rows{listed}")
    return np.array(values, np.float64)


def _stamps(at: Location, columns: list[str], fps: float) -> Stamps:
    """The rows' times from the episode's start."""
    key, times = "timestamp", None
    if key in columns:
        times = _column(at, key).ravel()
    if "frame_index" in columns:
        numbers = _column(at, "frame_index").ravel()
        # A tool that cuts rows out may have closed the gap in the times alone.
        if times is None or (len(set(np.diff(numbers))) > 1 and np.allclose(np.diff(times), 1 / fps, rtol=0.25)):
            key, times = "frame_index", numbers / fps
    if times is None:
        times = np.arange(sum(1 for _ in _cells(at, columns[0], _IMAGE_ROWS))) / fps
    return Stamps(times, "rows", name=f"{key!r} in {at.table.name}", place="row {}".format)


def _images(root: Path, at: Location, key: str) -> Iterator[Deferred]:
    cells = _cells(at, key, _IMAGE_ROWS)
    return media.image_frames(
        cell if isinstance(cell, bytes) else cell["bytes"] or root / cell["path"] for cell in cells
    )


def _video(segment: Segment, stamps: Callable[[], Stamps], fps: float) -> Iterator[Deferred]:
    """For each row, the frame at its timestamp."""
    path, times = segment.path, stamps().times
    if segment.stale:
        raise OatError(f"meta/episodes puts its video in {path}, which does not exist; its file_index may be stale")
    require(path)
    if segment.start is None:
        # An episode's own video with a frame for each row is read in order, wherever the rows' clock starts.
        shown, _ = video.timing(path)
        if shown is None or len(shown) == len(times):
            yield from video.frames(path)
            return
    elif np.allclose([len(times) / fps, np.ptp(times) + 1 / fps], segment.stop - segment.start, 0, 0.25 / fps):
        times = times - times[0]  # and so is a part of a shared one
    # Some containers show their first frame late, and LeRobot counts from that frame.
    delay = max(0.0, video.start_time(path) - segment.origin)
    # LeRobot's own tolerance, 1e-4 s, fails on float32 timestamps of long files. A quarter of a frame is unambiguous.
    start, tolerance = (segment.start or 0.0) + delay, 0.25 / fps
    frames, last = None, np.inf
    for row, wanted in enumerate(start + times):
        if wanted > segment.stop + delay - tolerance:
            raise OatError(
                f"it has {len(times)} rows, but meta/episodes ends its part of the video {short_name(path)} "
                f"after {row} frames"
            )
        if frames is None or wanted < last + tolerance:
            frames = video.timed_frames(path, wanted)
        last, frame = next(((time, frame) for time, frame in frames if time > wanted - tolerance), (np.inf, None))
        if frame is None or last > wanted + tolerance:
            raise OatError(f"the video {short_name(path)} has no frame at {wanted:.3f} s, so row {row}'s is missing")
        yield frame


def _is_depth(feature: Info) -> bool:
    """Each release of LeRobot has the mark in a place of its own."""
    marks = feature | (feature.get("info") or {}) | (feature.get("video_info") or {})
    deep_grey = re.fullmatch("gray1[0-9].e", str(marks.get("video.pix_fmt")))
    return bool(deep_grey) or any(value for key, value in marks.items() if key.endswith("is_depth_map"))


def _labels(given: Any) -> list[str]:
    """Writers give the names as a list, a list in a list, or a dictionary of lists or of positions."""
    if isinstance(given, dict):
        positions = all(isinstance(value, int) for value in given.values())
        given = sorted(given, key=given.__getitem__) if positions else list(given.values())
    return [label for name in given or () for label in ([name] if isinstance(name, str) else _labels(name))]
