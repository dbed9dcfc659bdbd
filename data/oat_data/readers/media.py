"""Image files and their bytes to frames."""

import functools
import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from oat_data import limits
from oat_data.readers.files import require, short_name
from oat_data.source import Deferred
from oat_runtime.errors import OatError

_IMAGE_MARKS = (b"\xff\xd8\xff", b"\x89PNG", b"RIFF", b"BM", b"GIF8", b"II*\0", b"MM\0*")
_PNG_DEPTH_BYTE = 24


def image_frames(images: Iterable[Path | bytes]) -> Iterator[Deferred]:
    return (Deferred(functools.partial(_decode_image, image)) for image in images)


def is_image(data: bytes) -> bool:
    return data.startswith(_IMAGE_MARKS)


def _decode_image(stored: Path | bytes) -> np.ndarray:
    if isinstance(stored, bytes):
        return _decode(stored)
    require(stored)
    try:
        return _decode(stored.read_bytes())
    except OSError as error:
        cause = "it is not an image" if isinstance(error, Image.UnidentifiedImageError) else error
        raise OatError(f"{short_name(stored)} cannot be read: {cause}") from None


def _decode(data: bytes) -> np.ndarray:
    """Values of more than eight bits keep their type, since only the user knows which of them is white."""
    with Image.open(io.BytesIO(data)) as image:
        limits.check_camera(image.height, image.width)
        grey = image.mode.startswith(("I", "F"))
        if not grey and _has_16_bits(image, data):  # Pillow would keep the upper eight
            codec = av.CodecContext.create(str(image.format).lower(), "r")
            (frame,) = codec.decode(av.Packet(data))  # type: ignore[attr-defined]
            return np.asarray(frame.to_ndarray(format="rgb48le"))
        ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(image if grey else image.convert("RGB"))


def _has_16_bits(image: ImageFile.ImageFile, data: bytes) -> bool:
    if image.format == "TIFF":
        return 16 in np.ravel(image.getexif().get(ExifTags.Base.BitsPerSample, 8))
    if image.format == "PPM":  # Pillow scales by any other stated maximum, which is right
        return b"65535" in data[: image.tile[0].offset].split()[-1:]
    return image.format == "PNG" and data[_PNG_DEPTH_BYTE] == 16
