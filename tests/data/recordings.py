"""Small episodes in which a frame or an action out of place shows, and writers that save them as recorders do."""

import io
from pathlib import Path

import av
import numpy as np
from PIL import Image

from oat_data import Episode

SIZE = (16, 24)
LOSSY = 8  # JPEG and H.264 stay within this, and neighbouring frames differ by 20
# A key frame only now and then, so that a reader which seeks must decode on from one.
H264 = ("libx264", "yuv444p", {"crf": "4", "g": "4"})
STORED = Path(__file__).parent / "dataset_v1"


def frames(index=0, length=6):
    """Red counts the steps and green the episodes. Blue tells the halves apart, and neither is like the red."""
    result = np.empty((length, *SIZE, 3), np.uint8)
    result[..., 0] = (120 + 20 * np.arange(length) % 130)[:, None, None]
    result[..., 1] = 30 + 20 * index % 200
    result[..., 2] = 20
    result[:, 8:] += 15
    return result


def actions(index=0, length=6):
    """One for every frame, the last too. The first column does not rise throughout, or it would pass for a clock."""
    steps = np.arange(length)
    return np.stack([np.where(steps < 2, 1.5 - steps, steps + 0.5), -index - steps**2 / 4 - 1], 1).astype(np.float32)


def episodes(count=3, length=6):
    return [Episode(frames(index, length), actions(index, length)[:-1]) for index in range(count)]


def assert_holds(dataset, indices=range(3), tolerance=0):
    found = list(dataset.episodes())
    assert len(found) == len(indices)
    for episode, index in zip(found, indices, strict=True):
        assert (episode.frames.dtype, episode.actions.dtype) == (np.uint8, np.float32)
        np.testing.assert_allclose(episode.frames.astype(int), frames(index), atol=tolerance, rtol=0)
        np.testing.assert_array_equal(episode.actions, actions(index)[:-1])


def made(path):
    """`path`, with its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def encoded(frame, kind="JPEG"):
    file = io.BytesIO()
    Image.fromarray(frame).save(file, kind, quality=98, subsampling=0)
    return file.getvalue()


def video(pictures, fps=10, codec=H264, container="mp4", ticks=None):
    """A video's bytes. `ticks` are the frames' times, counted in frames."""
    name, pixels, options = codec
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        stream = output.add_stream(name, fps, dict(options))
        stream.height, stream.width = pictures[0].shape[:2]
        stream.pix_fmt = pixels
        for tick, picture in zip(range(len(pictures)) if ticks is None else ticks, pictures, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts = tick
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return file.getvalue()


def flat(make, count=3):
    """The episodes' frames or actions, end to end."""
    return np.concatenate([make(index) for index in range(count)])


def write_npz(folder, count=3, **changes):
    """`changes` give, for an array's name, a function from the episode's number to it, or None to leave it out."""
    makers = {key: make for key, make in ({"frames": frames, "actions": actions} | changes).items() if make}
    for index in range(count):
        np.savez(made(folder / f"episode_{index}.npz"), **{key: make(index) for key, make in makers.items()})
    return folder


def table(rows, header="dx,dy"):
    return "".join(f"{line}\n" for line in [header, *(",".join(map(str, row)) for row in rows.tolist())] if line)


def write_images(folder, pictures, pattern="frame_{}.png"):
    for step, picture in enumerate(pictures):
        Image.fromarray(picture).save(made(folder / pattern.format(step)))
