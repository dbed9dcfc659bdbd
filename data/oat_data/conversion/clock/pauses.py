"""Where the robot rests, so that one long recording can be cut into episodes."""

import itertools
import math

import numpy as np

from oat_data.conversion.clock.timeline import Timeline
from oat_data.conversion.clock.tolerances import Tolerances
from oat_runtime.errors import OatError


def takes(timeline: Timeline, pause: float, period: float, rate: int, tolerances: Tolerances) -> list[list[range]]:
    """The unbroken stretches of each take, which is what lies between two rests or gaps of `pause` seconds.

    Args:
        period: seconds from one frame to the next.
        rate: commands to a frame.
    """
    resting = _resting(timeline, max(math.ceil(round(pause / period, 6)), 1), rate, tolerances)
    if resting.size and resting.all():
        raise OatError(f"the robot rests throughout, so --cut-pauses {pause:g} leaves nothing")
    times = np.arange(len(timeline)) * period if timeline.times is None else timeline.times
    found: list[list[range]] = []
    for stretch in timeline.stretches():
        runs = (list(steps) for rests, steps in itertools.groupby(stretch[:-1], resting.__getitem__) if not rests)
        for steps in runs:
            end = found[-1][-1][-1] if found else 0
            if not found or resting[end : steps[0]].any() or times[steps[0]] - times[end] >= pause:
                found.append([])
            found[-1].append(range(steps[0], steps[-1] + 2))
    return found


def _resting(timeline: Timeline, steps: int, rate: int, tolerances: Tolerances) -> np.ndarray:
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
