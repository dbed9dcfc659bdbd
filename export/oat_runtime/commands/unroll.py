"""`oat-runtime unroll`: see the start of an episode, imagine the rest from its actions, and draw both."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from oat_runtime.drawing import PALETTE
from oat_runtime.episodes import read_episode, stream
from oat_runtime.errors import OatError
from oat_runtime.world import WorldModel

ROWS = ("truth", "imagined", "slots")
MOST_COLUMNS, CELL, MARGIN = 8, 128, 14


def unroll(world: WorldModel, episode: Path, out: Path, seen: int = 4, horizon: int = 15) -> dict[str, Any]:
    """Write future.npz, future.png and future.gif into `out`. A short episode cuts the horizon."""
    if min(seen, horizon) < 1:
        raise OatError(f"--seen and --horizon must be at least 1, not {seen} and {horizon}")
    frames, actions = read_episode(world.spec, episode)
    if len(frames) <= seen:
        raise OatError(f"{episode} has {len(frames)} frames, which leaves none after {seen} seen; lower --seen")
    if (out / "future.npz").resolve() == episode.resolve():
        raise OatError(f"the result would overwrite {episode}; choose another --out")
    stream(world, frames[:seen], actions)
    future = world.imagine(actions[seen - 1 :][:horizon])
    picture, truth = world.decode(future), frames[seen:][:horizon]

    out.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(out / "future.npz", **vars(future), **vars(picture))
    colours = np.where(picture.labels[..., None] > 0, PALETTE[(picture.labels - 1) % len(PALETTE)], 32)
    cells = np.stack([truth, picture.frames, colours.astype(np.uint8)], 1)
    steps = np.unique(np.linspace(0, len(truth) - 1, MOST_COLUMNS).round().astype(int))
    captions = [[f"{row} +{step + 1}" for row in ROWS] for step in range(len(truth))]
    _sheet(cells[steps].swapaxes(0, 1), np.array(captions)[steps].T).save(out / "future.png")
    first, *rest = [_sheet(step[None], np.array([names])) for step, names in zip(cells, captions)]
    first.save(out / "future.gif", save_all=True, append_images=rest, duration=200, loop=0)
    return {
        "seen": seen,
        "imagined": len(truth),
        "objects": int((future.ids[0] >= 0).sum()),
        "pixel_error": _mean_squared(picture.frames, truth),
        "pixel_error_of_repeating_the_last_frame": _mean_squared(frames[seen - 1], truth),
        "picture": str(out / "future.png"),
    }


def _mean_squared(frames: np.ndarray, truth: np.ndarray) -> float:
    return float(np.mean((frames / 255 - truth / 255) ** 2))


def _sheet(cells: np.ndarray, captions: np.ndarray) -> Image.Image:
    """A grid of `cells` [rows,columns,H,W,3], enlarged, each under its caption."""
    zoom = max(1, -(-CELL // cells.shape[3]))
    cells = cells.repeat(zoom, 2).repeat(zoom, 3)
    height, width = cells.shape[2] + MARGIN, cells.shape[3] + 2
    sheet = Image.new("RGB", (cells.shape[1] * width, cells.shape[0] * height), "gainsboro")
    pen = ImageDraw.Draw(sheet)
    for (row, column), caption in np.ndenumerate(captions):
        sheet.paste(Image.fromarray(cells[row, column]), (column * width + 1, row * height + MARGIN))
        pen.text((column * width + 2, row * height + 1), str(caption), fill="black")
    return sheet
