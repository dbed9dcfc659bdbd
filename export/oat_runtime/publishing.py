"""A file or a folder appears whole or not at all, and what it replaces outlives any failure.

It is built in a hidden folder beside its place and then renamed. The writer holds a lock in that folder, which the
system drops when the writer dies, so the next one in the same directory can tell what is abandoned and clear it.
"""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import IO, Callable, Iterator

from oat_runtime.errors import DiskFull, OatError

if sys.platform != "win32":
    import fcntl

_PREFIX = ".oat-partial-"
_LOCK, _NEW, _REPLACED = ".lock", ".new", ".replaced"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextlib.contextmanager
def new_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Gives a path with the same name to write to, and moves that over `path` when the block ends without an error."""
    target = Path(path).resolve()
    with scratch_beside(target) as scratch:
        (scratch / _NEW).mkdir()
        built = scratch / _NEW / Path(path).name
        yield built
        _flush(built)
        built.replace(target)


@contextlib.contextmanager
def new_folder(path: str | os.PathLike[str], check: Callable[[], object] = lambda: None) -> Iterator[Path]:
    """Gives an empty folder to fill, and puts it in the place of `path` when the block ends without an error.

    Args:
        check: raises if what is at `path` must not be replaced. It is called before the block, and again after it,
            since building can take hours.
    """
    target = Path(path).resolve()
    with scratch_beside(target) as scratch:
        check()
        built = scratch / _NEW
        built.mkdir()
        yield built
        for file in built.rglob("*"):
            if file.is_file():
                _flush(file)
        check()
        if target.exists():
            (scratch / _REPLACED).mkdir()
            target.rename(scratch / _REPLACED / target.name)
        built.rename(target)


@contextlib.contextmanager
def scratch_beside(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A hidden folder for temporary files, on the file system of `path`. Running out of room raises `DiskFull`."""
    parent = Path(path).resolve().parent
    scratch = None
    try:
        parent.mkdir(parents=True, exist_ok=True)
        for left in parent.glob(f"{_PREFIX}*"):
            if _is_abandoned(left):
                _clear(left)
        scratch = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        with (scratch / _LOCK).open("w") as lock:
            _try_lock(lock)
            yield scratch
    except Exception as error:
        if not isinstance(error, OatError) and _found_no_room(error, parent):
            raise DiskFull(f"there is no room on the disk for {path}; free some space, or write elsewhere") from error
        raise
    finally:
        if scratch is not None:
            _clear(scratch)


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _try_lock(file: IO[str]) -> bool:
    """False also where the system has no such locks, so that there nothing counts as abandoned."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
    return False


def _is_abandoned(scratch: Path) -> bool:
    try:
        with (scratch / _LOCK).open("a") as lock:
            return _try_lock(lock)
    except OSError:  # another user's, or just cleared
        return False


def _clear(scratch: Path) -> None:
    """Remove a hidden folder. If its writer stopped between the two renames, the old folder first goes back."""
    for old in scratch.glob(f"{_REPLACED}/*"):
        if not (scratch.parent / old.name).exists() and (scratch / _NEW).exists():
            old.rename(scratch.parent / old.name)
    shutil.rmtree(scratch, ignore_errors=True)


def _found_no_room(error: Exception, folder: Path) -> bool:
    """TensorFlow and HDF5 pass on only the system's words, and NumPy only that a write fell short."""
    if any(os.strerror(number) in str(error) for number in _NO_ROOM):
        return True
    return isinstance(error, OSError) and folder.is_dir() and shutil.disk_usage(folder).free == 0
