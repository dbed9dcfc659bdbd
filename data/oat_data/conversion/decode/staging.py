"""Every episode is decoded to a scratch file, by threads or by Beam.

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

from oat_data.conversion.decode.prepare import Frozen, prepare
from oat_data.conversion.settle.recipe import Recipe
from oat_data.conversion.settle.survey import fault, is_flat, titled
from oat_data.episode import Episode
from oat_data.layout import serialised
from oat_data.source import Entry, NotDownloaded


@dataclasses.dataclass(frozen=True, slots=True)
class Staged:
    """An episode in the scratch `file`. `family` decides its split, and `blank` lists its cameras that show nothing."""

    file: str
    name: str
    family: str
    length: int
    digest: str
    blank: list[str]


@dataclasses.dataclass(frozen=True, slots=True)
class Outcome:
    """What became of one entry. `messages` are its warnings, or else why it gave no episodes."""

    name: str
    state: Literal["ready", "absent", "frozen", "bad"]
    episodes: list[Staged]
    messages: list[str]


@dataclasses.dataclass(frozen=True)
class Scratch:
    """A folder that all workers can reach. Each episode has its finished record there, and its signals again."""

    folder: str
    recipe: Recipe

    def put(self, index: int, entry: Entry) -> Outcome:
        staged: list[Staged] = []
        warnings: list[str] = []
        parts = prepare(entry, self.recipe, warnings)
        while True:
            try:
                part = next(parts, None)
            except Exception as error:  # each format's library has its own exceptions
                return Outcome(entry.name, _state(error), [], [fault(entry, error)])
            if part is None:
                return Outcome(entry.name, "ready", staged, [f"{titled(entry)}: {warning}" for warning in warnings])
            staged.append(self._write(f"{index}-{len(staged)}", *part))  # a full disk is not the episode's fault
            del part

    def signal(self, staged: Staged, key: Literal["actions", "joints"]) -> np.ndarray:
        dtype, shape = self.recipe.layout.features[key]
        return np.frombuffer(epath.Path(self.folder, f"{staged.file}.{key}").read_bytes(), dtype).reshape(-1, *shape)

    def take(self, staged: Staged) -> bytes:
        """The record, whose file is removed so that the disk never holds the data set twice."""
        path = epath.Path(self.folder, staged.file)
        record = path.read_bytes()
        path.unlink()
        return record

    def _write(self, file: str, family: str, episode: Episode) -> Staged:
        name, arrays = str(episode.name), self.recipe.layout.arrays(episode)
        with epath.Path(self.folder, file).open("wb") as record:
            for piece in serialised(name, arrays):
                record.write(piece)
        digest = hashlib.sha1(usedforsecurity=False)
        for key, array in arrays.items():
            if key != "times":  # a copy of an episode is one whenever it was made
                digest.update(array.data.cast("B"))
            if key in ("actions", "joints"):
                epath.Path(self.folder, f"{file}.{key}").write_bytes(array.tobytes())
        blank = [
            camera
            for camera, frames in episode.cameras.items()
            if is_flat(frames[0]) and all(np.array_equal(frame, frames[0]) for frame in frames)
        ]
        return Staged(file, name, family, len(episode.frames), digest.hexdigest(), blank)


def _state(error: Exception) -> Literal["absent", "frozen", "bad"]:
    return "absent" if isinstance(error, NotDownloaded) else "frozen" if isinstance(error, Frozen) else "bad"


def stage_locally(scratch: Scratch, entries: Iterable[Entry], workers: int | None) -> Generator[Outcome, None, None]:
    """In source order. Threads suffice, since the decoders and Pillow release the interpreter's lock."""
    workers = workers or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
    if workers == 1 or not isinstance(entries, list):  # a generator may reuse its arrays, so it is never read ahead
        yield from (scratch.put(*numbered) for numbered in enumerate(entries))
        return
    pool = ThreadPoolExecutor(workers)
    pending: collections.deque[Future[Outcome]] = collections.deque()
    try:
        for numbered in enumerate(entries):
            pending.append(pool.submit(scratch.put, *numbered))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown(cancel_futures=True)
