"""Ids and predicted paths, drawn on a camera frame."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageDraw

from oat_runtime.results import Future, Objects
from oat_runtime.spec import Geometry

PALETTE = np.array(
    [
        (235, 60, 60), (60, 190, 80), (70, 130, 255), (255, 200, 30), (200, 80, 230), (40, 210, 220),
        (255, 130, 30), (250, 150, 200), (170, 220, 60), (150, 110, 70), (150, 150, 255), (0, 140, 130),
    ],
    np.uint8,
)  # fmt: skip
MOST_PATHS = 32


def overlay(frame: np.ndarray, geometry: Geometry, objects: Objects, future: Future | None) -> np.ndarray:
    """A copy of an RGB `frame` with a disc (a ring, if hidden) and an id on each object, and its paths in `future`."""
    image = Image.fromarray(frame)
    pen = ImageDraw.Draw(image)
    radius = max(1, min(image.size) // 80)

    def pixels(points: np.ndarray) -> np.ndarray:
        inside = points if frame.shape[:2] == geometry.camera_size else geometry.to_model(points)
        return np.rint(inside).astype(int)

    for slot in np.flatnonzero(objects.ids >= 0):
        colour = tuple(PALETTE[objects.ids[slot] % len(PALETTE)].tolist())
        x, y = pixels(objects.centroids[slot]).tolist()
        if future is not None and future.ids[..., slot].flat[0] == objects.ids[slot]:
            paths = future.centroids[..., slot, :]
            for path in pixels(paths.reshape(-1, *paths.shape[-2:])[:MOST_PATHS]):
                pen.line([x, y, *path.ravel().tolist()], colour, width=max(1, radius // 2))
        box = (x - radius, y - radius, x + radius, y + radius)
        pen.ellipse(box, fill=colour if objects.visible[slot] else None, outline=colour)
        # White on a black shadow can be read on any scene.
        for offset, ink in ((1, "black"), (0, "white")):
            pen.text((x + radius + 2 + offset, y - radius - 6 + offset), str(objects.ids[slot]), fill=ink)
    return np.array(image)
