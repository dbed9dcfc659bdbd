"""HDF5: robomimic and LIBERO (a group for each episode), ALOHA and RoboNet (a file for each), and files like them."""

import contextlib
import functools
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from oat_data.readers import arrays, media
from oat_data.readers.files import episode_name, natural, require
from oat_data.source import Deferred, Entry, Source, Streams

_ROBONET_CAMERA = re.compile(r"(env/cam\d+_video)/frames?\d*")


def read(root: Path, paths: Sequence[Path]) -> Source:
    entries = []
    for path in paths:
        name = episode_name(root, path)
        try:
            with _file(path) as file:
                parts = _episodes(file)
        except (OSError, ValueError):  # opening it as an episode reports the fault, where --skip-bad can pass over it
            parts = [("", "/", None)]
        entries += [
            Entry(f"{name}/{part}".rstrip("/"), functools.partial(_open, path.absolute(), group, rows))
            for part, group, rows in parts
        ]
    return Source(str(root), "HDF5", entries)


def _file(path: Path) -> h5py.File:
    return h5py.File(path, "r", locking=False)  # locks fail on read-only and network file systems


def _episodes(file: h5py.File) -> list[tuple[str, str, range | None]]:
    """The name, group and rows of each episode in a file."""
    parent = file["data"] if isinstance(file.get("data"), h5py.Group) else file
    if groups := arrays.episode_groups(parent):
        return [(group, f"{parent.name}/{group}", None) for group in groups]
    cuts = arrays.episode_rows(_datasets(file))
    return [(name, parent.name, rows) for name, rows in cuts.items()] or [("", "/", None)]


def _datasets(group: h5py.Group) -> dict[str, h5py.Dataset]:
    keys: list[str] = []
    group.visit(keys.append)
    return {key: member for key in sorted(keys, key=natural) if isinstance(member := group[key], h5py.Dataset)}


@contextlib.contextmanager
def _open(path: Path, group: str, rows: range | None) -> Iterator[Streams]:
    require(path)
    with _file(path) as file:
        datasets = _datasets(file[group])
        robonet: dict[str, list[h5py.Dataset]] = {}
        for key in list(datasets):
            if match := _ROBONET_CAMERA.fullmatch(key):
                robonet.setdefault(match[1], []).append(datasets.pop(key))
        encoded = {key: datasets.pop(key) for key in list(datasets) if _holds_images(datasets[key])}

        streams = arrays.streams_of(datasets, rows)
        for key, parts in robonet.items():
            streams.cameras[key] = functools.partial(_robonet_frames, parts)
            streams.bgr[key] = _text(parts[0].attrs.get("image_format")) == "BGR"
        for key, dataset in encoded.items():
            streams.cameras[key] = functools.partial(_encoded_frames, dataset, rows or range(len(dataset)))
            streams.bgr[key] = None  # ALOHA hands its camera's arrays to OpenCV, which takes any for BGR
        declared = {**file.attrs, **file[group].parent.attrs}
        streams.fps = _rate(declared)
        # LIBERO's own script stores each picture beside the action that led to it. These attributes are its mark.
        streams.action_offset = int({"macros_image_convention", "bddl_file_name"} <= set(declared))
        yield streams


def _holds_images(dataset: h5py.Dataset) -> bool:
    """Whether each row is an image file's bytes: zero-padded, of variable length, or a string."""
    padded = dataset.ndim == 2 and dataset.dtype == np.uint8
    ragged = dataset.ndim == 1 and dataset.dtype.kind in "OSV"
    return bool((padded or ragged) and len(dataset) and media.is_image(_bytes(dataset[0])))


def _bytes(cell: Any) -> bytes:
    return cell.tobytes() if isinstance(cell, np.ndarray | np.void) else cell if isinstance(cell, bytes) else b""


def _encoded_frames(dataset: h5py.Dataset, rows: range) -> Iterator[Deferred]:
    return media.image_frames(_bytes(dataset[row]) for row in rows)


def _robonet_frames(parts: Sequence[h5py.Dataset]) -> Iterator[Deferred]:
    """`frames` is a whole MP4; `frame0`, `frame1` and so on are JPEGs."""
    if parts[0].name.endswith("frames"):
        return media.video_frames(parts[0][()].tobytes())
    return media.image_frames(part[()].tobytes() for part in parts)


def _rate(declared: dict[str, Any]) -> float | None:
    if "env_args" in declared:
        return arrays.rate_of(json.loads(declared["env_args"]).get("env_kwargs", {}).get("control_freq"))
    return arrays.rate_of(declared.get("fps"))


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
