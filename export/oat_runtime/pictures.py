"""Truth, prediction and slots as a captioned picture and as a film, for `unroll` and for the evaluation's report."""

from __future__ import annotations

import colorsys
import io
from typing import NamedTuple, Sequence

import numpy as np
from PIL import Image, ImageDraw

ROWS = ("truth", "prediction", "slots")
GAP = 2
PAPER = 235
MARGIN, HEADER = 64, 16  # room for the captions
TILE = 128  # small frames are enlarged to about this width
# Steps of the golden ratio keep the hues of near labels far apart, for any number of labels.
COLOURS = np.array(
    [(0.12, 0.12, 0.14)] + [colorsys.hsv_to_rgb(i * 0.618 % 1, 0.85 - 0.2 * (i // 5 % 3), 1) for i in range(60)]
)


class Strip(NamedTuple):
    """T frames, of which the model saw the first `seen` and imagined the others. See `filmstrip` for the shapes."""

    truth: np.ndarray
    predicted: np.ndarray
    labels: np.ndarray
    seen: int = 0


def filmstrip(truth: np.ndarray, predicted: np.ndarray, labels: np.ndarray, zoom: int = 2) -> np.ndarray:
    """One uint8 [h,w,3] picture, with time running to the right and a row each for truth, prediction and slots.

    Args:
        truth: [T,H,W,3], uint8 or float in 0..1.
        predicted: the same.
        labels: [T,H,W] integers, 0 for the background.
        zoom: how many times to enlarge each frame.
    """
    return _grid(_tiles(Strip(truth, predicted, labels)), zoom)


def sheet(strips: Sequence[Strip], columns: int = 8) -> Image.Image:
    """A captioned filmstrip for each: the last seen frame, then imagined steps up to the last."""
    pictures = []
    for strip in strips:
        steps = np.unique(np.linspace(max(strip.seen - 1, 0), len(strip.truth) - 1, columns).round().astype(int))
        captions = [_caption(step, strip.seen) for step in steps]
        pictures.append(np.asarray(_captioned(_grid(_tiles(strip)[:, steps], _zoom(strip)), captions, ROWS)))
    return Image.fromarray(np.concatenate(pictures))


def film(strips: Sequence[Strip], step_seconds: float | None = None) -> bytes:
    """A GIF with a row for each strip. One that is shorter than the others holds its last frame."""
    steps = np.arange(max(len(strip.truth) for strip in strips))
    tiles = np.stack([_tiles(strip).take(steps, axis=1, mode="clip") for strip in strips])
    pictures = [
        _captioned(_grid(tiles[:, :, t], _zoom(strips[0])), ROWS, [_caption(t, strip.seen) for strip in strips])
        for t in steps.tolist()
    ]
    return gif(pictures, pace(step_seconds))


def pace(step_seconds: float | None) -> float:
    """The seconds for which a film shows a step: its own, if the eye can follow that."""
    return float(np.clip(step_seconds or 0, 0.15, 0.5))


def gif(pictures: Sequence[Image.Image], seconds: float) -> bytes:
    """A looping GIF that shows each picture for `seconds`, and rests on the last."""
    buffer, durations = io.BytesIO(), [int(1000 * seconds)] * (len(pictures) - 1) + [1000]
    pictures[0].save(buffer, "GIF", save_all=True, append_images=pictures[1:], duration=durations, loop=0)
    return buffer.getvalue()


def _tiles(strip: Strip) -> np.ndarray:
    """uint8 [3,T,H,W,3]."""
    labels = np.asarray(strip.labels, int)
    slots = COLOURS[np.where(labels > 0, (labels - 1) % (len(COLOURS) - 1) + 1, 0)]
    return np.stack([_bytes(np.asarray(frames)) for frames in (strip.truth, strip.predicted, slots)])


def _bytes(frames: np.ndarray) -> np.ndarray:
    return frames if frames.dtype == np.uint8 else np.rint(255 * np.nan_to_num(frames).clip(0, 1)).astype(np.uint8)


def _grid(tiles: np.ndarray, zoom: int) -> np.ndarray:
    """[rows,columns,H,W,3] as one picture."""
    tiles = tiles.repeat(zoom, 2).repeat(zoom, 3)
    tiles = np.pad(tiles, [(0, 0), (0, 0), (0, GAP), (0, GAP), (0, 0)], constant_values=PAPER)
    return tiles.swapaxes(1, 2).reshape(tiles.shape[0] * tiles.shape[2], -1, 3)


def _captioned(grid: np.ndarray, columns: Sequence[str], rows: Sequence[str]) -> Image.Image:
    height, width = grid.shape[:2]
    picture = Image.fromarray(np.pad(grid, [(HEADER, 0), (MARGIN, 0), (0, 0)], constant_values=PAPER))
    draw = ImageDraw.Draw(picture)
    # Set left, because the font of Pillow before 10.1 cannot be centred.
    for index, text in enumerate(columns):
        draw.text((MARGIN + index * width // len(columns), 2), text, "black")
    for index, text in enumerate(rows):
        draw.text((2, HEADER + (2 * index + 1) * height // (2 * len(rows)) - 6), text, "black")
    return picture


def _caption(frame: int, seen: int) -> str:
    return "seen" if frame < seen else f"step {frame - seen + 1}"


def _zoom(strip: Strip) -> int:
    return max(1, round(TILE / strip.labels.shape[-1]))
