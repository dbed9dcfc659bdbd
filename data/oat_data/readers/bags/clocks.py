"""Puts the topics of a bag on one clock: that of their headers, for which times of arrival stand in where needed."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from oat_data.readers.bags.contents import Track
from oat_runtime.ros import values

# A message's age is the seconds from its stamp to its arrival. Between these it is a delay. From there to
# `values.OTHER_CLOCK` it could also be a clock's error, and the two call for different times.
_YOUNGEST, _OLDEST = -0.25, 1.0


class Timing(NamedTuple):
    """A topic's times, one for each message, and what speaks against them."""

    times: np.ndarray
    warning: str = ""
    fault: str = ""


def settle(tracks: Mapping[str, Track]) -> dict[str, Timing]:
    stamped = [track for track in tracks.values() if _is_stamped(track) and all(track.stamps)]
    # Joints are the quickest to arrive. A trajectory's stamp is when it begins, not when it was sent.
    rivals = [track for track in stamped if track.channel.type != values.TRAJECTORY]
    reference = max(rivals, key=lambda one: (one.channel.type == values.JOINT_STATE, len(one.stamps)), default=None)
    return {topic: _timing(track, _arrivals(track, reference)) for topic, track in tracks.items()}


def _arrivals(track: Track, reference: Track | None) -> np.ndarray:
    """On the clock of the reference's stamps, which in simulation or on another host is not the recorder's."""
    arrivals = np.array(track.arrivals)
    if reference is None:
        return arrivals
    ages = np.subtract(reference.arrivals, reference.stamps)
    if 0 <= np.median(ages) < _OLDEST:
        return arrivals
    order = np.argsort(reference.arrivals)
    return arrivals - np.interp(arrivals, np.asarray(reference.arrivals)[order], ages[order])


def _timing(track: Track, arrivals: np.ndarray) -> Timing:
    if not _is_stamped(track):
        return Timing(arrivals)
    stamps = np.array(track.stamps)
    age = float(np.median((arrivals - stamps)[stamps != 0]))
    apart = f"the stamps of {track.channel.topic} are {abs(age):.3g} s {'behind' if age > 0 else 'ahead of'} the bag's"
    if abs(age) > values.OTHER_CLOCK:
        return Timing(arrivals, warning=f"{apart} clock, so its times of arrival are used, which include its delay")
    scheduled = track.channel.type == values.TRAJECTORY and age < 0
    times = np.where(stamps != 0, stamps, arrivals if scheduled else arrivals - age)
    if scheduled or _YOUNGEST < age < _OLDEST:
        return Timing(times)
    return Timing(times, fault=f"{apart} clock, which may be a delay or a wrong clock; synchronise the hosts' clocks")


def _is_stamped(track: Track) -> bool:
    """A stamp of 0 is none, and nor is one that a publisher set once and for all."""
    given = np.array(track.stamps)[np.flatnonzero(track.stamps)]
    return len(given) == 1 or bool(np.any(given != given[:1]))
