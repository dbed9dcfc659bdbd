"""RLDS, the format of Open X-Embodiment: a TFDS folder in which each record is an episode with a sequence of `steps`.

The records are read without TensorFlow, so that only the chosen camera is ever decoded.
"""

import contextlib
import functools
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from oat_data import records
from oat_data.readers import arrays, example, media
from oat_data.readers.files import is_downloaded, read_json
from oat_data.source import Entry, Source, Streams
from oat_runtime.errors import OatError

_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"


def read(root: Path) -> Source:
    info = read_json(root / "dataset_info.json", "name", "splits")
    declared = read_json(root / "features.json")
    if "content" in declared:  # as older releases of TFDS wrote it
        import tensorflow_datasets as tfds
        from google.protobuf import json_format

        declared = json_format.MessageToDict(tfds.features.FeatureConnector.from_json(declared).to_proto())
    steps = declared.get("featuresDict", {}).get("features", {}).get("steps", {}).get("sequence")
    if steps is None:
        raise OatError(f"{root} is a TFDS data set but not RLDS: features.json declares no sequence of `steps`")
    if (container := info.get("fileFormat", "tfrecord")) != "tfrecord":
        raise OatError(f"{root} is stored as {container}; rewrite it with `tfds convert_format` as tfrecord")
    leaves = dict(_leaves(steps["feature"], ""))
    entries, total = [], 0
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
            first += length
        total += first
    if not entries:
        raise OatError(f"{root}: none of the {total} episodes that it lists has been downloaded")
    missing = total - len(entries)
    warnings = [f"a partial download: {missing} of the {total} episodes listed are missing"] if missing else []
    return Source(str(root), "RLDS", entries, warnings)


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


def _leaves(feature: dict[str, Any], key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The images and the fixed-size tensors of numbers in a step. Text and nested sequences are of no use."""
    for name, child in feature.get("featuresDict", {}).get("features", {}).items():
        yield from _leaves(child, f"{key}/{name}".lstrip("/"))
    if "image" in feature and feature["image"].get("dtype") != "float32":  # TFDS packs float depth into four channels
        yield key, {"encoding": "image"}
    elif "classLabel" in feature:
        yield key, {"encoding": "none", "dtype": "int64", "shape": ()}
    elif "tensor" in feature and feature["tensor"]["dtype"] not in ("string", "object", "str", "bfloat16"):
        tensor = feature["tensor"]
        shape = tuple(map(int, tensor.get("shape", {}).get("dimensions", ())))
        if min(shape, default=1) > 0:
            yield key, {"encoding": tensor.get("encoding", "none").lower(), "dtype": tensor["dtype"], "shape": shape}


@contextlib.contextmanager
def _open(shard: Path, start: int | None, leaves: dict[str, dict[str, Any]]) -> Iterator[Streams]:
    if start is None:
        raise OatError(f"{shard.name} is cut short or damaged before this episode")
    with shard.open("rb") as file:
        file.seek(start)
        features = example.features(file, records.locate(file))
        stored = {key: features[f"steps/{key}"] for key in sorted(leaves) if f"steps/{key}" in features}
        images = [key for key in stored if leaves[key]["encoding"] == "image"]
        tensors = {key: _Steps(stored[key], **leaves[key]) for key in stored if key not in images}
        streams = arrays.streams_of(tensors)
        streams.in_step = True
        for key in images:
            streams.cameras[key] = functools.partial(media.image_frames, stored[key])
        yield streams


class _Steps:
    """One tensor of every step: a flat list of numbers, or a string of raw or compressed bytes for each step."""

    def __init__(self, values: Any, encoding: str, dtype: str, shape: tuple[int, ...]) -> None:
        self._values, self._encoding = values, encoding
        self.dtype = np.dtype(dtype)
        self.shape = (len(values) // math.prod(shape) if encoding == "none" else len(values), *shape)

    def __getitem__(self, rows: slice) -> np.ndarray:
        if self._encoding == "none":
            size = math.prod(self.shape[1:])
            flat = np.array(self._values[rows.start * size : rows.stop * size]).astype(self.dtype)
        else:
            unpack = zlib.decompress if self._encoding == "zlib" else bytes
            flat = np.frombuffer(b"".join(map(unpack, self._values[rows])), self.dtype)
        return flat.reshape(-1, *self.shape[1:])
