"""What the name of a key or a column says about its values."""

import re
from collections.abc import Iterable

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W0-9_A-Z]+|[0-9]+")
_ACTION = re.compile(r"act(ion)?s?(?![a-z])", re.IGNORECASE)
_EPISODE = re.compile(r"(episode|ep|traj|trajectory|demo|rollout)(.?(ids?|idx|index|no|num|number))?", re.IGNORECASE)
_NOT_MEASURED = re.compile(
    r"\b(act|actions?|cmd|command(ed|s)?|target|desired|goal|leader|next|prev|last|init|initial|environment|objects?|"
    r"q?vel|velocity|velocities|effort|torques?|cos|sin|names?)\b"
)
# Joint angles where a recording has them, and else whatever it calls the robot's state. The first that fits is taken.
_JOINTS = (
    re.compile(r"(\bq ?pos|\bjoints?( (pos|positions?|angles?|states?))?|^q)( [0-9]+)?( (pos|position))?$"),
    re.compile(r"\b(proprio|proprioception|(robot|agent) (state|obs|pos))( [0-9]+)?$"),
    re.compile(r"\bstates?( \w+)?$"),
    re.compile(r"\b(eef|ee|tcp|end effector|cartesian) (pos|pose|position)$"),
)
_GRIPPER = re.compile(r"\bgripper (pos|position|states?)$")


def words(key: str) -> list[str]:
    """`header.stampSec` is "header", "stamp" and "sec"."""
    return [word.lower() for word in _WORD.findall(key)]


def last_part(key: str) -> str:
    return re.split("[/.]", key)[-1].lower()


def is_action(column: str) -> bool:
    return bool(_ACTION.match(column))


def is_episode(key: str) -> bool:
    """Whether it numbers the episode to which each row belongs."""
    return bool(_EPISODE.fullmatch(last_part(key)))


def joints(signals: Iterable[str]) -> tuple[str, ...]:
    """The signals that by their names are the robot's measured state."""
    spelled = {key: text for key in signals if not _NOT_MEASURED.search(text := " ".join(words(key)))}
    grippers = [key for key, text in spelled.items() if _GRIPPER.search(text)]
    for pattern in _JOINTS:
        if found := [key for key, text in spelled.items() if pattern.search(text) and key not in grippers]:
            arm = sorted(found, key=lambda key: "gripper" in spelled[key])
            return (*arm, *grippers)
    return ()
