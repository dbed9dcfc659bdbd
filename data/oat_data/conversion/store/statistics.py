"""The statistics of actions or joints in one pass, with no more than an episode in memory."""

from collections.abc import Iterable

import numpy as np

from oat_runtime.spec import Statistics

_MOST_LEVELS = 3


def signal_statistics(episodes: Iterable[np.ndarray], width: int) -> Statistics:
    """Of the rows [N,width] of each episode. Changes are taken within an episode, never across two."""
    count = changes = 0
    mean, squares, change_squares, change_limit = np.zeros((4, width))
    low, high = np.full(width, np.inf), np.full(width, -np.inf)
    values = [np.empty(0)] * width
    for stored in episodes:
        rows = stored.astype(np.float64)
        # Merging deviations, not raw squares, keeps the spread of a large and nearly constant dimension exact.
        shift, total = rows.mean(0) - mean, count + len(rows)
        squares += len(rows) * (rows.var(0) + shift**2 * count / total)
        mean += shift * len(rows) / total
        count = total
        low, high = np.minimum(low, rows.min(0)), np.maximum(high, rows.max(0))
        change = np.diff(rows, axis=0)
        changes += len(change)
        change_squares += (change**2).sum(0)
        change_limit = np.maximum(change_limit, np.abs(change).max(0, initial=0))
        values = [
            seen if len(seen) > _MOST_LEVELS else np.union1d(seen, column)
            for seen, column in zip(values, rows.T, strict=True)
        ]
    return Statistics(
        mean=tuple(mean.tolist()),
        std=tuple(np.sqrt(squares / count).tolist()),
        low=tuple(low.tolist()),
        high=tuple(high.tolist()),
        change_std=tuple(np.sqrt(change_squares / max(changes, 1)).tolist()),
        change_limit=tuple(change_limit.tolist()),
        levels=tuple(tuple(seen.tolist()) if 2 <= len(seen) <= _MOST_LEVELS else () for seen in values),
    )
