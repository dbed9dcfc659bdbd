"""The contact sheet: the chosen cameras with axes for `--crop`, then a row of frames for each camera and episode."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from oat_data.inspection.glimpses import COLUMNS, SIDE, Glimpse

_TILE = 160
_LABEL = 16
_GAP = 4
_AXIS = 32
_WIDTH = max(COLUMNS * (_TILE + _GAP) + _GAP, 2 * (SIDE + 2 * _AXIS))
_TICKS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
_MOST_TICKS = 13


def contact_sheet(rows: Sequence[Glimpse], chosen: Sequence[str]) -> Image.Image:
    firsts = {row.camera: row for row in reversed(rows)}
    bands = [*(_ruled(firsts[camera]) for camera in chosen if camera in firsts), *map(_row, rows)]
    sheet, top = Image.new("RGB", (_WIDTH, sum(band.height for band in bands)), "white"), 0
    for band in bands:
        sheet.paste(band, (0, top))
        top += band.height
    return sheet


def _ruled(row: Glimpse) -> Image.Image:
    """The first frame and a middle one, so that a crop can be chosen to hold the whole motion."""
    frames = list(row.frames.values())
    tiles = [_tile(frame, SIDE) for frame in (frames[0], frames[len(frames) // 2])]
    band = Image.new("RGB", (_WIDTH, tiles[0].height + 3 * _LABEL), "white")
    draw, (height, width), top = ImageDraw.Draw(band), row.size, 2 * _LABEL + _GAP
    draw.text(
        (_GAP, 2), f"{row.camera}, {height}x{width}: axes in camera pixels, for --crop TOP,LEFT,HEIGHT,WIDTH", "black"
    )
    zoom = SIDE / max(row.size)
    step = next(tick for tick in _TICKS if max(row.size) <= tick * _MOST_TICKS)
    for column, tile in enumerate(tiles):
        left = _AXIS + column * (SIDE + 2 * _AXIS)
        band.paste(tile, (left, top))
        for x in range(0, width + 1, step):
            draw.line([(left + x * zoom, top - _GAP), (left + x * zoom, top - 1)], "black")
            draw.text((left + x * zoom, top - _GAP - 1), str(x), "black", anchor="mb")
        for y in range(0, height + 1, step):
            draw.line([(left - _GAP, top + y * zoom), (left - 1, top + y * zoom)], "black")
            draw.text((left - _GAP - 2, top + y * zoom), str(y), "black", anchor="rm")
    return band


def _row(row: Glimpse) -> Image.Image:
    tiles = [_tile(frame, _TILE) for frame in row.frames.values()]
    band = Image.new("RGB", (_WIDTH, _LABEL + tiles[0].height + _GAP), "white")
    ImageDraw.Draw(band).text(
        (_GAP, 2), f"{row.camera}, {row.episode}: frames {', '.join(map(str, row.frames))}", "black"
    )
    for column, tile in enumerate(tiles):
        band.paste(tile, (_GAP + column * (_TILE + _GAP), _LABEL))
    return band


def _tile(frame: np.ndarray, side: int) -> Image.Image:
    zoom = side / max(frame.shape[:2])
    height, width = (max(1, round(length * zoom)) for length in frame.shape[:2])
    return Image.fromarray(frame).resize(
        (width, height), Image.Resampling.NEAREST if zoom > 1 else Image.Resampling.BOX
    )
