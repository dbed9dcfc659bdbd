"""Turns one entry of a recording into episodes: usually one, but several where it has gaps or pauses."""

import dataclasses
import itertools
import math
from collections.abc import Iterator

import numpy as np

from oat_data.conversion.clock import pauses
from oat_data.conversion.clock.timeline import Timeline
from oat_data.conversion.decode.frozen import frozen_runs
from oat_data.conversion.decode.joining import join
from oat_data.conversion.decode.steps import Decoder, check_finite
from oat_data.conversion.settle.recipe import Recipe
from oat_data.episode import Episode
from oat_data.source import Entry, listing
from oat_runtime.errors import OatError


class Frozen(OatError):
    """Nothing of an episode is left without its frozen frames. Conversion leaves it out, with a warning."""


def prepare(entry: Entry, recipe: Recipe, warnings: list[str]) -> Iterator[tuple[str, Episode]]:
    """Each episode, after the name that decides its split. The parts between gaps share that, and takes do not.

    They are sound only once the iteration has ended without an error. What was cut is added to `warnings`.
    """
    with entry.open() as streams:
        timeline = join(streams, recipe)
        decoder, count = Decoder(streams, timeline, recipe), 0
        frozen: list[str] = []
        takes, problems = _takes(timeline, recipe), []
        for number, stretches in enumerate(takes):
            family = entry.name if len(takes) == 1 else f"{entry.name}/{number}"
            parts = (part for stretch in stretches for part in _live_parts(decoder, stretch, recipe, frozen))
            for index, part in enumerate(parts):
                joints = part.joints if recipe.has_joints else None
                try:
                    check_finite(part.actions, recipe.action_names, "action")
                    check_finite(np.empty(0) if joints is None else joints, recipe.joint_names, "joint")
                except OatError as error:  # a wrong count is the likelier cause, so that is looked for first
                    problems.append(error)
                count += 1
                yield (
                    family,
                    dataclasses.replace(part, name=f"{family}#{index + 1}" if index else family, joints=joints),
                )
        frames = decoder.check_counts()
        warnings += streams.warnings
    if problems:
        raise problems[0]
    causes = list(dict.fromkeys(cause for step, cause in sorted(timeline.breaks.items()) if 0 <= step < frames - 1))
    if not count and frozen:
        raise Frozen(f"{listing(frozen, 3)} (--keep-frozen takes the frames as they are)")
    if not count:
        cut = f", since {listing(causes, 3)}" if causes else ""
        raise OatError(f"its {frames} frames are too few for one step at stride {recipe.stride}{cut}")
    warnings += _cuts(timeline, frames, causes, frozen, recipe)


def _takes(timeline: Timeline, recipe: Recipe) -> list[list[range]]:
    """The unbroken stretches of each take, which is what lies between two pauses."""
    stretches = list(timeline.stretches())
    if not (recipe.cut_pauses and recipe.step_seconds and stretches):
        return [stretches]
    steps = math.ceil(round(recipe.cut_pauses * recipe.stride / recipe.step_seconds, 6))
    resting = pauses.paused(timeline, max(steps, 1), recipe.actions_per_frame, recipe.tolerances)
    if resting.all():
        raise OatError(f"the robot rests throughout, so --cut-pauses {recipe.cut_pauses:g} leaves nothing")
    times = np.arange(len(timeline)) * recipe.step_seconds / recipe.stride if timeline.times is None else timeline.times
    takes: list[list[range]] = []
    for stretch in stretches:
        for rests, group in itertools.groupby(stretch[:-1], resting.__getitem__):
            moves = list(group)
            if rests:
                continue
            end = takes[-1][-1][-1] if takes else 0
            if not takes or resting[end : moves[0]].any() or times[moves[0]] - times[end] >= recipe.cut_pauses:
                takes.append([])
            takes[-1].append(range(moves[0], moves[-1] + 2))
    return takes


def _live_parts(decoder: Decoder, stretch: range, recipe: Recipe, frozen: list[str]) -> Iterator[Episode]:
    """The stretch without its frozen frames, which are described in `frozen`."""
    moments, episode = decoder.steps(stretch)
    live = np.ones(len(moments), bool)
    for camera in recipe.cameras if recipe.frozen != "keep" and len(moments) > 1 else ():
        for run in frozen_runs(episode, camera, recipe.step_seconds, recipe.tolerances):
            first, last = moments[run.start - 1], moments[run[-1]]
            frozen.append(f"the camera {camera} is frozen from frame {first} to {last} while the robot moves")
            live[run.start : run.stop] = recipe.frozen == "warn"
    for is_live, group in itertools.groupby(range(len(live)), live.__getitem__):
        start, *others = group
        if is_live and others:
            part = episode.observations.map(lambda stream, part=slice(start, others[-1] + 1): stream[part])  # type: ignore[misc]
            yield Episode.of(part, episode.actions[start : others[-1]])


def _cuts(timeline: Timeline, frames: int, causes: list[str], frozen: list[str], recipe: Recipe) -> Iterator[str]:
    stretches = list(timeline.stretches())
    unused = min(frames, len(timeline)) - sum(len(range(frames)[part.start : part.stop]) for part in stretches)
    # Streams seldom start and end together, so a few frames lost at the ends are no news.
    at_ends = all("after the camera" in cause or "before the camera" in cause for cause in causes)
    if causes and (not at_ends or unused > max(2, recipe.tolerances.trimmed * frames)):
        yield f"cut where {listing(causes, 3)}" + (f"; {unused} of its {frames} frames are unused" if unused else "")
    if frozen:
        yield ("cut where " if recipe.frozen == "cut" else "") + listing(frozen, 3)
