"""The messages of one file of a bag, in the order in which they were written.

rosbags' own readers need the index that ends a file, which a recorder that crashed never wrote. They also sort by
time, which hides a clock that stepped back. So the records are walked here, the same way for whole files and cut ones.
"""

import contextlib
import io
import shutil
import sqlite3
import struct
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO, NamedTuple, cast

from rosbags.rosbag1 import reader as ros1
from rosbags.rosbag2 import storage_mcap as mcap
from rosbags.rosbag2.storage_mcap import zstd
from rosbags.typesys.msg import normalize_msgtype

from oat_runtime.errors import OatError

_MCAP_MARK, _ROS1_MARK, _ZSTD_MARK = b"\x89MCAP0\r\n", b"#ROSBAG V2.0\n", b"\x28\xb5\x2f\xfd"
_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _FOOTER, _DATA_END = 3, 4, 5, 6, 2, 15  # MCAP's kinds of record
_LARGEST_RECORD = 1 << 31


class Channel(NamedTuple):
    """`encoding` is "cdr" for ROS 2, or "ros1". MCAP also allows others."""

    topic: str
    type: str
    encoding: str


class Message(NamedTuple):
    """`arrival` is the recorder's time, in nanoseconds."""

    channel: Channel
    arrival: int
    stored: bytes

    def data(self) -> memoryview:
        """A recorder may have compressed each message by itself. CDR never begins as Zstandard does."""
        packed = self.channel.encoding == "cdr" and self.stored.startswith(_ZSTD_MARK)
        return memoryview(zstd.decompress(self.stored) if packed else self.stored)


def messages(path: Path, topic: str | None = None) -> Generator[Message, None, None]:
    """Those of one topic, or all. If the file is cut off or damaged, EOFError follows the last whole message."""
    name = path.name.lower()
    if ".db3" in name[-9:]:
        yield from _sqlite(path, topic)
        return
    with _unpacked(path) as file:
        mark, walk = (_MCAP_MARK, _mcap) if ".mcap" in name[-10:] else (_ROS1_MARK, _ros1)
        if _read(file, len(mark)) != mark:
            raise OatError(f"{path.name} does not begin as an MCAP file or a ROS 1 bag of version 2.0 does")
        try:
            yield from walk(file, topic)
        except (ros1.ReaderError, mcap.ReaderError, zstd.ZstdError, RuntimeError) as error:  # the last is LZ4's
            raise EOFError from error


def _mcap(file: IO[bytes], topic: str | None) -> Iterator[Message]:
    channels: dict[int, Channel] = {}
    types, source, end = {0: "no type"}, file, 0
    while True:
        if source is not file and source.tell() >= end:
            source = file
        kind, size = struct.unpack("<BQ", _read(source, 9))
        if kind == _MESSAGE:
            channel, _, arrival, _ = struct.unpack("<HIQQ", _read(source, 22))
            stored = _read(source, size - 22)
            if topic in (None, channels[channel].topic):
                yield Message(channels[channel], arrival, stored)
        elif kind == _CHUNK:
            _, _, end, checksum = struct.unpack("<QQQI", _read(file, 28))
            compression, (length,) = _sized(file).decode(), struct.unpack("<Q", _read(file, 8))
            packed = file.read(min(length, _LARGEST_RECORD))
            plain_but_cut = not compression and len(packed) < length  # its first messages are as good as any
            source = io.BytesIO(packed if plain_but_cut else mcap.decompress(packed, compression, end, checksum))
        elif kind in (_DATA_END, _FOOTER):
            return
        elif kind == 0:  # after a power cut, a file may end in zeros
            raise EOFError
        else:
            record = io.BytesIO(_read(source, size))
            if kind == _SCHEMA:
                number, name = int.from_bytes(record.read(2), "little"), mcap.read_string(record)
                types[number] = normalize_msgtype(name) if "/" in name else name
            elif kind == _CHANNEL:
                number, schema = struct.unpack("<HH", record.read(4))
                channels[number] = Channel(mcap.read_string(record), types[schema], mcap.read_string(record))


