"""Looks for an offset between actions and frames: the picture should change most when the action is largest."""

from collections.abc import Sequence

import numpy as np

_REACH = 3  # offsets tried on each side
_FEWEST_STEPS = 20
_FLOOR, _MARGIN = 0.25, 0.15  # a policy that reacts to what it sees correlates a little with earlier motion too


def motion(frames: np.ndarray) -> np.ndarray:
    """How much uint8 frames [T,H,W,3] change from each to the next: [T-1]."""
    return np.abs(np.diff(frames.astype(np.int16), axis=0)).mean((1, 2, 3))


def likely_offset(episodes: Sequence[tuple[np.ndarray, np.ndarray]], assumed: int) -> int | None:
    """From each episode's motion [T-1] and actions [rows,A]: an offset that fits clearly better than `assumed`."""
    episodes = [(moved, actions) for moved, actions in episodes if np.isfinite(actions[:-1]).all()]
    scores, steps = _scores(episodes, range(assumed - _REACH, assumed + _REACH + 1))
    if steps < _FEWEST_STEPS:
        return None
    best = max(scores, key=scores.__getitem__)
    chance = np.sqrt(1.5 / steps)  # the spread of the correlation between the changes of two unrelated noises
    clear = scores[best] > max(_FLOOR, 3.5 * chance) and scores[best] - scores[assumed] > max(_MARGIN, 2 * chance)
    # A picture that starts to move with the action, and moves most a little later, shows only the robot's inertia.
    inertia = best < assumed and scores[assumed] > max(2 * chance, scores[best] / 3)
    return best if clear and not inertia else None


def _scores(episodes: Sequence[tuple[np.ndarray, np.ndarray]], offsets: range) -> tuple[dict[int, float], int]:
    """For each offset the correlation of motion with the action's size, or with its change's if that peaks higher.

    The first suits velocities and displacements, the second absolute targets. All offsets are scored on the same steps.
    """
    totals, count = np.zeros((len(offsets), 2)), 0
    for moved, actions in episodes:
        steps = np.arange(max(0, 1 - offsets[0]), min(len(moved), len(actions) - 1 - offsets[-1]))
        if len(steps) < 3:
            continue
        scaled = actions / np.maximum(actions[:-1].std(0), 1e-6 + 0.05 * np.median(actions[:-1].std(0)))
        scaled = scaled[:, actions[:-1].std(0) > 0]
        sizes = np.linalg.norm([scaled, np.diff(scaled, axis=0, prepend=scaled[:1])], axis=-1)
        for row, offset in enumerate(offsets):
            totals[row] += _standard(sizes[:, steps + offset]) @ _standard(moved[steps])
        count += len(steps)
    better = totals[:, totals.max(0).argmax()]
    return dict(zip(offsets, (better / max(count, 1)).tolist(), strict=True)), count


def _standard(values: np.ndarray) -> np.ndarray:
    """The changes of the square roots, with zero mean and unit spread.

    The root keeps a few large jumps from deciding. Without the changes, smooth motion fits all near offsets alike.
    """
    roots = np.sqrt(values)
    changes = np.diff(roots, prepend=roots[..., :1])
    centred = changes - changes.mean(-1, keepdims=True)
    return centred / np.maximum(centred.std(-1, keepdims=True), 1e-6)
