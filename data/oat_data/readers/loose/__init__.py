"""Videos, numbered images or .npy frames, beside files of actions: CSV, JSON, NPY, or HDF5, Zarr and NPZ."""

import collections
import contextlib
import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from oat_data.readers import arrays, containers, files
from oat_data.readers.contents import Contents, Opener
from oat_data.readers.loose import episode, sequences, tables
from oat_data.readers.loose.pairing import pair
from oat_data.readers.npz import StoredArray
from oat_data.source import Entry, Recording, listing
from oat_runtime.errors import OatError

_VIDEO_FOLDERS = ("videos", "recordings")  # as Diffusion Policy and DROID call them


def with_partners(path: Path) -> list[Path]:
    """The one video or file of arrays that the user named, and the files beside it that hold the rest."""
    beside = sorted(other for other in path.parent.iterdir() if not other.name.startswith(".") and other != path)
    if not containers.kind(path):
        sheets = [other for other in beside if other.is_file() and (tables.is_table(other) or containers.kind(other))]
        return [path, *([other for other in sheets if other.stem == path.stem] or sheets)]
    videos = [other for other in beside if other.suffix.lower() in files.VIDEOS]
    folders = [other for other in beside if other.name.lower() in _VIDEO_FOLDERS]
    return [path, *videos, *(file for folder in folders for file in files.visible_files(folder))]


def find_clips(root: Path, paths: Sequence[Path]) -> dict[str, list[Path]]:
    """The files of each video, array of frames or run of images, by a name that ends in an extension."""
    named = {files.episode_name(root, path): path.absolute() for path in paths}
    clips = {
        name: [path]
        for name, path in named.items()
        if path.suffix.lower() in files.VIDEOS or (path.suffix.lower() == ".npy" and _holds_frames(path))
    }
    runs = sequences.runs([name for name, path in named.items() if path.suffix.lower() in files.IMAGES])
    return clips | {f"{run}.images": [named[name] for name in images] for run, images in runs.items()}


def find_tables(root: Path, paths: Sequence[Path], clips: Mapping[str, list[Path]]) -> dict[str, Opener]:
    named = {files.episode_name(root, path): path.absolute() for path in paths if tables.is_table(path)}
    return {name: functools.partial(tables.opened, path) for name, path in named.items() if name not in clips}


def read(
    label: str, root: Path, clips: dict[str, list[Path]], plain: dict[str, Opener], stores: Mapping[Path, Contents]
) -> Recording:
    """`plain` are the tables, and `stores` the files of arrays, which hold no pictures."""
    if not clips:
        raise OatError(f"{label} has no videos and no run of numbered images, and OAT learns from frames over time")
    if not plain and not stores:
        raise OatError(
            f"{label}: there is no CSV, JSON, NPY or NPZ file of actions for {listing(clips, 3)} in {root.absolute()}"
        )
    # The runs of rows in a flat array have no numbers of their own, and videos may count from 0 or from 1.
    numberings = [plain | _stored(root, stores, first) for first in range(1 + any(c.flat for c in stores.values()))]
    episodes, sheets = max(((pair(list(clips), list(each)), each) for each in numberings), key=lambda p: len(p[0]))
    if not episodes:
        inside = ", with no images inside" if stores else ""
        raise OatError(
            f"{label}: none of {listing(clips, 3)} matches {listing(sheets, 3)}{inside}; "
            "give an episode's files the same name, or a folder of their own"
        )
    entries, used = [], set()
    for found in episodes:
        used |= {*found.clips.values(), *found.tables.values()}
        cameras = {key: clips[name] for key, name in found.clips.items()}
        own = {key: (name.rpartition("/")[2], sheets[name]) for key, name in found.tables.items()}
        name = min(found.tables.values(), key=lambda name: ("action" not in name.lower(), name not in plain, name))
        entries.append(Entry(name.rpartition(".")[0], functools.partial(episode.streams, cameras, own)))
    warnings = [
        f"left out {len(alone)} {what}: {listing(alone, 5)}"
        for what, names in (("clip(s) without actions", clips), ("file(s) without frames", sheets))
        if (alone := [name for name in names if name not in used])
    ]
    return Recording(label, "frames beside actions", entries, warnings)


def _stored(root: Path, stores: Mapping[Path, Contents], first: int) -> dict[str, Opener]:
    """Names the episodes within a file as if each were a file of its own."""
    sharing = collections.Counter(path.parent for path, contents in stores.items() if "" not in contents.episodes)
    found = {}
    for path, contents in stores.items():
        file = files.episode_name(root, path) + ("" if path.suffix else ".zarr")
        folder = re.sub("[^/]*$", "", file) if sharing[path.parent] == 1 else f"{file.rpartition('.')[0]}/"
        for number, (name, opener) in enumerate(contents.episodes.items(), first):
            part = f"episode_{number}" if contents.flat else name
            found[f"{folder}{part}.rows" if name else file] = opener
    return found


def _holds_frames(path: Path) -> bool:
    with contextlib.suppress(ValueError), path.open("rb") as file:
        return arrays.is_video(StoredArray(file).shape)
    return False
