"""Which camera and which action keys to use. Where several are plausible, the user is asked."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

import numpy as np

from oat_data import limits
from oat_data.source import Streams, listing
from oat_data.survey import Survey
from oat_runtime.errors import OatError

_NOT_A_VIEW = re.compile(r"depth|(?<![a-z])(seg|segmentation|masks?|next|goal|flow|tactile)(?![a-z])", re.IGNORECASE)
_ACTION_NAMES = ("action", "actions")


class Doubt(OatError):
    """Questions that only the user can settle. `answers` are options that might, for `oat inspect` to show."""

    def __init__(self, *questions: str, **answers: Any) -> None:
        super().__init__("; ".join(questions))
        self.questions, self.answers = questions, answers


def plausible_cameras(found: Survey) -> list[str]:
    """Those that show something; and of these the ordinary views, if there are any."""
    live = [key for key in found.clips if not found.is_blank(key)]
    views = [key for key in live if not _NOT_A_VIEW.search(key)] or live
    # Beside a colour camera, an array without channels is a depth map or a matrix of states.
    return [key for key in views if found.clips[key][0][0].ndim == 3] or views


def choose_camera(found: Survey, asked: str | None) -> str:
    if not found.cameras:
        raise OatError(
            f"it has no images ([T,H,W,C] in an episode), and OAT learns from images; it holds {listing(found.signals)}"
        )
    if asked is not None:
        matches = _matches(asked, found.cameras)
        if len(matches) != 1:
            raise OatError(f"there is no single camera {asked!r}; choose --camera from {listing(found.cameras)}")
        if matches[0] not in found.clips:
            raise OatError(found.faults[matches[0]])
        return matches[0]
    if not found.clips:
        raise OatError(next(iter(found.faults.values())))
    plausible = plausible_cameras(found)
    if not plausible:
        raise OatError(f"every camera is blank ({listing(found.clips)}); to convert one anyway, name it with --camera")
    if len(plausible) > 1:
        question = f"it has {len(plausible)} cameras: choose one with --camera from {listing(plausible)}"
        raise Doubt(question, camera=plausible[0])
    return plausible[0]


def plausible_actions(signals: Sequence[str]) -> list[str]:
    return [key for key in signals if re.search("(?<![a-z])action", key, re.IGNORECASE) and "annotation" not in key]


def choose_actions(found: Survey, asked: Sequence[str]) -> tuple[str, ...]:
    """The keys whose values are joined into an action, in order."""
    signals = found.signals
    if asked:
        return tuple(key for word in asked for key in _expand(word, signals))
    if all(streams.likely_actions for streams in found.streams):
        likely = found.streams[0].likely_actions
        odd = listing(name for name in found.streams[0].labels["action"] if name not in likely)
        question = (
            f"a column may be a clock, a state or a reward ({odd}): name all that are actions, "
            f"as in --action {shlex.join(likely)}"
        )
        raise Doubt(question, action=likely)
    named = [key for key in signals if key.lower() in _ACTION_NAMES]
    named = named or [key for key in signals if key.lower().rpartition("/")[2] in _ACTION_NAMES]
    if len(named) == 1:
        return (named[0],)
    # An action that is a dictionary: all its parts, in an order that does not depend on how they were stored.
    if parts := sorted(key for key in signals if key.lower().partition("/")[0] in _ACTION_NAMES):
        return tuple(parts)
    plausible = plausible_actions(signals)
    if not signals:
        raise OatError("it has no actions, and OAT predicts from actions")
    raise Doubt(
        f"name the action's keys, in order, with --action from {listing(plausible or signals, 30)}",
        action=((plausible or signals)[0],),
    )


def read_actions(streams: Streams, keys: Sequence[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    """The joined actions, float32 [rows,A], and a name for each dimension."""
    if absent := [key for key in keys if key not in streams.signals]:
        raise OatError(f"it has no {absent[0]!r}, only {listing(streams.signals)}")
    parts: list[np.ndarray] = []
    names: list[str] = []
    for key in keys:
        values = np.asarray(streams.signals[key]())
        width = int(np.prod(values.shape[1:]))
        limits.check_length(len(values))
        limits.check_action_width(len(names) + width)
        with np.errstate(over="ignore"):
            parts.append(values.reshape(len(values), width).astype(np.float32))
        labels = streams.labels.get(key, ())
        names += labels if len(labels) == width else [key] if width == 1 else [f"{key}[{i}]" for i in range(width)]
    if not names:
        raise OatError("its actions are empty")
    if len({len(part) for part in parts}) > 1:
        lengths = listing(f"{key} has {len(part)}" for key, part in zip(keys, parts, strict=True))
        raise OatError(f"its action keys differ in length: {lengths}")
    return np.concatenate(parts, 1), tuple(names)


def _matches(word: str, keys: Sequence[str]) -> list[str]:
    """A key may be given whole or by its last parts, as `cam_high` for `observation.images.cam_high`."""
    return [word] if word in keys else [key for key in keys if key.endswith((f"/{word}", f".{word}"))]


def _expand(word: str, signals: Sequence[str]) -> list[str]:
    if word not in signals and (parts := sorted(key for key in signals if key.startswith(f"{word}/"))):
        return parts
    if len(matches := _matches(word, signals)) == 1:
        return matches
    if "," in word:
        return [key for part in word.split(",") for key in _expand(part.strip(), signals)]
    raise OatError(f"there is no single action key {word!r}; choose --action from {listing(signals, 30)}")
