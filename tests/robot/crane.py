"""A tiny world: a crane of two colours carries a box of two colours, one of which is the crane's own."""

import numpy as np

from oat_data import Episode

SIZE, SIDE, LENGTH = 40, 6, 20
FLOOR, RED, WHITE, YELLOW = (70, 80, 70), (200, 40, 40), (230, 230, 230), (230, 210, 40)


def draw(hand, box, idle):
    frame = np.full((SIZE, SIZE, 3), FLOOR, np.uint8)
    (x, y), (left, top) = hand, box
    frame[:y, x : x + SIDE], frame[y - 2 : y, x : x + SIDE] = RED, WHITE
    frame[top : top + SIDE, left : left + SIDE], frame[top : top + 2, left : left + SIDE] = RED, YELLOW
    if idle:
        frame[-5:, :5] = WHITE
    return frame


def episode(seed):
    """A second arm rests in the corner for the first steps, and then leaves. Its joint is the last."""
    random = np.random.default_rng(seed)
    start, pick, place = (random.integers(6, 33), 3), *(random.integers((low, 16), (low + 11, 33)) for low in (6, 23))
    pick, place = (pick, place) if seed % 2 else (place, pick)
    corners = np.array([start, start, pick, pick, place, place, (place[0], 3)])
    steps = np.arange(LENGTH)
    hands = np.stack([np.interp(steps, [0, 1, 7, 8, 13, 14, 19], axis) for axis in corners.T], 1).round().astype(int)
    boxes = hands[np.clip(steps, 8, 13)]
    joints = np.column_stack([hands, (steps >= 8) & (steps <= 13), steps < 6]).astype("float32")
    frames = np.stack([draw(hand, box, t < 6) for t, hand, box in zip(steps, hands, boxes, strict=True)])
    return Episode(frames, joints[1:], name=str(seed), joints=joints)
