"""ROS 1 and ROS 2 bags, with no ROS installed. A bag is an episode, and its topics are the keys."""

import contextlib
import dataclasses
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from oat_data.readers import files
from oat_data.readers.bags import clocks, contents, storage
from oat_data.readers.bags.contents import Track
from oat_data.readers.bags.finding import find_bags
from oat_data.source import Deferred, Entry, Recording, Stamps, Streams
from oat_runtime.errors import OatError
from oat_runtime.ros import images, values
from oat_runtime.topics import Topic

# A JointState, a pose or an array may as well be a measurement. Only its topic's name tells.
_COMMAND = re.compile(r"(?<![a-z])(cmd|command|target|desired|setpoint|action)s?(?![a-z])", re.IGNORECASE)


def read(root: Path, paths: Sequence[Path]) -> Recording:
    entries = [Entry(name, functools.partial(_open, parts)) for name, parts in find_bags(root, paths).items()]
    return Recording(str(root), "ROS bags", entries)


@contextlib.contextmanager
def _open(parts: tuple[Path, ...]) -> Iterator[Streams]:
    for part in parts:
        files.require(part)
    streams = _streams(parts, tuple((part.stat().st_size, part.stat().st_mtime_ns) for part in parts))
    yield dataclasses.replace(streams, warnings=list(streams.warnings))


@functools.lru_cache(maxsize=8)  # conversion opens its first few episodes several times, and one may be all there is
def _streams(parts: tuple[Path, ...], versions: object) -> Streams:
    """`versions` only keys the cache, so that a file that has changed is read again."""
    tracks, cut_off = contents.scan(parts)
    timings = clocks.settle(tracks)
    streams = Streams(warnings=cut_off + [timing.warning for timing in timings.values() if timing.warning])
    topics, labels, unread, measured, commands = {}, {}, {}, [], []
    for name, track in tracks.items():
        kind, times, fault = track.channel.type, timings[name].times, track.fault or timings[name].fault
        if kind in images.TYPES and not track.unread:
            streams.cameras[name] = functools.partial(_frames, name, track.counts)
            streams.stamps[name] = functools.partial(_stamps, name, times, fault)
            topics[name] = Topic(name, kind)
            if track.encoding in images.UNDECLARED_ORDER:
                streams.bgr[name] = None
        for field in (field for field in values.FIELDS if field in track.fields):
            when, table, names = track.fields[field].table(times)
            if not names:
                continue
            key = f"{name}:{field}" if name in topics else name
            streams.signals[key] = functools.partial(_numbers, table, fault)
            streams.stamps[key] = functools.partial(_stamps, key, when, fault, track.fields[field].is_scheduled())
            topics[key] = Topic(name, kind, names, field, track.frame)
            if names != values.numbered(len(names)):
                labels[key] = names if key == name else tuple(f"{joint}:{field}" for joint in names)
        if name not in topics:
            unread[name] = _summary(track)
        elif name in streams.signals and (kind == values.TRAJECTORY or _COMMAND.search(name)):
            commands.append(name)
        elif kind == values.JOINT_STATE:
            measured.append(name)
    joints = ("/joint_states",) if "/joint_states" in measured else tuple(measured)
    return dataclasses.replace(
        streams, topics=topics, labels=labels, unread=unread, joints=joints, commands=tuple(commands)
    )


def _frames(topic: str, counts: Mapping[Path, int]) -> Iterator[Deferred]:
    for number, message in enumerate(contents.messages_of(topic, counts), 1):
        yield Deferred(functools.partial(_frame, message, number))


def _frame(message: storage.Message, number: int) -> np.ndarray:
    try:
        return images.to_rgb(contents.decode(message))
    except OatError as error:
        raise OatError(f"message {number} of {message.channel.topic}: {error}") from None


def _numbers(table: np.ndarray, fault: str) -> np.ndarray:
    if fault:
        raise OatError(fault)
    table.flags.writeable = False  # it is cached
    return table


def _stamps(key: str, times: np.ndarray, fault: str, lasting: bool = False) -> Stamps:
    return Stamps(_numbers(times, fault), "ros", name=key, place=lambda index: f"message {index + 1}", lasting=lasting)


def _summary(track: Track) -> str:
    count, seconds = len(track.arrivals), max(track.arrivals) - min(track.arrivals)
    rate = f"{(count - 1) / seconds:.3g} Hz" if seconds else f"{count} message(s)"
    return ", ".join(filter(None, (track.unread or track.channel.type, rate, track.fault)))
