"""Video and image bytes to RGB frames."""

import functools
import io
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageOps

from oat_data import limits
from oat_data.readers.files import require
from oat_data.source import Deferred
from oat_runtime.errors import OatError

_IMAGE_MARKS = (b"\xff\xd8\xff", b"\x89PNG", b"RIFF", b"BM", b"GIF8", b"II*\0", b"MM\0*")


def timed_frames(video: Path | bytes, start: float = 0.0) -> Iterator[tuple[float, Deferred]]:
    """Each frame with its time in seconds, from the last key frame at or before `start`."""
    with _open(video) as container:
        stream = container.streams.video[0]
        limits.check_camera(stream.height, stream.width)
        # Episodes are decoded side by side, which scales better than threads within one video.
        stream.codec_context.thread_count = 1
        if start > 0 and stream.time_base:
            container.seek(math.floor(start / stream.time_base), stream=stream)
        # One for the whole video: by itself, each frame would set up the colour conversion anew.
        reformatter = VideoReformatter()
        for frame in container.decode(stream):
            if frame.is_corrupt:
                raise OatError(f"its video is damaged at {frame.time:.2f} s")
            yield frame.time, Deferred(functools.partial(_to_rgb, reformatter, frame))


def video_frames(video: Path | bytes) -> Iterator[Deferred]:
    return (frame for _, frame in timed_frames(video))


def video_rate(video: Path | bytes) -> float | None:
    with _open(video) as container:
        rate = container.streams.video[0].average_rate
    return float(rate) if rate else None


def video_length(video: Path) -> int | None:
    """The number of frames, if the container states it."""
    with _open(video) as container:
        return container.streams.video[0].frames or None


def image_frames(images: Iterable[Path | bytes]) -> Iterator[Deferred]:
    return (Deferred(functools.partial(_decode_image, image)) for image in images)


def is_image(data: bytes) -> bool:
    return data.startswith(_IMAGE_MARKS)


def _open(video: Path | bytes) -> av.container.InputContainer:
    if isinstance(video, Path):
        require(video)
    # An absolute path, because FFmpeg takes what precedes a colon in a relative one for a protocol.
    return av.open(io.BytesIO(video) if isinstance(video, bytes) else str(video.absolute()), "r")


def _to_rgb(reformatter: VideoReformatter, frame: av.VideoFrame) -> np.ndarray:
    rgb = reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
    return np.rot90(rgb, round(frame.rotation / 90))  # a phone stores its picture sideways, with a note to turn it


def _decode_image(stored: Path | bytes) -> np.ndarray:
    with Image.open(io.BytesIO(stored) if isinstance(stored, bytes) else stored) as image:
        limits.check_camera(image.height, image.width)
        ImageOps.exif_transpose(image, in_place=True)
        # Pillow would clip 16-bit and float values to 255, so those keep their type and need a pixel range.
        return np.asarray(image if image.mode.startswith(("I", "F")) else image.convert("RGB"))
