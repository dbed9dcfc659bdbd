"""JSON and JSON Lines. Each list of numbers in a document is a signal, under its path."""

import collections
import contextlib
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from oat_data import limits
from oat_data.readers import arrays, clocks, names
from oat_data.readers.files import read_json_lines
from oat_data.readers.loose import delimited
from oat_data.source import Streams, listing
from oat_runtime.errors import OatError


def read(path: Path, unnamed: str) -> Streams:
    """`unnamed` is the key of a document that is nothing but a list."""
    document, place = _parse(path)
    lists = {key or unnamed: list(map(_unquoted, rows)) for key, rows in _lists(document, "")}
    numeric = {key: rows for key, rows in lists.items() if any(isinstance(row, int | float | list) for row in rows)}
    streams = Streams(fps=arrays.rate_of(document.get("fps")) if isinstance(document, dict) else None)
    streams.signals = {key: functools.partial(_numbers, key, rows, place) for key, rows in numeric.items()}
    for key in filter(names.is_episode, lists):
        if len(set(map(str, lists[key]))) > 1:
            raise OatError(f"its {key!r} lists several episodes; save one file for each")
    timed, found = clocks.find(dict(_possible_clocks(lists)), path.name, place)
    for key in lists.keys() - numeric.keys() - set(timed):
        if names.is_action(key) and "/" in key:  # an action that lacks a part must not pass for whole
            streams.not_numbers += (key,)
    streams.clocks = tuple(key for key in numeric if key in timed)
    streams.joints = names.joints(key for key in numeric if key not in timed)
    clocks.attach(streams, {key: len(rows) for key, rows in numeric.items()}, found)
    return streams


def _parse(path: Path) -> tuple[Any, clocks.Place]:
    """The document, and what a message calls a row of it."""
    if path.suffix.lower() == ".json":
        try:
            return json.loads(path.read_bytes()), "row {}".format
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":  # which is JSON Lines under this name
                raise OatError(f"it is not valid JSON: {error}") from None
    if not (rows := read_json_lines(path)):
        raise OatError("it is empty")
    lines = list(rows)
    return list(rows.values()), lambda row: f"line {lines[row]}" if row < len(lines) else f"row {row}"


def _lists(value: Any, key: str) -> Iterator[tuple[str, list[Any]]]:
    """Every list in a document, under its path. A list of objects is read as an object of lists."""
    rows = [row for row in value if row is not None] if isinstance(value, list) else []
    if 2 * sum(isinstance(row, dict) for row in rows) > len(rows):
        objects = [row if isinstance(row, dict) else {} for row in value]
        value = {name: [row.get(name) for row in objects] for name in {name: 0 for row in objects for name in row}}
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _lists(child, f"{key}/{name}".lstrip("/"))
    elif rows:
        yield key, value


def _unquoted(value: Any) -> Any:
    """The number or the list that a string holds, or else the value as it is."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return [float(item) for item in delimited.list_items(value)] or float(value)
    return value


def _possible_clocks(lists: dict[str, list[Any]]) -> Iterator[tuple[str, np.ndarray]]:
    for key, rows in lists.items():
        kinds = collections.Counter(map(type, rows))
        if kinds[str] > kinds[int] + kinds[float]:
            yield key, np.array(list(map(str, rows)))
        elif not kinds[list] and not kinds[bool]:
            yield key, np.array([row if isinstance(row, int | float) else np.nan for row in rows], np.float64)


def _numbers(key: str, rows: list[Any], place: clocks.Place) -> np.ndarray:
    """A last row of null is NaN, since no action need follow the last frame."""
    limits.check_length(len(rows))
    given = rows[:-1] if rows[-1] is None else rows
    forms = [f"{len(row)} values" if isinstance(row, list) else _form(row) for row in given]
    usual = collections.Counter(forms).most_common(1)[0][0]
    try:
        numbers = np.array(given, np.float64)
    except (TypeError, ValueError) as error:
        odd = next((at for at, row in enumerate(given) if forms[at] != usual or not _is_numbers(row)), 0)
        cause = f"its rows have {listing(dict.fromkeys(forms), 4)}" if len(set(forms)) > 1 else error
        raise OatError(f"its {key!r} must be rows of numbers of one width, but {cause} (see {place(odd)})") from None
    if "nothing" in forms:
        raise OatError(f"its {key!r} is missing at {place(forms.index('nothing'))}")
    return np.concatenate([numbers, np.full((len(rows) - len(given), *numbers.shape[1:]), np.nan)])


def _is_numbers(row: Any) -> bool:
    with contextlib.suppress(TypeError, ValueError):
        return np.array(row, np.float64) is not None
    return False


def _form(value: Any) -> str:
    return "nothing" if value is None else "a number" if isinstance(value, int | float) else type(value).__name__
