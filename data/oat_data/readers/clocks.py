"""Finds the clocks among a file's columns or arrays, and gives each stream the stamps of its own."""

import dataclasses
import functools
from collections.abc import Callable, Mapping

import numpy as np

from oat_data.readers import names, times
from oat_data.source import Stamps, Streams

Place = Callable[[int], str]

_STAMP = {"timestamp", "timestamps", "stamp", "stamps", "datetime"}
_TIME = _STAMP | {"time", "times", "elapsed", "clock", "uptime", "runtime", "walltime", "simtime", "utc", "unix"}
_SHORT = {"t", "ts", "epoch", *times.UNITS}  # as part of a longer name, these are likelier a speed's unit
_COUNTER = {word + s for word in ("frame", "step", "timestep", "row", "sample", "seq", "index") for s in ("", "s")}
_COUNTER |= {"idx", "id", "frameid", "frameidx", "frameindex", "stepid", "stepidx"}
_UNORDERED = {"date", "year", "month", "day", "weekday", "dt", "duration", "timedelta", "interval", "fps"}
_FILLER = {"no", "nr", "num", "number", "header", "field", "in", "delta"}
_DOUBTFUL = {"s", "ms", "us", "ns", "count", "counter", "tick", "ticks", "iter", "iteration", "cycle", "sequence", "n"}
_KINDS = (
    {"image", "images", "img", "frame", "frames", "camera", "cameras", "cam", "rgb", "video", "pixels"},
    {"action", "actions", "command", "commands", "cmd", "control"},
    {"joint", "joints", "qpos", "state", "states", "robot"},
)


@dataclasses.dataclass(frozen=True)
class Clock:
    """`about` are the words of its name that say which stream it belongs to. `stamps` is shared by all of those."""

    about: frozenset[str]
    stamps: Callable[[], Stamps]


def is_named(key: str) -> bool:
    """Whether the name alone says that it holds a time, a date or a counter."""
    words = set(names.words(key.rpartition("/")[2]))
    plain = words <= _TIME | _SHORT | _COUNTER | _UNORDERED | _FILLER and bool(words - _DOUBTFUL - _FILLER)
    nameless = not words or "unnamed" in words  # the index of a pandas table
    stamped = bool(_STAMP & set(names.words(key)))
    return stamped or (not names.is_action(key) and (plain or nameless or names.is_episode(key)))


def is_about_time(key: str) -> bool:
    return bool((_TIME | {"t", "ts", "date"}) & set(names.words(key)))


def may_be(key: str) -> bool:
    """Whether the name makes its values worth a look."""
    return is_named(key) or is_about_time(key) or bool((_SHORT | _COUNTER | _DOUBTFUL) & set(names.words(key)))


def ticks(values: np.ndarray) -> bool:
    """Whether most steps are alike, and upwards."""
    step = times.usual_step(values)
    return len(values) > 2 and bool(np.mean(np.abs(np.diff(values) - step) < 0.25 * step) > 0.7)


def find(
    columns: Mapping[str, np.ndarray], file: str = "", place: Place = "row {}".format
) -> tuple[list[str], list[Clock]]:
    """The keys that hold times or counters, and the clocks that can be read from them.

    Args:
        columns: those of numbers, dates or text [N] that may be clocks.
        file: what a message calls their file.
        place: what it calls a row.
    """

    def where(row: int) -> str:
        return f"{place(row)} of {file}" if file else place(row)

    keys, found = [], []
    for reading in filter(_is_clock, times.readings(columns)):
        keys += reading.keys
        words, steps = set(names.words(reading.keys[0])), np.diff(reading.known)
        coarse = 3 * np.count_nonzero(steps) <= 2 * len(steps)  # such as whole seconds, which hide every gap
        unordered = names.is_episode(reading.keys[0]) or (words & (_UNORDERED | {"delta"}) and not reading.dated)
        if unordered or (coarse and np.all(steps >= 0)):
            continue
        name = " and ".join(map(repr, reading.keys))
        seconds = bool(reading.unit) and not coarse
        clock = (reading.clock or f"rows of {file}") if seconds else None
        stamps = Stamps(_complete(reading.values) * (reading.unit or 1), clock, seconds, name, where)
        about = frozenset(words - _TIME - _SHORT - _FILLER - _COUNTER | words & _KINDS[0])
        found.append(Clock(about, functools.partial(given, stamps)))
    return keys, found


def attach(streams: Streams, lengths: Mapping[str, int], clocks: list[Clock]) -> None:
    """Gives each stream of `lengths` the clock that has as many rows and whose name is nearest to its own."""
    for key, length in lengths.items():
        own = set(names.words(key)) | (_KINDS[0] if key in streams.cameras else set())
        akin = own.union(*(kind for kind in _KINDS if kind & own))
        merits = {
            (clock.stamps().seconds, len(clock.about & own), len(clock.about & akin), -len(clock.about), -order): clock
            for order, clock in enumerate(clocks)
            if len(clock.stamps().times) == length
        }
        if merits:
            streams.stamps[key] = merits[max(merits)].stamps


def given(stamps: Stamps) -> Stamps:
    """With `functools.partial`, stamps that are read already."""
    return stamps


def _is_clock(reading: times.Reading) -> bool:
    """A name such as `sim_time` or `loop_count` needs values that tick."""
    key, known = reading.keys[0], reading.known
    words, steps = set(names.words(key)), np.diff(known)
    if is_named(key) or "date" in words or len(reading.keys) > 1:
        return True
    if reading.dated:
        return reading.clock != times.UNIX or is_about_time(key) or bool(np.all(steps >= 0) or np.all(steps <= 0))
    if _TIME & words:  # in whatever order the rows lie
        return (len(steps) > 1 and bool(np.all(steps > 0))) or ticks(np.sort(known))
    counts = (_COUNTER | _DOUBTFUL) & words and not np.any(known % 1)
    return bool(counts or words & {"t", "ts"} or words <= _SHORT) and not names.is_action(key) and ticks(known)


def _complete(values: np.ndarray) -> np.ndarray:
    """The last row may be empty, since no action need follow the last frame."""
    return values if np.isfinite(values[-1]) else np.append(values[:-1], values[-2] + times.usual_step(values[:-1]))
