"""What every reader makes of its format: a list of episodes, each a set of named streams that are read on demand."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oat_runtime.errors import OatError
from oat_runtime.topics import Topic

Frames = Callable[[], Iterable[ArrayLike]]
Signal = Callable[[], np.ndarray]


class NotDownloaded(OatError):
    """Part of an episode is absent, not damaged. Conversion leaves the episode out and counts it in a warning."""


@dataclasses.dataclass(frozen=True)
class Deferred:
    """A frame that is made only if `np.asarray` asks for it, so that a stride does not pay for those it skips."""

    make: Callable[[], np.ndarray]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.make(), dtype)


@dataclasses.dataclass(frozen=True, eq=False)
class Stamps:
    """When each sample of one stream was taken. A reader passes them on as they are: unsorted, with any gaps.

    Attributes:
        times: float64 [N], one for each sample in the order in which the stream gives them.
        clock: what they were read from. Streams on one clock are joined by time, and may differ in rate and length.
            Any others, and all on the clock None, are paired by counting, and their stamps only show what was lost.
        seconds: False for a counter, such as a frame's number.
        name: what a message calls them, such as "'timestamp' in actions.csv". By default, the stream's key.
        place: what a message calls the sample of an index, such as "line 7". By default, "sample 5".
        lasting: each sample holds until the next, even if they seem to have a rate, as a trajectory's points do.
    """

    times: np.ndarray
    clock: str | None = None
    seconds: bool = True
    name: str = ""
    place: Callable[[int], str] = "sample {}".format
    lasting: bool = False


@dataclasses.dataclass
class Streams:
    """One open episode, or a longer stretch that conversion cuts into several at its gaps and pauses.

    Only the streams that the user chose are ever read, each from its start and perhaps more than once.

    Attributes:
        cameras: each gives its frames one at a time, in the layout and type in which they are stored.
        signals: each gives numbers [T,...] that could be actions or joints.
        masks: gives [H,W] object ids for each frame of the first camera.
        labels: the names of a signal's dimensions, where the source has them.
        stamps: for the key of a camera or a signal, where the source has them. Columns of a table share theirs.
        joints: the signals that, joined in this order, are by the format's convention the robot's measured state.
        commands: the signals that are by their type commands, where no key is called `action`. One alone is chosen.
        clocks: the signals that hold times or counters, and so are never offered as actions or joints.
        not_views: the cameras that the source marks as depth maps or second names, and so are read only on request.
        unread: what else the source holds, with a few words on each for `oat inspect`, such as a bag's other topics.
        topics: for each camera and signal of a bag, what the node needs to find it again.
        warnings: about this episode, which is converted all the same.
        bgr: the cameras that are not stored as RGB: True for BGR, None where the format leaves it open.
        fps: camera frames a second.
        action_offset: the row of the actions that leads away from the first frame, by the format's convention.
        likely_actions: where `action` joins columns of which some look like something else, the others.
        not_numbers: the columns of a table that were passed over because they hold words or nothing.
        in_step: whether the format itself promises a row of actions for each frame.
    """

    cameras: dict[str, Frames] = dataclasses.field(default_factory=dict)
    signals: dict[str, Signal] = dataclasses.field(default_factory=dict)
    masks: Frames | None = None
    labels: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    bgr: dict[str, bool | None] = dataclasses.field(default_factory=dict)
    fps: float | None = None
    action_offset: int = 0
    likely_actions: tuple[str, ...] = ()
    not_numbers: tuple[str, ...] = ()
    in_step: bool = False
    stamps: dict[str, Callable[[], Stamps]] = dataclasses.field(default_factory=dict)
    joints: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    clocks: tuple[str, ...] = ()
    not_views: tuple[str, ...] = ()
    unread: Mapping[str, str] = dataclasses.field(default_factory=dict)
    topics: Mapping[str, Topic] = dataclasses.field(default_factory=dict)
    warnings: list[str] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class Entry:
    """An episode not yet opened. `name` does not depend on where the source lies, since it decides the split.

    Beam sends entries to its workers, so `open` holds paths and not open files.
    """

    name: str
    open: Callable[[], AbstractContextManager[Streams]]


@dataclasses.dataclass(frozen=True)
class Recording:
    """What a reader found. `entries` is a list, unless the episodes come from an iterable that is read only once."""

    label: str
    format: str
    entries: Iterable[Entry]
    warnings: Sequence[str] = ()


Source = Recording  # its name in release 0.1


def describe(error: Exception) -> str:
    """The cause of a fault, on one line."""
    cause = str(error) if isinstance(error, OatError) else f"it cannot be read ({type(error).__name__}: {error})"
    return " ".join(cause.split())


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names for a message, cut short where there are many."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "") or "none"
