"""Where a data set may be written: apart from its source, and over nothing but another data set."""

from pathlib import Path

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
