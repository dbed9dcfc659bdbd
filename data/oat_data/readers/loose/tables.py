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
_OTHER = re.compile(r"reward|done|success|terminal|truncated|state|obs|time|stamp|qpos|qvel", re.IGNORECASE)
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
            yield arrays.streams_of({unnamed if len(stored.shape) == 1 else "action": stored.whole}, file=path.name)
    elif "json" in suffix:
        yield documents.read(path, unnamed)
    else:
        numeric, wordy = delimited.columns(path.read_bytes())
        if unnamed == "timestamp" and list(numeric) == ["1"]:
            numeric = {unnamed: numeric["1"]}
        yield _from_columns(path.name, numeric, wordy)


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
    streams.not_numbers = tuple(key for key in wordy if key not in timed and not key.isdecimal())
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
    """The columns that look like a state, a reward, or a clock under a name of its own."""
    values = {key: _values(columns[key]) for key in keys}
    rising = [key for key in keys if clocks.ticks(values[key]) and np.all(np.diff(values[key]) > 0)]
    # An action may be a ramp too, so a rising column stands out only if it comes first or the others wander.
    wander = any(np.ptp(np.sign(np.diff(column))) > 1 for column in values.values() if len(column) > 2)
    return [key for key in keys if _OTHER.search(key) or (key in rising and (wander or key == next(iter(columns))))]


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
