"""Decides which loose videos, image sequences and files of actions make up an episode, from their paths alone.

A path's identity is its numbers, and those of its words that occur among both the pictures and the actions. So
`videos/train/0/left.mp4` and `annotation/train/0.json` are both "train 0", and "videos/left" names the camera.
"""

import collections
import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePosixPath

from oat_data.readers.files import is_about_setup, natural

_TOKEN = re.compile(r"(?:cam(?:era)?|view)[_\- ]?[0-9]+|[0-9]+|[^\W0-9_]+", re.IGNORECASE)
_DECIMALS = re.compile(r"(?<![0-9.])[0-9]+\.([0-9]+)(?!\.?[0-9])")  # not a date's month or day
Identity = tuple[str, ...]
Marks = list[re.Match[str]]


@dataclasses.dataclass
class Pair:
    """Each maps a short name, the same in every episode, to a path within the source."""

    clips: dict[str, str]
    tables: dict[str, str]


def pair(clips: Sequence[str], tables: Sequence[str]) -> list[Pair]:
    """The episodes that have both, in natural order. Every path ends in an extension."""
    shared = _words(clips) & _words(tables)
    clip_stems = {_stem(clip) for clip in clips}
    repeats = collections.Counter(map(_stem, tables))
    marked: dict[str, Marks] = {}
    episodes: dict[Identity, tuple[list[str], list[str]]] = collections.defaultdict(lambda: ([], []))
    for table in tables:
        marks, stem = _marks(table, shared), _stem(table)
        if repeats[stem] > 1 and stem not in clip_stems and not re.search("[0-9]", stem):
            marks = [mark for mark in marks if mark.start() < table.rfind("/")]  # `left_arm.csv` in every folder
        marked[table] = marks
        episodes[_identity(marks)][1].append(table)

    # `run` beside `run_2` may be an episode, but `notes` at the top must not collect every clip that lacks actions.
    steps = {identity for identity, (_, own) in episodes.items() if not all(map(is_about_setup, own))}
    broad = {identity[:length] for identity in steps or episodes for length in range(len(identity))}
    for clip in clips:
        marks = _marks(clip, shared)
        prefixes = [marks[:length] for length in reversed(range(len(marks) + 1))]
        # `20000001_intrinsics.json` must not take the camera of that number from the episode around it.
        for prefix in sorted(prefixes, key=lambda prefix: _identity(prefix) not in steps):
            identity = _identity(prefix)
            if identity in episodes and (identity not in broad or _stem(clip) in map(_stem, episodes[identity][1])):
                marked[clip] = prefix
                episodes[identity][0].append(clip)
                break

    parts = (part for episode in episodes.values() for part in _apart(*episode, marked))
    paired = [Pair(_by_short_name(own, marked), _by_short_name(sheets, marked)) for own, sheets in parts if own]
    return sorted(paired, key=lambda episode: natural(next(iter(episode.tables.values()))))


def _apart(clips: list[str], tables: list[str], marked: dict[str, Marks]) -> list[tuple[list[str], list[str]]]:
    """Splits files whose identities agree but are spelled differently, as `gain_-1` and `gain_1` are."""

    def spelling(path: str) -> str:
        signed = (re.search("(?<![^\\W_])[-+]$", path[: mark.start()]) for mark in marked[path])
        return " ".join(f"{sign[0] if sign else ''}{mark[0]}" for sign, mark in zip(signed, marked[path], strict=True))

    def up_to_last_mark(path: str) -> str:
        return path[: marked[path][-1].end()] if marked[path] else ""

    ways: tuple[Callable[[str], str], ...] = (up_to_last_mark, spelling)
    for spell in ways:
        spellings = dict.fromkeys(map(spell, tables))
        if len(spellings) > 1:
            parts = [
                ([c for c in clips if spell(c) == one], [t for t in tables if spell(t) == one]) for one in spellings
            ]
            if sum(bool(own) for own, _ in parts) > 1:
                return parts
    return [(clips, tables)]


def _by_short_name(paths: list[str], marked: dict[str, Marks]) -> dict[str, str]:
    """A short name is what is left of a path without its identity."""
    named: dict[str, str] = {}
    for path in paths:
        name, _, extension = path.rpartition(".")
        for mark in reversed(marked[path]):
            name = name[: mark.start()] + name[mark.end() :]
        name = "/".join(filter(None, (part.strip("_-+. ()") for part in name.split("/")))) or extension.lower()
        named[path if name in named else name] = path
    return named


def _tokens(path: str) -> list[re.Match[str]]:
    return list(_TOKEN.finditer(path.rpartition(".")[0]))


def _words(paths: Iterable[str]) -> set[str]:
    return {token[0].lower() for path in paths for token in _tokens(path)}


def _marks(path: str, shared: set[str]) -> list[re.Match[str]]:
    return [token for token in _tokens(path) if token[0].isdecimal() or token[0].lower() in shared]


def _identity(marks: Sequence[re.Match[str]]) -> Identity:
    """Zeros in front of a number do not count, unless they follow a decimal point."""

    def is_whole(mark: re.Match[str]) -> bool:
        return mark[0].isdecimal() and all(part.start(1) != mark.start() for part in _DECIMALS.finditer(mark.string))

    return tuple(str(int(mark[0])) if is_whole(mark) else mark[0].lower() for mark in marks)


def _stem(path: str) -> str:
    return PurePosixPath(path).stem.lower()
