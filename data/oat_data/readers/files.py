"""Finding, ordering and naming the files of a source."""

import json
import os
import re
import unicodedata
import zipfile
from pathlib import Path, PurePosixPath
from typing import Any

from oat_data.source import NotDownloaded
from oat_runtime.errors import OatError

VIDEOS = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg")
IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm")
BAGS = (".mcap", ".mcap.zstd", ".db3", ".db3.zstd", ".bag", ".bag.active")
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "__pycache__"}
_ZARR_MARKS = {".zgroup", "zarr.json"}
_SETUP = re.compile(
    r"calib|(in|ex)trinsic|distort|cam(era)?.?(info|matri|param)|config|stats|meta(data|\b|_)", re.IGNORECASE
)
_LFS_MARK = b"version https://git-lfs"


def natural(text: object) -> list[tuple[str, int]]:
    """A sort key under which `frame_2` comes before `frame_10`."""
    return [(word, int(number or -1)) for word, number in re.findall(r"([^0-9]*)([0-9]*)", str(text).lower())]


def visible_files(root: Path, whole_stores: bool = False) -> list[Path]:
    """The files under `root` in natural order, without those that systems and editors leave behind.

    With `whole_stores`, a Zarr folder counts as one file.
    """
    if not root.is_dir():
        return [root]
    found, visited = [], set()
    for folder, folders, names in os.walk(root, onerror=_stop, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
        elif whole_stores and _ZARR_MARKS & set(names):
            found.append(Path(folder))
            folders.clear()
        else:
            folders[:] = sorted(filter(_is_visible, folders))
            found += [Path(folder, name) for name in sorted(filter(_is_visible, names))]
        visited.add(real)
    return sorted(found, key=lambda path: [natural(part) for part in path.parts])


def zipped_stores(path: Path) -> list[str]:
    """The outermost folders in a ZIP file that are Zarr groups; its top is ""."""
    with zipfile.ZipFile(path) as archive:
        entries = [PurePosixPath(name) for name in archive.namelist()]
    groups = {entry.parent for entry in entries if entry.name in _ZARR_MARKS and "__MACOSX" not in entry.parts}
    return sorted("/".join(group.parts) for group in groups if groups.isdisjoint(group.parents))


def is_about_setup(name: str) -> bool:
    """Whether a file is by its name about the rig or the whole recording, and not about steps."""
    return bool(_SETUP.search(name.rpartition("/")[2]))


def episode_name(root: Path, path: Path) -> str:
    """The path within the source, spelled the same on every system."""
    name = path.name if path == root else path.relative_to(root).as_posix()
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace"))


def is_downloaded(path: Path) -> bool:
    """Whether a file is there. A clone without Git LFS has only a few lines of text in its place."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_LFS_MARK)) != _LFS_MARK


def require(path: Path) -> None:
    if not is_downloaded(path):
        state = "a Git LFS pointer (`git lfs pull` fetches it)" if path.exists() else "missing"
        raise NotDownloaded(f"{path.name} is {state} in {path.absolute().parent}")


def short_name(path: Path) -> str:
    return f"{path.parent.name}/{path.name}"


def read_json(path: Path, *keys: str) -> dict[str, Any]:
    """A format's metadata, which must have `keys`."""
    require(path)
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise OatError(f"{path} is not valid JSON: {error}") from None
    if absent := [key for key in keys if key not in document]:
        raise OatError(f"{path} lacks {absent[0]!r}")
    return dict(document)


def read_json_lines(path: Path) -> dict[int, Any]:
    """The value on each line that is not blank, by the line's number."""
    values = {}
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").split("\n"), 1):
        try:
            if line.strip():
                values[number] = json.loads(line)
        except json.JSONDecodeError as error:
            raise OatError(f"line {number} is not valid JSON: {error.msg} (column {error.colno})") from None
    return values


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name.lower() not in _LITTER


def _stop(error: OSError) -> None:
    raise error
