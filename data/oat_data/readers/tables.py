"""Files of actions: CSV, JSON, JSON Lines and NPY. Each becomes named signals."""

import functools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from oat_data import limits
from oat_data.readers import arrays, delimited
from oat_data.readers.npz import StoredArray
from oat_data.source import Streams, listing
from oat_runtime.errors import OatError

_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".npy")
_ACTION = re.compile(r"act(ion)?s?(?![a-z])", re.IGNORECASE)
_CLOCK = re.compile(
    r"(t|ts|time|time.?stamps?|stamp|(frame|step|time.?step|row|sample)s?(.?(id|idx|index|no|number))?|idx|index|id|"
    r"seq|unnamed.*|#|)(\W*|[\W_]+([mnuµ]?s|secs?|seconds)\W*)",
    re.IGNORECASE,
)
_EPISODE = re.compile(r"(episode|ep|traj|trajectory|demo)(.?(id|idx|index))?", re.IGNORECASE)
_OTHER = re.compile(r"reward|done|success|terminal|truncated|state|obs|time|stamp|qpos|qvel", re.IGNORECASE)


def is_table(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in _SUFFIXES or (suffix == ".txt" and "action" in path.name.lower())


def read_all(paths: dict[str, Path]) -> Streams:
    """An episode's files. The keys of any but the file of actions start with that file's name."""
    named = [name for name in paths if "action" in name.lower()]
    read = {}
    for name, path in paths.items():
        try:
            read[name] = _read(path)
        except ValueError as error:
            if name in named or not named:
                kind = "it is not valid JSON: " if isinstance(error, json.JSONDecodeError) else ""
                raise OatError(f"{path.name}: {kind}{error}") from None
    useful = named or [name for name in read if read[name].signals]
    streams = read.pop(useful[0]) if len(useful) == 1 else Streams()
    for name, other in read.items():
        for key, signal in other.signals.items():
            streams.signals[name if key == "action" else f"{name}/{key}"] = signal
    return streams


def _read(path: Path) -> Streams:
    suffix = path.suffix.lower()
    limits.check_table(path.stat().st_size)
    if suffix == ".npy":
        with path.open("rb") as file:
            stored = StoredArray(file)
            if stored.dtype.hasobject:
                raise OatError("it is pickled, and OAT never unpickles a file; save a plain numeric array")
            return arrays.streams_of({"action": stored.whole()})
    data = path.read_bytes()
    if suffix == ".json":
        return _from_json(json.loads(data))
    if suffix == ".jsonl":
        return _from_json([json.loads(line) for line in data.splitlines() if line.strip()])
    return _from_columns(path.name, *delimited.columns(data))


def _from_columns(file: str, columns: dict[str, delimited.Column], wordy: list[str]) -> Streams:
    """Each column is a signal. `action` joins those called so, or else all that are not about time."""

    def join(*names: str) -> np.ndarray:
        try:
            return np.stack([columns[name].numbers() for name in names], 1)
        except OatError as error:
            raise OatError(f"{file}: {error}") from None

    clocks = [name for name in columns if _CLOCK.fullmatch(name) or _EPISODE.fullmatch(name)]
    for name in clocks:
        if _EPISODE.fullmatch(name) and len(set(columns[name].cells)) > 1:
            raise OatError(f"its column {name!r} lists several episodes; save one file for each")
        columns[name].check_order()
    chosen = [name for name in columns if _ACTION.match(name)]
    streams = Streams(signals={name: functools.partial(join, name) for name in columns})
    streams.not_numbers = tuple(name for name in wordy if not _CLOCK.fullmatch(name))
    streams.gap = next((f"in {file}, {gap}" for name in clocks if (gap := columns[name].gap())), None)
    if not chosen:
        chosen, first = [name for name in columns if name not in clocks], next(iter(columns))
        odd = [name for name in chosen if _OTHER.search(name) or (name == first and columns[name].ticks())]
        if odd and len(odd) < len(chosen):
            streams.likely_actions = tuple(name for name in chosen if name not in odd)
    if chosen and "action" not in columns:
        streams.signals["action"] = functools.partial(join, *chosen)
        streams.labels = {"action": chosen}
    return streams


def _from_json(document: Any) -> Streams:
    streams = Streams(fps=arrays.rate_of(document.get("fps")) if isinstance(document, dict) else None)
    for key, rows in _lists(document, ""):
        streams.signals[key or "action"] = functools.partial(_numbers, key or "action", rows)
    return streams


def _lists(value: Any, key: str) -> Iterator[tuple[str, list[Any]]]:
    """Every list of numbers in a document, under its path. A list of objects is read as an object of lists."""
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        names = dict.fromkeys(name for row in value for name in row)
        value = {name: [row.get(name) for row in value] for name in names}
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _lists(child, f"{key}/{name}".lstrip("/"))
    elif isinstance(value, list) and any(isinstance(row, int | float | list) for row in value):
        yield key, value


def _numbers(key: str, rows: list[Any]) -> np.ndarray:
    limits.check_length(len(rows))
    if rows[-1] is None:  # no action follows the last frame
        rows = rows[:-1]
    try:
        return np.array(rows, np.float64)
    except (TypeError, ValueError) as error:
        shapes = dict.fromkeys(f"{len(row)} values" if isinstance(row, list) else type(row).__name__ for row in rows)
        cause = f"its rows have {listing(shapes, 4)}" if len(shapes) > 1 else error
        raise OatError(f"its {key!r} must be rows of numbers of one width, but {cause}") from None
