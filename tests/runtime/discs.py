"""Frames of coloured discs, and the stored bundles of the toy models that find them. Needs no TensorFlow."""

from pathlib import Path

import numpy as np

BUNDLE = Path(__file__).parent / "bundle_v1"
ROBOT_BUNDLE = BUNDLE.with_name("bundle_v2")
SIZE, RADIUS, MEMORY = 32, 2.0, 3
COLOURS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1), "cyan": (0, 1, 1)}
GRID = np.stack(np.meshgrid(np.arange(SIZE), np.arange(SIZE)), -1).astype(np.float32)


def draw(**discs):
    """A frame of the model's size with discs at x, y, by colour."""
    frame = np.zeros((SIZE, SIZE, 3), np.uint8)
    for colour, centre in discs.items():
        frame[np.linalg.norm(GRID - centre, axis=-1) <= RADIUS] = 255 * np.array(COLOURS[colour])
    return frame


def on_camera(frame):
    return np.pad(frame.repeat(2, 0).repeat(2, 1), ((0, 0), (16, 16), (0, 0)), constant_values=200)


def camera_pixel(point):
    """Where `on_camera` puts a point x, y of the model's frame."""
    return 2 * np.array(point) + (16.5, 0.5)


def slot_at(objects, point):
    """The slot of the one tracked object at a point of the model's frame."""
    (slot,) = np.flatnonzero((np.abs(objects.centroids - camera_pixel(point)).max(-1) < 1) & (objects.ids >= 0))
    return slot
