"""Image messages to RGB frames. A message is any object with the fields of its type, from rosbags or from rclpy."""

from __future__ import annotations

import io
import re
from typing import Any

import numpy as np
from PIL import Image

from oat_runtime.errors import OatError

RAW, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
TYPES = (RAW, COMPRESSED)
UNDECLARED_ORDER = ("8uc3", "8uc4")
"""Encodings that do not say whether red or blue comes first. They are read as they lie."""

_NAMED = re.compile(r"(mono|rgba?|bgra?|bayer_(?:rggb|bggr|gbrg|grbg))(8|16)")
_ALIASES = {"8uc1": "mono8", "8uc3": "rgb8", "8uc4": "rgba8"}
# Where Y, U and V first come among the four bytes of two pixels.
_YUV = {"yuv422": (1, 0, 2), "uyvy": (1, 0, 2), "yuv422_yuy2": (0, 1, 3), "yuyv": (0, 1, 3)}
# BT.601 with black at 16 and white at 235, as USB cameras send it and as cv_bridge reads it.
_YUV_TO_RGB = np.array([[1.164, 0, 1.596], [1.164, -0.391, -0.813], [1.164, 2.018, 0]])
_YUV_MATRIX = tuple(np.c_[_YUV_TO_RGB, -_YUV_TO_RGB @ (16, 128, 128)].ravel().tolist())
_STILLS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")


def encoding(message: Any) -> str:
    return (message.format if hasattr(message, "format") else message.encoding).lower()


def is_picture(message: Any) -> bool:
    """Whether `to_rgb` knows its encoding. Depth maps and video packets are not pictures."""
    name = encoding(message)
    if hasattr(message, "format"):
        return not re.search(r"depth|16uc1|32fc1|h\.?26[45]|hevc|av1|vp[89]", name)
    return name in _YUV or bool(_NAMED.fullmatch(_ALIASES.get(name, name)))


def to_rgb(message: Any) -> np.ndarray:
    """An Image or a CompressedImage as uint8 [H,W,3]."""
    name = encoding(message)
    if not is_picture(message):
        raise OatError(f"the encoding {name!r} is not read; record RGB, BGR, mono, YUYV, Bayer, JPEG or PNG")
    if hasattr(message, "format"):
        return _decompress(message.data, name)
    if name in _YUV:
        return _from_yuv(_rows(message, 2), *_YUV[name])
    layout, bits = _NAMED.findall(_ALIASES.get(name, name))[0]
    channels, depth = len(layout) if layout.startswith(("rgb", "bgr")) else 1, int(bits) // 8
    pixels = _rows(message, channels * depth).reshape(message.height, message.width, channels, depth)
    return _arrange(pixels[..., 0 if message.is_bigendian else -1], layout)  # the high byte


def _rows(message: Any, pixel_bytes: int) -> np.ndarray:
    """The bytes [H,W*pixel_bytes], without the padding that ends each row."""
    data, used = np.frombuffer(message.data, np.uint8), message.width * pixel_bytes
    step = message.step or used  # publishers that are written by hand often leave it unset
    if not data.size or step < used or data.size != message.height * step:
        raise OatError(
            f"an image of {message.height}x{message.width} in {message.encoding}, with rows of {message.step} bytes, "
            f"cannot have {data.size} bytes"
        )
    return data.reshape(message.height, step)[:, :used]


def _decompress(data: Any, name: str) -> np.ndarray:
    """`name` is "jpeg", or image_transport's "bayer_rggb8; jpeg compressed " or "rgb8; png compressed bgr8"."""
    try:
        with Image.open(io.BytesIO(data)) as image:
            if image.format not in _STILLS:
                raise OatError(f"a compressed image is {image.format}, not one of {', '.join(_STILLS)}")
            if image.mode.startswith("I"):
                pixels = (np.asarray(image) >> 8).astype(np.uint8)
            else:
                pixels = np.asarray(image if image.mode in ("RGB", "L") else image.convert("RGB"))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "it is no JPEG or PNG" if isinstance(error, Image.UnidentifiedImageError) else error
        raise OatError(f"a compressed image ({name}) cannot be decoded: {cause}") from None
    if pixels.ndim == 2:
        return _arrange(pixels[..., None], name[:10] if name.startswith("bayer_") else "mono")
    # The name after "compressed" is what OpenCV was handed, and OpenCV takes everything for BGR.
    return _arrange(pixels, "bgr" if "compressed rgb" in name else "rgb")


def _arrange(pixels: np.ndarray, layout: str) -> np.ndarray:
    if layout == "mono":
        return np.repeat(pixels, 3, -1)
    if layout.startswith("bayer_"):
        return _demosaic(pixels[..., 0], layout[-4:])
    return pixels[..., 2::-1] if layout.startswith("bgr") else pixels[..., :3]


def _from_yuv(rows: np.ndarray, y: int, u: int, v: int) -> np.ndarray:
    if rows.shape[1] % 4:
        raise OatError(f"a YUV 4:2:2 image must have an even width, not {rows.shape[1] // 2}")
    planes = rows[:, y::2], rows[:, u::4].repeat(2, 1), rows[:, v::4].repeat(2, 1)
    return np.asarray(Image.merge("RGB", [Image.fromarray(plane) for plane in planes]).convert("RGB", _YUV_MATRIX))


def _demosaic(mosaic: np.ndarray, pattern: str) -> np.ndarray:
    """Each missing colour is the mean of the nearest sensors of that colour. `pattern` names the first 2x2 cell."""
    height, width = mosaic.shape
    padded = np.pad(mosaic.astype(np.uint16), 1, "reflect")  # a mirror keeps the pattern
    rgb = np.empty((height, width, 3), np.uint8)
    around = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1)]
    for row, column, channel in np.ndindex(2, 2, 3):
        sensors = [(y, x) for y, x in around if pattern[(row + y) % 2 * 2 + (column + x) % 2] == "rgb"[channel]]
        sensors = [(0, 0)] if (0, 0) in sensors else sensors
        total = sum(padded[1 + row + y : 1 + height + y : 2, 1 + column + x : 1 + width + x : 2] for y, x in sensors)
        rgb[row::2, column::2, channel] = (total + len(sensors) // 2) // len(sensors)
    return rgb
