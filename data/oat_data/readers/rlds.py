"""RLDS, the format of Open X-Embodiment: a TFDS folder in which each record is an episode with a sequence of `steps`.

The records are read without TensorFlow, so that only the chosen cameras are ever decoded.
"""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from oat_data import records
from oat_data.readers import arrays, cuts, example, names, steps
from oat_data.readers.files import is_downloaded, read_json
from oat_data.source import Entry, Recording, Streams
from oat_runtime.errors import OatError

_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_FLAGS = ("is_first", "is_last", "is_terminal")


def read(root: Path) -> Recording:
    info = read_json(root / "dataset_info.json", "name", "splits")
    declared = read_json(root / "features.json")
    if "content" in declared:  # as older releases of TFDS wrote it
        import tensorflow_datasets as tfds
        from google.protobuf import json_format

        declared = json_format.MessageToDict(tfds.features.FeatureConnector.from_json(declared).to_proto())
    sequence = declared.get("featuresDict", {}).get("features", {}).get("steps", {}).get("sequence")
    if sequence is None:
        raise OatError(f"{root} is a TFDS data set but not RLDS: features.json declares no sequence of `steps`")
    if (container := info.get("fileFormat", "tfrecord")) != "tfrecord":
        raise OatError(f"{root} is stored as {container}; rewrite it with `tfds convert_format` as tfrecord")
    leaves = dict(steps.leaves(sequence["feature"]))
    entries, absent, total = [], [], 0
    for split in info["splits"]:
        lengths, first = list(map(int, split.get("shardLengths", ()))), 0
        for index, length in enumerate(lengths):
            shard = root.absolute() / _shard_name(info["name"], split, index, len(lengths))
            if is_downloaded(shard):
                with shard.open("rb") as file:
                    starts = dict(enumerate(records.offsets(file)))
                entries += [
                    Entry(f"{split['name']}/{first + row}", functools.partial(_open, shard, starts.get(row), leaves))
                    for row in range(length)
                ]
            else:
                absent.append(shard)
            first += length
        total += first
    sought = f", first {absent[0]}" if absent else ""
    if not entries:
        raise OatError(f"{root}: none of the {total} episodes that it lists has been downloaded{sought}")
    missing = total - len(entries)
    warnings = [f"a partial download: {missing} of the {total} episodes listed are missing{sought}"] if missing else []
    return Recording(str(root), "RLDS", entries, warnings)


def _shard_name(dataset: str, split: dict[str, Any], index: int, count: int) -> str:
    digits = max(5, len(str(count)))
    shard, shards = f"{index:0{digits}}", f"{count:0{digits}}"
    name: str = split.get("filepathTemplate", _TEMPLATE).format(
        DATASET=dataset,
        SPLIT=split["name"],
        FILEFORMAT="tfrecord",
        SHARD_INDEX=shard,
        NUM_SHARDS=shards,
        SHARD_X_OF_Y=f"{shard}-of-{shards}",
    )
    return name


@contextlib.contextmanager
def _open(shard: Path, start: int | None, leaves: dict[str, steps.Leaf]) -> Iterator[Streams]:
    if start is None:
        raise OatError(f"{shard.name} is cut short or damaged before this episode")
    with shard.open("rb") as file:
        file.seek(start)
        tensors, images, unread = steps.columns(example.features(file, records.locate(file)), leaves)
        streams = arrays.streams_of(tensors, _without_padding(tensors), images)
        for key, why in unread.items():
            if names.is_action(key):  # an action that lacks a part must not pass for whole
                streams.signals[key] = functools.partial(_refuse, f"its {key!r} {why}; choose the others with --action")
        streams.in_step = True
        yield streams


def _without_padding(tensors: dict[str, Any]) -> cuts.Cut | None:
    flags = {key: tensors[key][0 : tensors[key].shape[0]].ravel() != 0 for key in _FLAGS if key in tensors}
    if not flags:
        return None
    none = np.zeros(min(map(len, flags.values())), bool)
    first, last, terminal = (flags[key][: len(none)] if key in flags else none for key in _FLAGS)
    # Some sets never mark the last step. A terminal one is the last if nothing is done after it.
    if not last.any() and terminal[:-1].any():
        after = slice(int(terminal.argmax()) + 1, len(terminal))
        idle = not any(tensor[after].any() for key, tensor in tensors.items() if names.is_action(key))
        last = terminal if idle and not terminal[after].any() else last
    # A flag that is on throughout says nothing.
    episodes = cuts.unpadded(*(none if flag.all() else flag for flag in (first, last)))
    if len(episodes) > 1:
        raise OatError(f"is_first starts a second episode at its step {episodes[1].start}; save a record for each")
    return cuts.Cut(episodes[0]) if episodes and len(episodes[0]) < len(none) else None


def _refuse(cause: str) -> np.ndarray:
    raise OatError(cause)
