"""Which files make up each bag. A recorder may split one into many, and a folder may hold many bags."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from rosbags import rosbag1, rosbag2
from ruamel.yaml import YAML

from oat_data.readers import files
from oat_data.readers.bags import storage

_ENDING = re.compile("|".join(f"{re.escape(ending)}$" for ending in files.BAGS), re.IGNORECASE)
# ROS 1 may put the date at which each part began before its number.
_PART = re.compile(r"(.*?)(?:_?\d{4}(?:-\d\d){5})?_(\d+)")
_SEAM_NANOSECONDS = 250_000_000


def find_bags(root: Path, paths: Sequence[Path]) -> dict[str, tuple[Path, ...]]:
    """The files of each bag, in order, by a name that stays the same when a bag changes its format."""
    folders: dict[Path, list[Path]] = {}
    for path in paths:
        # Compression removes the plain file only when it has finished.
        if not (path.suffix == ".zstd" and path.with_suffix("").is_file()):
            folders.setdefault(path.parent, []).append(path)
    bags: dict[str, tuple[Path, ...]] = {}
    for folder, held in folders.items():
        listed = _listed(folder) if root.is_dir() else ()
        groups = [listed] * bool(listed) + list(_runs([path for path in held if path not in listed]))
        for group in groups:
            own_folder = len(groups) == 1 and root.is_dir() and (listed or _is_named_after_folder(group[0]))
            name = files.episode_name(root.resolve(), root.resolve()) if folder == root else ""
            name = name or files.episode_name(root, folder) if own_folder else _stem(files.episode_name(root, group[0]))
            bags[files.episode_name(root, group[0]) if name in bags else name] = group
    return bags


def _listed(folder: Path) -> tuple[Path, ...]:
    """The files that metadata.yaml names, there or not. A crash leaves it absent or empty, which is no loss."""
    try:
        metadata = YAML(typ="safe").load(folder / "metadata.yaml")
        listed = [folder / Path(name).name for name in metadata["rosbag2_bagfile_information"]["relative_file_paths"]]
    except Exception:
        return ()
    plain = [path.with_suffix("") if path.suffix == ".zstd" else path for path in listed]
    found = tuple(unpacked if unpacked.exists() else path for path, unpacked in zip(listed, plain, strict=True))
    return found if any(path.exists() for path in found) else ()  # else the files were renamed


def _runs(paths: Sequence[Path]) -> Iterator[tuple[Path, ...]]:
    run = list(paths[:1])
    for before, path in itertools.pairwise(paths):
        if not _continues(before, path):
            yield tuple(run)
            run = []
        run.append(path)
    if run:
        yield tuple(run)


def _continues(before: Path, after: Path) -> bool:
    """`run_1.mcap` may be the second part of `run_0.mcap` or another episode. A part begins as the last one ends."""
    first, second = (_PART.fullmatch(_stem(path.name)) for path in (before, after))
    if not (first and second and first[1] == second[1] and int(first[2]) + 1 == int(second[2])):
        return False
    if _is_named_after_folder(after):
        return True
    try:
        with (
            (rosbag1 if before.suffix == ".bag" else rosbag2).Reader(before) as reader,
            contextlib.closing(storage.messages(after)) as following,
        ):
            begins = next(following).arrival
            return begins > reader.start_time and abs(begins - reader.end_time) < _SEAM_NANOSECONDS
    except Exception:  # what is wrong with either is reported when it is converted
        return False


def _is_named_after_folder(path: Path) -> bool:
    """As `ros2 bag record` names its files."""
    return ".bag" not in path.suffixes and re.sub(r"_\d+$", "", _stem(path.name)) == path.absolute().parent.name


def _stem(name: str) -> str:
    return _ENDING.sub("", name)
