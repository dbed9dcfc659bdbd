"""Bounded pools of frames and of detections, from which a stage draws its batches."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from oat_runtime.errors import OatError
from oat_runtime.observation import Observation
from oat_tf.batches import Feed
from oat_tf.training.sources import Clip, ClipSource, moments_of, stacked, take

FRAME_BYTES = 200 << 20
MOST_ENCODED = 80_000
"""Frames whose detections are cached at a time."""
_MOST_CACHED = 200_000  # overlapping windows repeat their frames
_ENCODED_TOGETHER = 32

Encode = Callable[[Observation], Any]
"""Takes streams [N,...] to a `tf.nest` of arrays [N,...]."""


class Pool:
    """Clips laid end to end. Its length is that of them all, N.

    Attributes:
        items: the clips' own, [N,...].
        actions: [N,A], with zeros after each clip's last frame.
        lengths: of each clip.
        whole: it holds all the data, and so never needs reading again.
    """

    def __init__(self, clips: Iterable[Clip], capacity: int) -> None:
        self.whole, self.lengths, count, actions = True, [], 0, []
        for clip in clips:
            if not count:
                # Pages that are never written are never resident, so a small data set pays nothing for the capacity.
                items = tf.nest.map_structure(lambda x: np.empty((capacity, *x.shape[1:]), x.dtype), clip.items)
            length = min(len(clip.actions) + 1, capacity - count)
            if not length:
                self.whole = False
                break
            for kept, array in zip(tf.nest.flatten(items), tf.nest.flatten(clip.items), strict=True):
                kept[count : count + length] = array[:length]
            actions.append(np.pad(clip.actions[: length - 1], ((0, 1), (0, 0))))
            self.lengths.append(length)
            count += length
        if not count:
            raise OatError("the training data holds no windows")
        self.items, self.actions = take(items, slice(count)), np.concatenate(actions)
        self._left = np.concatenate([np.arange(length, 0, -1) for length in self.lengths])
        self._starts: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.actions)

    def window(self, wanted: int) -> int:
        """The longest window, up to `wanted`, that the clips of half the frames can hold."""
        return min(wanted, int(np.median(np.repeat(self.lengths, self.lengths))))

    def places(self, count: int, length: int, random: np.random.Generator) -> np.ndarray:
        """The indices [count,length] of windows that each lie within one clip."""
        if length not in self._starts:
            self._starts[length] = np.flatnonzero(self._left >= length)
        return random.choice(self._starts[length], count)[:, None] + np.arange(length)

    def draw(self, count: int, length: int, random: np.random.Generator) -> tuple[Any, np.ndarray]:
        """Items [count,length,...] and actions [count,length-1,A]."""
        places = self.places(count, length, random)
        return take(self.items, places), self.actions[places[:, :-1]]

    def moments(self, count: int, random: np.random.Generator) -> Any:
        """Items [count,...]."""
        return take(self.items, self.places(count, 1, random)[:, 0])


def frame_pool(source: ClipSource, feed: Feed, most_bytes: int | None = None) -> Pool:
    """Its items are an `Observation` of the streams that are fed."""
    capacity = max((most_bytes or FRAME_BYTES) // (3 * feed.pixels), 64)
    pool = Pool(_fed(source.read(capacity), feed), capacity)
    pool.whole &= source.fits(capacity)
    return pool


def detection_pool(source: ClipSource, feed: Feed, encode: Encode) -> Pool:
    """Its items are what `encode` gives. A moment that several windows share is encoded once."""
    cache = _Cache(encode)

    def clips() -> Iterator[Clip]:
        met: set[int] = set()
        for _ in range(source.passes):
            before = len(met)
            for clip in cache.encoded(_fed(source.read(MOST_ENCODED), feed)):
                met.add(hash(b"".join(array.tobytes() for array in tf.nest.flatten(clip))))
                yield clip
            if len(met) == before or not source.fits(MOST_ENCODED) or len(cache.known) > MOST_ENCODED:
                return

    pool = Pool(clips(), _MOST_CACHED)
    pool.whole = source.fits(MOST_ENCODED)
    return pool


def encode_all(observations: Observation, encode: Encode) -> Any:
    """`encode`, a few moments at a time."""
    starts = range(0, len(observations.frames), _ENCODED_TOGETHER)
    parts = [encode(take(observations, slice(start, start + _ENCODED_TOGETHER))) for start in starts]
    return tf.nest.map_structure(lambda *arrays: np.concatenate(arrays), *parts)


def _fed(clips: Iterable[Clip], feed: Feed) -> Iterator[Clip]:
    return (Clip(feed.select(observations), actions) for observations, actions in clips)


class _Cache:
    """Knows moments by their content. A moment is a row of each array of a nest, and so is its encoding."""

    def __init__(self, encode: Encode) -> None:
        self.encode = encode
        self.known: dict[bytes, tuple[np.ndarray, ...]] = {}
        self._encoding: Any = None

    def encoded(self, clips: Iterable[Clip]) -> Iterator[Clip]:
        """Clips wait until there are enough new moments to fill a few batches."""
        waiting: list[tuple[list[bytes], np.ndarray]] = []
        unknown: dict[bytes, tuple[np.ndarray, ...]] = {}
        observations = None

        def flush() -> Iterator[Clip]:
            if unknown:
                self._encoding = encode_all(stacked(observations, unknown.values()), self.encode)
                self.known.update(zip(unknown, moments_of(self._encoding), strict=True))
            for keys, actions in waiting:
                yield Clip(stacked(self._encoding, (self.known[key] for key in keys)), actions)
            waiting.clear()
            unknown.clear()

        for observations, actions in clips:
            moments = moments_of(observations)
            contents = (b"".join(row.tobytes() for row in moment) for moment in moments)
            keys = [hashlib.sha1(content, usedforsecurity=False).digest() for content in contents]
            unknown.update((key, moment) for key, moment in zip(keys, moments, strict=True) if key not in self.known)
            waiting.append((keys, actions))
            if len(unknown) >= 8 * _ENCODED_TOGETHER or len(waiting) > 256:
                yield from flush()
        yield from flush()
