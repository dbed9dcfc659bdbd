"""Keeps a second trainer out of a folder."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock
import tensorflow as tf

from oat_runtime.errors import OatError
from oat_tf.training.workers import agree, is_chief

LOCK = ".lock"


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """The chief holds the lock for all the workers of a run. The system frees it however that process ends."""
    with contextlib.ExitStack() as stack:
        taken = False
        try:
            if is_chief():
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(filelock.FileLock(folder / LOCK, blocking=False))
        except filelock.Timeout:
            taken = True
        except OSError:  # nothing else can be written there either, and whatever tries will say why
            pass
        if agree(tf.distribute.get_strategy(), taken)[0]:
            raise OatError(f"another process is training in {folder}; wait for it, stop it, or choose another folder")
        yield
