"""Zarr 2 and 3, in a folder or a .zarr.zip: Diffusion Policy's flat replay buffers, or a group for each episode."""

import contextlib
import functools
import itertools
import math
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import zarr

from oat_data.readers import arrays
from oat_data.readers.contents import Contents
from oat_data.readers.cuts import Cut
from oat_data.readers.files import require, zipped_stores
from oat_data.source import NotDownloaded, Streams, listing
from oat_runtime.errors import OatError


def contents(path: Path, fill_chunks: bool) -> Contents:
    store, folder = (path, "") if path.is_dir() else _zipped(path)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Object at .* is not recognized")  # such as .DS_Store
        root = zarr.open_group(store, mode="r", path=folder)
        found = sorted(root.members(max_depth=None))
    members = {
        key.removeprefix("data/"): _Downloaded(member, None if fill_chunks else functools.partial(_exists, path))
        for key, member in found
        if isinstance(member, zarr.Array)
    }
    if groups := arrays.episode_groups({key.partition("/")[0] for key in members if "/" in key}):
        parts: dict[str, dict[str, _Downloaded]] = {group: {} for group in groups}
        for key, member in members.items():
            group, _, rest = key.partition("/")
            parts.get(group, {})[rest] = member
        return Contents({group: functools.partial(_open, parts[group], None) for group in groups})
    if cuts := arrays.episode_cuts(arrays.of_attributes(root.attrs) | members):
        steps = {key: member for key, member in members.items() if not key.startswith("meta/")}
        return Contents({name: functools.partial(_open, steps, cut) for name, cut in cuts.items()}, flat=True)
    if any(key.startswith("data/") for key, _ in found):
        raise OatError(f"{path} has no meta/episode_ends to say where its episodes end")
    return Contents({"": functools.partial(_open, members, None)})


def _zipped(path: Path) -> tuple[zarr.storage.ZipStore, str]:
    require(path)
    folders = zipped_stores(path)
    if len(folders) != 1:
        raise OatError(f"{path} holds {len(folders)} Zarr stores ({listing(folders, 5)}); zip one, or unpack it")
    return zarr.storage.ZipStore(path, mode="r"), folders[0]


def _exists(store: Path, key: str) -> bool:
    return (store / key).exists() if store.is_dir() else key in _zipped_keys(store, store.stat().st_mtime_ns)


@functools.lru_cache(1)
def _zipped_keys(path: Path, modified: int) -> frozenset[str]:
    """`modified` only keys the cache, so that a file that has changed is read again."""
    with zipfile.ZipFile(path) as archive:
        return frozenset(archive.namelist())


@contextlib.contextmanager
def _open(members: Mapping[str, Any], cut: Cut | None) -> Iterator[Streams]:
    yield arrays.streams_of(members, cut)


class _Downloaded:
    """An array that refuses absent chunks, which Zarr would read as black frames or zero actions.

    `exists` says whether the store has a key. Without it, absent chunks are read as the fill value.
    """

    def __init__(self, array: zarr.Array, exists: Callable[[str], bool] | None) -> None:
        self._array, self._exists = array, exists
        self.shape, self.dtype, self.chunks = array.shape, array.dtype, array.chunks

    def __getitem__(self, rows: slice) -> Any:
        array = self._array
        if "pickle" in str((array.filters, array.compressors)).lower():
            raise OatError(f"{array.path} is pickled, and OAT never unpickles a file; save it as plain numbers")
        stored = array.shards or array.chunks
        # Writers leave out a chunk that is all zero. That is plausible for a single value or the first row alone.
        if math.prod(self.shape[1:]) > 1 and rows.stop > 1 and self._exists:
            across = [range(math.ceil(size / part)) for size, part in zip(self.shape[1:], stored[1:], strict=True)]
            for index in range(max(rows.start, 1) // stored[0], math.ceil(rows.stop / stored[0])):
                keys = map(array.metadata.encode_chunk_key, itertools.product([index], *across))
                if not any(self._exists(f"{array.path}/{key}") for key in keys):
                    raise NotDownloaded(
                        f"chunk {index} of {array.path} is missing (if it was all zero and so never written, "
                        "pass --fill-chunks)"
                    )
        return array[rows]
