"""A quick look at a few episodes: which cameras and signals they have, and what those hold."""

import collections
import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from oat_data.conversion.clock.beat import Beat
from oat_data.conversion.clock.tolerances import Tolerances
from oat_data.conversion.clock.tracks import read_stamps
from oat_data.source import Entry, NotDownloaded, Recording, Streams, describe
from oat_runtime.errors import OatError

EPISODES = 5
_ATTEMPTS = 50
_CLIP_FRAMES = 3
_CLOCK = re.compile(r"(^|[/.])(time|(time.?)?stamps?)(_[mnu]?s)?(/|$)|^((frame|episode|task)_)?index$", re.IGNORECASE)


@dataclasses.dataclass
class Survey:
    """`clips` holds, for each camera, a few consecutive stored frames from each episode that was looked at.

    `streams` are those episodes, closed: only their keys and plain attributes are of use. `faults` says why a camera
    could not be read, and `damaged` holds the cameras for which that was more than a missing file.
    """

    entries: list[Entry] = dataclasses.field(default_factory=list)
    streams: list[Streams] = dataclasses.field(default_factory=list)
    clips: dict[str, list[list[np.ndarray]]] = dataclasses.field(default_factory=dict)
    faults: dict[str, str] = dataclasses.field(default_factory=dict)
    damaged: set[str] = dataclasses.field(default_factory=set)

    @property
    def cameras(self) -> list[str]:
        return list(dict.fromkeys(key for streams in self.streams for key in streams.cameras))

    @property
    def signals(self) -> list[str]:
        return list(dict.fromkeys(key for streams in self.streams for key in streams.signals))

    @property
    def candidates(self) -> list[str]:
        """The signals that are no clocks."""
        clocks = {key for streams in self.streams for key in streams.clocks}
        return [key for key in self.signals if key not in clocks and not _CLOCK.search(key)]

    def unreadable_cameras(self) -> dict[str, str]:
        """Those that are there but gave no frame in any episode, each with its fault."""
        return {key: why for key, why in self.faults.items() if key in self.damaged and key not in self.clips}

    def is_blank(self, camera: str) -> bool:
        """Whether the camera shows one flat colour throughout."""
        frames = [frame for clip in self.clips[camera] for frame in clip]
        return all(is_flat(frame) and np.array_equal(frame, frames[0]) for frame in frames)

    def typical_clips(self, camera: str) -> list[list[np.ndarray]]:
        """The clips of the commonest frame shape, so that an odd episode is the one blamed even if it comes first."""
        shape = collections.Counter(clip[0].shape for clip in self.clips[camera]).most_common(1)[0][0]
        return [
            [frame for frame in clip if frame.shape == shape] for clip in self.clips[camera] if clip[0].shape == shape
        ]


def survey(source: Recording, entries: Sequence[Entry], cameras: Sequence[str] = ()) -> Survey:
    """Look at episodes spread over `entries`, passing over damaged ones. With `cameras`, decode no other."""
    found, first_fault = Survey(), None
    for entry in itertools.islice(_spread(entries), _ATTEMPTS):
        try:
            with entry.open() as streams:
                _look(found, entry, streams, cameras)
        except Exception as error:  # each format's library has its own exceptions
            first_fault = first_fault or fault(entry, error)
        if len(found.entries) >= EPISODES and (found.clips or not found.faults):
            break
    if not found.entries:
        raise OatError(f"{source.label}: {first_fault or 'it holds no episodes'}")
    return found


def fault(entry: Entry, error: Exception) -> str:
    """One line that names an episode and what is wrong with it."""
    return f"{titled(entry)}: {describe(error)}"


def titled(entry: Entry) -> str:
    return entry.name if entry.name.startswith("episode") else f"episode {entry.name}"


def frame_rate(streams: Streams, keys: Sequence[str], tolerances: Tolerances) -> float | None:
    """What the source declares, or else the rate of the first of these streams whose stamps show one."""
    return streams.fps or next(filter(None, (stream_rate(streams, key, tolerances) for key in keys)), None)


def stream_rate(streams: Streams, key: str, tolerances: Tolerances) -> float | None:
    stamps = read_stamps(streams, key)
    if stamps is None or np.mean(np.diff(stamps.times, prepend=np.nan) == 0) > tolerances.coarse_times:
        return None
    return Beat.of(stamps, np.unique(stamps.times, return_index=True)[1], tolerances).rate()


def is_flat(frame: np.ndarray) -> bool:
    """Whether a stored frame is one colour, whichever axis holds its channels."""
    if frame.ndim != 3:
        return bool(np.all(frame == frame.flat[0])) if frame.size else True
    corner = frame[:, :1, :1] if frame.shape[0] < frame.shape[2] else frame[:1, :1]
    return bool(np.all(frame == corner))


def _look(found: Survey, entry: Entry, streams: Streams, only: Sequence[str]) -> None:
    for key, frames in streams.cameras.items():
        if only and set(only) <= set(streams.cameras) and key not in only:
            continue
        try:
            found.clips.setdefault(key, []).append(_clip(frames()))
        except Exception as error:
            if not found.clips[key]:
                del found.clips[key]
            found.faults.setdefault(key, fault(entry, error))
            if not isinstance(error, NotDownloaded):
                found.faults[key] = fault(entry, error)
                found.damaged.add(key)
    found.entries.append(entry)
    # The readers may hold a whole episode, so keep only their keys.
    found.streams.append(
        dataclasses.replace(
            streams,
            cameras=dict.fromkeys(streams.cameras, list),
            signals=dict.fromkeys(streams.signals, lambda: np.empty(0)),
            masks=streams.masks and list,
            stamps={},
        )
    )


def _clip(frames: Iterable[ArrayLike]) -> list[np.ndarray]:
    """The first few frames that show something: a camera may start dark."""
    clip: collections.deque[np.ndarray] = collections.deque(maxlen=_CLIP_FRAMES)
    for frame in frames:
        clip.append(np.array(frame))
        if len(clip) == _CLIP_FRAMES and not (is_flat(clip[0]) and np.array_equal(clip[0], clip[-1])):
            break
    if not clip:
        raise OatError("it has no frames")
    return list(clip)


def _spread(entries: Sequence[Entry]) -> Iterator[Entry]:
    """A few entries at even distances, then others in case those are damaged or absent."""
    counts = (min(count, len(entries)) for count in (EPISODES, _ATTEMPTS))
    indices = (int(index) for count in counts for index in np.linspace(0, len(entries) - 1, count))
    return (entries[index] for index in dict.fromkeys(indices))
