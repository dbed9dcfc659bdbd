"""What was decided for the user and could be wrong."""

from collections.abc import Iterator, Sequence

import numpy as np

from oat_data.conversion.options import Options
from oat_data.conversion.settle import keys
from oat_data.conversion.settle.recipe import Recipe
from oat_data.conversion.settle.samples import Sample
from oat_data.conversion.settle.survey import Survey
from oat_data.source import listing

_UNIX_TIME = 1e9  # in seconds, from the year 2001 on


def assumptions(found: Survey, options: Options, recipe: Recipe, samples: Sequence[Sample]) -> Iterator[str]:
    if options.action_offset is None and recipe.action_offset:
        yield (
            "in this format action[t] is the one that led to frame t, so the first row is dropped; "
            "--action-offset 0 keeps it"
        )
    elif options.action_offset is None and all(map(_starts_with_zero, samples)):
        yield "the first action is always zero: if action[t] is the one that led to frame t, pass --action-offset 1"
    for key, camera in recipe.cameras.items():
        if camera.pixels.newest < camera.pixels.channels:
            yield f"{key} holds stacks of frames, so only the last {camera.pixels.newest} channel(s) are kept"
    if recipe.stride * recipe.actions_per_frame > 1 and recipe.action_keys and not options.combine:
        yield (
            "the last action of each step is kept, which suits absolute targets; "
            "pass --combine sum for displacements or --combine mean for velocities"
        )
    for track in samples[0].actions:
        rising = (track.values > _UNIX_TIME).all(0) & (np.diff(track.values, axis=0) >= 0).all(0)
        if len(track.values) and rising.any():
            yield f"{track.names[rising.argmax()]} looks like a clock, not an action; save the actions without it"
    chosen_for_the_user = recipe.action_keys and not options.action
    used = (*recipe.action_keys, *recipe.action_names)
    if chosen_for_the_user and (unused := [key for key in keys.plausible_actions(found) if key not in used]):
        yield f"{listing(unused, 5)} is not part of the action; --action joins the keys that you name"
    if not options.camera:
        yield from (f"passed over the camera {key}: {why}" for key, why in found.unreadable_cameras().items())
    first = next(streams for streams in found.streams if recipe.camera in streams.cameras)
    if chosen_for_the_user and first.not_numbers:
        yield f"columns without numbers are not part of the action: {listing(first.not_numbers, 5)}"


def _starts_with_zero(sample: Sample) -> bool:
    rows = [track.values for track in sample.actions if not sample.timed]
    return bool(rows) and all(len(part) > 1 and not part[0].any() and part[1].all() for part in rows)
