"""Messages and bags, made with rosbags' own types and writers. The tests use them too."""

import functools
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore

from oat_runtime.ros import images, values

STORE = get_typestore(Stores.ROS2_HUMBLE)
EPOCH = 1_700_000_000.0


class Sent(NamedTuple):
    arrival: float
    topic: str
    message: Any


def make(kind: str, stamp: float = 0.0, **fields: Any) -> Any:
    """A message that is empty but for its stamp and `fields`."""
    blanks = {name: _blank(*description) for name, description in STORE.fielddefs[kind][1] if name not in fields}
    message = STORE.types[kind](**blanks, **fields)
    if stamp:
        values.set_time(message.header.stamp, stamp)
    return message


def image(frame: np.ndarray, stamp: float, encoding: str = "rgb8") -> Any:
    """An RGB frame in "rgb8", "png" or "jpeg"."""
    if encoding == "rgb8":
        height, width, _ = frame.shape
        return make(
            images.RAW, stamp, height=height, width=width, encoding=encoding, step=3 * width, data=frame.ravel()
        )
    file = io.BytesIO()
    Image.fromarray(frame).save(file, encoding, quality=80, compress_level=1)  # image_transport's quality
    data = np.frombuffer(file.getvalue(), np.uint8)
    return make(images.COMPRESSED, stamp, format=f"rgb8; {encoding} compressed bgr8", data=data)


def joint_state(names: Iterable[str], positions: Any, stamp: float) -> Any:
    return make(values.JOINT_STATE, stamp, name=list(names), position=np.array(positions, np.float64))


def write(path: Path, messages: Iterable[Sent], storage: str = "mcap", compression: str | None = None) -> Path:
    """In the order given. `storage` is "mcap", "sqlite3" or "ros1", and `compression` one of its writer's modes."""
    writer: Any
    if storage == "ros1":
        writer, store = rosbag1.Writer(path := path.with_suffix(".bag")), _ros1_store()
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        writer, store = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()]), STORE
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for arrival, topic, message in messages:
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            data = STORE.serialize_cdr(message, kind)
            data = STORE.cdr_to_ros1(data, kind) if storage == "ros1" else data
            writer.write(connections[topic], round(arrival * 1e9), data)
    return path


@functools.cache
def _ros1_store() -> Any:
    return get_typestore(Stores.ROS1_NOETIC)


def _blank(node: Nodetype, detail: Any) -> Any:
    if node == Nodetype.NAME:
        return make(detail)
    if node == Nodetype.BASE:
        return "" if detail[0] == "string" else 0
    inner, name = detail[0]
    return [] if inner == Nodetype.NAME or name[0] == "string" else np.zeros(0, name[0])