def _ros1(file: IO[bytes], topic: str | None) -> Iterator[Message]:
    channels: dict[bytes, Channel] = {}
    source, end = file, 0
    while True:
        if source is not file and source.tell() >= end:
            source = file
        fields, data = _sized(source), _sized(source)
        if not fields:
            raise EOFError
        header = _header(fields)
        kind = header.get_uint8("op")
        if kind == ros1.RecordType.MSGDATA and topic in (None, (channel := channels[header["conn"]]).topic):
            yield Message(channel, header.get_time("time"), data)
        elif kind == ros1.RecordType.CONNECTION:
            name, type_name = header.get_string("topic"), _header(data).get_string("type")
            channels[header["conn"]] = Channel(ros1.normalize(name), normalize_msgtype(type_name), "ros1")
        elif kind == ros1.RecordType.CHUNK and data:
            source = io.BytesIO(ros1.decompressors[header.get_string("compression")](data))
            end = header.get_uint32("size")
        # A chunk that was never closed claims to be empty. Unless it is compressed, its records simply follow.
        elif kind == ros1.RecordType.CHUNK and header["compression"] != b"none":
            raise EOFError
        elif kind == ros1.RecordType.CHUNK_INFO:
            return
        elif kind == ros1.RecordType.BAGHEADER and header.get("encryptor"):
            raise OatError("the bag is encrypted; run `rosbag decrypt` first")


def _sqlite(path: Path, topic: str | None) -> Iterator[Message]:
    with _database(path) as database:
        try:
            database.execute("PRAGMA writable_schema = ON")  # else a file that was cut short does not open at all
            listed = database.execute("SELECT id, name, type, serialization_format FROM topics")
            channels = {number: Channel(*rest) for number, *rest in listed if topic in (None, rest[0])}
            # Every row is visited, so that a walk for one topic meets a cut no sooner than a walk for all.
            wanted = f"CASE WHEN topic_id IN ({','.join('?' * len(channels))}) THEN data END"
            rows = database.execute(f"SELECT topic_id, timestamp, {wanted} FROM messages ORDER BY id", list(channels))
            for number, arrival, stored in rows:
                if stored is not None:
                    yield Message(channels[number], arrival, stored)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_CORRUPT:
                raise EOFError from error
            raise OatError(f"{path.name} is not a bag in SQLite: {error}") from None


@contextlib.contextmanager
def _database(path: Path) -> Iterator[sqlite3.Connection]:
    """SQLite needs a plain file, and must write to take in the log that a crash left. Both happen in a copy."""
    logs = [log for end in ("-wal", "-journal") if (log := Path(f"{path}{end}")).is_file() and log.stat().st_size]
    with contextlib.ExitStack() as stack:
        address = f"{path.absolute().as_uri()}?immutable=1"
        if logs or path.suffix.lower() == ".zstd":
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.name)
            with _unpacked(path) as source, copy.open("wb") as target, contextlib.suppress(EOFError):
                shutil.copyfileobj(source, target)
            for log in logs:
                shutil.copyfile(log, copy.with_name(log.name))
            address = copy.as_uri()
        # A generator that is left unfinished may be closed by any thread.
        yield stack.enter_context(contextlib.closing(sqlite3.connect(address, uri=True, check_same_thread=False)))


def _unpacked(path: Path) -> IO[bytes]:
    return cast(IO[bytes], zstd.open(path)) if path.suffix.lower() == ".zstd" else path.open("rb")


def _header(fields: bytes) -> ros1.Header:
    return ros1.Header.read(io.BytesIO(struct.pack("<I", len(fields)) + fields))


def _sized(source: IO[bytes]) -> bytes:
    return _read(source, int.from_bytes(_read(source, 4), "little"))


def _read(source: IO[bytes], size: int) -> bytes:
    if not 0 <= size <= _LARGEST_RECORD or len(data := source.read(size)) < size:
        raise EOFError
    return data
