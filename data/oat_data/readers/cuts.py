"""Where the episodes lie in flat arrays that hold several, by whichever marks the file has."""

import dataclasses
import itertools
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from oat_data.readers import names
from oat_runtime.errors import OatError

_OF_EPISODES = r"(episodes?|eps?|trajs?|trajectory|demos?|rollout|seq|path)_?"
_ENDS = re.compile(rf"{_OF_EPISODES}(ends?|boundaries|bounds)(_?(idxs?|index|indices))?")
_STARTS = re.compile(rf"{_OF_EPISODES}(starts?|offsets?|begins?)(_?(idxs?|index|indices))?")
_LENGTHS = re.compile(rf"{_OF_EPISODES}(lens?|lengths?)|lengths")
_FIRST = re.compile(rf"(is_)?firsts?|resets?|{_OF_EPISODES}starts?")
_LAST = re.compile(
    rf"(is_)?(last|done|terminal|terminated|termination|truncated|truncation|timeout)s?|{_OF_EPISODES}(ends?|done)|"
    "end_of_episode"
)
_STEP = re.compile(r"(frame|step)_?(id|idx|index)|(time_?)?steps?")


@dataclasses.dataclass(frozen=True)
class Cut:
    """The episode `index` of `count`, in arrays of `total` rows."""

    rows: range
    index: int = 0
    count: int = 1
    total: int | None = None

    def of(self, length: int) -> range:
        """Its rows in an array of `length`, which may have a frame more or an action fewer for each, or be faster."""
        if self.total and length > self.total and length % self.total == 0:
            return range(self.rows.start * length // self.total, self.rows.stop * length // self.total)
        surplus = 0 if self.total is None else length - self.total
        each = surplus // self.count if abs(surplus) == self.count else 0
        return range(self.rows.start + each * self.index, self.rows.stop + each * (self.index + 1))


def find(arrays: Mapping[str, Any], frames: int | None) -> list[Cut]:
    """No cuts, if the arrays are one episode. `frames` is the length of the shortest camera."""
    lengths = {array.shape[0] for array in arrays.values() if array.shape}
    marks = {
        key: np.ravel(array[0 : array.shape[0]])
        for key, array in arrays.items()
        if array.shape and array.shape[1:] in ((), (1,)) and array.dtype.kind in "buif" and is_mark(key)
    }
    # A mark has either a value for each row, or one for each episode.
    rows = frames or max(lengths, default=0)
    of_rows = {key: values for key, values in marks.items() if 2 * len(values) > rows}
    listed = {
        key: values.astype(np.int64)
        for key, values in marks.items()
        # Plain `lengths` may be those of the robot's links.
        if key not in of_rows and (names.last_part(key) != "lengths" or abs(values.sum() - rows) in (0, len(values)))
    }
    bounds = _listed(listed, rows) or _flagged(of_rows)
    if not bounds:
        return []
    total = bounds[-1].stop
    if frames == total + 1 and total not in lengths and (ends := _named(_ENDS, listed)):
        raise OatError(f"{ends[0]} stops at {total} of {frames} rows; each end must be one past the last row")
    whole = total in lengths and total == sum(map(len, bounds))
    return [Cut(part, index, len(bounds), total if whole else None) for index, part in enumerate(bounds)]


def unpadded(first: np.ndarray, last: np.ndarray) -> list[range]:
    """The episodes of RLDS's flags [N]. The steps between a last one and the next first one are padding."""
    starts = np.flatnonzero(first).tolist()
    if not starts or last[: starts[0]].any():
        starts = [0, *starts]
    bounds = []
    for start, stop in itertools.pairwise([*starts, len(last)]):
        ends = np.flatnonzero(last[start:stop])
        bounds.append(range(start, start + int(ends[0]) + 1 if len(ends) else stop))
    return [part for part in bounds if len(part) > 1]


def is_mark(key: str) -> bool:
    patterns = (_ENDS, _STARTS, _LENGTHS, _FIRST, _LAST, _STEP)
    marked = names.is_episode(key) or any(pattern.fullmatch(names.last_part(key)) for pattern in patterns)
    return marked and not names.is_action(key)


def _named(pattern: re.Pattern[str], marks: Mapping[str, np.ndarray]) -> list[str]:
    return [key for key in marks if pattern.fullmatch(names.last_part(key))]


def _listed(marks: Mapping[str, np.ndarray], rows: int) -> list[range]:
    def values(pattern: re.Pattern[str]) -> list[int]:
        return next((marks[key].tolist() for key in _named(pattern, marks)), [])

    ends, starts, lengths = values(_ENDS), values(_STARTS), values(_LENGTHS)
    if starts and len(starts) == len(lengths):
        return [range(start, start + length) for start, length in zip(starts, lengths, strict=True)]
    if len(lengths) == 1 and not ends:  # a note on the file's one episode
        return []
    ends = ends or list(itertools.accumulate(lengths)) or [*starts[1:], *([rows] if starts[1:] else [])]
    starts = starts if len(starts) == len(ends) else [0, *ends[:-1]]
    return [range(start, end) for start, end in zip(starts, ends, strict=False) if start != end]


def _flagged(marks: Mapping[str, np.ndarray]) -> list[range]:
    rows = min(map(len, marks.values()), default=0)
    marks = {key: values[:rows] for key, values in marks.items()}
    flags = {key: values != 0 for key, values in marks.items() if np.isin(values, (0, 1)).all() and not values.all()}
    first, last = (
        np.any([flags[key] for key in _named(pattern, flags)] or [np.zeros(rows, bool)], 0)
        for pattern in (_FIRST, _LAST)
    )
    rlds = {names.last_part(key): values for key, values in flags.items()}
    if "is_first" in rlds and "is_last" in rlds:
        bounds = unpadded(rlds["is_first"], rlds["is_last"])
        return bounds if bounds != [range(rows)] else []
    if numbered := [values for key, values in marks.items() if names.is_episode(key)]:
        first = np.append(True, numbered[0][1:] != numbered[0][:-1])
    elif not first[1:].any():
        # `done` may stay on for an episode's last few rows, so the episode ends where it goes off.
        first = np.append(True, last[:-1] & ~last[1:])
        for key in _named(_STEP, marks):
            first[1:] |= (marks[key][1:] == marks[key][0]) & (marks[key][1:] < marks[key][:-1])
    starts = [0, *(np.flatnonzero(first[1:]) + 1).tolist()]
    bounds = [range(start, stop) for start, stop in itertools.pairwise([*starts, rows]) if stop - start > 1]
    return bounds if len(starts) > 1 else []
