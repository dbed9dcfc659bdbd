"""Measures how a trained model does on sound episodes. The result is plain data, with a part for each use."""

from __future__ import annotations

import json
import time
from typing import Any, Callable, Iterable, Iterator, Tuple

import numpy as np

from oat_runtime import doubt_fit
from oat_runtime.alarm_calibration import fit_alarms
from oat_runtime.episodes import as_observations, quietly
from oat_runtime.observation import Observation
from oat_runtime.world import WorldModel

Recording = Tuple[Observation, np.ndarray]
"""An episode's streams [T,...] at the model's size, and its actions [T-1,A]."""
Reader = Callable[[], Iterable[Recording]]

PARTS: dict[str, Callable[[WorldModel, Iterable[Recording], Iterable[Recording]], Any]] = {
    "doubt": doubt_fit.fit,
    "alarms": fit_alarms,
}
"""Each takes a world model and the training and validation episodes, and gives what JSON can hold, or None."""
_TRAINING_SHARE = 1 / 3


def calibrate(world: WorldModel, training: Reader, validation: Reader, seconds: float) -> dict[str, Any]:
    """The parts by name. When a part's share of `seconds` is up, it is given no further episode."""
    end, world = time.monotonic() + seconds, world.copy()
    world.bgr = False  # a recording's frames are RGB, whatever the robot's camera gives
    calibration: dict[str, Any] = {}
    for done, (name, fit) in enumerate(PARTS.items()):
        share = (end - time.monotonic()) / (len(PARTS) - done)
        usual = _within(world, training, share * _TRAINING_SHARE)
        held_out = _within(world, validation, share * (1 - _TRAINING_SHARE))
        with quietly():
            part = fit(world.with_calibration(calibration), usual, held_out)
        if part is not None:
            calibration[name] = json.loads(json.dumps(part))
    return calibration


def _within(world: WorldModel, read: Reader, seconds: float) -> Iterator[Recording]:
    """At least one episode. The clock starts when the first is asked for."""
    end = time.monotonic() + seconds
    for observations, actions in read():
        yield as_observations(world.spec, observations), actions
        if time.monotonic() > end:
            return
