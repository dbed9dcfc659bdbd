"""Puts the shuffled windows of `fit` back together into episodes, by their "origin"."""

import collections
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from oat_runtime.spec import Spec
from oat_tf.batches import observation_of
from oat_tf.training.sources import LONGEST_CLIP, BatchClips, Clip, moments_of, stacked, take

_PASSES = 3  # one leaves out the action between two windows, and a few frames at each end; the next has other starts
_MOST_BYTES = 512 << 20


class StitchedClips(BatchClips):
    """A reading that cannot hold all the data holds some of its episodes whole."""

    def __init__(self, batches: tf.data.Dataset, spec: Spec, seed: int) -> None:
        super().__init__(batches, spec, seed)
        self.passes = 1
        self._most = _MOST_BYTES // sum(3 * math.prod(geometry.size) for geometry in spec.cameras.values())

    def read(self, frames: int) -> Iterator[Clip]:
        chosen, endless = _Choice(min(frames, self._most), [self.seed, self.readings]), self.batches.cardinality() < 0
        for batch in self._passes():
            observations = observation_of(batch, self.spec)
            for index, (episode, start) in enumerate(batch["origin"].tolist()):
                chosen.offer(episode, start, observations, index, batch["actions"][index].astype("float32"))
            if endless and chosen.offered >= _PASSES * chosen.frames:
                break
        if not chosen.dropped:
            self._frames = chosen.frames
        while chosen.pieces:
            yield from chosen.pieces.popitem()[1].clips(take(observations, 0))

    def _passes(self) -> Iterator[Any]:
        for _ in range(_PASSES):
            self.readings += 1
            yield from self.batches.as_numpy_iterator()


class _Piece:
    """What has been met of one stretch of an episode, by the number of the frame."""

    def __init__(self) -> None:
        self.moments: dict[int, tuple[np.ndarray, ...]] = {}
        self.actions: dict[int, np.ndarray] = {}
        self.offered = 0

    def add(self, start: int, window: Clip) -> None:
        self.offered += len(window.actions) + 1
        self.actions.update(enumerate(window.actions, start))
        for t, moment in enumerate(moments_of(window.items), start):
            if t not in self.moments:
                self.moments[t] = tuple(row.copy() for row in moment)  # a view would keep its whole batch alive

    def clips(self, like: Any) -> Iterator[Clip]:
        """Each run of frames whose actions are all known."""
        for _, run in itertools.groupby(enumerate(sorted(self.actions)), lambda pair: pair[1] - pair[0]):
            steps = [t for _, t in run]
            moments = [self.moments[t] for t in (*steps, steps[-1] + 1)]
            yield Clip(stacked(like, moments), np.stack([self.actions[t] for t in steps]))


class _Choice:
    """A random choice of pieces with about `most` frames. Each piece draws a lot, and the lowest lots stay."""

    def __init__(self, most: int, seed: list[int]) -> None:
        self.most, self.random = most, np.random.default_rng(seed)
        self.pieces: dict[tuple[int, int], _Piece] = {}
        self.lots: dict[tuple[int, int], float] = collections.defaultdict(self.random.random)
        self.frames, self.offered, self.dropped, self._bar = 0, 0, False, 1.0

    def offer(self, episode: int, start: int, observations: Any, index: int, actions: np.ndarray) -> None:
        """Takes window `index` of a batch's `observations`, if its piece is still in the draw."""
        key = episode, start // LONGEST_CLIP
        if self.lots[key] >= self._bar:
            return
        piece = self.pieces.setdefault(key, _Piece())
        self._count(piece, -1)
        piece.add(start, Clip(take(observations, index), actions))
        self._count(piece, 1)
        while self.frames > self.most and len(self.pieces) > 1:
            last = max(self.pieces, key=self.lots.__getitem__)
            self._bar, self.dropped = self.lots[last], True
            self._count(self.pieces.pop(last), -1)

    def _count(self, piece: _Piece, sign: int) -> None:
        self.frames += sign * len(piece.moments)
        self.offered += sign * piece.offered
