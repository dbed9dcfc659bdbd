"""Sketchy (Cabi et al. 2019): a TFRecord file for each episode, with a `tf.train.Example` for each step."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oat_data import limits, records
from oat_data.readers import clocks, media, names
from oat_data.readers.files import episode_name
from oat_data.source import Deferred, Entry, Recording, Streams, listing
from oat_runtime.errors import OatError

_FPS = 10.0


def read(root: Path, paths: Sequence[Path]) -> Recording:
    entries = [Entry(episode_name(root, path), functools.partial(_open, path.absolute())) for path in paths]
    return Recording(str(root), "Sketchy", entries)


@contextlib.contextmanager
def _open(path: Path) -> Iterator[Streams]:
    first = next(_steps(path), None)
    if first is None:
        raise OatError("it is empty")
    if any(key.startswith("steps/") for key in first):
        raise OatError("it is one shard of an RLDS data set; name the folder that holds dataset_info.json")
    if not any("action" in key for key in first):
        raise OatError(
            f"it holds still images or records without actions ({listing(sorted(first), 8)}), "
            "and OAT needs frames over time with the actions between them"
        )
    streams = Streams(fps=_FPS if any(key.startswith("pixels/") for key in first) else None)
    for key in sorted(first):
        values = records.values(first[key])
        if first[key].WhichOneof("kind") != "bytes_list":
            streams.signals[key] = functools.partial(_signal, path, key)
        elif len(values) == 1 and media.is_image(values[0]):
            streams.cameras[key] = functools.partial(_frames, path, key)
    timed = [key for key in streams.signals if clocks.is_named(key) or clocks.is_about_time(key)]
    streams.clocks = tuple(timed)
    # Sketchy's own times are float32 seconds since 1970, which move once in two minutes and are not worth a pass.
    fine = [key for key in timed if len(records.values(first[key])) == 1 and not _is_coarse(first[key])]
    if columns := {key: _signal(path, key).ravel() for key in fine}:
        lengths = dict.fromkeys([*streams.cameras, *streams.signals], len(columns[fine[0]]))
        clocks.attach(streams, lengths, clocks.find(columns, place="step {}".format)[1])
    streams.joints = names.joints(streams.signals)
    yield streams


def _is_coarse(time: Any) -> bool:
    return any(np.spacing(np.float32(value)) > 1 / _FPS for value in time.float_list.value)


def _steps(path: Path) -> Iterator[Any]:
    with records.open_file(path) as file:
        yield from map(records.features, records.read(file))


def _column(path: Path, key: str) -> Iterator[Any]:
    for index, step in enumerate(_steps(path)):
        limits.check_length(index + 1)
        if key not in step:
            raise OatError(f"its step {index} has no {key}")
        yield records.values(step[key])


def _signal(path: Path, key: str) -> np.ndarray:
    rows = []
    for values in _column(path, key):
        limits.check_action_width(len(values))
        rows.append(list(values))
    return np.array(rows)


def _frames(path: Path, key: str) -> Iterator[Deferred]:
    return media.image_frames(values[0] for values in _column(path, key))
