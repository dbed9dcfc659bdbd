"""Decodes a stretch of a timeline into the model's steps."""

import functools
from collections.abc import Sequence

import numpy as np

from oat_data import limits
from oat_data.conversion.clock.timeline import Timeline
from oat_data.conversion.decode.reel import Reel
from oat_data.conversion.settle.recipe import Camera, Recipe
from oat_data.episode import Episode
from oat_data.source import Streams
from oat_runtime import observation
from oat_runtime.errors import OatError
from oat_runtime.spec import combine_actions

_SURPLUS = 1000  # frames without actions that are counted before an episode is refused


class Decoder:
    """Reads each camera once, so long as the stretches come in order."""

    def __init__(self, streams: Streams, timeline: Timeline, recipe: Recipe) -> None:
        self._timeline, self._recipe = timeline, recipe
        self._reels = {}
        for key, camera in recipe.cameras.items():
            bgr = bool(streams.bgr.get(key) if recipe.bgr is None else recipe.bgr)
            shrink = functools.partial(_frame, key, camera, bgr)
            self._reels[key] = Reel(streams.cameras[key], (*camera.geometry.size, 3), shrink)
        first = recipe.cameras[recipe.camera]
        self._masks = streams.masks and Reel(streams.masks, first.geometry.size, functools.partial(_mask, first))

    def steps(self, stretch: range) -> tuple[np.ndarray, Episode]:
        """The timeline's moments that are kept, and the episode. It has fewer than two frames if it is too short."""
        timeline, recipe = self._timeline, self._recipe
        commanded = stretch.stop - (stretch[-1] in timeline.uncommanded)
        rows = timeline.commands[stretch.start * recipe.actions_per_frame : commanded * recipe.actions_per_frame]
        offsets, actions = model_steps(rows, recipe)
        kept = stretch.start + offsets[offsets < len(stretch)]
        limits.check_length(len(stretch) - 1)
        limits.check_record(len(kept), *(camera.geometry.size for camera in recipe.cameras.values()))
        cameras = {key: reel.take(timeline.cameras[key][kept]) for key, reel in self._reels.items()}
        masks = self._masks.take(timeline.cameras[recipe.camera][kept]) if self._masks else None
        joints, times = (None if stream is None else stream[kept] for stream in (timeline.joints, timeline.times))
        length = min(len(images) for images in (*cameras.values(), masks) if images is not None)
        seen = observation.Observation(cameras, joints, times, masks).map(lambda stream: stream[:length])
        episode = Episode.of(seen, actions[: max(length - 1, 0)])
        self._check_finite(episode.actions, recipe.action_names, "action")
        if recipe.has_joints:
            self._check_finite(seen.joints, recipe.joint_names, "joint")
        return kept[:length], episode

    def check_counts(self) -> int:
        """The first camera's frames, which must fit whatever was paired with them by counting."""
        timeline = self._timeline
        if not (timeline.counts or timeline.counted or self._masks):
            return len(timeline)
        rows, width = timeline.commands.shape
        most = max(rows, len(timeline) - 1) + _SURPLUS
        frames = self._reels[self._recipe.camera].length(most)
        if frames == most:
            raise OatError(f"it has at least {frames} frames and only {rows} actions")
        if rows < frames - 1 <= width <= frames:
            raise OatError(f"it has {frames} frames and actions of shape {(rows, width)}; save them with time first")
        for count in timeline.counts:
            count.check(frames)
        others = {f"frames of {key}": self._reels[key] for key in timeline.counted} | {"masks": self._masks}
        for what, reel in others.items():
            if reel and reel.length(most) != frames:
                raise OatError(f"it has {frames} frames and {reel.length(most)} {what}")
        return frames

    def _check_finite(self, values: np.ndarray, names: Sequence[str], what: str) -> None:
        if not np.isfinite(values).all():
            self.check_counts()  # a wrong count would be the cause, since padding is then taken for data
            step, dimension = np.argwhere(~np.isfinite(values))[0]
            raise OatError(f"its {what} {names[dimension]} is not finite at step {step}")


def model_steps(rows: np.ndarray, recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
    """From the source's actions [rows,A]: the frames to keep, and the actions [steps,A] that lead from each on.

    The last of these frames does not exist if the source has an action for its final frame.
    """
    rate, span = recipe.actions_per_frame, recipe.stride * recipe.actions_per_frame
    first_frame = max(0, -(recipe.action_offset // rate))  # with a negative offset, the first frames have no action
    rows = rows[first_frame * rate + recipe.action_offset :]
    steps = len(rows) // span
    actions = combine_actions(rows[: steps * span].reshape(steps, span, rows.shape[1]), recipe.combine)
    return first_frame + recipe.stride * np.arange(steps + 1), actions


def _frame(key: str, camera: Camera, bgr: bool, stored: np.ndarray) -> np.ndarray:
    sensed = observation.Observation({key: camera.pixels.to_rgb(stored)})
    return np.asarray(observation.prepare(sensed, {key: camera.geometry}, 0, bgr).frames)


def _mask(camera: Camera, mask: np.ndarray) -> np.ndarray:
    size = camera.pixels.size
    if mask.shape not in (size, (*size, 1)):
        raise OatError(f"a mask must be object ids of the frame's size {size}, not {mask.shape}")
    if mask.dtype != np.uint8 and not np.isin(mask, np.arange(256)).all():
        raise OatError("masks must hold whole object ids from 0 to 255")
    return camera.geometry.prepare_mask(mask.reshape(size).astype(np.uint8))
