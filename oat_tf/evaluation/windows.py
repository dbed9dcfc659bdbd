"""Chooses the stretches of a data set that are scored, and reads them one episode at a time."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

from oat_data.episode import Episode
from oat_runtime.errors import OatError
from oat_runtime.spec import Spec

MEAN_FRAME_LIMIT = 20_000


class EpisodeStore(Protocol):
    """What evaluation needs of a data set. `oat_data.load` gives one."""

    @property
    def spec(self) -> Spec: ...

    def lengths(self, split: str) -> Sequence[int] | np.ndarray: ...

    def episodes(self, split: str) -> Iterable[Episode]: ...


def spread(dataset: EpisodeStore, split: str, seen: int, horizon: int, limit: int) -> dict[int, list[int]]:
    """The first frames of up to `limit` windows, by episode, evenly spaced among all that the split holds."""
    lengths = np.asarray(dataset.lengths(split), int)
    counts = np.maximum(lengths - seen - horizon + 1, 0)
    total = int(counts.sum())
    if not lengths.size:
        raise OatError(f"the {split} split has no episodes; choose another with --split")
    if not total:
        longest = int(lengths.max())
        fix = f"--horizon {longest - seen} or less" if longest > seen else "a smaller --seen and --horizon"
        raise OatError(
            f"{seen} frames seen and {horizon} imagined need episodes of {seen + horizon} frames, "
            f"but the longest in the {split} split has {longest}; use {fix}"
        )
    taken = min(limit, total)
    positions = (2 * np.arange(taken) + 1) * total // (2 * taken)
    ends = counts.cumsum()
    starts: dict[int, list[int]] = {}
    for position, episode in zip(positions, np.searchsorted(ends, positions, side="right"), strict=True):
        starts.setdefault(int(episode), []).append(int(position - ends[episode] + counts[episode]))
    return starts


def read(dataset: EpisodeStore, split: str, starts: dict[int, list[int]], length: int) -> Iterator[Episode]:
    """The windows that `spread` chose. They are copies, so keeping one does not keep its whole episode."""
    for index, episode in enumerate(itertools.islice(dataset.episodes(split), max(starts) + 1)):
        for start in starts.get(index, ()):
            name = f"{episode.name or f'episode {index}'}, from frame {start}"
            yield dataclasses.replace(episode.window(start, length), name=name)


def partners(count: int) -> np.ndarray:
    """For each window, another that lends it its actions.

    The choice is random, because a fixed offset would pair the same phase of two episodes of one task.
    """
    order = np.random.default_rng(0).permutation(count)
    return np.roll(order, 1)[np.argsort(order)]


def mean_training_frame(dataset: EpisodeStore) -> np.ndarray:
    """[H,W,3] in 0..1, over the first training episodes that together reach `MEAN_FRAME_LIMIT` frames."""
    total, count = np.zeros((*dataset.spec.size, 3)), 0
    for episode in dataset.episodes("train"):
        total += episode.frames.sum(0)
        count += len(episode.frames)
        if count >= MEAN_FRAME_LIMIT:
            break
    return (total / (255 * count if count else np.nan)).astype(np.float32)
