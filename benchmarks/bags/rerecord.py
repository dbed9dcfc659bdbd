"""A LeRobot recording as a ROS recorder would have caught it, with an MCAP bag for each episode."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.bags.writing import EPOCH, Sent, image, joint_state, write
from oat_data.readers import open_source
from oat_data.source import NotDownloaded, Streams

CAMERA, JOINTS, COMMANDS = "/camera/image", "/joint_states", "/joint_commands"
STATE, ACTION = "observation.state", "action"
JITTER, CAMERA_DELAY, OTHER_DELAY = 0.004, (0.08, 0.12), (0.0005, 0.005)  # seconds


def rerecord(recording: Path, out: Path, encoding: str, episodes: int | None = None) -> Path:
    out.mkdir()
    for index, entry in enumerate(list(open_source(recording).entries)[:episodes]):
        try:
            with entry.open() as streams:
                write(out / entry.name, _messages(streams, encoding, index))
        except NotDownloaded:
            continue
    return out


def _messages(streams: Streams, encoding: str, seed: int) -> list[Sent]:
    """Each stamp jitters by itself, frames come about three periods late, and each message orders its joints anew."""
    random = np.random.default_rng(seed)
    (frames,) = streams.cameras.values()

    def sent(step: int, topic: str, delay: tuple[float, float], make: Callable[[float], Any]) -> Sent:
        stamp = EPOCH + step / streams.fps + random.uniform(-JITTER, JITTER)
        return Sent(stamp + random.uniform(*delay), topic, make(stamp))

    def each() -> Iterator[Sent]:
        for step, frame in enumerate(map(np.asarray, frames())):
            yield sent(step, CAMERA, CAMERA_DELAY, lambda stamp, frame=frame: image(frame, stamp, encoding))
        for key, topic in ((STATE, JOINTS), (ACTION, COMMANDS)):
            for step, row in enumerate(streams.signals[key]()):
                order = random.permutation(len(row))
                shuffled = [streams.labels[key][index] for index in order], row[order]
                yield sent(step, topic, OTHER_DELAY, lambda stamp, shuffled=shuffled: joint_state(*shuffled, stamp))

    return sorted(each(), key=lambda message: message.arrival)
