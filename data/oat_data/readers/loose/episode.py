"""One episode's clips and tables, as one set of streams."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from oat_data.readers import arrays, clocks, files, names, times, video
from oat_data.readers.contents import Opener
from oat_data.readers.loose import sequences
from oat_data.readers.npz import StoredArray
from oat_data.source import NotDownloaded, Stamps, Streams, describe
from oat_runtime.errors import OatError

_OTHER_RATE = 0.1  # two rates that differ by more than this part are not one rate measured twice


@contextlib.contextmanager
def streams(clips: Mapping[str, list[Path]], sheets: Mapping[str, tuple[str, Opener]]) -> Iterator[Streams]:
    """Both are keyed by a name that is the same in every episode. A sheet is a file's name and its opener."""
    with contextlib.ExitStack() as stack:
        tables = _tables(sheets, stack)
        timetables = {key: tables.pop(key) for key in list(tables) if _has_only_clocks(tables[key])}
        found, lengths, rates = _merge(tables), {}, {}
        for key, parts in clips.items():
            suffix = parts[0].suffix.lower()
            if suffix in files.IMAGES:
                found.cameras[key], lengths[key] = functools.partial(sequences.frames, parts), len(parts)
                found.stamps[key] = functools.partial(sequences.stamps, parts)
            elif suffix == ".npy":
                stored = StoredArray(stack.enter_context(parts[0].open("rb")))
                found.cameras[key] = arrays.streams_of({"frames": stored}).cameras["frames"]
                lengths[key] = stored.shape[0]
            else:
                with contextlib.suppress(OatError):  # a damaged video matters only if it is the one decoded
                    rates[key] = _add_video(found, key, parts[0])
                    lengths |= {key: len(found.stamps[key]().times)} if key in found.stamps else {}
        found.not_views += tuple(key for key in clips if any(map(files.is_about_setup, key.split("/"))))
        _add_timetables(found, timetables, lengths)
        for key in rates.keys() & lengths.keys():
            _share_clock(found, key)
            if _differ(times.usual_step(found.stamps[key]().times), 1 / (rates[key] or 1)):
                rates[key] = None  # the stamps know better
        if rates:
            found.fps = next(iter(rates.values())) if len(set(rates.values())) == 1 else None
        yield found


def _add_video(found: Streams, key: str, path: Path) -> float | None:
    """Returns its rate."""
    found.cameras[key] = functools.partial(video.frames, path)
    shown, rate = video.timing(path)
    if shown is not None:
        stamps = Stamps(shown, name=f"the time of {path.name}", place="frame {}".format)
        found.stamps[key] = functools.partial(clocks.given, stamps)
    if video.is_depth(path):
        found.not_views += (key,)
    return rate


def _tables(sheets: Mapping[str, tuple[str, Opener]], stack: contextlib.ExitStack) -> dict[str, Streams]:
    """A file that cannot be read matters only if it may hold the actions."""
    named = [key for key in sheets if "action" in key.lower()]
    needed = named or [key for key, (file, _) in sheets.items() if not files.is_about_setup(file)] or list(sheets)
    tables = {}
    for key, (file, opener) in sheets.items():
        try:
            tables[key] = stack.enter_context(opener())
        except Exception as error:  # each format's library has its own exceptions
            if key in needed:
                kind = NotDownloaded if isinstance(error, NotDownloaded) else OatError
                raise kind(f"{file}: {describe(error)}") from None
    return tables


def _has_only_clocks(table: Streams) -> bool:
    return bool(table.stamps) and set(table.signals) <= set(table.clocks)


def _merge(tables: dict[str, Streams]) -> Streams:
    """The keys of any but the file of actions start with that file's name."""
    named = [key for key in tables if "action" in key.lower()]
    filled = [key for key, table in tables.items() if table.signals]
    steps = [key for key in filled if not files.is_about_setup(key)]
    main = named or (steps if len(steps) == 1 and tables[steps[0]].signals.keys() & {"action", "actions"} else filled)
    merged = tables.pop(main[0]) if len(main) == 1 else Streams()
    for file, table in tables.items():
        keys = {key: file if key == "action" else f"{file}/{key}" for key in table.signals}
        merged.signals |= {keys[key]: signal for key, signal in table.signals.items()}
        merged.stamps |= {keys[key]: stamps for key, stamps in table.stamps.items() if key in keys}
        merged.clocks += tuple(keys[key] for key in table.clocks)
        # A file of joints is one signal, named by its header.
        if "action" in table.labels and not names.is_action(file) and (joints := names.joints([file])):
            merged.labels = {**merged.labels, joints[0]: table.labels["action"]}
    others = [key for key in merged.signals if key not in merged.clocks]
    merged.joints = merged.joints or names.joints(key for key in tables if key in others) or names.joints(others)
    return merged


def _add_timetables(found: Streams, timetables: Mapping[str, Streams], frames: Mapping[str, int]) -> None:
    """A file of nothing but times, such as timestamps.csv, is for the cameras and tables with as many rows."""
    if not timetables:
        return
    listed = [
        clocks.Clock(frozenset(names.words(file)), next(iter(table.stamps.values())))
        for file, table in timetables.items()
    ]
    lengths = dict(frames)
    for key, signal in found.signals.items():
        with contextlib.suppress(OatError):
            lengths |= {} if key in found.stamps else {key: len(signal())}
    clocks.attach(found, lengths, [clock for clock in listed if clock.stamps().seconds])
    for file, clock in zip(timetables, listed, strict=True):
        if (count := len(clock.stamps().times)) not in lengths.values():
            found.warnings.append(f"its {file} has {count} times, which fit no camera, so frames may be missing")


def _share_clock(found: Streams, key: str) -> None:
    """Puts a video on the clock of the actions, if their rates differ and its length shows how."""
    stamped = (found.stamps[name]() for name in found.signals if name in found.stamps and names.is_action(name))
    shown, rows = found.stamps[key](), next((stamps for stamps in stamped if stamps.seconds), None)
    if shown.clock or not rows or not _differ(step := times.usual_step(rows.times), times.usual_step(shown.times)):
        return
    steps = np.diff(shown.times)
    if len(shown.times) == len(rows.times) and steps.max() < 1.5 * steps.min():
        # Its recorder wrote a frame for each row, at a rate that it made up.
        found.stamps[key] = functools.partial(clocks.given, rows)
    elif len(shown.times) > len(rows.times) + 1 and abs(np.ptp(shown.times) - np.ptp(rows.times)) <= 2 * step:
        # It is faster than the rows and lasts as long, as Diffusion Policy's videos do.
        moved = dataclasses.replace(shown, times=shown.times - shown.times[0] + rows.times[0], clock=rows.clock)
        found.stamps[key] = functools.partial(clocks.given, moved)
        found.warnings.append(f"{key} shares no clock with the actions, and is taken to start with them")


def _differ(period: float, other: float) -> bool:
    return abs(period - other) > _OTHER_RATE * other
