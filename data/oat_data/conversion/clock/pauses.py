"""Where the robot rests, so that one long recording can be cut into episodes."""

import numpy as np

from oat_data.conversion.clock.timeline import Timeline
from oat_data.conversion.clock.tolerances import Tolerances


def paused(timeline: Timeline, steps: int, rate: int, tolerances: Tolerances) -> np.ndarray:
    """For each of the T-1 steps, whether it lies in a rest of at least `steps`.

    The joints decide. Without them the commands do, and one that is often exactly zero must be so then, since a
    constant velocity is no rest.
    """
    from scipy import ndimage

    length = len(timeline)
    signal = np.nan_to_num(timeline.commands[::rate] if timeline.joints is None else timeline.joints)[:length]
    result = np.zeros(length - 1, bool)
    if len(signal) <= steps:
        return result
    ranges = np.ptp(signal, axis=0)
    # A joint that is never used has only noise for a range, so no band is narrower than a typical joint's.
    band = tolerances.rest * np.maximum(ranges, np.quantile(ranges, 0.75, method="nearest"))
    window = {"size": steps + 1, "axis": 0, "origin": -((steps + 1) // 2)}
    low, high = ndimage.minimum_filter1d(signal, **window), ndimage.maximum_filter1d(signal, **window)
    still = high - low <= band
    if timeline.joints is None:
        still &= (np.abs(signal) <= band) | ((signal == 0).mean(0) <= tolerances.zero_share)
    result[: len(signal) - 1] = np.convolve(still.all(1)[:-steps], np.ones(steps)) > 0
    return result
