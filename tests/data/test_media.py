"""Videos and image files."""

import av
import numpy as np
import pytest

from oat_data.readers import media, video
from oat_runtime.errors import OatError
from tests.data import recordings
from tests.data.recordings import H264, SIZE, actions, assert_holds, frames, table

GREYS = np.arange(20, 240, 10, dtype=np.uint8)[:, None, None, None] * np.ones((1, 64, 64, 3), np.uint8)
MPEG4 = ("mpeg4", "yuv420p", {"g": "6", "bf": "2", "qmax": "2"})


@pytest.mark.parametrize(
    ("codec", "container"),
    [
        (("libx265", "yuv420p", {"x265-params": "log-level=none:keyint=2:pools=none"}), "mp4"),
        (
            ("libx265", "yuv420p", {"x265-params": "log-level=none:keyint=8:b-adapt=0:scenecut=0:pools=none"}),
            "matroska",
        ),
        (("libx264", "yuv420p", {"x264-params": "open-gop=1:keyint=6:bframes=3:b-adapt=0:scenecut=0"}), "mp4"),
        (("libx264", "yuv420p", {"x264-params": "intra-refresh=1:keyint=6:scenecut=0"}), "mp4"),
        (MPEG4, "mp4"),
        (("mpeg2video", "yuv420p", MPEG4[2]), "mpegts"),
    ],
    ids=["HEVC in pairs", "HEVC", "open H.264", "no key frames", "MPEG-4", "a stream that starts late"],
)
def test_a_seek_reaches_every_frame(codec, container):
    data = recordings.video(GREYS, 10, codec, container)
    times, pictures = zip(*((time, np.asarray(frame)) for time, frame in video.timed_frames(data)), strict=True)
    assert len(times) == len(GREYS)
    for wanted, picture in zip(times, pictures, strict=True):
        found = next(frame for time, frame in video.timed_frames(data, wanted) if time >= wanted)
        np.testing.assert_array_equal(found, picture)


@pytest.mark.parametrize(
    ("codec", "container"), [(H264, "mp4"), (H264, "matroska"), (MPEG4, "mov"), (("mjpeg", "yuvj420p", {}), "avi")]
)
def test_a_lost_frame_shows_in_the_times_and_not_in_the_rate(codec, container):
    ticks = [0, 1, 2, 3, 6, 7, 8, 9]
    times, rate = video.timing(recordings.video(GREYS[ticks], 10, codec, container, ticks))
    np.testing.assert_allclose(times - times[0], np.divide(ticks, 10))
    assert rate == pytest.approx(10)


def test_a_lost_frame_is_refused(source, convert):
    (source / "run.mp4").write_bytes(recordings.video(frames()[[0, 1, 2, 4, 5]], ticks=[0, 1, 2, 4, 5]))
    (source / "run.csv").write_text(table(actions()[:-1]))
    with pytest.raises(OatError, match=r"run\.mp4 jumps at frame 3"):
        convert(source)


def test_a_depth_video_is_not_the_camera(source, convert):
    (source / "run_front.mp4").write_bytes(recordings.video(frames()))
    (source / "run_range.mkv").write_bytes(recordings.video(frames(), 10, ("ffv1", "gray16le", {}), "matroska"))
    (source / "run.csv").write_text(table(actions()))
    assert convert(source).spec.camera_names == ("front",)


def deep(picture, kind, pixels):
    codec = av.CodecContext.create(kind, "w")
    (codec.height, codec.width), codec.pix_fmt = SIZE, pixels
    return b"".join(map(bytes, [*codec.encode(av.VideoFrame.from_ndarray(picture, "rgb48le")), *codec.encode(None)]))


@pytest.mark.parametrize(
    ("kind", "pixels"),
    [("png", "rgb48be"), ("png", "rgba64be"), ("tiff", "rgb48le"), ("tiff", "rgba64le"), ("ppm", "rgb48be")],
)
def test_colour_of_16_bits_keeps_them_all(kind, pixels):
    picture = np.random.default_rng(0).integers(0, 1 << 16, (*SIZE, 3), np.uint16)
    np.testing.assert_array_equal(next(media.image_frames([deep(picture, kind, pixels)])), picture)


def test_12_bits_in_16_need_their_range(source, convert):
    for step, picture in enumerate(frames().astype(np.uint16) * 16):
        (source / f"{step}.png").write_bytes(deep(picture, "png", "rgb48be"))
    np.save(source / "actions.npy", actions())
    with pytest.raises(OatError, match="--pixel-range"):
        convert(source)
    assert_holds(convert(source, pixel_range=(0, 255 * 16)), [0])
