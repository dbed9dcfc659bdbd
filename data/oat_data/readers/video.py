"""A video's frames as RGB, and their times."""

import contextlib
import functools
import io
import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from oat_data import limits
from oat_data.readers.files import require, short_name
from oat_data.source import Deferred
from oat_runtime.errors import OatError

Video = Path | bytes
_REWIND_SECONDS = 0.5  # the first step back from a seek that lands too late; each further one is twice as long
_SLACK_SECONDS = 1e-4


def frames(video: Video) -> Iterator[Deferred]:
    return (frame for _, frame in timed_frames(video))


def timed_frames(video: Video, start: float = 0.0) -> Iterator[tuple[float, Deferred]]:
    """Each frame with its time in seconds, from a key frame at or before `start`."""
    # A seek goes by the order of decoding. Where frames that are shown before a key frame are stored after it, as in
    # HEVC's open groups, it can land past `start`, and those frames need the group before.
    target, rewind = start, _REWIND_SECONDS
    while target > 0:
        decoded = _decode(video, target)
        if (first := next(decoded, None)) and first[0] <= start + _SLACK_SECONDS:
            yield first
            yield from decoded
            return
        target, rewind = target - rewind, 2 * rewind
    yield from _decode(video, None)


def timing(video: Video) -> tuple[np.ndarray | None, float | None]:
    """When each frame is shown, if the container says, and the frames a second. Nothing is decoded."""
    with _open(video) as container:
        stream = container.streams.video[0]
        stated, unit = float(stream.average_rate or 0) or None, float(stream.time_base or 0)
        # AVI has only the order of decoding, which shows a lost frame just as well.
        clock = "dts" if container.format.name == "avi" else "pts"
        ticks = [getattr(packet, clock) for packet in container.demux(stream) if packet.size and not packet.is_discard]
    if None in ticks or not unit or len(set(ticks)) < max(len(ticks), 2):
        return None, stated
    shown = np.sort(ticks) * unit
    # Lost frames lower the stated rate, which is an average.
    steps = np.diff(shown)
    measured = 1 / float(steps[steps < 1.5 * np.median(steps)].mean())
    return shown, stated if stated and abs(stated / measured - 1) < 0.02 else measured


def start_time(video: Video) -> float:
    """When the first frame is shown."""
    with _open(video) as container:
        stream = container.streams.video[0]
        return float((stream.start_time or 0) * (stream.time_base or 0))


def is_depth(video: Video) -> bool:
    """Whether it has one channel of more than eight bits."""
    with _open(video) as container:
        pixels = container.streams.video[0].format
        return bool(pixels and len(pixels.components) == 1 and pixels.components[0].bits > 8)


@contextlib.contextmanager
def _open(video: Video) -> Iterator[av.container.InputContainer]:
    if isinstance(video, Path):
        require(video)
    name = short_name(video) if isinstance(video, Path) else "its video"
    try:
        # An absolute path, because FFmpeg takes what precedes a colon in a relative one for a protocol.
        with av.open(io.BytesIO(video) if isinstance(video, bytes) else str(video.absolute()), "r") as container:
            if not container.streams.video:
                raise OatError(f"{name} holds no pictures")
            yield container
    except av.FFmpegError as error:
        raise OatError(f"{name} is damaged, or was never closed by its recorder ({error.strerror})") from None


def _decode(video: Video, seek: float | None) -> Iterator[tuple[float, Deferred]]:
    with _open(video) as container:
        stream = container.streams.video[0]
        limits.check_camera(stream.height, stream.width)
        # Episodes are decoded side by side, which scales better than threads within one video.
        stream.codec_context.thread_count = 1
        if seek and stream.time_base:
            container.seek(math.floor(seek / stream.time_base), stream=stream)
        # One for the whole video: by itself, each frame would set up the colour conversion anew.
        reformatter = VideoReformatter()
        decoded = container.decode(stream)
        for frame in itertools.dropwhile(lambda frame: not frame.key_frame, decoded) if seek else decoded:
            if frame.is_corrupt:
                raise OatError(f"its video is damaged at {frame.time:.2f} s")
            yield frame.time, Deferred(functools.partial(_to_rgb, reformatter, frame))


def _to_rgb(reformatter: VideoReformatter, frame: av.VideoFrame) -> np.ndarray:
    rgb = reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
    return np.rot90(rgb, round(frame.rotation / 90))  # a phone stores its picture sideways, with a note to turn it
