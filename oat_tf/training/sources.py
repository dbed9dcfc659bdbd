"""Where the stages read their clips from."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from oat_data import Dataset
from oat_tf.batches import as_fed
from oat_tf.settings import Settings

_LONGEST_CLIP = 512


class Clip(NamedTuple):
    items: np.ndarray
    """[T,...]: frames, or their detections."""
    actions: np.ndarray
    """[T-1,A]"""


class Source(Protocol):
    passes: int
    """How many readings it takes to see most of the windows that the data holds."""

    def read(self, frames: int) -> Iterator[Clip]:
        """About `frames` frames, drawn from the whole of the data."""

    def fits(self, frames: int) -> bool:
        """Whether such a reading leaves nothing out."""


class Resumable(Source, Protocol):
    readings: int
    """How often it has been read. The next reading depends on nothing else."""

    def seek(self, readings: int) -> None: ...


class Episodes:
    """A split of one of our data sets."""

    passes = 1

    def __init__(self, dataset: Dataset, split: str, seed: int, settings: Settings | None = None) -> None:
        self.dataset, self.split, self.seed, self.settings, self.readings = dataset, split, seed, settings, 0

    def fits(self, frames: int) -> bool:
        return sum(self.dataset.lengths(self.split)) <= frames

    def seek(self, readings: int) -> None:
        self.readings = readings

    def read(self, frames: int) -> Iterator[Clip]:
        lengths = self.dataset.lengths(self.split)
        spans = [(index, start) for index, length in enumerate(lengths) for start in range(0, length, _LONGEST_CLIP)]
        order = np.random.default_rng([self.seed, self.readings]).permutation(len(spans))
        self.readings += 1
        sizes = np.array([min(lengths[index] - start, _LONGEST_CLIP) for index, start in spans])[order]
        chosen = {spans[place] for place in order[np.cumsum(sizes) - sizes < frames]}
        for index, episode in enumerate(itertools.islice(self.dataset.episodes(self.split), max(chosen)[0] + 1)):
            fed = as_fed(episode.frames, episode.masks, self.settings)
            for start in range(0, lengths[index], _LONGEST_CLIP):
                if (index, start) in chosen:
                    stop = start + _LONGEST_CLIP
                    yield Clip(fed[start:stop], episode.actions[start : stop - 1])


class Limited:
    """Another source, of which no reading is longer than `most` frames."""

    def __init__(self, source: Source, most: int) -> None:
        self.source, self.most, self.passes = source, most, source.passes

    def fits(self, frames: int) -> bool:
        return self.source.fits(min(frames, self.most))

    def read(self, frames: int) -> Iterator[Clip]:
        return self.source.read(min(frames, self.most))


class Windows:
    """Any `tf.data.Dataset` of batches. One of unknown or endless size is read from its start, so it should shuffle."""

    def __init__(self, batches: tf.data.Dataset, seed: int, settings: Settings | None = None) -> None:
        self.batches, self.seed, self.settings, self.readings = batches, seed, settings, 0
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
                fed = as_fed(batch["frames"], batch.get("masks"), self.settings)
                yield from map(Clip, fed, batch["actions"].astype("float32"))
            met += size
            if count < 0 and kept > frames:
                return
        self._frames = met
