"""Settles everything that the options leave open, before any episode is converted."""

import collections
import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterator

import numpy as np

from oat_data import keys
from oat_data.keys import Doubt
from oat_data.options import Options
from oat_data.pixels import PixelFormat
from oat_data.source import Entry, listing
from oat_data.survey import Survey, fault
from oat_runtime.errors import OatError
from oat_runtime.spec import Geometry

DEFAULT_SIDE = 64


@dataclasses.dataclass(frozen=True)
class Recipe:
    """How every episode of one source is converted.

    Row `action_offset` of the actions leads away from frame 0. With `follow_colour_order`, an episode that declares
    itself BGR is read so. With `follow_offset`, the offset is the format's, and every episode must agree on it. `fps`
    is the rate that every episode must have, or None if any will do.
    """

    camera: str
    pixels: PixelFormat
    follow_colour_order: bool
    geometry: Geometry
    action_keys: tuple[str, ...]
    action_names: tuple[str, ...]
    action_offset: int
    follow_offset: bool
    actions_per_frame: int
    stride: int
    combine: tuple[str, ...]
    step_seconds: float | None
    fps: float | None
    has_masks: bool
    warnings: tuple[str, ...] = ()


def make_recipe(found: Survey, options: Options) -> Recipe:
    """Raises one `Doubt` with every open question, so that the user's second attempt works."""
    doubts: list[Doubt] = []
    try:
        camera = keys.choose_camera(found, options.camera)
    except Doubt as doubt:
        doubts.append(doubt)
        camera = doubt.answers["camera"]
    try:
        action_keys = keys.choose_actions(found, options.action)
    except Doubt as doubt:
        doubts.append(doubt)
        action_keys = doubt.answers["action"]
    samples = _sample_actions(found, action_keys)
    first = next(streams for streams in found.streams if camera in streams.cameras)
    if options.bgr is None and first.bgr.get(camera, False) is None:
        question = "its frames may be BGR: pass --bgr if the contact sheet of `oat inspect` looks right, else --rgb"
        doubts.append(Doubt(question, bgr=True))
    if options.actions_per_frame is None and not first.in_step and (rate := _actions_per_frame(camera, samples)) > 1:
        question = f"it seems to have {rate} actions to a frame: if so, pass --actions-per-frame {rate}"
        doubts.append(Doubt(question, actions_per_frame=rate))
    if doubts:
        raise Doubt(*map(str, doubts), **{key: value for doubt in doubts for key, value in doubt.answers.items()})

    pixels = PixelFormat.of(found.typical_clips(camera), bool(options.bgr), options.pixel_range)
    crop = options.crop or (0, 0, *pixels.size)
    geometry = Geometry(pixels.size, crop, options.size or default_size(*crop[2:]))
    names = collections.Counter(names for _, _, names in samples).most_common(1)[0][0]
    if len(options.combine) not in (0, 1, len(names)):
        raise OatError(
            f"--combine needs one rule, or one for each of {len(names)} dimensions, not {len(options.combine)}"
        )
    fps = options.stride / options.step_seconds if options.step_seconds else first.fps
    recipe = Recipe(
        camera=camera,
        pixels=pixels,
        follow_colour_order=options.bgr is None,
        geometry=geometry,
        action_keys=action_keys,
        action_names=names,
        action_offset=first.action_offset if options.action_offset is None else options.action_offset,
        follow_offset=options.action_offset is None,
        actions_per_frame=options.actions_per_frame or 1,
        stride=options.stride,
        combine=options.combine if len(options.combine) > 1 else (options.combine or ("last",)) * len(names),
        step_seconds=options.step_seconds or (options.stride / fps if fps else None),
        fps=None if options.step_seconds else fps,
        has_masks=first.masks is not None,
    )
    warnings = list(_assumptions(recipe, options, [rows for _, rows, _ in samples]))
    unused = [key for key in keys.plausible_actions(found.signals) if key not in (*action_keys, *names)]
    if unused and not options.action:
        warnings.append(f"{listing(unused, 5)} is not part of the action; --action joins the keys that you name")
    if options.camera is None:
        warnings += [f"passed over the camera {key}: {why}" for key, why in found.unreadable_cameras().items()]
    if first.not_numbers and not options.action:
        warnings.append(f"columns without numbers are not part of the action: {listing(first.not_numbers, 5)}")
    return dataclasses.replace(recipe, warnings=tuple(warnings))


def default_size(height: int, width: int) -> tuple[int, int]:
    """The same proportions with the longer side at most 64 pixels, at which the model learns in minutes."""
    scale = min(1.0, DEFAULT_SIDE / max(height, width, 1))
    return max(1, round(height * scale)), max(1, round(width * scale))


Sample = tuple[Entry, np.ndarray, tuple[str, ...]]


def _sample_actions(found: Survey, action_keys: tuple[str, ...]) -> list[Sample]:
    samples, faults = [], []
    for entry in found.entries:
        try:
            with entry.open() as streams:
                samples.append((entry, *keys.read_actions(streams, action_keys)))
        except Exception as error:  # conversion reports it, when that episode's turn comes
            faults.append(fault(entry, error))
    if not samples:
        raise OatError(faults[0])
    return samples


def _actions_per_frame(camera: str, samples: list[Sample]) -> int:
    """The whole number of actions to a frame that fits every sample, or else 1."""
    fitting: set[int] | None = None
    for entry, actions, _ in sorted(samples, key=lambda sample: len(sample[1])):
        with contextlib.suppress(Exception), entry.open() as streams:
            frames = sum(1 for _ in itertools.islice(streams.cameras[camera](), len(actions) + 2))
            rates = range(len(actions) // frames, math.ceil(len(actions) / max(frames - 1, 1)) + 1)
            fits = {rate for rate in rates if rate and rate * (frames - 1) <= len(actions) <= rate * frames}
            fitting = fits if fitting is None else fitting & fits
        if fitting is not None and (not fitting or 1 in fitting):
            return 1
    return min(fitting or {1})


def _assumptions(recipe: Recipe, options: Options, samples: list[np.ndarray]) -> Iterator[str]:
    """What was decided for the user and could be wrong."""
    if options.action_offset is None and recipe.action_offset:
        yield (
            "in this format action[t] is the one that led to frame t, so the first row is dropped; "
            "--action-offset 0 keeps it"
        )
    elif options.action_offset is None and all(
        len(rows) > 1 and not rows[0].any() and rows[1].all() for rows in samples
    ):
        yield "the first action is always zero: if action[t] is the one that led to frame t, pass --action-offset 1"
    if recipe.pixels.newest < recipe.pixels.channels:
        yield f"{recipe.camera} holds stacks of frames, so only the last {recipe.pixels.newest} channel(s) are kept"
    if recipe.stride * recipe.actions_per_frame > 1 and not options.combine:
        yield (
            "the last action of each step is kept, which suits absolute targets; "
            "pass --combine sum for displacements or --combine mean for velocities"
        )
