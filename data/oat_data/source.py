"""What every reader makes of its format: a list of episodes, each a set of named streams that are read on demand."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oat_runtime.errors import OatError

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


@dataclasses.dataclass
class Streams:
    """One open episode.

    Attributes:
        cameras: each gives its frames one at a time, in the layout and type in which they are stored.
        signals: each gives numbers [T,...] that could be actions.
        masks: gives [H,W] object ids for each frame.
        labels: the names of a signal's dimensions, where the source has them.
        bgr: the cameras that are not stored as RGB: True for BGR, None where the format leaves it open.
        fps: camera frames a second.
        action_offset: the row of the actions that leads away from the first frame, by the format's convention.
        likely_actions: where `action` joins columns of which some look like something else, the others.
        not_numbers: the columns of a table that were passed over because they hold words or nothing.
        in_step: whether the format itself promises a row of actions for each frame.
        gap: where a clock or counter among the actions' columns jumps, as it does over a lost row.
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
    gap: str | None = None


@dataclasses.dataclass(frozen=True)
class Entry:
    """An episode not yet opened. `name` does not depend on where the source lies, since it decides the split.

    Beam sends entries to its workers, so `open` holds paths and not open files.
    """

    name: str
    open: Callable[[], AbstractContextManager[Streams]]


@dataclasses.dataclass(frozen=True)
class Source:
    """A recording. `entries` is a list, unless the episodes come from an iterable that can be read only once."""

    label: str
    format: str
    entries: Iterable[Entry]
    warnings: Sequence[str] = ()


def describe(error: Exception) -> str:
    """The cause of a fault, on one line."""
    cause = str(error) if isinstance(error, OatError) else f"it cannot be read ({type(error).__name__}: {error})"
    return " ".join(cause.split())


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names for a message, cut short where there are many."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "") or "none"
