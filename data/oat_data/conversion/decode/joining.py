"""Checks that an episode is like the others, and has the clock join the streams that the recipe names."""

import dataclasses

import numpy as np

from oat_data.conversion.clock.joiner import Joiner
from oat_data.conversion.clock.timeline import Timeline
from oat_data.conversion.clock.tracks import matched, read_tracks
from oat_data.conversion.settle.recipe import Recipe
from oat_data.conversion.settle.survey import frame_rate
from oat_data.source import Streams, listing
from oat_runtime.errors import OatError


def join(streams: Streams, recipe: Recipe) -> Timeline:
    if recipe.ignore_stamps:
        streams = dataclasses.replace(streams, stamps={})
    commands = read_tracks(streams, recipe.action_keys)
    commands = matched(commands, recipe.action_names, "actions") if commands else []
    measured = matched(read_tracks(streams, recipe.joint_keys), recipe.joint_names, "joints")
    _check_agreement(streams, recipe)
    joiner = Joiner(streams, list(recipe.cameras), [*commands, *measured], recipe.tolerances)
    if commands:
        rows = joiner.commands(commands, recipe.combine, recipe.actions_per_frame)
        joints = joiner.joints(measured, recipe.actions_per_frame, len(rows)) if measured else None
    else:
        joints = joiner.joints(measured, 1, None)
        rows = joints[1:]
    timeline = joiner.finish(rows, joints)
    if not recipe.has_times:
        timeline.times = None
    elif timeline.times is None:  # the episodes that were surveyed have stamps, and this one has none
        timeline.times = np.arange(len(timeline)) * (recipe.step_seconds or 1) / recipe.stride
    return timeline


def _check_agreement(streams: Streams, recipe: Recipe) -> None:
    if absent := [camera for camera in recipe.cameras if camera not in streams.cameras]:
        raise OatError(f"it has no camera {absent[0]!r}, only {listing(streams.cameras)}")
    if (streams.masks is not None) != recipe.has_masks:
        raise OatError(
            "it has no masks, but the first episode has" if recipe.has_masks else "only some episodes have masks"
        )
    if recipe.follow_offset and streams.action_offset != recipe.action_offset:
        raise OatError("its actions seem timed differently from the first episode's; settle it with --action-offset")
    keys = (recipe.camera, *recipe.action_keys[: recipe.actions_per_frame == 1])
    fps = recipe.fps and frame_rate(streams, keys, recipe.tolerances)
    if recipe.fps and fps and abs(fps / recipe.fps - 1) > recipe.tolerances.same_rate:
        raise OatError(
            f"it has {fps:g} frames a second where the first episode has {recipe.fps:g} (--step-seconds overrides both)"
        )
