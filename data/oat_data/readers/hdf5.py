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

from oat_data.readers import arrays, links, media, names, video
from oat_data.readers.contents import Contents
from oat_data.readers.cuts import Cut
from oat_data.readers.files import require
from oat_data.source import Deferred, Streams
from oat_runtime.errors import OatError

_ROBONET_CAMERA = re.compile(r"(env/cam\d+_video)/frames?\d*")


def contents(path: Path) -> Contents:
    require(path)
    with _file(path) as file:
        parent = "/data" if isinstance(file.get("data"), h5py.Group) else "/"
        if groups := arrays.episode_groups(file[parent]):
            parts = {group: functools.partial(_open, path, f"{parent}/{group}", None) for group in groups}
            # A look at every dataset of a large file takes seconds, so the first episode stands for the others.
            outside = links.leads_outside(file[parent], groups[0])
            return Contents(parts, linked=links.files_reached(file) if outside else frozenset())
        datasets = links.walk(file).datasets
        encoded = _take_encoded(datasets)
        cuts = arrays.episode_cuts(arrays.of_attributes(file.attrs) | datasets, encoded)
        parts = {name: functools.partial(_open, path, parent, cut) for name, cut in cuts.items()}
        return Contents(parts or {"": functools.partial(_open, path, "/", None)}, True, links.files_reached(file))


def _file(path: Path) -> h5py.File:
    return h5py.File(path, "r", locking=False)  # locks fail on read-only and network file systems


@contextlib.contextmanager
def _open(path: Path, group: str, cut: Cut | None) -> Iterator[Streams]:
    with _file(path) as file:
        folder, _, name = group.rpartition("/")
        parent = file[folder or "/"]
        members = links.walk(links.follow(parent, name) if name else file)
        datasets = members.datasets
        robonet: dict[str, list[h5py.Dataset]] = {}
        for key in list(datasets):
            if match := _ROBONET_CAMERA.fullmatch(key):
                robonet.setdefault(match[1], []).append(datasets.pop(key))
        encoded = _take_encoded(datasets)

        streams = arrays.streams_of(datasets, cut, encoded)
        streams.bgr = dict.fromkeys(encoded)  # ALOHA hands its camera's arrays to OpenCV, which takes any for BGR
        for key, parts in robonet.items():
            streams.cameras[key] = functools.partial(_robonet_frames, parts)
            streams.bgr[key] = _text(parts[0].attrs.get("image_format")) == "BGR"
        streams.not_views = tuple(key for key in members.aliases if key in streams.cameras)
        for key in members.aliases & {"action", "actions"} if {"action", "actions"} <= set(datasets) else ():
            del streams.signals[key]
        for key, cause in members.broken.items():
            if names.is_action(key):
                raise OatError(cause)
            streams.cameras[key] = functools.partial(_refuse, cause)  # what it was, nobody can tell
        streams.labels = {key: _labels(datasets[key]) for key in streams.signals if not names.is_action(key)}
        declared = {**file.attrs, **parent.attrs}
        streams.fps = _rate(declared)
        # LIBERO's own script stores each picture beside the action that led to it. These attributes are its mark.
        streams.action_offset = int({"macros_image_convention", "bddl_file_name"} <= set(declared))
        yield streams


def _take_encoded(datasets: dict[str, h5py.Dataset]) -> dict[str, "_Images"]:
    return {key: _Images(datasets.pop(key)) for key in list(datasets) if _holds_images(datasets[key])}


class _Images:
    def __init__(self, dataset: h5py.Dataset) -> None:
        self._dataset = dataset

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, row: int) -> bytes:
        return _bytes(self._dataset[row])


def _refuse(cause: str) -> Iterator[Deferred]:
    raise OatError(cause)


def _labels(dataset: h5py.Dataset) -> list[str]:
    given = next((dataset.attrs[key] for key in ("names", "joint_names", "columns") if key in dataset.attrs), ())
    return [_text(name) for name in np.ravel(given)]


def _holds_images(dataset: h5py.Dataset) -> bool:
    """Whether each row is an image file's bytes: zero-padded, of variable length, or a string."""
    padded = dataset.ndim == 2 and dataset.dtype == np.uint8
    ragged = dataset.ndim == 1 and dataset.dtype.kind in "OSV"
    return bool((padded or ragged) and len(dataset) and media.is_image(_bytes(dataset[0])))


def _bytes(cell: Any) -> bytes:
    return cell.tobytes() if isinstance(cell, np.ndarray | np.void) else cell if isinstance(cell, bytes) else b""


def _robonet_frames(parts: Sequence[h5py.Dataset]) -> Iterator[Deferred]:
    """`frames` is a whole MP4; `frame0`, `frame1` and so on are JPEGs."""
    if parts[0].name.endswith("frames"):
        return video.frames(parts[0][()].tobytes())
    return media.image_frames(part[()].tobytes() for part in parts)


def _rate(declared: dict[str, Any]) -> float | None:
    if "env_args" in declared:
        return arrays.rate_of(json.loads(declared["env_args"]).get("env_kwargs", {}).get("control_freq"))
    return arrays.rate_of(declared.get("fps"))


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
