"""Converts a few episodes without storing them, to see what goes wrong."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oat_data.conversion.clock.tracks import matched, read_tracks
from oat_data.conversion.decode.prepare import Frozen, prepare
from oat_data.conversion.options import Options
from oat_data.conversion.settle.recipe import Recipe
from oat_data.conversion.settle.survey import fault, titled
from oat_data.inspection import timing
from oat_data.source import Entry, NotDownloaded, listing

ENOUGH_FRAMES = 3000  # after which no further episode is decoded
_TIMED_FRAMES = 150  # of each, compared with the actions


@dataclasses.dataclass
class Trial:
    """`damaged` has the fault of each such episode, and `lengths` the frames of the longest part of each other."""

    options: Options
    recipe: Recipe
    questions: list[str]
    actions: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    warnings: list[str] = dataclasses.field(default_factory=list)
    damaged: dict[str, str] = dataclasses.field(default_factory=dict)
    lengths: list[int] = dataclasses.field(default_factory=list)


def try_out(entries: Sequence[Entry], trial: Trial) -> Trial:
    recipe, samples, decoded = trial.recipe, [], 0
    for entry in entries:
        if decoded >= ENOUGH_FRAMES:
            break
        warnings: list[str] = []
        try:
            parts = [
                (len(part.frames), timing.motion(part.frames[:_TIMED_FRAMES]), part.actions)
                for _, part in prepare(entry, recipe, warnings)
            ]
        except Exception as error:  # each format's library has its own exceptions
            trial.warnings.append(fault(entry, error))
            if not isinstance(error, NotDownloaded | Frozen):
                trial.damaged[entry.name] = fault(entry, error)
            continue
        trial.warnings += [f"{titled(entry)}: {warning}" for warning in warnings]
        trial.lengths.append(max(length for length, _, _ in parts))
        decoded += sum(length for length, _, _ in parts)
        samples += [(moved, actions) for _, moved, actions in parts]
    if columns := _columns(entries, recipe):
        trial.actions = [_range(name, column) for name, column in zip(recipe.action_names, columns, strict=True)]
        trial.warnings += _action_warnings(columns, recipe.action_names)
    if recipe.actions_per_frame == 1 and recipe.action_keys:
        trial.warnings += _timing_warnings(samples, recipe.action_offset)
    return trial


def _columns(entries: Sequence[Entry], recipe: Recipe) -> list[np.ndarray]:
    """Each action dimension's recorded values, also of the episodes that cannot be converted."""
    episodes = []
    for entry in entries:
        with contextlib.suppress(Exception), entry.open() as streams:
            tracks = matched(read_tracks(streams, recipe.action_keys or recipe.joint_keys), recipe.action_names, "")
            # The last row is never used, and may be padding. In a topic, NaN is what a message does not carry.
            episodes.append(
                [
                    column[~np.isnan(column)] if track.key in streams.topics else column[: max(len(column) - 1, 1)]
                    for track in tracks
                    for column in track.values.T
                ]
            )
    return [np.concatenate(parts) for parts in zip(*episodes, strict=True)]


def _range(name: str, column: np.ndarray) -> dict[str, Any]:
    finite = column[np.isfinite(column)].tolist()
    return {"name": name, "low": min(finite, default=None), "high": max(finite, default=None)}


def _action_warnings(columns: Sequence[np.ndarray], names: Sequence[str]) -> Iterator[str]:
    if broken := list(itertools.compress(names, (not np.isfinite(column).all() for column in columns))):
        yield f"actions that are not finite: {listing(broken)}"
    if constant := list(itertools.compress(names, ((column == column[:1]).all() for column in columns))):
        yield f"actions that are constant in the episodes looked at: {listing(constant)}"


def _timing_warnings(samples: Sequence[tuple[np.ndarray, np.ndarray]], assumed: int) -> Iterator[str]:
    shift = timing.likely_offset(samples, 0)
    if shift is not None and shift > 0:
        yield (
            f"the picture moves {shift} step(s) before the action that should cause it: "
            f"the actions are probably offset; pass --action-offset {assumed + shift}"
        )
    elif shift is not None:
        yield (
            f"the picture moves {-shift} step(s) after the action. If that is the robot's own "
            f"delay, leave it; if the recording is offset, pass --action-offset {assumed + shift}"
        )
