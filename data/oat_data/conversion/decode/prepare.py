"""Turns one entry of a recording into episodes: usually one, but several where it has gaps or pauses."""

import dataclasses
import operator
from collections.abc import Iterator

import numpy as np

from oat_data.conversion.clock import pauses
from oat_data.conversion.clock.by_time import Overhang
from oat_data.conversion.clock.timeline import Timeline
from oat_data.conversion.decode.frozen import frozen_runs
from oat_data.conversion.decode.joining import join
from oat_data.conversion.decode.steps import Decoder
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
        decoder, takes, count = Decoder(streams, timeline, recipe), _takes(timeline, recipe), 0
        frozen: list[str] = []
        for number, stretches in enumerate(takes):
            family = entry.name if len(takes) == 1 else f"{entry.name}/{number}"
            parts = (part for stretch in stretches for part in _live_parts(decoder, stretch, recipe, frozen))
            for index, part in enumerate(parts, 1):
                count += 1
                name, joints = family if index == 1 else f"{family}#{index}", part.joints if recipe.has_joints else None
                yield family, dataclasses.replace(part, name=name, joints=joints)
        frames = decoder.check_counts()
        warnings += streams.warnings
    causes = list(dict.fromkeys(cause for step, cause in sorted(timeline.breaks.items()) if 0 <= step < frames - 1))
    if not count and frozen:
        raise Frozen(f"{listing(frozen, 3)} (--keep-frozen takes the frames as they are)")
    if not count:
        cut = f", since {listing(causes, 3)}" if causes else ""
        raise OatError(f"its {frames} frames are too few for one step at stride {recipe.stride}{cut}")
    warnings += _cuts(timeline, frames, causes, frozen, recipe)


def _takes(timeline: Timeline, recipe: Recipe) -> list[list[range]]:
    if not (recipe.cut_pauses and recipe.step_seconds):
        return [list(timeline.stretches())]
    period = recipe.step_seconds / recipe.stride
    return pauses.takes(timeline, recipe.cut_pauses, period, recipe.actions_per_frame, recipe.tolerances)


def _live_parts(decoder: Decoder, stretch: range, recipe: Recipe, frozen: list[str]) -> Iterator[Episode]:
    """The stretch without its frozen frames, which are described in `frozen`."""
    moments, episode = decoder.steps(stretch)
    live = np.ones(len(moments), bool)
    for camera in recipe.cameras if recipe.frozen != "keep" and len(moments) > 1 else ():
        for run in frozen_runs(episode, camera, recipe.step_seconds, recipe.tolerances):
            first, last = moments[run.start - 1], moments[run[-1]]
            frozen.append(f"the camera {camera} is frozen from frame {first} to {last} while the robot moves")
            live[run.start : run.stop] = recipe.frozen == "warn"
    edges = np.flatnonzero(np.diff(live, prepend=False, append=False))
    for start, stop in edges.reshape(-1, 2):
        if stop - start > 1:  # `Episode.window` would copy
            part = episode.observations.map(operator.itemgetter(slice(start, stop)))
            yield Episode.of(part, episode.actions[start : stop - 1])


def _cuts(timeline: Timeline, frames: int, causes: list[str], frozen: list[str], recipe: Recipe) -> Iterator[str]:
    stretches = list(timeline.stretches())
    unused = min(frames, len(timeline)) - sum(len(range(frames)[part.start : part.stop]) for part in stretches)
    at_ends = all(isinstance(cause, Overhang) for cause in causes)
    if causes and (not at_ends or unused > max(2, recipe.tolerances.trimmed * frames)):
        lost = f"; {unused} of its {frames} frames are unused" if unused else ""
        yield f"cut where {listing(causes, 3)}{lost}" + ("" if at_ends else " (--max-gap bridges short gaps)")
    if frozen:
        yield ("cut where " if recipe.frozen == "cut" else "") + listing(frozen, 3)
