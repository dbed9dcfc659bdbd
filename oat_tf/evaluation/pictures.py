"""Truth, prediction and slots as a picture and as a film."""

import colorsys
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from oat_tf.evaluation.rollout import Rollout

ROWS = ("truth", "prediction", "slots")
GAP = 2
PAPER = 235
MARGIN, HEADER = 64, 16  # room for the captions
TILE = 128  # small frames are enlarged to about this width
# Steps of the golden ratio keep the hues of near labels far apart, for any number of labels.
COLOURS = np.array(
    [(0.12, 0.12, 0.14)] + [colorsys.hsv_to_rgb(i * 0.618 % 1, 0.85 - 0.2 * (i // 5 % 3), 1) for i in range(60)]
)


def filmstrip(truth: np.ndarray, predicted: np.ndarray, labels: np.ndarray, zoom: int = 2) -> np.ndarray:
    """One uint8 [h,w,3] picture, with time running to the right and a row each for truth, prediction and slots.

    Args:
        truth: [T,H,W,3], uint8 or float in 0..1.
        predicted: the same.
        labels: [T,H,W] integers, 0 for the background.
        zoom: how many times to enlarge each frame.
    """
    return _grid(_tiles(truth, predicted, labels), zoom)


def sheet(rollouts: Sequence[Rollout], columns: int = 8) -> Image.Image:
    """A captioned filmstrip for each rollout: the last seen frame, then imagined steps up to the last."""
    strips = []
    for rollout in rollouts:
        tiles, zoom = _tiles(rollout.window.frames, rollout.frames, rollout.labels), _zoom(rollout)
        steps = np.unique(np.linspace(rollout.seen - 1, tiles.shape[1] - 1, columns).round().astype(int))
        captions = [_caption(step, rollout.seen) for step in steps]
        strips.append(np.asarray(_captioned(_grid(tiles[:, steps], zoom), captions, ROWS)))
    return Image.fromarray(np.concatenate(strips))


def film(rollouts: Sequence[Rollout], step_seconds: float | None = None) -> bytes:
    """A looping GIF, with a row for each rollout and a column each for truth, prediction and slots.

    A rollout that is shorter than the others holds its last frame.
    """
    rows = [_tiles(rollout.window.frames, rollout.frames, rollout.labels) for rollout in rollouts]
    steps = np.arange(max(row.shape[1] for row in rows))
    tiles = np.stack([row.take(steps, axis=1, mode="clip") for row in rows])
    first, *rest = pictures = [
        _captioned(_grid(tiles[:, :, t], _zoom(rollouts[0])), ROWS, [_caption(t, rollouts[0].seen)] * len(rollouts))
        for t in range(tiles.shape[2])
    ]
    milliseconds = int(np.clip(1000 * (step_seconds or 0), 150, 500))
    buffer = io.BytesIO()
    first.save(
        buffer, "GIF", save_all=True, append_images=rest, duration=[milliseconds] * (len(pictures) - 1) + [1000], loop=0
    )
    return buffer.getvalue()


def _tiles(truth: np.ndarray, predicted: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """uint8 [3,T,H,W,3]."""
    labels = np.asarray(labels, int)
    slots = COLOURS[np.where(labels > 0, (labels - 1) % (len(COLOURS) - 1) + 1, 0)]
    return np.stack([_bytes(np.asarray(frames)) for frames in (truth, predicted, slots)])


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
    for index, text in enumerate(columns):
        draw.text((MARGIN + (index + 0.5) * width / len(columns), HEADER / 2), text, "black", anchor="mm")
    for index, text in enumerate(rows):
        draw.text((MARGIN / 2, HEADER + (index + 0.5) * height / len(rows)), text, "black", anchor="mm")
    return picture


def _caption(frame: int, seen: int) -> str:
    return "seen" if frame < seen else f"step {frame - seen + 1}"


def _zoom(rollout: Rollout) -> int:
    return max(1, round(TILE / rollout.observed.shape[-1]))
