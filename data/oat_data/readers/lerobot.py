"""LeRobot v2.0, v2.1 and v3.0, with frames in videos or in the Parquet files.

In v2 an episode has its own Parquet file and videos. In v3 many share them, and `meta/episodes` says where each lies.
"""

import contextlib
import dataclasses
import functools
import json
import re
import string
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from oat_data.readers import media
from oat_data.readers.files import is_downloaded, read_json, require, visible_files
from oat_data.source import Deferred, Entry, Source, Streams
from oat_runtime.errors import OatError

_IMAGE_ROWS = 16  # read at a time


@dataclasses.dataclass(frozen=True)
class _Location:
    """Where an episode lies. `videos` gives a camera's file and, if that is shared, the episode's start in seconds."""

    index: int
    table: Path
    videos: dict[str, tuple[Path, float | None]]
    shared: bool
    length: int | None


def read(root: Path) -> Source:
    info = read_json(root / "meta/info.json", "codebase_version")
    version = str(info["codebase_version"])
    if not version.startswith(("v2.", "v3.")):
        raise OatError(f"{root} is LeRobot {version}; only v2 and v3 are read, so upgrade it with LeRobot's scripts")
    if absent := {"features", "data_path", "fps"} - set(info):
        raise OatError(f"{root / 'meta/info.json'} lacks {min(absent)!r}")
    cameras = [key for key, feature in info["features"].items() if feature["dtype"] == "video"]
    listed = list((_locate_v2 if version.startswith("v2.") else _locate_v3)(root.absolute(), info, cameras))
    present = [location for location in listed if is_downloaded(location.table)]
    total = max(len(listed), info.get("total_episodes", 0))
    if not present:
        raise OatError(f"{root}: none of the {total} episodes that it lists has been downloaded (try `git lfs pull`)")
    warnings = []
    if len(present) < total:
        warnings.append(f"a partial download: {total - len(present)} of the {total} episodes listed are missing")
    for key in cameras:
        if not any(is_downloaded(location.videos[key][0]) for location in present):
            warnings.append(f"the camera {key} is declared but has no videos")
    entries = [Entry(f"episode_{at.index:06d}", functools.partial(_open, root.absolute(), info, at)) for at in present]
    return Source(str(root), f"LeRobot {version}", entries, warnings)


