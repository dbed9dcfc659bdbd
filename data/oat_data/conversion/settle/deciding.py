"""Settles everything that the options leave open, before any episode is converted."""

import collections
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from oat_data.conversion.clock.tolerances import Tolerances
from oat_data.conversion.clock.tracks import names_of
from oat_data.conversion.options import Options
from oat_data.conversion.settle import keys, samples
from oat_data.conversion.settle.assumptions import assumptions
from oat_data.conversion.settle.keys import Doubt
from oat_data.conversion.settle.pixels import PixelFormat
from oat_data.conversion.settle.recipe import Camera, Recipe
from oat_data.conversion.settle.survey import Survey
from oat_runtime.errors import OatError
from oat_runtime.spec import Geometry
from oat_runtime.topics import Topics

DEFAULT_SIDE = 64
T = TypeVar("T")


def make_recipe(found: Survey, options: Options) -> Recipe:
    """Raises one `Doubt` with every open question, so that the user's second attempt works."""
    doubts: list[Doubt] = []
    cameras = _or_guess(lambda: keys.choose_cameras(found, options.camera), "camera", doubts)
    joint_keys = keys.choose_joints(found, options)
    action_keys: tuple[str, ...] = ()
    if not options.action_from_joints:
        action_keys = _or_guess(lambda: keys.choose_actions(found, options.action), "action", doubts)
    if not action_keys:
        joint_keys = joint_keys or keys.likely_joints(found)
    tolerances = Tolerances(max_gap=options.max_gap)
    sampled = samples.take(found, cameras[0], action_keys, joint_keys, options, tolerances)
    first = next(streams for streams in found.streams if cameras[0] in streams.cameras)
    if options.bgr is None and any(first.bgr.get(camera, False) is None for camera in cameras):
        question = "its frames may be BGR: pass --bgr if the contact sheet of `oat inspect` looks right, else --rgb"
        doubts.append(Doubt(question, bgr=True))
    counted = action_keys and not first.in_step and not sampled[0].timed
    if options.actions_per_frame is None and counted and (rate := samples.actions_per_frame(cameras[0], sampled)) > 1:
        question = f"it seems to have {rate} actions to a frame: if so, pass --actions-per-frame {rate}"
        doubts.append(Doubt(question, actions_per_frame=rate))
    if doubts:
        raise Doubt(*map(str, doubts), **{key: value for doubt in doubts for key, value in doubt.answers.items()})

    joint_names = _commonest([names_of(sample.joints) for sample in sampled])
    names = _commonest([names_of(sample.actions) for sample in sampled]) if action_keys else joint_names
    if len(options.combine) not in (0, 1, len(names)):
        raise OatError(
            f"--combine needs one rule, or one for each of {len(names)} dimensions, not {len(options.combine)}"
        )
    fps = None if options.step_seconds else first.fps or samples.common_rate(sampled)
    step_seconds = options.step_seconds or (options.stride / fps if fps else None)
    if options.cut_pauses and not step_seconds:
        raise OatError("its rate is not recorded, so --cut-pauses needs --step-seconds")
    declared_offset = first.action_offset if action_keys else 0
    recipe = Recipe(
        cameras=dict(_cameras(found, cameras, options)),
        bgr=options.bgr,
        action_keys=action_keys,
        action_names=names,
        action_offset=declared_offset if options.action_offset is None else options.action_offset,
        follow_offset=options.action_offset is None and bool(action_keys),
        actions_per_frame=options.actions_per_frame or 1,
        joint_keys=joint_keys,
        joint_names=joint_names,
        stride=options.stride,
        combine=options.combine if len(options.combine) > 1 else (options.combine or ("last",)) * len(names),
        step_seconds=step_seconds,
        fps=fps,
        has_joints=bool(options.joints),
        has_times=all(sample.has_times for sample in sampled),
        has_masks=first.masks is not None,
        ignore_stamps=options.ignore_stamps,
        cut_pauses=options.cut_pauses,
        frozen="keep" if options.keep_frozen else "cut",
        tolerances=tolerances,
    )
    warnings = tuple(assumptions(found, options, recipe, sampled))
    return dataclasses.replace(recipe, topics=_topics(found, recipe), warnings=warnings)


def default_size(height: int, width: int) -> tuple[int, int]:
    """The same proportions with the longer side at most 64 pixels, at which the model learns in minutes."""
    scale = min(1.0, DEFAULT_SIDE / max(height, width, 1))
    return max(1, round(height * scale)), max(1, round(width * scale))


def _or_guess(choose: Callable[[], tuple[str, ...]], option: str, doubts: list[Doubt]) -> tuple[str, ...]:
    """Goes on with a doubt's own answer, so that later doubts are found too."""
    try:
        return choose()
    except Doubt as doubt:
        doubts.append(doubt)
        return tuple(doubt.answers.get(option, ()))


def _cameras(found: Survey, cameras: Sequence[str], options: Options) -> Iterator[tuple[str, Camera]]:
    crops, sizes = _for_each(options.crop, len(cameras), "--crop"), _for_each(options.size, len(cameras), "--size")
    for key, crop, size in zip(cameras, crops, sizes, strict=True):
        pixels = PixelFormat.of(found.typical_clips(key), options.pixel_range)
        crop = crop or (0, 0, *pixels.size)
        yield key, Camera(pixels, Geometry(pixels.size, crop, size or default_size(*crop[2:])))


def _topics(found: Survey, recipe: Recipe) -> Topics | None:
    """From an episode that has them all, with as many values as are stored."""
    for streams in found.streams:
        roles = recipe.cameras, recipe.joint_keys, recipe.action_keys
        if not all(key in streams.topics for role in roles for key in role):
            continue
        cameras, joints, commands = (tuple(streams.topics[key] for key in role) for role in roles)
        swapped = recipe.bgr is not None and recipe.bgr != bool(streams.bgr.get(recipe.camera))
        widths = [sum(len(topic.values) for topic in role) for role in (joints, commands)]
        if widths == [len(recipe.joint_names), len(recipe.action_names) if commands else 0]:
            return Topics(cameras, joints if recipe.has_joints or not commands else (), commands, swapped)
    return None


def _for_each(values: Sequence[T], count: int, flag: str) -> Sequence[T | None]:
    if len(values) not in (0, 1, count):
        raise OatError(f"give {flag} once, or once for each of the {count} camera(s), not {len(values)} times")
    return values if len(values) == count else [values[0] if values else None] * count


def _commonest(values: Sequence[T]) -> T:
    return collections.Counter(values).most_common(1)[0][0]
