"""The contact sheet: a labelled row of frames for each camera, then for further episodes."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

COLUMNS = 6
SIDE = 160
_LABEL = 16
_GAP = 4


def thumbnail_size(height: int, width: int) -> tuple[int, int]:
    """At most `SIDE` pixels a side, in the same proportions."""
    scale = min(1.0, SIDE / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def contact_sheet(rows: Sequence[tuple[str, np.ndarray]]) -> Image.Image:
    """`rows` are a label and uint8 frames [T,H,W,3], of which a few are shown, evenly spaced."""
    zooms = [SIDE / max(frames.shape[1:3]) for _, frames in rows]
    heights = [max(1, round(frames.shape[1] * zoom)) for (_, frames), zoom in zip(rows, zooms, strict=True)]
    sheet = Image.new("RGB", (COLUMNS * (SIDE + _GAP) + _GAP, sum(heights) + len(rows) * (_LABEL + _GAP)), "white")
    top = 0
    for (label, frames), zoom, height in zip(rows, zooms, heights, strict=True):
        shown = np.unique(np.linspace(0, len(frames) - 1, COLUMNS).round().astype(int))
        ImageDraw.Draw(sheet).text((_GAP, top + 2), f"{label}: frames {', '.join(map(str, shown))}", "black")
        for column, index in enumerate(shown):
            size = (max(1, round(frames.shape[2] * zoom)), height)
            tile = Image.fromarray(frames[index]).resize(size, Image.Resampling.NEAREST)
            sheet.paste(tile, (_GAP + column * (SIDE + _GAP), top + _LABEL))
        top += _LABEL + height + _GAP
    return sheet
