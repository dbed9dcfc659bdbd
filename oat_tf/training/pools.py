"""Bounded pools of frames and of detections, from which a stage draws its batches."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from oat_runtime.errors import OatError
from oat_tf.tensors import Size
from oat_tf.training.sources import Clip, Source

FRAME_BYTES = 200 << 20
MOST_ENCODED = 80_000
"""Frames whose detections are cached at a time."""
_MOST_CACHED = 200_000  # overlapping windows repeat their frames
_ENCODED_TOGETHER = 32


class Pool:
    """Clips laid end to end. `whole` says that it holds all the data, and so never needs reading again."""

    def __init__(self, clips: Iterable[Clip], capacity: int) -> None:
        self.whole, self.lengths, count, actions = True, [], 0, []
        for clip in clips:
            if not count:
                # Pages that are never written are never resident, so a small data set pays nothing for the capacity.
                self.items = np.empty((capacity, *clip.items.shape[1:]), clip.items.dtype)
            length = min(len(clip.items), capacity - count)
            if not length:
                self.whole = False
                break
            self.items[count : count + length] = clip.items[:length]
            actions.append(np.pad(clip.actions[: length - 1], ((0, 1), (0, 0))))
            self.lengths.append(length)
            count += length
        if not count:
            raise OatError("the training data holds no windows")
        self.items, self.actions = self.items[:count], np.concatenate(actions)
        self._left = np.concatenate([np.arange(length, 0, -1) for length in self.lengths])
        self._starts: dict[int, np.ndarray] = {}

    def window(self, wanted: int) -> int:
        """The longest window, up to `wanted`, that the clips of half the frames can hold."""
        return min(wanted, int(np.median(np.repeat(self.lengths, self.lengths))))

    def draw(self, count: int, length: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Items [count,length,...] and actions [count,length-1,A]."""
        if length not in self._starts:
            self._starts[length] = np.flatnonzero(self._left >= length)
        steps = random.choice(self._starts[length], count)[:, None] + np.arange(length)
        return self.items[steps], self.actions[steps[:, :-1]]


def frame_pool(source: Source, size: Size, most_bytes: int | None = None) -> Pool:
    capacity = max((most_bytes or FRAME_BYTES) // (3 * math.prod(size)), 64)
    pool = Pool(source.read(capacity), capacity)
    pool.whole &= source.fits(capacity)
    return pool


def detection_pool(source: Source, encode: Callable[[np.ndarray], np.ndarray]) -> Pool:
    """`encode` takes frames [N,H,W,3] to detections [N,K,F]. A frame that several windows share is encoded once."""
    known: dict[bytes, np.ndarray] = {}

    def clips() -> Iterator[Clip]:
        met: set[int] = set()
        for _ in range(source.passes):
            before = len(met)
            for clip in _encoded(source.read(MOST_ENCODED), encode, known):
                met.add(hash(clip.items.tobytes() + clip.actions.tobytes()))
                yield clip
            if len(met) == before or not source.fits(MOST_ENCODED) or len(known) > MOST_ENCODED:
                return

    pool = Pool(clips(), _MOST_CACHED)
    pool.whole = source.fits(MOST_ENCODED)
    return pool


def encode_all(frames: Sequence[np.ndarray] | np.ndarray, encode: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    starts = range(0, len(frames), _ENCODED_TOGETHER)
    return np.concatenate([encode(np.asarray(frames[start : start + _ENCODED_TOGETHER])) for start in starts])


def _encoded(clips: Iterable[Clip], encode: Callable, known: dict[bytes, np.ndarray]) -> Iterator[Clip]:
    waiting: list[tuple[list[bytes], np.ndarray]] = []
    unknown: dict[bytes, np.ndarray] = {}

    def flush() -> Iterator[Clip]:
        if unknown:
            known.update(zip(unknown, encode_all(list(unknown.values()), encode), strict=True))
        yield from (Clip(np.stack([known[key] for key in keys]), actions) for keys, actions in waiting)
        waiting.clear()
        unknown.clear()

    for frames, actions in clips:
        keys = [hashlib.sha1(frame.tobytes(), usedforsecurity=False).digest() for frame in frames]
        unknown.update((key, frame) for key, frame in zip(keys, frames, strict=True) if key not in known)
        waiting.append((keys, actions))
        if len(unknown) >= 8 * _ENCODED_TOGETHER or len(waiting) > 256:
            yield from flush()
    yield from flush()
