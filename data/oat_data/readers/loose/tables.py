"""Plain files of actions: CSV, JSON, JSON Lines and NPY. Each becomes named signals."""

import contextlib
import functools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from oat_data import limits
from oat_data.readers import arrays, clocks, names
from oat_data.readers.files import require
from oat_data.readers.loose import delimited, documents
from oat_data.readers.loose.delimited import Column
from oat_data.readers.npz import StoredArray
from oat_data.source import Streams
from oat_runtime.errors import OatError

_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".npy")
_NOT_AN_ACTION = re.compile(
    r"reward|done|success|terminal|truncated|state|obs|time|stamp|qpos|qvel|[\W_]id$", re.IGNORECASE
)
_DAY = re.compile("20[0-9]{2}[01][0-9][0-3][0-9]")
_LONG_NUMBER = re.compile(r"[0-9]{10}|[0-9.]+e\+?(09|1[0-9])", re.IGNORECASE)  # as a Unix time is


def is_table(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in _SUFFIXES or (suffix == ".txt" and bool(re.search("action|times", path.name.lower())))


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Streams]:
    require(path)
    limits.check_table(path.stat().st_size)
    suffix = path.suffix.lower()
    # Values without a name are the action, unless the file's name says that they are times.
    unnamed = "timestamp" if re.search("times(?!tep)", path.stem.lower()) else "action"
    if suffix == ".npy":
        with path.open("rb") as file:
            stored = StoredArray(file)
            if stored.dtype.hasobject:
                raise OatError("it is pickled, and OAT never unpickles a file; save a plain numeric array")
            yield _from_array(path.name, stored.whole, unnamed)
    elif "json" in suffix:
        yield documents.read(path, unnamed)
    else:
        numeric, wordy = delimited.columns(path.read_bytes(), of_times=unnamed == "timestamp")
        if unnamed == "timestamp" and list(numeric) == ["1"]:
            numeric = {unnamed: numeric["1"]}
        yield _from_columns(path.name, numeric, wordy)


def _from_array(file: str, values: np.ndarray, unnamed: str) -> Streams:
    """Its columns have no names, so only Unix times can be told from the action."""
    members = {unnamed if values.ndim == 1 else "action": values}
    if values.ndim == 2 and values.dtype.kind in "uif" and 1 < values.shape[1] <= limits.ACTION_WIDTH:
        timed = list(map(int, clocks.find({str(index): column for index, column in enumerate(values.T)})[0]))
        members = {"action": np.delete(values, timed, 1), "timestamp": values[:, timed[0]]} if timed else members
    return arrays.streams_of(members, file=file)


def _from_columns(file: str, numeric: Mapping[str, Column], wordy: Mapping[str, Column]) -> Streams:
    """Each column is a signal. `action` joins those called so, or else all that are not about time."""
    columns = {**numeric, **wordy}

    def join(*keys: str) -> np.ndarray:
        try:
            return np.concatenate([columns[key].numbers for key in keys], 1)
        except OatError as error:
            raise OatError(f"{file}: {error}") from None

    lines = next(iter(numeric.values())).lines
    timed, found = clocks.find(_possible_clocks(numeric, wordy), file, lambda row: f"line {lines[row]}")
    timed += [key for key in columns if clocks.is_named(key) and key not in timed]
    for key in filter(names.is_episode, timed):
        if len(set(columns[key].cells)) > 1:
            raise OatError(f"its column {key!r} lists several episodes; save one file for each")
    streams = Streams(signals={key: functools.partial(join, key) for key in numeric})
    streams.clocks = tuple(key for key in numeric if key in timed)
    streams.not_numbers = tuple(key for key in wordy if key not in timed)
    rest = [key for key in numeric if key not in timed]
    # A column called `action` is the action even if it holds words, so that no other takes its place.
    chosen = list(filter(names.is_action, rest)) or list(filter(names.is_action, streams.not_numbers))
    streams.joints = names.joints(rest)
    if not chosen:
        chosen, odd = rest, _odd(rest, numeric)
        if odd and len(odd) < len(chosen):
            streams.likely_actions = tuple(key for key in chosen if key not in odd)
    if chosen and "action" not in numeric:
        streams.signals["action"] = functools.partial(join, *chosen)
        streams.labels = {"action": [label for key in chosen for label in _labels(columns[key])]}
    clocks.attach(streams, dict.fromkeys(streams.signals, len(lines)), found)
    return streams


def _possible_clocks(numeric: Mapping[str, Column], wordy: Mapping[str, Column]) -> dict[str, np.ndarray]:
    found = {key: np.array(column.cells) for key, column in wordy.items()}
    for key, column in numeric.items():
        if clocks.is_named(key) and not names.is_episode(key):
            found[key] = column.numbers[:, 0]
        elif (clocks.may_be(key) or _LONG_NUMBER.match(column.cells[0])) and (values := _values(column)).size:
            found[key] = values
    return found


def _odd(keys: list[str], columns: Mapping[str, Column]) -> list[str]:
    """The columns that look like a state, a reward, or a clock or a date under a name of its own."""
    steps = {key: np.diff(_values(columns[key])) for key in keys}
    # An action may be a ramp too, so one stands out only if it comes first and rises, or if the others wander.
    wander = any(np.any(own > 0) and np.any(own < 0) for own in steps.values())

    def is_ramp(key: str) -> bool:
        rise = -steps[key] if wander and steps[key].sum() < 0 else steps[key]
        steady = len(rise) > 1 and rise.min() > 0.5 * rise.max() > 0
        return steady and (wander or key == next(iter(columns)))

    return [
        key
        for key in keys
        if _NOT_AN_ACTION.search(key) or is_ramp(key) or all(map(_DAY.fullmatch, columns[key].cells))
    ]


def _values(column: Column) -> np.ndarray:
    """[N], or none if a cell is not one number."""
    with contextlib.suppress(OatError):
        return column.numbers[:, 0] if column.numbers.shape[1] == 1 else np.empty(0)
    return np.empty(0)


def _labels(column: Column) -> list[str]:
    with contextlib.suppress(OatError):
        if (width := column.numbers.shape[1]) > 1:
            return [f"{column.name}[{index}]" for index in range(width)]
    return [column.name]
