"""Which cameras, action keys and joints to use. Where several are plausible, the user is asked."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

from oat_data.conversion.options import Options
from oat_data.conversion.settle.survey import Survey
from oat_data.source import listing
from oat_runtime.errors import OatError

_NOT_A_VIEW = re.compile(r"depth|(?<![a-z])(seg|segmentation|masks?|next|goal|flow|tactile)(?![a-z])", re.IGNORECASE)
_ACTION_NAMES = ("action", "actions")
_LIKE_JOINTS = re.compile(r"joint|qpos|state|proprio|pos(e|ition)?(?![a-z])|gripper", re.IGNORECASE)
_NOT_MEASURED = re.compile(r"(?<![a-z])(action|next|goal|command|target)", re.IGNORECASE)


class Doubt(OatError):
    """Questions that only the user can settle. `answers` are options that might, for `oat inspect` to show."""

    def __init__(self, *questions: str, **answers: Any) -> None:
        super().__init__("; ".join(questions))
        self.questions, self.answers = questions, answers


def plausible_cameras(found: Survey) -> list[str]:
    """Those that show something; and of these the ordinary views, if there are any."""
    live = [key for key in found.clips if not found.is_blank(key)]
    marked = {key for streams in found.streams for key in streams.not_views}
    views = [key for key in live if key not in marked and not _NOT_A_VIEW.search(key)] or live
    # Beside a colour camera, an array without channels is a depth map or a matrix of states.
    return [key for key in views if found.clips[key][0][0].ndim == 3] or views


def choose_cameras(found: Survey, asked: Sequence[str]) -> tuple[str, ...]:
    if not found.cameras:
        raise OatError(
            f"it has no images ([T,H,W,C] in an episode), and OAT learns from images; it holds {listing(found.signals)}"
        )
    if asked:
        return _distinct([_camera(found, word) for word in asked], "--camera")
    if not found.clips:
        raise OatError(next(iter(found.faults.values())))
    plausible = plausible_cameras(found)
    if not plausible:
        raise OatError(f"every camera is blank ({listing(found.clips)}); to convert one anyway, name it with --camera")
    if len(plausible) > 1:
        question = f"it has {len(plausible)} cameras: choose one or more with --camera from {listing(plausible)}"
        raise Doubt(question, camera=(plausible[0],))
    return (plausible[0],)


def plausible_actions(found: Survey) -> list[str]:
    named = (key for key in found.candidates if re.search("(?<![a-z])action", key, re.IGNORECASE))
    return [key for key in named if "annotation" not in key]


def choose_actions(found: Survey, asked: Sequence[str]) -> tuple[str, ...]:
    """The keys whose values are joined into an action, in order."""
    signals = found.candidates
    if asked:
        return tuple(key for word in asked for key in _expand(word, found, "action"))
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
    commands = list(dict.fromkeys(key for streams in found.streams for key in streams.commands))
    if len(commands) == 1:
        return (commands[0],)
    plausible = commands or plausible_actions(found)
    if not signals:
        raise OatError("it has no actions, and OAT predicts from actions")
    question = f"name the action's keys, in order, with --action from {listing(plausible or signals, 30)}"
    if not plausible and found.streams[0].joints:
        raise Doubt(f"{question}, or if none was recorded pass --action-from-joints", action_from_joints=True)
    raise Doubt(question, action=((plausible or signals)[0],))


def plausible_joints(found: Survey) -> list[str]:
    """Those that the format declares, and then any whose name suggests a measured state."""
    commands = {key for streams in found.streams for key in streams.commands}
    named = [key for key in found.candidates if _LIKE_JOINTS.search(key) and not _NOT_MEASURED.search(key)]
    return list(dict.fromkeys([*likely_joints(found), *(key for key in named if key not in commands)]))


def likely_joints(found: Survey) -> tuple[str, ...]:
    return found.streams[0].joints if all(streams.joints for streams in found.streams) else ()


def choose_joints(found: Survey, options: Options) -> tuple[str, ...]:
    """The keys that were asked for, or else the likely ones if something needs them."""
    if options.joints:
        return _distinct([key for word in options.joints for key in _expand(word, found, "joints")], "--joints")
    if options.action_from_joints and not likely_joints(found):
        raise OatError(f"--action-from-joints needs --joints, from {listing(found.candidates, 30)}")
    return likely_joints(found) if options.action_from_joints or options.cut_pauses else ()


def _camera(found: Survey, word: str) -> str:
    matches = _matches(word, found.cameras)
    if len(matches) != 1:
        raise OatError(f"there is no single camera {word!r}; choose --camera from {listing(found.cameras)}")
    if matches[0] not in found.clips:
        raise OatError(found.faults[matches[0]])
    return matches[0]


def _distinct(chosen: Sequence[str], flag: str) -> tuple[str, ...]:
    if repeated := [key for key in chosen if chosen.count(key) > 1]:
        raise OatError(f"{flag} names {repeated[0]} twice")
    return tuple(chosen)


def _matches(word: str, keys: Sequence[str]) -> list[str]:
    """A key may be given whole or by its last parts, as `cam_high` for `observation.images.cam_high`."""
    matches = [word] if word in keys else [key for key in keys if key.endswith((f"/{word}", f".{word}"))]
    return [key for key in matches if not re.search("(?<![a-z])next(?![a-z])", key.removesuffix(word))] or matches


def _expand(word: str, found: Survey, flag: str) -> list[str]:
    """A word may also stand for a group of keys, whose clocks are left out, or be a list with commas."""
    parts = sorted(key for key in found.candidates if key.startswith(f"{word}/"))
    if word not in found.signals and parts:
        return parts
    if len(matches := _matches(word, found.signals)) == 1:
        return matches
    if "," in word:
        return [key for part in word.split(",") for key in _expand(part.strip(), found, flag)]
    raise OatError(f"there is no single {flag} key {word!r}; choose --{flag} from {listing(found.candidates, 30)}")
