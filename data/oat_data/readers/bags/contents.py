"""One pass over a bag, which keeps every stamp and number but no picture."""

import array
import collections
import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_typestore

from oat_data.readers.bags import storage
from oat_data.readers.bags.series import Series
from oat_data.source import describe
from oat_runtime.errors import OatError
from oat_runtime.ros import images, values

# The types that are read have kept their layout through all releases of ROS 2, so a bag need not define them.
_STORES = {"cdr": Stores.ROS2_HUMBLE, "ros1": Stores.ROS1_NOETIC}
_store = functools.cache(get_typestore)


@dataclasses.dataclass
class Track:
    """What came on one topic. A `fault` matters only if the topic is chosen, and `unread` says why it cannot be."""

    channel: storage.Channel
    counts: collections.Counter[Path] = dataclasses.field(default_factory=collections.Counter)
    arrivals: array.array = dataclasses.field(default_factory=lambda: array.array("d"))
    stamps: array.array = dataclasses.field(default_factory=lambda: array.array("d"))
    fields: dict[str, Series] = dataclasses.field(default_factory=dict)
    encoding: str = ""
    frame: str = ""
    fault: str = ""
    unread: str = ""

    def add(self, message: storage.Message) -> None:
        self.arrivals.append(message.arrival * 1e-9)
        self.stamps.append(0.0)
        if not self.unread:
            try:
                self._take(message)
            except Exception as error:  # rosbags and the decompressors have their own exceptions
                self.fault = self.fault or f"message {len(self.stamps)} of {self.channel.topic}: {describe(error)}"

    def drop_last_frame(self, path: Path) -> None:
        """SQLite keeps a frame's end on later pages than the small messages that follow it, so it may be lost."""
        if self.channel.type in images.TYPES and self.counts[path]:
            self.counts[path] -= 1
            del self.stamps[-1], self.arrivals[-1]

    def _take(self, stored: storage.Message) -> None:
        kind, first = self.channel.type, len(self.stamps) == 1
        if stored.channel.type != kind:
            raise OatError(f"it is a {stored.channel.type}, and the first was a {kind}")
        message = decode(stored)
        self.stamps[-1] = values.stamp(message)
        if kind in images.TYPES:
            self.encoding = images.encoding(message)
            if first and not images.is_picture(message):
                self.stamps[-1] = 0.0
                self.unread = f"{kind} in {self.encoding}"
            return
        if kind in (values.POSE, *values.TWISTS) and hasattr(message, "header"):
            if not first and message.header.frame_id != self.frame:
                raise OatError(f"its coordinate frame changes from {self.frame!r} to {message.header.frame_id!r}")
            self.frame = message.header.frame_id
        for sample in values.samples(message, kind):
            if sample.field not in self.fields:
                self.fields[sample.field] = Series(kind)
            self.fields[sample.field].add(len(self.stamps) - 1, sample)


def scan(paths: Sequence[Path]) -> tuple[dict[str, Track], list[str]]:
    """By topic, and a warning for each file that was cut off."""
    tracks: dict[str, Track] = {}
    warnings = []
    for path in paths:
        try:
            with np.errstate(over="ignore"):  # what float32 cannot hold is refused later, as not finite
                # Each waits for the next, so that the last before a cut is dropped: its end may be zeros.
                for message, _ in itertools.pairwise(itertools.chain(storage.messages(path), [None])):
                    assert message is not None
                    topic, kind, encoding = message.channel
                    if topic not in tracks:
                        known = encoding in _STORES and kind in (*images.TYPES, *values.TYPES)
                        tracks[topic] = Track(message.channel, unread="" if known else kind)
                    tracks[topic].add(message)
                    tracks[topic].counts[path] += 1
        except EOFError:
            for track in tracks.values():
                track.drop_last_frame(path)
            count = sum(track.counts[path] for track in tracks.values())
            warnings.append(f"{path.name} is cut off or damaged after {count} messages, which were read")
    tracks = {topic: tracks[topic] for topic in sorted(tracks) if tracks[topic].stamps}
    if not tracks:
        raise OatError(warnings[0].removesuffix(", which were read") if warnings else "the bag holds no messages")
    return tracks, warnings


def messages_of(topic: str, counts: Mapping[Path, int]) -> Iterator[storage.Message]:
    """As many of each file as `scan` found, so that none comes from a cut or from a recorder that is still at work."""
    for path, count in counts.items():
        with contextlib.closing(storage.messages(path, topic)) as messages:
            yield from itertools.islice(messages, count)


def decode(message: storage.Message) -> Any:
    store = _store(_STORES[message.channel.encoding])
    deserialize = store.deserialize_ros1 if message.channel.encoding == "ros1" else store.deserialize_cdr
    return deserialize(message.data(), message.channel.type)
