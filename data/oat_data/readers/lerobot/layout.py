"""Where each episode's rows and videos lie.

In v2 an episode has its own Parquet file and videos. In v3 many share them, and `meta/episodes` says where each lies.
Tools that merge or trim data sets leave that metadata stale, so the files themselves have the last word.
"""

import collections
import contextlib
import dataclasses
import itertools
import math
import re
import string
from pathlib import Path
from typing import Any

from oat_data.readers.files import is_downloaded, read_json_lines, visible_files
from oat_data.readers.lerobot import parquet
from oat_runtime.errors import OatError

Info = dict[str, Any]


@dataclasses.dataclass
class Segment:
    """An episode's part of a video, in seconds. `start` is None if the video is its own.

    `origin` is where the file's first episode starts. `stale` says that the file is absent by the metadata's fault.
    """

    path: Path
    start: float | None = None
    stop: float = math.inf
    origin: float = 0.0
    stale: bool = False


@dataclasses.dataclass(frozen=True)
class Location:
    index: int
    table: Path
    videos: dict[str, Segment]
    shared: bool = False
    length: int | None = None


def locate_v2(root: Path, info: Info, cameras: list[str]) -> tuple[list[Location], set[int]]:
    """The episodes that are listed, and the numbers of any others that have rows."""
    held = collections.defaultdict(list)
    for path in visible_files(root / "data") + visible_files(root / "videos"):
        held[path.name].append(path)
    stored = {int(match[1]) for name in held if (match := re.fullmatch(r"episode_([0-9]+)\.parquet", name))}
    indices = stored | set(range(info.get("total_episodes", 0)))
    if is_downloaded(catalogue := root / "meta/episodes.jsonl"):
        try:
            indices = {row["episode_index"] for row in read_json_lines(catalogue).values()} or indices
        except OatError as error:
            raise OatError(f"{catalogue}: {error}") from None

    def find(template: str, index: int, camera: str = "") -> Path:
        path = _path(root, template, index // info.get("chunks_size", 1000), index, camera)
        # Published sets get the chunk wrong in several ways, and the name of a file is enough to find it.
        others = [other for other in held[path.name] if not camera or camera in other.parts]
        return others[0] if len(others) == 1 and not path.exists() else path

    listed = [
        Location(at, find(info["data_path"], at), {key: Segment(find(info["video_path"], at, key)) for key in cameras})
        for at in sorted(indices)
    ]
    return listed, stored - indices


def locate_v3(root: Path, info: Info, cameras: list[str]) -> tuple[list[Location], set[int]]:
    """The episodes that are listed, and the numbers of any others that have rows."""
    holders = collections.defaultdict(list)
    for table in _tables(root / "data"):
        with contextlib.suppress(OatError):  # the episodes that are listed in a damaged file will name it
            for index in parquet.episodes_in(table):
                holders[index].append(table)
    rows = [row for catalogue in _tables(root / "meta/episodes") for row in parquet.catalogue(catalogue)]
    if not rows and (cameras or not holders):
        raise OatError(
            f"{root / 'meta/episodes'} is missing or empty, and only it says where each episode lies; "
            "download it, or finish the recording with LeRobot's `finalize`"
        )

    def path(template: str, row: Info, prefix: str, camera: str = "") -> Path:
        return _path(root, template, int(row[f"{prefix}/chunk_index"]), int(row[f"{prefix}/file_index"]), camera)

    listed = []
    for row in rows:
        index, table = row["episode_index"], path(info["data_path"], row, "data")
        videos = {
            key: Segment(
                path(info["video_path"], row, f"videos/{key}", key),
                row[f"videos/{key}/from_timestamp"],
                row.get(f"videos/{key}/to_timestamp") or math.inf,
            )
            for key in cameras
        }
        holder = table if table in holders.get(index, [table]) else holders[index][0]
        listed.append(Location(index, holder, videos, True, row.get("length")))
    for key in cameras:
        _reconcile([location.videos[key] for location in listed], root / "videos" / key)
    if not rows:  # without videos, the rows say all that is needed
        listed = [Location(index, tables[0], {}, True) for index, tables in sorted(holders.items())]
    return listed, set(holders) - {location.index for location in listed}


def _reconcile(segments: list[Segment], folder: Path) -> None:
    """Ends each of one camera's segments where the next begins, and finds those that name the wrong file."""
    by_file = collections.defaultdict(list)
    for segment in sorted(segments, key=lambda segment: segment.start or 0.0):
        by_file[segment.path].append(segment)
    unnamed = folder.is_dir() and bool(set(visible_files(folder)) - set(by_file))
    for path, parts in by_file.items():
        origin = parts[0].start or 0.0
        stale = not path.exists() and (origin > 0 or unnamed)
        for part in parts:
            part.origin, part.stale = origin, stale
        for part, following in itertools.pairwise(parts):
            part.stop = min(part.stop, following.start or 0.0)
            if following.start == part.start:  # either may be the one that is wrong
                following.stop = part.stop


def _tables(folder: Path) -> list[Path]:
    return [path for path in visible_files(folder) if path.suffix == ".parquet" and is_downloaded(path)]


def _path(root: Path, template: str, chunk: int, file: int, camera: str) -> Path:
    """Sets that were converted between the versions mix the names of the fields."""
    fields: dict[str, int | str] = {"chunk_index": chunk, "episode_chunk": chunk}
    fields |= {"file_index": file, "episode_index": file, "video_key": camera, "camera_key": camera}
    if unknown := {name for _, name, _, _ in string.Formatter().parse(template) if name} - set(fields):
        raise OatError(f"the path {template!r} in meta/info.json has an unknown field {min(unknown)!r}")
    return root / template.format(**fields)
