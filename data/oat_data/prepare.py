"""Turns one episode of a source into model steps, holding only a few camera frames at a time."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from oat_data import keys, limits
from oat_data.episode import Episode
from oat_data.recipe import Recipe
from oat_data.source import Entry, Streams, listing
from oat_runtime.errors import OatError
from oat_runtime.spec import combine_actions

_RATE_TOLERANCE = 0.1
_RUN = 8
_SURPLUS = 1000  # frames without actions that are counted before an episode is refused


def prepare(entry: Entry, recipe: Recipe) -> Episode:
    with entry.open() as streams:
        rows, names = keys.read_actions(streams, recipe.action_keys)
        _check_agreement(streams, names, recipe)
        if recipe.follow_offset and streams.action_offset != recipe.action_offset:
            raise OatError(
                "its actions seem timed differently from the first episode's; settle it with --action-offset"
            )
        kept, actions = model_steps(rows, recipe)
        limits.check_record(len(kept), recipe.geometry.size)
        pixels = recipe.pixels
        if recipe.follow_colour_order:
            pixels = dataclasses.replace(pixels, bgr=bool(streams.bgr.get(recipe.camera)))
        frames, count = _collect(
            itertools.islice(streams.cameras[recipe.camera](), len(rows) + _SURPLUS),
            kept,
            (*recipe.geometry.size, 3),
            lambda frame: recipe.geometry.prepare_frame(pixels.to_rgb(frame)),
        )
        if len(rows) < count - 1 <= rows.shape[1] <= count:
            raise OatError(f"it has {count} frames and actions of shape {rows.shape}; save them with time first")
        _check_counts(count, len(rows), recipe.actions_per_frame, streams.gap)
        if len(frames) < 2:
            raise OatError(f"its {count} frames are too few for one step at stride {recipe.stride}")
        actions = actions[: len(frames) - 1]
        if not np.isfinite(actions).all():
            step, dimension = np.argwhere(~np.isfinite(actions))[0]
            raise OatError(f"its action {names[dimension]} is not finite at step {step}")
        masks = None
        if streams.masks:
            masks, masked = _collect(streams.masks(), kept, recipe.geometry.size, lambda mask: _mask(mask, recipe))
            if masked != count:
                raise OatError(f"it has {count} frames and {masked} masks")
    return Episode(frames, actions, masks, entry.name)


def model_steps(rows: np.ndarray, recipe: Recipe) -> tuple[range, np.ndarray]:
    """From the source's actions [rows,A]: the frames to keep, and the actions [steps,A] that lead from each on.

    The last of these frames does not exist if the source has an action for its final frame.
    """
    rate, span = recipe.actions_per_frame, recipe.stride * recipe.actions_per_frame
    first_frame = max(0, -(recipe.action_offset // rate))  # with a negative offset, the first frames have no action
    rows = rows[first_frame * rate + recipe.action_offset :]
    steps = len(rows) // span
    actions = combine_actions(rows[: steps * span].reshape(steps, span, rows.shape[1]), recipe.combine)
    return range(first_frame, first_frame + steps * recipe.stride + 1, recipe.stride), actions


def _check_agreement(streams: Streams, names: tuple[str, ...], recipe: Recipe) -> None:
    if recipe.camera not in streams.cameras:
        raise OatError(f"it has no camera {recipe.camera!r}, only {listing(streams.cameras)}")
    if len(names) != len(recipe.action_names):
        raise OatError(f"its actions have {len(names)} values where the others have {len(recipe.action_names)}")
    if names != recipe.action_names:
        raise OatError(f"its actions are {listing(names)} where the others have {listing(recipe.action_names)}")
    if (streams.masks is not None) != recipe.has_masks:
        raise OatError(
            "it has no masks, but the first episode has" if recipe.has_masks else "only some episodes have masks"
        )
    if recipe.fps and streams.fps and abs(streams.fps / recipe.fps - 1) > _RATE_TOLERANCE:
        raise OatError(
            f"it has {streams.fps:g} frames a second where the first episode has {recipe.fps:g} "
            "(--step-seconds overrides both)"
        )


def _check_counts(frames: int, rows: int, rate: int, gap: str | None) -> None:
    if frames == rows + _SURPLUS:
        raise OatError(f"it has at least {frames} frames and only {rows} actions")
    if not rate * (frames - 1) <= rows <= rate * frames:
        raise OatError(
            f"it has {frames} frames and {rows} actions, where {rate * max(frames - 1, 0)} to {rate * frames} "
            "actions would fit" + (" (--actions-per-frame sets another rate)" if rows > frames or rate > 1 else "")
        )
    # One row short is allowed at the end. In the middle, it would make every later action a step early.
    if gap and rows < rate * frames:
        raise OatError(f"it has {frames} frames and {rows} actions, and {gap}: restore the row that is missing there")


def _collect(
    images: Iterable[ArrayLike], kept: range, shape: tuple[int, ...], shrink: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, int]:
    """The kept images, shrunk, and how many there were in all."""
    collected, filled, count = np.empty((len(kept), *shape), np.uint8), 0, 0
    for count, image in enumerate(_in_runs(images), 1):
        limits.check_length(count)
        if count - 1 in kept:
            collected[filled] = shrink(np.asarray(image))
            filled += 1
    return collected[:filled], count


def _in_runs(images: Iterable[ArrayLike]) -> Iterator[ArrayLike]:
    """Decoding a few frames and then shrinking them is quicker than taking turns at each."""
    rest = iter(images)
    while run := list(itertools.islice(rest, _RUN)):
        yield from run


def _mask(mask: np.ndarray, recipe: Recipe) -> np.ndarray:
    if mask.shape not in (recipe.pixels.size, (*recipe.pixels.size, 1)):
        raise OatError(f"a mask must be object ids of the frame's size {recipe.pixels.size}, not {mask.shape}")
    if mask.dtype != np.uint8 and not np.isin(mask, np.arange(256)).all():
        raise OatError("masks must hold whole object ids from 0 to 255")
    return recipe.geometry.prepare_mask(mask.reshape(recipe.pixels.size).astype(np.uint8))
