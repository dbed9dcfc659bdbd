"""What the alarms make of one recorded episode, and a clip of the moment."""

from __future__ import annotations

import dataclasses
from typing import Sequence

import numpy as np
from PIL import Image, ImageOps

from oat_runtime import drawing, pictures
from oat_runtime.episodes import quietly, stream
from oat_runtime.observation import Observation
from oat_runtime.results import Objects
from oat_runtime.world import WorldModel

_STEPS_BEFORE, _STEPS_AFTER = 15, 8
_CLIP_WIDTH, _BORDER = 256, 4  # in pixels


@dataclasses.dataclass(frozen=True)
class Finding:
    """One episode of an audit.

    Attributes:
        index: its place among the episodes that were given, from 0.
        suspicion: the highest `objects.suspicion` in it.
        cause, id: its first alarm's, or None.
        step: the frame of that alarm, or else the most suspect one.
        seconds: that frame's time from the start, if the length of a step is known.
    """

    index: int
    name: str
    steps: int
    suspicion: float
    cause: str | None
    id: int | None
    step: int
    seconds: float | None


def review(
    world: WorldModel, index: int, name: str, observations: Observation, actions: np.ndarray
) -> tuple[Finding, bytes]:
    """The finding, and a GIF of the steps around it. Frames with an alarm have a red border."""
    with quietly():
        sights = stream(world, observations, actions)
    suspicions = [sight.suspicion or 0.0 for sight in sights]
    step = next((t for t, sight in enumerate(sights) if sight.alarm), int(np.argmax(suspicions)))
    alarm, pace = sights[step].alarm, world.step_seconds
    cause, identity = (None, None) if alarm is None else (alarm.cause, alarm.id)
    finding = Finding(index, name, len(sights), max(suspicions), cause, identity, step, pace and round(step * pace, 3))
    shown = slice(max(step - _STEPS_BEFORE, 0), step + _STEPS_AFTER + 1)
    return finding, _clip(world, observations.frames[shown], sights[shown])


def _clip(world: WorldModel, frames: np.ndarray, sights: Sequence[Objects]) -> bytes:
    zoom, shown = max(1, _CLIP_WIDTH // frames.shape[2]), []
    for frame, sight in zip(frames, sights):
        marked = drawing.overlay(frame, world.spec.geometry, sight, None).repeat(zoom, 0).repeat(zoom, 1)
        shown.append(ImageOps.expand(Image.fromarray(marked), _BORDER, "red" if sight.alarm else "white"))
    return pictures.gif(shown, pictures.pace(world.step_seconds))
