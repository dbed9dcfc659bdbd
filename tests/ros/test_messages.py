"""Images and numbers out of messages, and commands into them."""

import io

import numpy as np
import pytest
from PIL import Image

from benchmarks.bags.writing import image, joint_state, make
from oat_runtime import OatError
from oat_runtime.ros import images, values
from oat_runtime.topics import Topic

ROWS, COLUMNS = np.mgrid[:6, :8]
# Linear, so that interpolating a mosaic gives it back exactly, away from the border.
RAMP = np.stack([200 - 8 * ROWS, 90 + 4 * COLUMNS, 20 + 2 * ROWS + 6 * COLUMNS], -1).astype(np.uint8)
GREY = RAMP[..., [1, 1, 1]]


def raw(encoding, pixels, padding=5, **fields):
    rows = np.pad(np.ascontiguousarray(pixels).reshape(6, -1).view(np.uint8), ((0, 0), (0, padding)), constant_values=7)
    return make(images.RAW, height=6, width=8, encoding=encoding, step=rows.shape[1], data=rows.ravel(), **fields)


def png(name, pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return make(images.COMPRESSED, format=name, data=np.frombuffer(file.getvalue(), np.uint8))


def mosaic(pattern):
    channels = np.array(["rgb".index(colour) for colour in pattern]).reshape(2, 2)[ROWS % 2, COLUMNS % 2]
    return RAMP[ROWS, COLUMNS, channels]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (raw("rgb8", RAMP, padding=0), RAMP),
        (raw("bgr8", RAMP[..., ::-1]), RAMP),
        (raw("rgba8", RAMP[..., [0, 1, 2, 0]]), RAMP),
        (raw("bgra8", RAMP[..., [2, 1, 0, 0]]), RAMP),
        (raw("mono8", RAMP[..., 1]), GREY),
        (raw("8UC1", RAMP[..., 1]), GREY),
        (raw("mono16", (RAMP[..., 1].astype(int) * 256 + 9).astype("<u2")), GREY),
        (raw("bgr16", (RAMP[..., ::-1].astype(int) * 256 + 9).astype(">u2"), is_bigendian=1), RAMP),
        (png("png", RAMP), RAMP),
        (png("bgr8; png compressed bgr8", RAMP), RAMP),
        (png("rgb8; png compressed rgb8", RAMP[..., ::-1]), RAMP),
        (png("mono16; png compressed ", RAMP[..., 1].astype(np.uint16) * 256), GREY),
    ],
)
def test_each_encoding_gives_the_same_picture(message, expected):
    np.testing.assert_array_equal(images.to_rgb(message), expected)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_a_mosaic_is_filled_in(pattern):
    for message in (
        raw(f"bayer_{pattern}8", mosaic(pattern)),
        png(f"bayer_{pattern}8; png compressed ", mosaic(pattern)),
    ):
        frame = images.to_rgb(message)
        np.testing.assert_array_equal(frame[1:-1, 1:-1], RAMP[1:-1, 1:-1])
        np.testing.assert_allclose(frame, RAMP, atol=8)


@pytest.mark.parametrize(("encoding", "order"), [("yuv422_yuy2", "0u1v"), ("yuyv", "0u1v"), ("yuv422", "u0v1")])
def test_yuv_has_the_colours_of_bt601(encoding, order):
    pairs = [(81, 81, 90, 240), (145, 145, 54, 34), (41, 41, 240, 110), (16, 235, 128, 128)]
    row = np.array([[pair["01uv".index(part)] for part in order] for pair in pairs], np.uint8)
    colours = 255 * np.array([*np.eye(3).repeat(2, 0), (0, 0, 0), (1, 1, 1)])
    np.testing.assert_allclose(images.to_rgb(raw(encoding, np.tile(row, (6, 1, 1))))[3], colours, atol=1)


def test_what_is_no_picture_is_refused_by_name():
    cut = image(RAMP, 0, "jpeg")
    cut.data = cut.data[:-30]
    for message, cause in [
        (raw("16UC1", np.zeros((6, 8), np.uint16)), "'16uc1' is not read"),
        (png("16UC1; compressedDepth png", RAMP), "compresseddepth"),
        (png("h264", RAMP), "h264"),
        (raw("rgb8", RAMP[..., 0]), "6x8 in rgb8, with rows of 13 bytes"),
        (cut, "cannot be decoded"),
    ]:
        with pytest.raises(OatError, match=cause):
            images.to_rgb(message)


@pytest.mark.parametrize(
    "topic",
    [
        Topic("/a", values.JOINT_STATE, ("b", "a")),
        Topic("/a", values.JOINT_STATE, ("0", "1"), "effort"),
        Topic("/a", values.TRAJECTORY, ("b", "a")),
        Topic("/a", values.TRAJECTORY, ("b", "a"), "velocity"),
        Topic("/a", values.TWISTS[0], values.TWIST_NAMES, "velocity"),
        Topic("/a", values.TWISTS[1], values.TWIST_NAMES, "velocity", "tool"),
        Topic("/a", values.POSE, values.POSE_NAMES, frame="base"),
        Topic("/a", values.ARRAYS[0], ("0", "1", "2")),
        Topic("/a", values.SCALARS[0], ("0",)),
    ],
    ids=lambda topic: f"{topic.type} {topic.field}",
)
def test_a_command_is_read_as_it_was_meant(topic):
    numbers = np.array([3, -2, 1, 0, 1.2, 0, -1.6])[: len(topic.values)]
    message = values.compose(make, topic, numbers, 100.25, 0.1)
    (sample,) = values.samples(message, topic.type)
    expected = [3, -2, 1, 0, 0.6, 0, -0.8] if topic.type == values.POSE else numbers  # a quaternion has length 1
    assert (sample.field, tuple(sample.names), sample.delay) == (topic.field, topic.values, 0)
    np.testing.assert_allclose(sample.values, expected)
    assert not topic.frame or (message.header.frame_id, values.stamp(message)) == (topic.frame, 100.25)


def test_joints_that_cannot_be_matched_are_refused():
    for message in joint_state("abc", [1, 2], 1), joint_state("aa", [1, 2], 1):
        with pytest.raises(OatError, match="2 values of position for"):
            values.samples(message, values.JOINT_STATE)
