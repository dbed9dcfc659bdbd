"""A scene so simple that any sound model should learn it: the action moves a red square in front of a still one."""

from collections.abc import Iterator

import numpy as np

from oat_data import Episode

SIZE, _SIDE, _LENGTH = 32, 8, 20
_STILL_COLOURS = (40, 200, 60), (60, 90, 240), (230, 220, 50)


def episodes(count: int) -> Iterator[Episode]:
    """An action is the red square's move in pixels."""
    for index in range(count):
        random = np.random.default_rng(index)
        still, *path = random.integers(0, SIZE - _SIDE + 1, (2, 2))
        for move in random.integers(-2, 3, (_LENGTH // 4, 2)).repeat(4, 0)[1:]:
            path.append((path[-1] + move).clip(0, SIZE - _SIDE))
        masks = np.zeros((_LENGTH, SIZE, SIZE), np.uint8)
        for mask, moving in zip(masks, path, strict=True):
            for identity, (x, y) in (2, still), (1, moving):
                mask[y : y + _SIDE, x : x + _SIDE] = identity
        colours = np.array([(30, 30, 30), (230, 50, 40), random.choice(_STILL_COLOURS)], np.uint8)
        yield Episode(colours[masks], np.diff(path, axis=0).astype("float32"), masks, f"squares-{index:06d}")
