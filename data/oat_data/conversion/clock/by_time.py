"""Joins a stream to the first camera's frames by their stamps. Each function also says where it cannot."""

from collections.abc import Sequence

import numpy as np

from oat_data.conversion.clock.beat import Beat
from oat_data.conversion.clock.tolerances import Tolerances
from oat_data.source import Stamps
from oat_runtime.errors import OatError

Lacks = dict[int, str]
"""The frames for which a stream has no sample, each with the cause."""


class Overhang(str):
    """The cause of a lack at an end of the episode, where streams seldom start or stop together."""


def applies(lead: Stamps | None, other: Stamps | None, tolerances: Tolerances) -> bool:
    """Whether the two are on one clock, which is fine enough, and are not simply columns of one table."""
    if not (lead and other and lead.clock and lead.clock == other.clock) or np.array_equal(lead.times, other.times):
        return False
    steps = (np.diff(stamps.times) for stamps in (lead, other))
    return not any(len(its) and np.mean(its == 0) > tolerances.coarse_times for its in steps)


def nearest(lead: Beat, other: Beat, tolerances: Tolerances) -> tuple[np.ndarray, Lacks]:
    """For each frame, the index in `other` of the sample of its moment."""
    moments = lead.times + (_phase(lead, other, tolerances) if _same_rate(lead.period, other, tolerances) else 0)
    chosen = _nearest(moments, other.times)
    reach = max(lead.period, other.period if other.steady else 0) / 2
    far = np.abs(other.times[chosen] - moments) > reach * (1 + tolerances.same_rate)
    return chosen, _lacks(moments, far, other, tolerances)


def measured(lead: Beat, other: Beat, values: np.ndarray, tolerances: Tolerances) -> tuple[np.ndarray, Lacks]:
    """The joints [T,J] of each frame's moment. Those that are measured less often than that are interpolated."""
    chosen, lacks = nearest(lead, other, tolerances)
    values = values[other.samples]
    if other.period > lead.period * (1 + tolerances.slip):
        return np.stack([np.interp(lead.times, other.times, column) for column in values.T], 1), lacks
    return values[chosen], lacks


def in_force(
    lead: Beat, other: Beat, values: np.ndarray, rules: Sequence[str], rate: int, tolerances: Tolerances
) -> tuple[np.ndarray, Lacks]:
    """The commands [T*rate,A] in force at `rate` even moments from each frame on.

    Where the rule is "sum" or "mean", those that were sent between two moments count too, and each counts once.
    """
    period = lead.period / rate
    moments = (lead.times[:, None] + np.arange(rate) * period).ravel() if rate > 1 else lead.times
    if _same_rate(period, other, tolerances):
        # One loop takes a frame and sends a command, and the two belong together whichever was stamped first.
        moments = moments + _phase(lead, other, tolerances) + other.period / 2
    else:
        # Stamps tell nothing finer than the camera's own jitter, or than their rounding.
        moments = moments + min(max(lead.jitter, 1e-3 * period), min(period, other.period) / 2)
    chosen = np.searchsorted(other.times, moments, "right") - 1
    stale = chosen < 0
    if other.steady:
        stale |= moments - other.times[chosen] > max(period, other.period)
    lacks = _lacks(moments, stale, other, tolerances)

    values, chosen = values[other.samples], chosen.clip(0)
    stops = np.maximum(np.append(chosen[1:], 0), chosen + 1)
    sums = np.pad(np.cumsum(values, 0, np.float64), ((1, 0), (0, 0)))
    sent, own = (stops - chosen)[:, None], values[chosen]
    later = sums[stops] - sums[chosen + 1]
    shared = own / np.bincount(chosen)[chosen, None]  # a displacement that lasts several moments
    rule = np.array(rules)
    rows = np.select([rule == "sum", rule == "mean"], [shared + later, (own + later) / sent], own)
    return rows, {moment // rate: cause for moment, cause in lacks.items()}


def _same_rate(period: float, other: Beat, tolerances: Tolerances) -> bool:
    return other.steady and abs(other.period / period - 1) <= tolerances.same_rate


def _nearest(moments: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.searchsorted((times[:-1] + times[1:]) / 2, moments)


def _phase(lead: Beat, other: Beat, tolerances: Tolerances) -> float:
    """How long after a frame a stream of the same rate usually has its sample. It is 0 if the two drift apart.

    Choosing samples around this keeps jitter from giving one frame the earlier of two and the next the later.
    """
    offsets = other.times[_nearest(lead.times, other.times)] - lead.times
    turns = np.exp(2j * np.pi * offsets[np.abs(offsets) < other.period] / other.period)
    if not len(turns) or abs(turns.mean()) < tolerances.locked:
        return 0.0
    share = float(np.angle(turns.mean()) / (2 * np.pi))
    return (share - (share > tolerances.reply)) * other.period


def _lacks(moments: np.ndarray, far: np.ndarray, other: Beat, tolerances: Tolerances) -> Lacks:
    """Those of the moments `far` from their sample that lie in a gap of the stream, or beyond its ends."""
    name, times = other.stamps.name, other.times
    gaps = other.breaks(tolerances)
    lacks: Lacks = {}
    for moment in np.flatnonzero(far).tolist():
        step = int(np.searchsorted(times, moments[moment], "right")) - 1
        if step < 0:
            lacks[moment] = Overhang(f"{name} starts {times[0] - moments[0]:.3g} s after the camera")
        elif step == len(times) - 1 and moments[moment] - times[-1] > tolerances.max_gap:
            lacks[moment] = Overhang(f"{name} ends {moments[-1] - times[-1]:.3g} s before the camera")
        elif step in gaps:
            lacks[moment] = gaps[step]
    if len(lacks) == len(moments):
        raise OatError(
            f"{name} runs from {times[0]:.3f} to {times[-1]:.3f} s and the camera from {moments[0]:.3f} to "
            f"{moments[-1]:.3f} s, so they do not overlap or have different clocks; if they have a sample for each "
            "frame, --ignore-stamps pairs them by counting"
        )
    return lacks
