"""What one HDF5, Zarr or NPZ file holds."""

import dataclasses
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from oat_data.source import Streams

Opener = Callable[[], AbstractContextManager[Streams]]


@dataclasses.dataclass(frozen=True)
class Contents:
    """The episodes of one file.

    Attributes:
        episodes: by their names within it. A file that is one episode has the name "".
        flat: whether they are runs of rows, so that their numbers are ours and not the recorder's.
        linked: the other files from which it takes data.
    """

    episodes: Mapping[str, Opener]
    flat: bool = False
    linked: frozenset[Path] = frozenset()
