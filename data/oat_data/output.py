"""A data set appears whole or not at all, and replaces nothing but another data set."""

import contextlib
import glob
import os
import platform
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil

from oat_data.dataset import METADATA, is_dataset
from oat_data.source import listing
from oat_runtime.errors import OatError

_OURS = (METADATA, "dataset_info.json", "features.json", "oat_episodes-*", ".DS_Store", "Thumbs.db")


def check_apart(out: Path, source: Path) -> None:
    if out.resolve().is_relative_to(source.resolve()) or source.resolve().is_relative_to(out.resolve()):
        raise OatError(f"{out} overlaps the source {source}, which is never written to; choose an --out elsewhere")


def check_free(out: Path, overwrite: bool) -> None:
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not is_dataset(out):
        raise OatError(f"{out} exists and is not an OAT data set, so even --overwrite keeps it; choose another --out")
    if not overwrite:
        raise OatError(f"{out} already holds a data set; pass --overwrite to replace it, or choose another --out")
    if foreign := sorted(path.name for path in out.iterdir() if not any(map(path.match, _OURS))):
        raise OatError(f"{out} also holds {listing(foreign)}, which --overwrite would delete; move that away first")


@contextlib.contextmanager
def workshop(out: Path) -> Iterator[Path]:
    """A hidden folder beside `out`, on the same file system so that publishing is a rename."""
    out.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{out.name}.converting-{platform.node()}-"
    for left in out.parent.glob(f"{glob.escape(prefix)}*"):  # by conversions that were killed
        owner = left.name.removeprefix(prefix).partition("-")[0]
        if owner.isdigit() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"{prefix}{os.getpid()}-", dir=out.parent) as folder:
        yield Path(folder)


def publish(built: Path, out: Path, scratch: Path, overwrite: bool) -> None:
    check_free(out, overwrite)  # again, since a conversion can take hours
    replaced = scratch / "replaced"
    if out.exists():
        out.rename(replaced)
    try:
        built.rename(out)
    except BaseException:
        if replaced.exists():
            replaced.rename(out)
        raise
