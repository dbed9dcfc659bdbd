"""Videos, numbered images or .npy frames, beside CSV, JSON or NPY files of actions."""

import collections
import contextlib
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path

from oat_data.readers import arrays, files, media, tables
from oat_data.readers.npz import StoredArray
from oat_data.readers.pairing import pair
from oat_data.source import Deferred, Entry, Source, Streams, listing
from oat_runtime.errors import OatError

_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_CAMERA = re.compile(r"(?:cam(?:era)?|view)[_\- ]?$", re.IGNORECASE)
_CLOCK = 10**7  # images numbered above this are named by the time, and need not be evenly spaced


def read(root: Path, paths: Sequence[Path]) -> Source:
    label = str(root)
    if root.is_file():  # one video: its actions lie beside it
        beside = [path for path in root.parent.iterdir() if tables.is_table(path) and not path.name.startswith(".")]
        root, paths = root.parent, [root, *([path for path in beside if path.stem == root.stem] or sorted(beside))]
    clips: dict[str, list[Path]] = collections.defaultdict(list)
    actions: dict[str, Path] = {}
    for path in paths:
        name, suffix = files.episode_name(root, path), path.suffix.lower()
        if suffix in files.VIDEOS or (suffix == ".npy" and _holds_frames(path)):
            clips[name].append(path.absolute())
        elif suffix in files.IMAGES and (number := _number(name)):
            clips[f"{name[: number.start()]}{name[number.end() :].rpartition('.')[0]}.images"].append(path.absolute())
        elif tables.is_table(path):
            actions[name] = path.absolute()
    clips = {name: parts for name, parts in clips.items() if len(parts) > 1 or not name.endswith(".images")}
    if not clips:
        raise OatError(f"{label} has no videos and no run of numbered images, and OAT learns from frames over time")
    if not actions:
        raise OatError(f"{label} has no CSV, JSON or NPY file of actions for {listing(clips, 3)}")
    episodes = pair(list(clips), list(actions))
    if not episodes:
        raise OatError(
            f"{label}: none of {listing(clips, 3)} matches {listing(actions, 3)}; "
            "give an episode's files the same name, or a folder of their own"
        )
    entries, used = [], set()
    for episode in episodes:
        used |= {*episode.clips.values(), *episode.tables.values()}
        cameras = {key: clips[name] for key, name in episode.clips.items()}
        sheets = {key: actions[name] for key, name in episode.tables.items()}
        name = min(episode.tables.values(), key=lambda name: ("action" not in name.lower(), name))
        entries.append(Entry(name.rpartition(".")[0], functools.partial(_open, cameras, sheets)))
    warnings = [
        f"left out {len(alone)} {what}: {listing(alone, 5)}"
        for what, names in (("clip(s) without actions", clips), ("file(s) without frames", actions))
        if (alone := [name for name in names if name not in used])
    ]
    return Source(label, "frames beside actions", entries, warnings)


@contextlib.contextmanager
def _open(cameras: dict[str, list[Path]], sheets: dict[str, Path]) -> Iterator[Streams]:
    streams = tables.read_all(sheets)
    rates = set()
    with contextlib.ExitStack() as stack:
        for key, parts in cameras.items():
            suffix = parts[0].suffix.lower()
            if suffix in files.IMAGES:
                streams.cameras[key] = functools.partial(_images, parts)
            elif suffix == ".npy":
                stored = StoredArray(stack.enter_context(parts[0].open("rb")))
                streams.cameras[key] = arrays.streams_of({"frames": stored}).cameras["frames"]
            else:
                streams.cameras[key] = functools.partial(media.video_frames, parts[0])
                with contextlib.suppress(Exception):  # a damaged video matters only if it is the one decoded
                    rates.add(media.video_rate(parts[0]))
        streams.fps = rates.pop() if len(rates) == 1 else None
        yield streams


def _holds_frames(path: Path) -> bool:
    with contextlib.suppress(ValueError), path.open("rb") as file:
        return arrays.is_video(StoredArray(file).shape)
    return False


def _number(path: str) -> re.Match[str] | None:
    """The frame's number: the last in the file's name that is not a camera's."""
    found = list(_NUMBER.finditer(path, path.rfind("/") + 1))
    numbers = [match for match in found if not _CAMERA.search(path, 0, match.start())] or found
    return numbers[-1] if numbers else None


def _images(paths: Sequence[Path]) -> Iterator[Deferred]:
    """A gap in the numbers would shift every later action by a frame, so it is an error."""
    numbered = sorted((Decimal(number[0]), path) for path in paths if (number := _number(path.name)))
    gaps = {(old.name, new.name): high - low for (low, old), (high, new) in itertools.pairwise(numbered)}
    step, counted = min(gaps.values()), all(number < _CLOCK and number % 1 == 0 for number, _ in numbered)
    regular = counted and step and all(gap % step == 0 for gap in gaps.values())
    for (old, new), gap in gaps.items():
        if not gap:
            raise OatError(f"{old} and {new} have the same number; remove one")
        if regular and gap != step:
            raise OatError(f"its images skip from {old} to {new}; restore the missing ones")
    return media.image_frames(path for _, path in numbered)
