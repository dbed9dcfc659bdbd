"""Any Python iterable of `Episode`."""

import contextlib
import functools
from collections.abc import Iterable, Iterator

import numpy as np

from oat_data.episode import Episode
from oat_data.source import Entry, Source, Streams
from oat_runtime.errors import OatError


def read(episodes: Iterable[Episode]) -> Source:
    if not isinstance(episodes, Iterable):
        raise OatError(f"a source must be a path or an iterable of Episode, not {type(episodes).__name__}")
    return Source("the episodes", "Python", (_entry(index, episode) for index, episode in enumerate(episodes)))


def _entry(index: int, episode: Episode) -> Entry:
    if not isinstance(episode, Episode):
        raise OatError(f"item {index} of the episodes is a {type(episode).__name__}, not an oat_data.Episode")
    return Entry(str(index if episode.name is None else episode.name), functools.partial(_open, episode))


@contextlib.contextmanager
def _open(episode: Episode) -> Iterator[Streams]:
    masks = episode.masks
    yield Streams(
        cameras={"frames": lambda: episode.frames},
        signals={"action": lambda: np.asarray(episode.actions)},
        masks=None if masks is None else lambda: masks,
    )
