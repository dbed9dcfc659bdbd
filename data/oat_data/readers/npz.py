"""NPZ files: plain `frames` and `actions`, or the replay buffers of DrQ and Dreamer."""

import contextlib
import functools
import math
import os
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from oat_data.readers import arrays, names
from oat_data.readers.contents import Contents
from oat_data.readers.cuts import Cut
from oat_data.readers.files import require
from oat_data.source import Streams, listing
from oat_runtime.errors import OatError

_LOCAL_HEADER = struct.Struct("<26xHH")  # of a ZIP member: the lengths of its name and its extra field, which follow


def contents(path: Path) -> Contents:
    with _members(path) as members:
        cuts = arrays.episode_cuts({key: member for key, member in members.items() if not member.dtype.hasobject})
    if len(cuts) == 1:
        cuts = {"": cuts.popitem()[1]}
    parts = {name: functools.partial(_open, path, cut) for name, cut in cuts.items()}
    return Contents(parts or {"": functools.partial(_open, path, None)}, flat=True)


@contextlib.contextmanager
def _members(path: Path, in_place: bool = False) -> Iterator[dict[str, "StoredArray"]]:
    """`in_place` reads uncompressed members past `zipfile`, which seeks by reading all that lies before."""

    def open_member(entry: zipfile.ZipInfo) -> IO[bytes]:
        if not in_place or entry.compress_type != zipfile.ZIP_STORED:
            return stack.enter_context(archive.open(entry))
        file = stack.enter_context(path.open("rb"))
        file.seek(entry.header_offset)
        file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), os.SEEK_CUR)
        return file

    require(path)
    with zipfile.ZipFile(path) as archive, contextlib.ExitStack() as stack:
        yield {
            entry.filename.removesuffix(".npy"): StoredArray(open_member(entry))
            for entry in archive.infolist()
            if entry.filename.endswith(".npy")
        }


@contextlib.contextmanager
def _open(path: Path, cut: Cut | None) -> Iterator[Streams]:
    with _members(path, in_place=bool(cut and cut.index)) as members:
        pickled = [key for key, member in members.items() if member.dtype.hasobject]
        streams = arrays.streams_of({key: member for key, member in members.items() if key not in pickled}, cut)
        if pickled and ({"action", "actions", "masks"} & set(pickled) or not (streams.cameras or _has_action(streams))):
            raise OatError(f"{listing(pickled)} is pickled, and OAT never unpickles a file; save plain numeric arrays")
        if "fps" in members and not members["fps"].shape:
            streams.fps = arrays.rate_of(members["fps"].whole)
        # These buffers begin with the reset, beside a dummy action.
        if {"action", "reward", "discount"} <= set(streams.signals):
            streams.action_offset = int(not streams.signals["action"]()[:1].any())
        yield streams


def _has_action(streams: Streams) -> bool:
    return any(map(names.is_action, streams.signals))


class StoredArray:
    """An open .npy file that is read a few rows at a time. `np.load` would hold all of an episode's frames."""

    def __init__(self, file: IO[bytes]) -> None:
        self._origin = file.tell()
        header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        self.shape, self._by_columns, self.dtype = header(file)
        self._file, self._start = file, file.tell()

    def __getitem__(self, rows: slice) -> np.ndarray:
        if self._by_columns:
            return self.whole[rows]
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        if self._file.tell() != (position := self._start + rows.start * row_bytes):
            self._file.seek(position)
        count = rows.stop - rows.start
        if len(data := self._file.read(count * row_bytes)) < count * row_bytes:
            raise OatError("an array is cut short")
        return np.frombuffer(data, self.dtype).reshape(count, *self.shape[1:])

    @functools.cached_property
    def whole(self) -> np.ndarray:
        self._file.seek(self._origin)
        return npy.read_array(self._file, allow_pickle=False)
