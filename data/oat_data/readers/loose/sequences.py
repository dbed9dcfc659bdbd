"""Runs of image files, put in order by the count or the time in their names."""

import datetime
import itertools
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np

from oat_data.readers import media, times
from oat_data.source import Deferred, Stamps
from oat_runtime.errors import OatError

_NUMBER = re.compile(r"(?P<whole>[0-9]+)(?:\.(?P<part>[0-9]+))?")
_CAMERA = re.compile(r"(?:cam(?:era)?|view)[_\- ]?$", re.IGNORECASE)
_UNIX = re.compile(r"(?<![0-9])(?P<whole>[1-3][0-9]{9})[_\-](?P<part>[0-9]{1,9})(?![0-9])")
_DATE = re.compile(
    r"(?<![0-9])(?P<whole>20[0-9]{2}[-_.]?[01][0-9][-_.]?[0-3][0-9][-_ T]?[0-2][0-9][-_.:]?[0-5][0-9][-_.:]?[0-5][0-9])"
    r"(?:[-_.,]?(?P<part>[0-9]{1,9}))?(?![0-9])"
)
_LONG = re.compile("[0-9]{8}[^/]*$")
_LONGEST_PAUSE = 10  # seconds between two frames, past which a time in their names is taken to name a session


def runs(names: Sequence[str]) -> dict[str, list[str]]:
    """The images' paths by what is left of them without the frame's number. One image alone is no run."""
    found: dict[str, list[str]] = {}
    for _, group in itertools.groupby(sorted(names, key=_folder), _folder):
        siblings = list(group)
        rests = {
            name: name[: number.start()] + name[number.end() :].rpartition(".")[0]
            for name, number in zip(siblings, _numbers(siblings), strict=True)
            if number
        }
        if len(set(rests.values())) == len(rests):  # each name may have both a count and a time
            rests = {name: _without_last_number(rest) for name, rest in rests.items() if _LONG.search(name)}
        for name, rest in rests.items():
            found.setdefault(rest, []).append(name)
    return {run: images for run, images in found.items() if len(images) > 1}


def frames(paths: Sequence[Path]) -> Iterator[Deferred]:
    return media.image_frames(_in_order(paths)[0])


def stamps(paths: Sequence[Path]) -> Stamps:
    ordered, reading = _in_order(paths)

    def place(at: int) -> str:
        return f"the skip from {ordered[max(at - 1, 0)].name} to {ordered[at].name}"

    return Stamps(reading.values * (reading.unit or 1), reading.clock, bool(reading.unit), "the images' number", place)


def _folder(name: str) -> str:
    return name.rpartition("/")[0]


def _numbers(names: Sequence[str]) -> Sequence[re.Match[str] | None]:
    """The frame's number in each of one folder's names: a time in several parts, or else the last plain number."""
    for pattern in (_DATE, _UNIX):
        found = [pattern.search(name, name.rfind("/") + 1) for name in names]
        timed = [match for match in found if match]
        # `1741944600_0001` may as well be a session and a count, or be followed by one.
        seconds = sorted({_whole(match) for match in timed})
        parts = sorted({int(match["part"] or 0) for match in timed})
        counts = len(parts) > 1 and parts[-1] - parts[0] == len(parts) - 1 and len(seconds) == 1
        sessions = any(later - second > _LONGEST_PAUSE for second, later in itertools.pairwise(seconds))
        follows = any(_last_number(match.string, match.end()) for match in timed)
        if timed and not (counts or follows or (sessions and len(parts) < len(timed) and parts[-1] < len(timed))):
            return found
    return [_last_number(name, name.rfind("/") + 1) or _last_match(name) for name in names]


def _last_number(name: str, start: int) -> re.Match[str] | None:
    """The last from `start` on that is not a camera's."""
    found = [match for match in _NUMBER.finditer(name, start) if not _CAMERA.search(name, 0, match.start())]
    return found[-1] if found else None


def _without_last_number(name: str) -> str:
    number = _last_number(name, name.rfind("/") + 1)
    return name[: number.start()] + name[number.end() :] if number else name


def _last_match(name: str) -> re.Match[str] | None:
    return next(reversed(list(_NUMBER.finditer(name, name.rfind("/") + 1))), None)


def _whole(number: re.Match[str]) -> int:
    if number.re is not _DATE:
        return int(number["whole"])
    try:
        moment = datetime.datetime.strptime(re.sub("[^0-9]", "", number["whole"]), "%Y%m%d%H%M%S")
    except ValueError:
        return 0
    return int(moment.replace(tzinfo=datetime.UTC).timestamp())


def _in_order(paths: Sequence[Path]) -> tuple[list[Path], times.Reading]:
    numbers = [number for number in _numbers([path.name for path in paths]) if number]
    values = _steadier_reading([(_whole(number), number["part"] or "0") for number in numbers])
    numbered = sorted(zip(values, paths, strict=True))
    for (number, old), (following, new) in itertools.pairwise(numbered):
        if number == following:
            raise OatError(f"{old.name} and {new.name} have the same number; remove one")
    column = np.array([float(number) for number, _ in numbered])
    dated = numbers[0].re is _DATE
    reading = times.Reading([], column, 1.0, times.CALENDAR) if dated else times.from_numbers([], column, None)
    return [path for _, path in numbered], reading


def _steadier_reading(numbers: Sequence[tuple[int, str]]) -> list[Decimal]:
    """`5.6` is five and six tenths, unless its writer printed seconds and a count of ms, µs or ns without zeros."""
    decimals = [Decimal(f"{whole}.{part}") for whole, part in numbers]
    widths = {len(part) for _, part in numbers}
    if len(widths) == 1 or any(part.startswith("0") and int(part) for _, part in numbers):
        return decimals
    digits = -(-max(widths) // 3) * 3
    counted = [Decimal(f"{whole}.{part:0>{digits}}") for whole, part in numbers]
    return min(decimals, counted, key=lambda values: np.std(np.diff(sorted(values)).astype(float)))
