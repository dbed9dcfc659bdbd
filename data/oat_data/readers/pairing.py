"""Decides which loose videos, image sequences and files of actions make up an episode, from their paths alone.

A path's identity is its numbers, and those of its words that occur among both the pictures and the actions. So
`videos/train/0/left.mp4` and `annotation/train/0.json` are both "train 0", and "videos/left" names the camera.
"""

import collections
import dataclasses
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from oat_data.readers.files import natural

_TOKEN = re.compile(r"(?:cam(?:era)?|view)[_\- ]?[0-9]+|[0-9]+|[^\W0-9_]+", re.IGNORECASE)
Identity = tuple[str, ...]


@dataclasses.dataclass
class Pair:
    """Each maps a short name, the same in every episode, to a path within the source."""

    clips: dict[str, str] = dataclasses.field(default_factory=dict)
    tables: dict[str, str] = dataclasses.field(default_factory=dict)


def pair(clips: Sequence[str], tables: Sequence[str]) -> list[Pair]:
    """The episodes that have both, in natural order. Every path ends in an extension."""
    shared = _words(clips) & _words(tables)
    clip_stems = {_stem(clip) for clip in clips}
    repeats = collections.Counter(map(_stem, tables))
    episodes: dict[Identity, Pair] = collections.defaultdict(Pair)
    for table in tables:
        marks, stem = _marks(table, shared), _stem(table)
        if repeats[stem] > 1 and stem not in clip_stems and not re.search("[0-9]", stem):
            marks = [mark for mark in marks if mark.start() < table.rfind("/")]  # `left_arm.csv` in every folder
        _add(episodes[_identity(marks)].tables, table, marks)

    # `run` beside `run_2` may be an episode, but `notes` at the top must not collect every clip that lacks actions.
    broad = {identity[:length] for identity in episodes for length in range(len(identity))}
    for clip in clips:
        marks = _marks(clip, shared)
        for length in reversed(range(len(marks) + 1)):
            identity = _identity(marks[:length])
            episode = episodes.get(identity)
            if episode and (identity not in broad or _stem(clip) in map(_stem, episode.tables.values())):
                _add(episode.clips, clip, marks[:length])
                break
    paired = [episode for episode in episodes.values() if episode.clips]
    return sorted(paired, key=lambda episode: natural(next(iter(episode.tables.values()))))


def _add(named: dict[str, str], path: str, identity: Sequence[re.Match[str]]) -> None:
    name, _, extension = path.rpartition(".")
    for mark in reversed(identity):
        name = name[: mark.start()] + name[mark.end() :]
    name = "/".join(filter(None, (part.strip("_-. ()") for part in name.split("/")))) or extension.lower()
    named[path if name in named else name] = path


def _tokens(path: str) -> list[re.Match[str]]:
    return list(_TOKEN.finditer(path.rpartition(".")[0]))


def _words(paths: Iterable[str]) -> set[str]:
    return {token[0].lower() for path in paths for token in _tokens(path)}


def _marks(path: str, shared: set[str]) -> list[re.Match[str]]:
    return [token for token in _tokens(path) if token[0].isdecimal() or token[0].lower() in shared]


def _identity(marks: Sequence[re.Match[str]]) -> Identity:
    return tuple(str(int(mark[0])) if mark[0].isdecimal() else mark[0].lower() for mark in marks)


def _stem(path: str) -> str:
    return PurePosixPath(path).stem.lower()
