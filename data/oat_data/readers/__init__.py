"""A reader for each format, which gives a `Recording`. `open_source` picks among them."""

import dataclasses
import importlib
from pathlib import Path

from oat_data import records
from oat_data.dataset import is_dataset, load
from oat_data.readers import containers, episodes, files
from oat_data.source import Recording, describe, listing
from oat_runtime.errors import OatError

__all__ = ["episodes", "open_source"]

_CATALOGUES = {"lerobot": "meta/info.json", "rlds": "dataset_info.json"}


def open_source(path: Path, fill_chunks: bool = False) -> Recording:
    if not path.exists():
        raise OatError(f"{path} does not exist" + ("" if path.is_absolute() else f" in {Path.cwd()}"))
    if is_dataset(path):
        raise OatError(f"{path} is already a data set, ready for `oat train`: {load(path)}")
    try:
        return _open(path, fill_chunks)
    except OatError:
        raise
    except Exception as error:  # each format's library has its own exceptions
        raise OatError(f"{path}: {describe(error)}") from error


def _open(root: Path, fill_chunks: bool) -> Recording:
    for name, catalogue in _CATALOGUES.items():
        if (root / catalogue).is_file():
            return _read(name, root)
    found = files.visible_files(root, whole_stores=True)
    nested = {
        path.parents[catalogue.count("/")]: name
        for name, catalogue in _CATALOGUES.items()
        for path in found
        if path.match(catalogue) and not is_dataset(path.parent)
    }
    if len(nested) > 1:
        raise OatError(f"{root} holds {len(nested)} recordings; name one of {listing(map(str, nested), 5)}")
    if nested:
        folder, name = nested.popitem()
        return _read(name, folder)

    if any(path.match("data/chunk-*/*.parquet") for path in found):
        raise OatError(f"{root} holds LeRobot's files, but meta/info.json is missing in {root.absolute()}")
    bags = [path for path in found if path.name.lower().endswith(files.BAGS)]
    stored = [path for path in found if containers.kind(path)]
    if bags and len(bags) >= len(stored):
        return _noting(root, _read("bags", root, bags), stored)
    # Sketchy's files have no extension, and one that is damaged must still be named.
    examples = [path for path in found if not path.suffix or ".tfrec" in path.name.lower()]
    if all(files.is_about_setup(path.name) for path in stored) and any(map(_is_tfrecord, examples)):
        return _read("sketchy", root, [path for path in examples if not path.name.isupper()])  # not README or LICENSE
    if stored or any(path.suffix.lower() in (*files.VIDEOS, *files.IMAGES, ".npy") for path in found):
        return _noting(root, _open_files(root, found, fill_chunks), bags)
    held = listing((path.name for path in found), 5)
    raise OatError(
        f"{root} is in no format that OAT reads (its files: {held}). Name a LeRobot or RLDS folder, Sketchy, HDF5, "
        "Zarr or NPZ files, ROS bags, or a folder of videos or numbered images with their actions"
    )


def _open_files(root: Path, found: list[Path], fill_chunks: bool) -> Recording:
    """Where files of arrays hold the frames, any videos are previews. Where they do not, they hold the actions."""
    stores = containers.list_contents([path for path in found if containers.kind(path)], fill_chunks)
    if found == [root] and containers.hold_pictures(stores, need_actions=False):
        return containers.read(root, stores)
    from oat_data.readers import loose

    folder, paths = (root.parent, loose.with_partners(root)) if found == [root] else (root, found)
    clips = loose.find_clips(folder, paths)
    tables = loose.find_tables(folder, paths, clips)
    if stores and (not clips or containers.hold_pictures(stores, need_actions=bool(tables))):
        return containers.read(root, stores)
    stores = stores or containers.list_contents([path for path in paths if containers.kind(path)], fill_chunks)
    return loose.read(str(root), folder, clips, tables, stores)


def _is_tfrecord(path: Path) -> bool:
    return path.is_file() and records.is_tfrecord(path)


def _noting(root: Path, recording: Recording, others: list[Path]) -> Recording:
    names = [files.episode_name(root, path) for path in others]
    ignored = [f"read as {recording.format}, which leaves out {listing(names, 5)}"] if others else []
    return dataclasses.replace(recording, warnings=[*recording.warnings, *ignored])


def _read(name: str, *arguments: object) -> Recording:
    """Imports only the reader that is needed, since each format's library takes a while to load."""
    recording: Recording = importlib.import_module(f"{__name__}.{name}").read(*arguments)
    return recording