def _locate_v2(root: Path, info: dict[str, Any], cameras: list[str]) -> Iterator[_Location]:
    lengths: dict[int, int | None] = dict.fromkeys(range(info.get("total_episodes", 0)))
    if (catalogue := root / "meta/episodes.jsonl").exists():
        rows = [json.loads(line) for line in catalogue.read_bytes().splitlines() if line.strip()]
        lengths = {row["episode_index"]: row.get("length") for row in rows}
    for index, length in sorted(lengths.items()):
        fields = {"episode_index": index, "episode_chunk": index // info.get("chunks_size", 1000)}
        videos = {key: (_v2_path(root, info["video_path"], video_key=key, **fields), None) for key in cameras}
        yield _Location(index, _v2_path(root, info["data_path"], **fields), dict(videos), False, length)


def _v2_path(root: Path, template: str, **fields: Any) -> Path:
    path = _path(root, template, **fields)
    # Some published sets have the episode's number where the template means its chunk's.
    mended = _path(root, template.replace("chunk-{episode_index", "chunk-{episode_chunk"), **fields)
    return path if path.exists() else mended


def _locate_v3(root: Path, info: dict[str, Any], cameras: list[str]) -> Iterator[_Location]:
    def path(template: str, row: dict[str, Any], prefix: str, **fields: str) -> Path:
        chunk, file = int(row[f"{prefix}/chunk_index"]), int(row[f"{prefix}/file_index"])
        return _path(root, template, chunk_index=chunk, file_index=file, **fields)

    for catalogue in visible_files(root / "meta/episodes"):
        if catalogue.suffix != ".parquet" or not is_downloaded(catalogue):
            continue
        with pq.ParquetFile(catalogue) as file:
            rows = file.read([name for name in file.schema_arrow.names if not name.startswith("stats/")]).to_pylist()
        for row in rows:
            videos = {
                key: (
                    path(info["video_path"], row, f"videos/{key}", video_key=key),
                    row[f"videos/{key}/from_timestamp"],
                )
                for key in cameras
            }
            yield _Location(row["episode_index"], path(info["data_path"], row, "data"), videos, True, row.get("length"))


def _path(root: Path, template: str, **fields: Any) -> Path:
    if unknown := {name for _, name, _, _ in string.Formatter().parse(template) if name} - set(fields):
        raise OatError(f"the path {template!r} in meta/info.json has an unknown field {min(unknown)!r}")
    return root / template.format(**fields)


@contextlib.contextmanager
def _open(root: Path, info: dict[str, Any], at: _Location) -> Iterator[Streams]:
    with pq.ParquetFile(at.table, buffer_size=1 << 20, pre_buffer=False) as file:
        column = functools.partial(_column, file, at)
        if "timestamp" in file.schema_arrow.names and (np.diff(column("timestamp").ravel()) < 0).any():
            raise OatError(f"its timestamps go backwards in {at.table.name}; sort the rows by time")
        labels = {key: _labels(feature.get("names")) for key, feature in info["features"].items()}
        streams = Streams(fps=info.get("fps"), labels=labels, in_step=True)
        for key, feature in info["features"].items():
            if feature["dtype"] == "video":
                streams.cameras[key] = functools.partial(_video, *at.videos[key], column, info["fps"])
            elif key not in file.schema_arrow.names:
                continue
            elif feature["dtype"] == "image":
                streams.cameras[key] = functools.partial(_images, root, file, at, key)
            elif re.match("float|u?int|bool", feature["dtype"]):
                streams.signals[key] = functools.partial(column, key)
        yield streams


def _batches(file: pq.ParquetFile, at: _Location, key: str, size: int) -> Iterator[pa.Array]:
    """The episode's rows of one column. Indices are global in a shared file, so rows are found by episode number."""
    if not at.shared:
        yield from (batch.column(key) for batch in file.iter_batches(size, columns=[key], use_threads=False))
        return
    position = [file.schema.column(i).path for i in range(len(file.schema))].index("episode_index")
    bounds = [file.metadata.row_group(group).column(position).statistics for group in range(file.num_row_groups)]
    groups = [group for group, b in enumerate(bounds) if not (b and b.has_min_max) or b.min <= at.index <= b.max]
    started = False
    for batch in file.iter_batches(size, groups, list({key, "episode_index"}), use_threads=False) if groups else ():
        rows = batch.column(key).filter(pc.equal(batch.column("episode_index"), at.index))
        if started and not len(rows):
            return
        started = len(rows) > 0
        yield rows


def _column(file: pq.ParquetFile, at: _Location, key: str) -> np.ndarray:
    values = [row for batch in _batches(file, at, key, 8192) for row in batch.to_pylist()]
    if not values or (at.shared and at.length not in (None, len(values))):
        raise OatError(f"{at.table.name} has {len(values)} of its rows where the metadata lists {at.length}")
    return np.array(values, np.float64)


def _images(root: Path, file: pq.ParquetFile, at: _Location, key: str) -> Iterator[Deferred]:
    cells = (cell for batch in _batches(file, at, key, _IMAGE_ROWS) for cell in batch.to_pylist())
    return media.image_frames(
        cell if isinstance(cell, bytes) else cell["bytes"] or root / cell["path"] for cell in cells
    )


def _video(path: Path, start: float | None, column: Any, fps: float) -> Iterator[Deferred]:
    """For each row, the frame at its timestamp."""
    require(path)
    times = (start or 0.0) + column("timestamp").ravel()
    # An episode's own video with a frame for each row is read in order, wherever the rows' clock starts.
    if start is None and media.video_length(path) in (None, len(times)):
        yield from media.video_frames(path)
        return
    # LeRobot's own tolerance, 1e-4 s, fails on float32 timestamps of long files. A quarter of a frame is unambiguous.
    tolerance = 0.25 / fps
    frames = media.timed_frames(path, times[0])
    for wanted in times:
        time, frame = next(((time, frame) for time, frame in frames if time > wanted - tolerance), (np.inf, None))
        if frame is None or time > wanted + tolerance:
            raise OatError(f"{path.name} has no frame at {wanted:.3f} s")
        yield frame


def _labels(names: Any) -> list[str]:
    """Writers give the names as a list, a list in a list, or a dictionary of lists or of positions."""
    if isinstance(names, dict):
        positions = all(isinstance(value, int) for value in names.values())
        names = sorted(names, key=names.__getitem__) if positions else list(names.values())
    return [label for name in names or () for label in ([name] if isinstance(name, str) else _labels(name))]
