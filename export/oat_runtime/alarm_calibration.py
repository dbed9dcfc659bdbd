"""Sets the alarms from sound episodes: the training ones say what is usual, and the validation ones how far it goes."""

from __future__ import annotations

import itertools
from typing import Any, Iterable, Sequence

import numpy as np

from oat_runtime.episodes import part
from oat_runtime.observation import Observation
from oat_runtime.watching.habits import Habits
from oat_runtime.watching.hindsight import Hindsight, Moment
from oat_runtime.watching.limits import Limits
from oat_runtime.watching.settings import WatchSettings
from oat_runtime.watching.signs import Signs, least_signs
from oat_runtime.watching.watcher import as_part, believed_frame
from oat_runtime.world import WorldModel


def fit_alarms(
    world: WorldModel, training: Iterable[Any], validation: Iterable[Any], settings: WatchSettings | None = None
) -> dict[str, Any] | None:
    """Episodes are pairs of observations and actions. None if every validation episode has a bad frame."""
    settings, world = settings or WatchSettings(), world.with_calibration({})
    training = itertools.islice(training, settings.training_episodes)
    usual = [_moments(world, observations, actions, settings)[0] for observations, actions in training]
    held_out = [_moments(world, observations, actions, settings) for observations, actions in validation]
    refused = [has_alarm for _, has_alarm in held_out]
    if not usual or all(refused):
        return None
    habits = Habits.of(usual, world.spec, settings)
    peaks = [_peaks(moments, habits, settings) for moments in (*usual, *(moments for moments, _ in held_out))]
    validation_peaks, least = np.array(peaks[len(usual) :]), least_signs(settings)
    limits = Limits.of(peaks[: len(usual)], validation_peaks, refused, least, settings.scale_share)
    return as_part(settings, habits, limits)


def _moments(
    world: WorldModel, observations: Observation, actions: np.ndarray, settings: WatchSettings
) -> tuple[list[Moment], bool]:
    """One for each step, and whether the camera's own checks raised an alarm."""
    hindsight, past, moments, has_alarm = Hindsight(world.description, world.backend, settings), None, [], False
    world.reset()
    for t, action in enumerate([None, *actions]):
        now = part(observations, t)
        has_alarm |= world.observe(now.cameras, action, joints=now.joints).alarm is not None
        assert world.state
        past = hindsight.after(past, world.state, believed_frame(world.state, now))
        moments.append(past.moments[0])
    return moments, has_alarm


def _peaks(moments: Sequence[Moment], habits: Habits, settings: WatchSettings) -> np.ndarray:
    windows = (tuple(moments[max(t - settings.steps, 0) : t + 1][::-1]) for t in range(len(moments)))
    return np.max([Signs(window, habits, settings).values for window in windows], 0)
