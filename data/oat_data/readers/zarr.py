"""Zarr 2 and 3, in a folder or a .zarr.zip: Diffusion Policy's flat replay buffers, or a group for each episode."""

import contextlib
import functools
import itertools
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import zarr
from zarr.core.sync import sync

from oat_data.readers import arrays
from oat_data.readers.files import episode_name
from oat_data.source import Entry, NotDownloaded, Source, Streams
from oat_runtime.errors import OatError


def read(root: Path, stores: Sequence[Path], fill_chunks: bool) -> Source:
    entries = []
    for path in stores:
        store = path.absolute() if path.is_dir() else zarr.storage.ZipStore(path.absolute(), mode="r")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Object at .* is not recognized")  # such as .DS_Store
            found = sorted(zarr.open_group(store, mode="r").members(max_depth=None))
        members = {
            key.removeprefix("data/"): _Downloaded(member, fill_chunks)
            for key, member in found
            if isinstance(member, zarr.Array)
        }
        prefix = "" if len(stores) == 1 else f"{episode_name(root, path)}/"
        if groups := arrays.episode_groups({key.partition("/")[0] for key in members if "/" in key}):
            parts: dict[str, dict[str, _Downloaded]] = {group: {} for group in groups}
            for key, member in members.items():
                group, _, rest = key.partition("/")
                parts.get(group, {})[rest] = member
            entries += [Entry(prefix + group, functools.partial(_open, parts[group], None)) for group in groups]
        elif cuts := arrays.episode_rows(members):
            steps = {key: member for key, member in members.items() if not key.startswith("meta/")}
            entries += [Entry(prefix + name, functools.partial(_open, steps, rows)) for name, rows in cuts.items()]
        elif path.is_dir() and (path / "data").is_dir():
            raise OatError(f"{path} has no meta/episode_ends to say where its episodes end")
        else:
            entries.append(Entry(episode_name(root, path), functools.partial(_open, members, None)))
    return Source(str(root), "Zarr", entries)


@contextlib.contextmanager
def _open(members: Mapping[str, Any], rows: range | None) -> Iterator[Streams]:
    yield arrays.streams_of(members, rows)


class _Downloaded:
    """An array that refuses absent chunks, which Zarr would read as black frames or zero actions."""

    def __init__(self, array: zarr.Array, fill_chunks: bool) -> None:
        self._array, self._fill_chunks = array, fill_chunks
        self.shape, self.dtype, self.chunks = array.shape, array.dtype, array.chunks

    def __getitem__(self, rows: slice) -> Any:
        array = self._array
        if "pickle" in str((array.filters, array.compressors)).lower():
            raise OatError(f"{array.path} is pickled, and OAT never unpickles a file; save it as plain numbers")
        stored = array.shards or array.chunks
        # Writers leave out a chunk that is all zero. That is plausible for a single value or the first row alone.
        if math.prod(self.shape[1:]) > 1 and rows.stop > 1 and not self._fill_chunks:
            across = [range(math.ceil(size / part)) for size, part in zip(self.shape[1:], stored[1:], strict=True)]
            for index in range(max(rows.start, 1) // stored[0], math.ceil(rows.stop / stored[0])):
                keys = map(array.metadata.encode_chunk_key, itertools.product([index], *across))
                if not any(sync((array.store_path / key).exists()) for key in keys):
                    raise NotDownloaded(
                        f"chunk {index} of {array.path} is missing (if it was all zero and so never written, "
                        "pass --fill-chunks)"
                    )
        return array[rows]
