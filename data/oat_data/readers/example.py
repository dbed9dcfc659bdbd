"""The features of a `tf.train.Example` that stays on disk.

An RLDS record is a whole episode from every camera, and protobuf can only parse it whole. So this finds where each
feature lies, and hands protobuf a piece at a time.
"""

import bisect
import itertools
from collections.abc import Iterator
from io import BufferedIOBase
from typing import Any

import numpy as np
from tensorflow_datasets.proto import tf_feature_pb2

from oat_data import records
from oat_runtime.errors import OatError

PIECE_BYTES = 1 << 20
_BYTES_LIST, _FLOAT_LIST = 1, 2  # field numbers in `Feature`; the third is the list of integers
_LENGTH_DELIMITED = 2


def features(file: BufferedIOBase, record: range) -> dict[str, Any]:
    """Each feature's values, which have a length: numbers are read by slices, and strings one at a time."""
    found = {}
    for _, mapping in _fields(file, record):
        for _, entry in _fields(file, mapping):
            parts = dict(_fields(file, entry))
            key, feature = (parts.get(number, range(0)) for number in (1, 2))
            found[_read(file, key).decode()] = _values(file, feature)
    return found


def _values(file: BufferedIOBase, feature: range) -> Any:
    if len(feature) <= PIECE_BYTES:
        return records.values(tf_feature_pb2.Feature.FromString(_read(file, feature)))
    kind, listed = next(_fields(file, feature))
    spans = [span for _, span in _fields(file, listed)]
    return _Strings(file, spans) if kind == _BYTES_LIST else _Numbers(file, spans, kind == _FLOAT_LIST)


class _Strings:
    def __init__(self, file: BufferedIOBase, spans: list[range]) -> None:
        self._file, self._spans = file, spans

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, row: int) -> bytes:
        return _read(self._file, self._spans[row])


class _Numbers:
    """A packed list: floats of four bytes, or integers of any length, of which only the last byte is below 128."""

    def __init__(self, file: BufferedIOBase, spans: list[range], floats: bool) -> None:
        self._file, self._floats = file, floats
        self._pieces: list[range] = []
        self._firsts = [0]
        for rest in spans:
            while rest:
                piece = rest[:PIECE_BYTES]
                count = len(piece) // 4
                if not floats:
                    ends = np.flatnonzero(np.frombuffer(_read(file, piece), np.uint8) < 128)
                    piece, count = piece[: ends[-1] + 1], len(ends)
                self._pieces.append(piece)
                self._firsts.append(self._firsts[-1] + count)
                rest = rest[len(piece) :]

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, rows: slice) -> np.ndarray:
        first, last = bisect.bisect_right(self._firsts, rows.start) - 1, bisect.bisect_left(self._firsts, rows.stop)
        numbers = np.concatenate([self._parse(_read(self._file, piece)) for piece in self._pieces[first:last]])
        return numbers[rows.start - self._firsts[first] : rows.stop - self._firsts[first]]

    def _parse(self, data: bytes) -> np.ndarray:
        if self._floats:
            return np.frombuffer(data, "<f4")
        # A list of integers has the same header as a list of one string.
        framed = tf_feature_pb2.BytesList(value=[data]).SerializeToString()
        return np.array(tf_feature_pb2.Int64List.FromString(framed).value, np.int64)


def _fields(file: BufferedIOBase, message: range) -> Iterator[tuple[int, range]]:
    """The number and the place of each field in a message."""
    position = message.start
    while position < message.stop:
        file.seek(position)
        (number, kind), size = divmod(_varint(file), 8), _varint(file)
        position = file.tell() + size
        if kind != _LENGTH_DELIMITED or position > message.stop:
            raise OatError("its record is not a tf.train.Example")
        yield number, range(position - size, position)


def _varint(file: BufferedIOBase) -> int:
    value = 0
    for shift in itertools.count(0, 7):
        (byte,) = file.read(1)
        value |= (byte & 127) << shift
        if byte < 128:
            break
    return value


def _read(file: BufferedIOBase, span: range) -> bytes:
    file.seek(span.start)
    return file.read(len(span))
