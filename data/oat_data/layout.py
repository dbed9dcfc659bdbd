"""How an episode lies in a record: a `tf.train.Example` with its name, and the raw bytes of each stream."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from oat_data import records
from oat_data.episode import Episode


@dataclasses.dataclass(frozen=True)
class Layout:
    """The streams of a data set. `sizes` has each camera's stored (height, width), by name."""

    sizes: Mapping[str, tuple[int, int]]
    action_width: int
    joint_count: int = 0
    has_times: bool = False
    has_masks: bool = False

    @property
    def camera_keys(self) -> dict[str, str]:
        """Each camera's feature. TFDS would take the slashes in a camera's own name for nesting."""
        return {name: f"frames_{index}" if index else "frames" for index, name in enumerate(self.sizes)}

    @property
    def features(self) -> dict[str, tuple[type, tuple[int, ...]]]:
        """The type of each feature but the name, and its shape after the axis of time."""
        found: dict[str, tuple[type, tuple[int, ...]]] = {"actions": (np.float32, (self.action_width,))}
        found |= {key: (np.uint8, (*self.sizes[name], 3)) for name, key in self.camera_keys.items()}
        found |= {"masks": (np.uint8, next(iter(self.sizes.values())))} if self.has_masks else {}
        found |= {"joints": (np.float32, (self.joint_count,))} if self.joint_count else {}
        return found | ({"times": (np.float64, ())} if self.has_times else {})

    def arrays(self, episode: Episode) -> dict[str, np.ndarray]:
        """An episode's streams under the keys of `features`."""
        streams: dict[str, Any] = dict(zip(self.camera_keys.values(), episode.cameras.values(), strict=True))
        streams |= {
            "actions": episode.actions,
            "masks": episode.masks,
            "joints": episode.joints,
            "times": episode.times,
        }
        return {key: np.ascontiguousarray(streams[key], dtype) for key, (dtype, _) in self.features.items()}

    def episode(self, record: bytes) -> Episode:
        stored = records.features(record)
        arrays: dict[str, np.ndarray] = {
            key: np.frombuffer(stored[key].bytes_list.value[0], dtype).reshape(-1, *shape).copy()
            for key, (dtype, shape) in self.features.items()
        }
        cameras = {name: arrays[key] for name, key in self.camera_keys.items()}
        name = stored["name"].bytes_list.value[0].decode()
        others = arrays.get("joints"), arrays.get("times")
        return Episode(arrays["frames"], arrays["actions"], arrays.get("masks"), name, *others, cameras)


def serialised(name: str, arrays: Mapping[str, np.ndarray]) -> Iterator[bytes | memoryview]:
    """A record in pieces, which share the arrays' memory. Protobuf's own writer would hold four more copies of it."""
    values = {"name": memoryview(name.encode())} | {key: array.data.cast("B") for key, array in arrays.items()}
    heads = []
    for key, value in values.items():
        head = b""
        for _message in ("BytesList", "Feature"):
            head = _field(1, len(head) + len(value)) + head
        head = _field(1, len(key)) + key.encode() + _field(2, len(head) + len(value)) + head  # an entry of the map
        heads.append(_field(1, len(head) + len(value)) + head)
    yield _field(1, sum(map(len, heads)) + sum(map(len, values.values())))
    for head, value in zip(heads, values.values(), strict=True):
        yield from (head, value)


def _field(number: int, length: int) -> bytes:
    """What precedes a protobuf field of `length` bytes: its tag, and the length seven bits at a time."""
    groups = [length >> shift & 0x7F for shift in range(0, max(length.bit_length(), 1), 7)]
    return bytes([number << 3 | 2, *(group | 0x80 for group in groups[:-1]), groups[-1]])
