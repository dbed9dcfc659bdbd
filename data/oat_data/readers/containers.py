"""Files of named arrays (HDF5, Zarr and NPZ) as a recording, with the pictures in them or beside them."""

import contextlib
import functools
import importlib
import itertools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

from oat_data.readers import files, names
from oat_data.readers.contents import Contents
from oat_data.source import Entry, NotDownloaded, Recording, describe, listing
from oat_runtime.errors import OatError

TITLES = {"hdf5": "HDF5", "npz": "NPZ", "zarr": "Zarr"}
_SAMPLE = 5  # files opened to see whether a recording's pictures are in them
_NOT_A_PICTURE = re.compile("depth|mask|seg|point|cloud", re.IGNORECASE)


def kind(path: Path) -> str | None:
    name = path.name.lower()
    if path.is_dir() or name.endswith(".zarr.zip"):
        return "zarr"
    if name.endswith(".zip"):
        with contextlib.suppress(Exception):  # any other archive is no part of the recording
            return "zarr" if files.zipped_stores(path) else None
    return "hdf5" if name.endswith((".hdf5", ".h5", ".hdf")) else "npz" if name.endswith(".npz") else None


def list_contents(paths: list[Path], fill_chunks: bool) -> dict[Path, Contents]:
    """Each file's episodes, without the files that only hold parts of others."""
    found = {path: _contents(path, fill_chunks) for path in paths}
    linked = {other for contents in found.values() for other in contents.linked}
    return {path: contents for path, contents in found.items() if path.resolve() not in linked} or found


def hold_pictures(found: Mapping[Path, Contents], need_actions: bool) -> bool:
    """Whether episodes' frames are in these files. Without `need_actions`, a lens's maps would pass for frames."""
    order = sorted(found, key=lambda path: files.is_about_setup(path.name))
    for path in itertools.islice(order, _SAMPLE):
        with contextlib.suppress(Exception), next(iter(found[path].episodes.values()))() as streams:
            acts = any(names.is_action(word) for key in streams.signals for word in names.words(key))
            pictured = any(not _NOT_A_PICTURE.search(key) for key in streams.cameras)
            if pictured and (acts or not (need_actions or files.is_about_setup(path.name))):
                return True
    return False


def read(root: Path, found: Mapping[Path, Contents]) -> Recording:
    """The files of the commonest kind."""
    kinds: dict[str, list[Path]] = {}
    for path, contents in found.items():
        aside = len(found) > 1 and files.is_about_setup(path.name) and not hold_pictures({path: contents}, True)
        kinds.setdefault("" if aside else kind(path) or "", []).append(path)
    chosen = max(kinds, key=lambda name: (bool(name), len(kinds[name])))
    paths = kinds.pop(chosen)
    title, entries = TITLES[kind(paths[0]) or ""], []
    for path in paths:
        file = files.episode_name(root, path)
        for name, opener in found[path].episodes.items():
            alone = title == "Zarr" and len(paths) == 1 and name
            entries.append(Entry(name if alone else f"{file}/{name}".rstrip("/"), opener))
    others = [files.episode_name(root, path) for paths in kinds.values() for path in paths]
    warnings = [f"read as {title}, which leaves out {listing(others, 5)}"] if others else []
    return Recording(str(root), title, entries, warnings)


def _contents(path: Path, fill_chunks: bool) -> Contents:
    """Imports only the reader that is needed, since each format's library takes a while to load."""
    name = kind(path)
    reader = importlib.import_module(f"oat_data.readers.{name}")
    try:
        contents: Contents = reader.contents(path.absolute(), *([fill_chunks] if name == "zarr" else []))
    except Exception as error:  # reported as an episode's fault, where --skip-bad can pass over it
        return Contents({"": functools.partial(_fail, isinstance(error, NotDownloaded), describe(error))})
    return contents


def _fail(absent: bool, cause: str) -> NoReturn:
    raise (NotDownloaded if absent else OatError)(cause)
