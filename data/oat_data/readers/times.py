"""Times as recorders write them, to seconds."""

import dataclasses
import datetime
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from oat_data.readers import names

UNIX, CALENDAR = "unix", "calendar"  # the clocks that separate files can share; the second has no time zone
UNITS = {
    **dict.fromkeys(("hour", "hours"), 3600.0),
    **dict.fromkeys(("minute", "minutes"), 60.0),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "msecs", "millis", "millisec", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "µs", "μs", "usec", "usecs", "micros", "microsec", "microsecond", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nsec", "nsecs", "nanos", "nanosec", "nanosecs", "nanosecond", "nanoseconds"), 1e-9),
}
_UNIX_SECONDS = (1e9, 4.2e9)  # the years 2001 to 2103
_STEP_SECONDS = (1e-4, 100.0)  # between two samples of a robot's sensor
_HOUR = 3600
_TIME_OF_DAY = re.compile(r"(?<![0-9:])(?:([0-9]{1,2}):)?([0-9]{1,2}):([0-9]{2}(?:[.,][0-9]+)?) ?([ap]m)?", re.I)


@dataclasses.dataclass(frozen=True)
class Reading:
    """One or more columns, read as one time.

    Attributes:
        keys: the columns.
        values: float64 [N], with NaN where a cell holds no time.
        unit: the seconds that a value of 1 lasts, if that is known.
        clock: UNIX or CALENDAR, if it is on either.
        dated: whether the values by themselves show that they are times.
    """

    keys: list[str]
    values: np.ndarray
    unit: float | None
    clock: str | None = None
    dated: bool = False

    @property
    def known(self) -> np.ndarray:
        return self.values[np.isfinite(self.values)]


def readings(columns: Mapping[str, np.ndarray]) -> Iterator[Reading]:
    """Each column of numbers, and each of text or dates that holds times."""
    with_units: dict[tuple[str, ...], list[tuple[float, str]]] = {}
    for key, values in columns.items():
        words = names.words(key)
        if values.dtype.kind in "Mm":
            since = values - np.datetime64(0, "s") if values.dtype.kind == "M" else values
            yield Reading([key], since / np.timedelta64(1, "s"), 1.0, None, dated=True)
        elif values.dtype.kind not in "uif":
            seconds, clock = from_text([_text(cell) for cell in values.tolist()])
            if 2 * np.isfinite(seconds).sum() > len(seconds):
                yield Reading([key], seconds, 1.0, clock, dated=True)
        elif words and words[-1] in UNITS:
            with_units.setdefault(tuple(words[:-1]), []).append((UNITS[words[-1]], key))
        else:
            yield from_numbers([key], values, None)
    for group in with_units.values():
        parts = [(unit, columns[key].astype(np.float64), key) for unit, key in sorted(group, reverse=True)]
        if len(parts) > 1 and all(_is_fraction(*large[:2], *small[:2]) for large, small in itertools.pairwise(parts)):
            total = np.sum([unit * values for unit, values, _ in parts], 0)
            yield from_numbers([key for _, _, key in parts], total, 1.0)
        else:
            yield from (from_numbers([key], values, unit) for unit, values, key in parts)


def from_numbers(keys: list[str], values: np.ndarray, unit: float | None) -> Reading:
    """Where no unit is stated, the size of the numbers may show it."""
    reading = Reading(keys, values.astype(np.float64), unit)
    middle, step = float(np.median(reading.known)) if len(reading.known) else 0.0, usual_step(reading.known)
    for unix in (1.0, 1e-3, 1e-6, 1e-9):
        paced = not step or _STEP_SECONDS[0] <= step * unix <= _STEP_SECONDS[1]
        if paced and _UNIX_SECONDS[0] <= middle * unix < _UNIX_SECONDS[1] and unit in (None, unix):
            return dataclasses.replace(reading, unit=unix, clock=UNIX, dated=True)
    # A counter has whole steps, and in any unit below a second no robot's samples are less than one apart.
    if not unit and _STEP_SECONDS[0] <= step < 1 and np.any(reading.known % 1):
        return dataclasses.replace(reading, unit=1.0)
    return reading


def from_text(cells: Sequence[str]) -> tuple[np.ndarray, str | None]:
    """Seconds, with NaN for a cell that holds no time, and the clock that they are on."""
    moments = [_iso(cell) for cell in cells]
    if 2 * moments.count(None) < len(moments):
        zoned = any(moment and moment.tzinfo for moment in moments)
        seconds = [m.replace(tzinfo=m.tzinfo or datetime.UTC).timestamp() if m else np.nan for m in moments]
        return np.array(seconds), UNIX if zoned else CALENDAR
    # Any other date could be read day first or month first. An episode is short, so the time of day is enough.
    of_day = np.array([_time_of_day(cell) for cell in cells])
    known, period = np.isfinite(of_day), _HOUR if any(cell.count(":") == 1 for cell in cells) else 24 * _HOUR
    of_day[known] = np.unwrap(of_day[known], period=period)
    return of_day, None


def usual_step(values: np.ndarray) -> float:
    return float(np.median(np.abs(np.diff(values)))) if len(values) > 1 else 0.0


def _is_fraction(unit: float, whole: np.ndarray, smaller: float, rest: np.ndarray) -> bool:
    """Whether `rest` is to `whole` as ROS's `nanosec` is to its `sec`."""
    return len(whole) == len(rest) and not np.any(whole % 1 > 0) and not np.any(rest * smaller >= unit)


def _text(cell: object) -> str:
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)


def _iso(cell: str) -> datetime.datetime | None:
    try:
        return datetime.datetime.fromisoformat(cell)
    except ValueError:
        return None


def _time_of_day(cell: str) -> float:
    if not (match := _TIME_OF_DAY.search(cell)):
        return np.nan
    hour, minute, second, half = match.groups("")
    hours = int(hour or 0) % 12 + 12 * (half.lower() == "pm") if half else int(hour or 0)
    return _HOUR * hours + 60 * int(minute) + float(second.replace(",", "."))
