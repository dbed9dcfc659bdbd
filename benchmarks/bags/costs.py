"""The time and the memory that converting bags takes."""

import os
import statistics
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.bags.rerecord import CAMERA, COMMANDS, JOINTS, rerecord
from benchmarks.bags.writing import EPOCH, Sent, image, joint_state, write
from benchmarks.data import cost
from oat_runtime.backends import usable_cores

# Left alone, glibc gives each frame's memory back to the system, which doubles the plain reader's time.
_KEEP_MEMORY = dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_", "MALLOC_TOP_PAD_"), str(32_000_000))
# rosbags and Pillow alone. As conversion does, it reads a bag on each core.
_READ = """import io, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import numpy as np
from PIL import Image
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore

store = get_typestore(Stores.ROS2_HUMBLE)

def read(path):
    with Reader(path) as reader:
        for connection, _, data in reader.messages():
            message = store.deserialize_cdr(data, connection.msgtype)
            if hasattr(message, "format"):
                np.asarray(Image.open(io.BytesIO(message.data)))
            elif hasattr(message, "encoding"):
                message.data.reshape(message.height, message.width, 3)

list(ThreadPoolExecutor(int(sys.argv[1])).map(read, Path(sys.argv[2]).iterdir()))"""


def speed(recording: Path, /, encodings: tuple[str, ...] = ("jpeg", "rgb8"), rounds: int = 3) -> dict:
    """Converting MCAP bags to 48x64, against only reading and decoding them. Each figure is a median of the rounds.

    Args:
        recording: a LeRobot folder with one camera and named joints, which is first written as bags.
    """
    os.environ.update(_KEEP_MEMORY)
    report: dict = {"cores": usable_cores()}
    for encoding in encodings:
        with tempfile.TemporaryDirectory() as folder:
            bags = rerecord(recording, Path(folder, "bags"), encoding)
            runs = [
                (
                    cost.convert(bags, "--size", "48x64", "--joints", JOINTS),
                    cost.python("-c", _READ, usable_cores(), bags),
                )
                for _ in range(rounds)
            ]
            converting, reading = (
                {key: statistics.median(run[key] for run in rival) for key in ("seconds", "cpu_seconds")}
                for rival in zip(*runs, strict=True)
            )
            report[encoding] = {
                "stored_mib": round(_mib(bags)),
                "convert": cost.rounded(converting),
                "read_and_decode": cost.rounded(reading),
                "ratio": cost.ratio(converting, reading),
            }
    return report


def memory(frames: int = 9000) -> dict:
    """The peak memory for one long bag, beyond that for a bag of 30 frames, against the data set's and the bag's size.

    The bag has JPEG frames of 120x160 at 30 Hz, which become 48x64, and 26 joints and commands at 120 Hz.
    """
    report: dict = {"frames": frames}
    with tempfile.TemporaryDirectory() as name:
        for storage in ("mcap", "sqlite3", "ros1"):
            peaks = []
            for length in (30, frames):
                bag, out = Path(name, f"{storage}{length}"), Path(name, f"set of {storage}{length}")
                with ProcessPoolExecutor(1) as other:  # a child starts with its parent's peak
                    bag = other.submit(_write_long, bag, length, storage).result()
                flags = "--out", out, "--size", "48x64", "--joints", JOINTS
                peaks.append(cost.python("-m", "oat_cli", "convert", bag, *flags)["peak_mib"])
            extra = peaks[1] - peaks[0]
            report[storage] = {
                "extra_peak_mib": round(extra),
                "bag_mib": round(_mib(bag)),
                "data_set_mib": round(_mib(out)),
                "against_the_bag": round(extra / _mib(bag), 2),
                "against_the_data_set": round(extra / _mib(out), 2),
            }
    return report


def _write_long(path: Path, length: int, storage: str) -> Path:
    return write(path, _long(length), storage)


def _long(length: int) -> Iterator[Sent]:
    texture = np.random.default_rng(0).integers(0, 256, (15, 20, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    names = [f"joint_{index}" for index in range(26)]
    for tick in range(4 * length):
        time, pose = EPOCH + tick / 120, np.sin(tick / 100 + np.arange(len(names)))
        yield from (Sent(time, topic, joint_state(names, pose, time)) for topic in (JOINTS, COMMANDS))
        if tick % 4 == 0:
            yield Sent(time, CAMERA, image(np.roll(texture, tick // 4, 1), time, "jpeg"))


def _mib(path: Path) -> float:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file()) / 2**20
