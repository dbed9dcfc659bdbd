"""An episode's rows of a Parquet file, a column at a time."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from oat_runtime.errors import OatError

_EPISODE = "episode_index"


@contextlib.contextmanager
def opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield file
    except (pa.ArrowInvalid, OSError) as error:
        raise OatError(f"{path} is damaged, or was never closed by its recorder ({error})") from None


def catalogue(path: Path) -> list[dict[str, Any]]:
    with opened(path) as file:
        return list(file.read([name for name in file.schema_arrow.names if not name.startswith("stats/")]).to_pylist())


def episodes_in(path: Path) -> list[int]:
    with opened(path) as file:
        if _EPISODE not in file.schema_arrow.names:
            return []
        return list(pc.unique(file.read([_EPISODE]).column(0)).to_pylist())


def batches(path: Path, episode: int | None, key: str, size: int) -> Iterator[pa.Array]:
    """One column, `size` rows at a time. In a shared file, indices are global, so rows are found by `episode`."""
    with opened(path) as file:
        if episode is None:
            yield from (batch.column(key) for batch in file.iter_batches(size, columns=[key], use_threads=False))
            return
        position = [file.schema.column(i).path for i in range(len(file.schema))].index(_EPISODE)
        bounds = [file.metadata.row_group(group).column(position).statistics for group in range(file.num_row_groups)]
        groups = [group for group, b in enumerate(bounds) if not (b and b.has_min_max) or b.min <= episode <= b.max]
        started = False
        for batch in file.iter_batches(size, groups, list({key, _EPISODE}), use_threads=False) if groups else ():
            rows = batch.column(key).filter(pc.equal(batch.column(_EPISODE), episode))
            if started and not len(rows):
                return
            started = len(rows) > 0
            yield rows
