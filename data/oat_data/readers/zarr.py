"""Zarr replay buffers, as Diffusion Policy and UMI write them: flat arrays that `meta/episode_ends` cuts up."""

import contextlib
import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import zarr

from oat_data.readers.arrays import streams_of
from oat_data.readers.files import episode_name
from oat_data.source import Entry, Source, Streams
from oat_runtime.errors import OatError


def read(root: Path, stores: Sequence[Path]) -> Source:
    entries = []
    for store in stores:
        group = zarr.open_group(store, mode="r")
        arrays = {
            key.removeprefix("data/"): member
            for key, member in sorted(group.members(max_depth=None))
            if isinstance(member, zarr.Array)
        }
        ends = np.asarray(arrays.pop("meta/episode_ends")[:]).tolist()
        for index, (start, end) in enumerate(itertools.pairwise([0, *ends])):
            entries.append(Entry(f"episode_{index}", functools.partial(_open, arrays, range(start, end))))
    return Source(str(root), "Zarr", entries)


@contextlib.contextmanager
def _open(arrays, rows: range) -> Iterator[Streams]:
    yield streams_of(arrays, rows)
