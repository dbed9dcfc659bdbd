"""Converting a recording, against only decoding its videos."""

import statistics
from pathlib import Path

from benchmarks.data import cost
from oat_runtime.backends import usable_cores

# As conversion does, it decodes a video on each core.
_DECODE = """import sys, av
from concurrent.futures import ThreadPoolExecutor
from av.video.reformatter import VideoReformatter

def decode(path):
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        reformatter = VideoReformatter()
        for frame in container.decode(video=0):
            if sys.argv[1] == "rgb":
                reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()

list(ThreadPoolExecutor(int(sys.argv[2])).map(decode, sys.argv[3:]))"""


def speed(recording: Path, /, size: str = "48x64", rounds: int = 3) -> dict:
    """Rivals take turns, and each figure is the median over the rounds.

    Args:
        recording: with one camera, in MP4 files.
    """
    videos, cores = sorted(recording.rglob("*.mp4")), usable_cores()
    if not videos:
        raise SystemExit(f"{recording} has no MP4 files")
    rivals = {
        "convert": lambda: cost.convert(recording, "--size", size),
        "decode_to_rgb": lambda: cost.python("-c", _DECODE, "rgb", cores, *videos),
        "decode_to_yuv": lambda: cost.python("-c", _DECODE, "yuv", cores, *videos),
    }
    runs = [{name: rival() for name, rival in rivals.items()} for _ in range(rounds)]
    medians = {
        name: {key: statistics.median(run[name][key] for run in runs) for key in ("seconds", "cpu_seconds")}
        for name in rivals
    }
    return {
        "cores": cores,
        **{name: cost.rounded(median) for name, median in medians.items()},
        **{f"against_{name}": cost.ratio(medians["convert"], medians[name]) for name in list(rivals)[1:]},
    }
