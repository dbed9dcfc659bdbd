"""A module for each format, each with a function `read` that gives a `Source`."""

from pathlib import Path

from oat_data.readers import episodes
from oat_data.source import Source
from oat_runtime.errors import OatError

__all__ = ["episodes", "open_source"]


def open_source(path: Path) -> Source:
    from oat_data.readers import lerobot, zarr

    if not path.exists():
        raise OatError(f"{path} does not exist")
    return lerobot.read(path) if (path / "meta/info.json").exists() else zarr.read(path, [path])
