"""Where the stages read their clips from. A clip has every stream that the data has."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from oat_data import Episode
from oat_runtime.spec import Spec
from oat_tf.batches import observation_of

LONGEST_CLIP = 512


class Clip(NamedTuple):
    items: Any
    """An `Observation` [T,...], or any other `tf.nest` of arrays [T,...] that was made from one."""
    actions: np.ndarray
    """[T-1,A]"""


class Splits(Protocol):
    """One of our data sets, or several as one."""

    def lengths(self, split: str) -> list[int]: ...

    def episodes(self, split: str) -> Iterator[Episode]: ...


class ClipSource(Protocol):
    passes: int
    """How many readings it takes to see most of the windows that the data holds."""

    def read(self, frames: int) -> Iterator[Clip]:
        """About `frames` frames, drawn from the whole of the data."""

    def fits(self, frames: int) -> bool:
        """Whether such a reading leaves nothing out."""


class Resumable(ClipSource, Protocol):
    readings: int
    """How often it has been read. The next reading depends on nothing else."""

    def seek(self, readings: int) -> None: ...


class SplitClips:
    """From a split of a data set."""

    passes = 1

    def __init__(self, dataset: Splits, split: str, seed: int) -> None:
        self.dataset, self.split, self.seed, self.readings = dataset, split, seed, 0

    def fits(self, frames: int) -> bool:
        return sum(self.dataset.lengths(self.split)) <= frames

    def seek(self, readings: int) -> None:
        self.readings = readings

    def read(self, frames: int) -> Iterator[Clip]:
        lengths = self.dataset.lengths(self.split)
        spans = [(index, start) for index, length in enumerate(lengths) for start in range(0, length, LONGEST_CLIP)]
        order = np.random.default_rng([self.seed, self.readings]).permutation(len(spans))
        self.readings += 1
        sizes = np.array([min(lengths[index] - start, LONGEST_CLIP) for index, start in spans])[order]
        chosen = {spans[place] for place in order[np.cumsum(sizes) - sizes < frames]}
        for index, episode in enumerate(itertools.islice(self.dataset.episodes(self.split), max(chosen)[0] + 1)):
            for start in range(0, lengths[index], LONGEST_CLIP):
                if (index, start) in chosen:
                    stop = start + LONGEST_CLIP
                    yield Clip(take(episode.observations, slice(start, stop)), episode.actions[start : stop - 1])


class Limited:
    """Another source, of which no reading is longer than `most` frames."""

    def __init__(self, source: ClipSource, most: int) -> None:
        self.source, self.most, self.passes = source, most, source.passes

    def fits(self, frames: int) -> bool:
        return self.source.fits(min(frames, self.most))

    def read(self, frames: int) -> Iterator[Clip]:
        return self.source.read(min(frames, self.most))


class BatchClips:
    """From any `tf.data.Dataset` of batches. One of unknown size is read from its start, so it should shuffle."""

    def __init__(self, batches: tf.data.Dataset, spec: Spec, seed: int) -> None:
        self.batches, self.spec, self.seed, self.readings = batches, spec, seed, 0
        self.passes = self.length = batches.element_spec["frames"].shape[1]
        self._frames = np.inf

    def fits(self, frames: int) -> bool:
        return self._frames <= frames

    def seek(self, readings: int) -> None:
        for _ in range(self.readings, readings):
            next(iter(self.batches))  # each iterator moves a shuffled data set on to its next order
        self.readings = max(readings, self.readings)

    def read(self, frames: int) -> Iterator[Clip]:
        random, count = np.random.default_rng([self.seed, self.readings]), int(self.batches.cardinality())
        self.readings += 1
        met = kept = 0
        for batch in self.batches.as_numpy_iterator():
            size = len(batch["frames"]) * self.length
            if not met or random.random() * count * size < frames:
                kept += size
                observations = observation_of(batch, self.spec)
                for index, actions in enumerate(batch["actions"].astype("float32")):
                    yield Clip(take(observations, index), actions)
            met += size
            if count < 0 and kept > frames:
                return
        self._frames = met


def take(items: Any, index: Any) -> Any:
    """Indexes the first axis of every array in a `tf.nest`."""
    return tf.nest.map_structure(lambda array: array[index], items)


def moments_of(items: Any) -> list[tuple[np.ndarray, ...]]:
    """For each index of the first axis, that row of every array in a `tf.nest`."""
    return list(zip(*tf.nest.flatten(items), strict=True))


def stacked(like: Any, moments: Iterable[tuple[np.ndarray, ...]]) -> Any:
    """The inverse of `moments_of`, as a nest `like` this one."""
    return tf.nest.pack_sequence_as(like, [np.stack(rows) for rows in zip(*moments, strict=True)])
