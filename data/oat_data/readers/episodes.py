"""Any Python iterable of `Episode`."""

import contextlib
import functools
from collections.abc import Iterable, Iterator

import numpy as np

from oat_data.episode import Episode
from oat_data.source import Entry, Recording, Stamps, Streams, listing
from oat_runtime.errors import OatError
from oat_runtime.spec import UNNAMED_CAMERA


def read(episodes: Iterable[Episode]) -> Recording:
    if not isinstance(episodes, Iterable):
        raise OatError(f"a source must be a path or an iterable of Episode, not {type(episodes).__name__}")
    return Recording("the episodes", "Python", _entries(episodes))


def _entries(episodes: Iterable[Episode]) -> Iterator[Entry]:
    first: list[str] = []
    for index, episode in enumerate(episodes):
        if not isinstance(episode, Episode):
            raise OatError(f"item {index} of the episodes is a {type(episode).__name__}, not an oat_data.Episode")
        first = first or _held(episode)
        yield Entry(str(index if episode.name is None else episode.name), functools.partial(_open, episode, first))


def _held(episode: Episode) -> list[str]:
    return [*sorted(episode.cameras), *(key for key in ("joints", "times") if getattr(episode, key) is not None)]


@contextlib.contextmanager
def _open(episode: Episode, first: list[str]) -> Iterator[Streams]:
    if _held(episode) != first:
        raise OatError(f"it has {listing(_held(episode))} where the first episode has {listing(first)}")
    masks, joints, times = episode.masks, episode.joints, episode.times
    cameras = {"frames": episode.frames} if list(episode.cameras) == [UNNAMED_CAMERA] else episode.cameras
    streams = Streams(
        cameras={name: functools.partial(iter, frames) for name, frames in cameras.items()},
        signals={"action": lambda: np.asarray(episode.actions)},
        masks=None if masks is None else lambda: masks,
    )
    if joints is not None:
        streams.signals["joints"], streams.joints = lambda: np.asarray(joints), ("joints",)
    if times is not None:
        if np.shape(times) != (len(episode.frames),):
            raise OatError(f"it has {len(episode.frames)} frames and times of shape {np.shape(times)}")
        stamps = Stamps(np.asarray(times), name="its time", place="frame {}".format)
        streams.stamps = dict.fromkeys([*cameras, *streams.signals], lambda: stamps)
    yield streams
