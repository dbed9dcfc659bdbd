"""NPZ files, one for each episode: plain `frames` and `actions`, or the replay buffers of DrQ and Dreamer."""

import contextlib
import functools
import math
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from oat_data.readers import arrays
from oat_data.readers.files import episode_name, require
from oat_data.source import Entry, Source, Streams, listing
from oat_runtime.errors import OatError


def read(root: Path, paths: Sequence[Path]) -> Source:
    entries = [Entry(episode_name(root, path), functools.partial(_open, path.absolute())) for path in paths]
    return Source(str(root), "NPZ", entries)


@contextlib.contextmanager
def _open(path: Path) -> Iterator[Streams]:
    require(path)
    with zipfile.ZipFile(path) as archive, contextlib.ExitStack() as stack:
        members = {
            name.removesuffix(".npy"): StoredArray(stack.enter_context(archive.open(name)))
            for name in archive.namelist()
            if name.endswith(".npy")
        }
        if "episode_ends" in members:
            raise OatError("it holds several episodes; save one .npz file for each")
        pickled = [key for key, member in members.items() if member.dtype.hasobject]
        streams = arrays.streams_of({key: member for key, member in members.items() if key not in pickled})
        if pickled and (not streams.cameras or {"action", "actions", "masks"} & set(pickled)):
            raise OatError(f"{listing(pickled)} is pickled, and OAT never unpickles a file; save plain numeric arrays")
        if "fps" in members and not members["fps"].shape:
            streams.fps = arrays.rate_of(members["fps"].whole())
        # These buffers begin with the reset, beside a dummy action.
        if {"action", "reward", "discount"} <= set(streams.signals):
            streams.action_offset = int(not streams.signals["action"]()[:1].any())
        yield streams


class StoredArray:
    """An open .npy file that is read a few rows at a time. `np.load` would hold all of an episode's frames."""

    def __init__(self, file: IO[bytes]) -> None:
        header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        self.shape, self._by_columns, self.dtype = header(file)
        self._file, self._start = file, file.tell()

    def __getitem__(self, rows: slice) -> np.ndarray:
        if self._by_columns:
            return self.whole()[rows]
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        if self._file.tell() != (position := self._start + rows.start * row_bytes):
            self._file.seek(position)
        count = rows.stop - rows.start
        if len(data := self._file.read(count * row_bytes)) < count * row_bytes:
            raise OatError("an array is cut short")
        return np.frombuffer(data, self.dtype).reshape(count, *self.shape[1:])

    def whole(self) -> np.ndarray:
        self._file.seek(0)
        return npy.read_array(self._file, allow_pickle=False)
