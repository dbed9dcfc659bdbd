"""Two scenes of a red square that the action moves, and another square."""

from collections.abc import Iterator

import numpy as np

from oat_data import Episode

SIZE, _SIDE, _LENGTH = 32, 8, 20
DELAY = 3
_OTHER_COLOURS = (40, 200, 60), (60, 90, 240), (230, 220, 50)
_LAST = SIZE - _SIDE


def episodes(count: int) -> Iterator[Episode]:
    """So simple that any sound model should learn it. An action is the red square's move, in front of a still one."""
    for index in range(count):
        random = np.random.default_rng(index)
        still, *path = random.integers(0, _LAST + 1, (2, 2))
        for move in random.integers(-2, 3, (_LENGTH // 4, 2)).repeat(4, 0)[1:]:
            path.append((path[-1] + move).clip(0, _LAST))
        yield _drawn(path, [still] * _LENGTH, np.diff(path, axis=0), random, f"squares-{index:06d}")


def delayed(count: int) -> Iterator[Episode]:
    """An action moves the red square `DELAY` steps later, and that pushes the other. So history and contact matter."""
    for index in range(count):
        random = np.random.default_rng(index)
        red, other = random.integers(4, _LAST - 3, (2, 2))
        while _overlap(red, other).all():
            red, other = random.integers(4, _LAST - 3, (2, 2))
        reds, others, moves = [red], [other], []
        for _ in range(_LENGTH - 1 + DELAY):
            wanted = np.sign(other - red) * random.integers(2) + random.integers(-2, 3, 2)
            moved = (red + wanted.clip(-2, 2)).clip(0, _LAST)
            depth = _overlap(moved, other)
            pushed = other + np.sign(other - red) * depth * (np.arange(2) == depth.argmin())
            if pushed.min() < 0 or pushed.max() > _LAST:
                moved, pushed = red, other
            moves.append(moved - red)
            red, other = moved, pushed
            reds.append(red)
            others.append(other)
        yield _drawn(reds[:_LENGTH], others[:_LENGTH], np.array(moves[DELAY:]), random, f"delayed-{index:06d}")


def _overlap(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """In pixels along x and y. The squares are apart if either is 0."""
    return np.maximum(_SIDE - np.abs(other - one), 0)


def _drawn(reds: list, others: list, actions: np.ndarray, random: np.random.Generator, name: str) -> Episode:
    masks = np.zeros((_LENGTH, SIZE, SIZE), np.uint8)
    for mask, red, other in zip(masks, reds, others, strict=True):
        for identity, (x, y) in (2, other), (1, red):
            mask[y : y + _SIDE, x : x + _SIDE] = identity
    colours = np.array([(30, 30, 30), (230, 50, 40), random.choice(_OTHER_COLOURS)], np.uint8)
    return Episode(colours[masks], actions.astype("float32"), masks, name)


SCENES = {"squares": episodes, "delayed": delayed}
