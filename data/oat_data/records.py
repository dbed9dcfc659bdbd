"""TFRecord framing: a length, its checksum, the bytes, their checksum.

No library serves. TensorFlow's reader cannot seek to a record, and importing it takes longer than converting a small
recording does. The `tfrecord` package skips the checksums, and TensorBoard computes them in Python. All three hold a
record whole, and in RLDS that is an episode from every camera.
"""

import gzip
import os
import struct
from collections.abc import Iterable, Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import google_crc32c

from oat_runtime.errors import OatError

_HEADER = struct.Struct("<Q4s")
_FOOTER_BYTES = 4
_BLOCK_BYTES = 1 << 20


def write(file: BufferedIOBase, records: Iterable[bytes]) -> None:
    for record in records:
        file.write(_HEADER.pack(len(record), _checksum(struct.pack("<Q", len(record)))))
        file.write(record)
        file.write(_checksum(record))


def read(file: BufferedIOBase) -> Iterator[bytes]:
    """The records from the file's current position on."""
    while (length := _length(file)) is not None:
        record = file.read(length)
        _check_footer(file, google_crc32c.value(record))
        yield record


def locate(file: BufferedIOBase) -> range:
    """Where the bytes of the record at the file's current position lie. It is checked, but never held whole."""
    length, start, crc = _length(file) or 0, file.tell(), 0
    for done in range(0, length, _BLOCK_BYTES):
        crc = google_crc32c.extend(crc, file.read(min(_BLOCK_BYTES, length - done)))
    _check_footer(file, crc)
    return range(start, start + length)


def offsets(file: BufferedIOBase) -> Iterator[int]:
    """Where each record starts. A damaged header is the last, so that reading there reports the damage."""
    while True:
        start = file.tell()
        try:
            length = _length(file)
        except OatError:
            yield start
            return
        if length is None:
            return
        yield start
        file.seek(length + _FOOTER_BYTES, os.SEEK_CUR)


def features(record: bytes) -> Any:
    """The map of features of a serialised `tf.train.Example`."""
    from tensorflow_datasets.proto import tf_example_pb2

    return tf_example_pb2.Example.FromString(record).features.feature


def values(feature: Any) -> Any:
    """A feature's list, whichever of the three kinds it is."""
    return getattr(feature, feature.WhichOneof("kind") or "float_list").value


def open_file(path: Path) -> BufferedIOBase:
    """A TFRecord file, which may be compressed as a whole."""
    with path.open("rb") as file:
        start = file.read(_HEADER.size)
    return gzip.open(path) if start.startswith(b"\x1f\x8b") and not _is_header(start) else path.open("rb")


def is_tfrecord(path: Path) -> bool:
    with open_file(path) as file:
        return _is_header(file.read(_HEADER.size))


def _is_header(header: bytes) -> bool:
    return len(header) == _HEADER.size and header[8:] == _checksum(header[:8])


def _file_name(file: BufferedIOBase) -> str:
    return os.path.basename(getattr(file, "name", "the file"))


def _length(file: BufferedIOBase) -> int | None:
    header = file.read(_HEADER.size)
    if not header:
        return None
    if not _is_header(header):
        raise OatError(f"{_file_name(file)} is cut short, damaged or not a TFRecord file")
    return int(_HEADER.unpack(header)[0])


def _check_footer(file: BufferedIOBase, crc: int) -> None:
    if file.read(_FOOTER_BYTES) != _masked(crc):
        raise OatError(f"{_file_name(file)} is cut short or damaged: a record fails its checksum")


def _checksum(data: bytes) -> bytes:
    return _masked(google_crc32c.value(data))


def _masked(crc: int) -> bytes:
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
