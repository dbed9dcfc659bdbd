"""The first half of a conversion: every episode is decoded to a scratch file, by threads or by Beam.

An episode's split and shard depend on which others survive, so the shards are written afterwards.
"""

import collections
import dataclasses
import hashlib
import os
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Literal

import numpy as np
from etils import epath

from oat_data.prepare import prepare
from oat_data.recipe import Recipe
from oat_data.source import Entry, NotDownloaded
from oat_data.survey import fault, is_flat


@dataclasses.dataclass(frozen=True, slots=True)
class Staged:
    """What became of the source's episode number `index`."""

    index: int
    name: str
    state: Literal["ready", "absent", "bad"]
    fault: str = ""
    length: int = 0
    digest: str = ""
    blank: bool = False


@dataclasses.dataclass(frozen=True)
class Stage:
    """A scratch folder that all workers can reach."""

    folder: str
    recipe: Recipe

    def put(self, index: int, entry: Entry) -> Staged:
        try:
            episode = prepare(entry, self.recipe)
        except Exception as error:  # each format's library has its own exceptions
            return Staged(
                index, entry.name, "absent" if isinstance(error, NotDownloaded) else "bad", fault(entry, error)
            )
        digest = hashlib.sha1(usedforsecurity=False)
        with self._path(index).open("wb") as file:
            for array in (episode.actions, episode.frames, episode.masks):
                if array is not None:
                    data = np.ascontiguousarray(array).data.cast("B")
                    digest.update(data)
                    file.write(data)
        blank = is_flat(episode.frames[0]) and bool(np.all(episode.frames == episode.frames[0]))
        return Staged(index, entry.name, "ready", length=len(episode.frames), digest=digest.hexdigest(), blank=blank)

    def get(self, staged: Staged, *keys: str) -> dict[str, np.ndarray]:
        """The arrays that `put` wrote, or the first few of them: actions, frames, masks."""
        size = self.recipe.geometry.size
        layout = {
            "actions": np.dtype((np.float32, (staged.length - 1, len(self.recipe.action_names)))),
            "frames": np.dtype((np.uint8, (staged.length, *size, 3))),
            "masks": np.dtype((np.uint8, (staged.length, *size))),
        }
        with self._path(staged.index).open("rb") as file:
            return {key: np.frombuffer(file.read(layout[key].itemsize), layout[key])[0] for key in keys}

    def discard(self, staged: Staged) -> None:
        self._path(staged.index).unlink()

    def _path(self, index: int) -> epath.Path:
        return epath.Path(self.folder) / str(index)


def stage_locally(stage: Stage, entries: Iterable[Entry], workers: int | None) -> Generator[Staged, None, None]:
    """In source order. Threads suffice, since the decoders and Pillow release the interpreter's lock."""
    workers = workers or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
    if workers == 1 or not isinstance(entries, list):  # a generator may reuse its arrays, so it is never read ahead
        yield from (stage.put(*numbered) for numbered in enumerate(entries))
        return
    pool = ThreadPoolExecutor(workers)
    pending: collections.deque[Future[Staged]] = collections.deque()
    try:
        for numbered in enumerate(entries):
            pending.append(pool.submit(stage.put, *numbered))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown(cancel_futures=True)
