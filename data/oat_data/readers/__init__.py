"""A module for each format, each with a function `read` that gives a `Source`. `open_source` picks among them."""

import dataclasses
import importlib
from pathlib import Path

from oat_data import records
from oat_data.dataset import is_dataset, load
from oat_data.readers import episodes, files
from oat_data.source import Source, describe, listing
from oat_runtime.errors import OatError

__all__ = ["episodes", "open_source"]

_CONTAINERS = {"hdf5": (".hdf5", ".h5", ".hdf"), "npz": (".npz",), "zarr": (".zarr.zip",), "bags": files.BAGS}
_CATALOGUES = {"lerobot": "meta/info.json", "rlds": "dataset_info.json"}


def open_source(path: Path, fill_chunks: bool = False) -> Source:
    if not path.exists():
        raise OatError(f"{path} does not exist")
    if is_dataset(path):
        raise OatError(f"{path} is already a data set, ready for `oat train`: {load(path)}")
    try:
        return _open(path, fill_chunks)
    except OatError:
        raise
    except Exception as error:  # each format's library has its own exceptions
        raise OatError(f"{path}: {describe(error)}") from error


def _open(root: Path, fill_chunks: bool) -> Source:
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

    kinds: dict[str, list[Path]] = {}
    for path in found:
        if kind := _container(path):
            kinds.setdefault(kind, []).append(path)
    if kinds:  # videos and pictures beside these are previews
        name = max(kinds, key=lambda kind: len(kinds[kind]))
        source = _read(name, root, kinds.pop(name), *([fill_chunks] if name == "zarr" else []))
        others = [files.episode_name(root, path) for paths in kinds.values() for path in paths]
        ignored = [f"read as {source.format}, which leaves out {listing(others, 5)}"] if others else []
        return dataclasses.replace(source, warnings=[*source.warnings, *ignored])
    # Sketchy's files have no extension, and one that is damaged must still be named.
    examples = [path for path in found if not path.suffix or ".tfrec" in path.name.lower()]
    if any(map(records.is_tfrecord, examples)):
        return _read("sketchy", root, [path for path in examples if not path.name.isupper()])  # not README or LICENSE
    if any(path.suffix.lower() in (*files.VIDEOS, *files.IMAGES, ".npy") for path in found):
        return _read("loose", root, found)
    held = listing((path.name for path in found), 5)
    raise OatError(
        f"{root} is in no format that OAT reads (its files: {held}). Name a LeRobot or RLDS folder, Sketchy, HDF5, "
        "Zarr or NPZ files, ROS bags, or a folder of videos or numbered images with their actions"
    )


def _container(path: Path) -> str | None:
    if path.is_dir():
        return "zarr"
    return next((kind for kind, endings in _CONTAINERS.items() if path.name.lower().endswith(endings)), None)


def _read(name: str, *arguments: object) -> Source:
    """Imports only the reader that is needed, since each format's library takes a while to load."""
    source: Source = importlib.import_module(f"{__name__}.{name}").read(*arguments)
    return source
