"""A tiny world, in which the action moves a red square past a still blue one, and small models of it."""

import numpy as np

import oat_tf
from oat_runtime.spec import ActionStatistics, Geometry, Spec

SIZE, SIDE = (24, 24), 5
SPEC = Spec(
    Geometry.unchanged(SIZE),
    ActionStatistics((0.0, 0.0), (1.4, 1.4), (-2.0, -2.0), (2.0, 2.0), (2.0, 2.0), (4.0, 4.0), ((), ())),
    ("last", "last"),
)


def windows(count, length, seed):
    """Frames [count,length,H,W,3], actions [count,length-1,2] in pixels, and masks in which the red square is 1."""
    random = np.random.default_rng(seed)
    corners = random.integers(0, SIZE[0] - SIDE + 1, (count, 1, 2)).repeat(length, 1)
    for t in range(1, length):
        corners[:, t] = (corners[:, t - 1] + random.integers(-2, 3, (count, 2))).clip(0, SIZE[0] - SIDE)
    masks = np.zeros((count, length, *SIZE), int)
    for window, path in zip(masks, corners, strict=True):
        x, y = random.integers(0, SIZE[0] - SIDE + 1, 2)
        window[:, y : y + SIDE, x : x + SIDE] = 2
        for mask, (x, y) in zip(window, path, strict=True):
            mask[y : y + SIDE, x : x + SIDE] = 1
    colours = np.array([[200, 200, 200], [220, 30, 30], [30, 30, 220]], np.uint8)
    return colours[masks], np.diff(corners, axis=1).astype("float32"), masks


def stirred(preset="debug", **settings):
    """A model with noise on its weights. A new one predicts no change, which would pass most tests for nothing."""
    model, random = oat_tf.OAT.from_preset(preset, SPEC, **settings), np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign_add(random.normal(0, 0.05, weight.shape).astype("float32"))
    return model


def detections(model, *objects):
    """[1,K,F] with a detection at each x, y, and empty ones after them."""
    rows = np.zeros((1, model.settings.slots, 1 + model.settings.latent), "float32")
    rows[0, : 1 + len(objects), 0] = 1
    for row, (x, y, tint) in zip(rows[0, 1:], objects, strict=False):
        row[1:3], row[11:14] = (x, y), tint
    return rows
