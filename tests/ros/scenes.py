"""A recording in which every frame, joint and command tells the step that it belongs to."""

import numpy as np

from benchmarks.bags.writing import EPOCH, Sent, image, joint_state
from oat_data.readers import open_source

CAMERA, JOINTS, COMMANDS = "/camera/image_raw", "/joint_states", "/arm/command"
PERIOD = 0.1


def frame(step, side=8):
    picture = np.full((side, side, 3), (step, 0, 200), np.uint8)
    picture[..., 1] = np.random.default_rng(step).integers(0, 256, (side, side))
    return picture


def scene(steps=12, first=0, side=8):
    """The elbow is at `step` and the wrist at minus that. The command is 100 further on."""
    messages = []
    for step in range(first, first + steps):
        time = EPOCH + step * PERIOD
        order = slice(None, None, 1 if step % 2 else -1)
        names, pose = ["elbow", "wrist"][order], np.array([step, -step])[order]
        messages += [
            Sent(time + 0.001, JOINTS, joint_state(names, pose, time)),
            Sent(time + 0.002, COMMANDS, joint_state(names, pose + 100, time)),
            Sent(time + 0.030, CAMERA, image(frame(step, side), time)),
        ]
    return messages


def opened(path):
    (entry,) = open_source(path).entries
    with entry.open() as streams:
        return streams


def steps_of(streams, key):
    """The stamps of a stream, counted in steps."""
    return np.round((streams.stamps[key]().times - EPOCH) / PERIOD, 3).tolist()
