"""The threshold's promise, and the grips, on made-up numbers."""

import dataclasses

import numpy as np
import pytest

from oat_runtime import Alarm, WorldModel
from oat_runtime.watching.habits import Habits
from oat_runtime.watching.hindsight import Moment
from oat_runtime.watching.limits import Limits
from oat_runtime.watching.settings import WatchSettings
from oat_runtime.watching.signs import JOINTS, MISSED, SIGNS, Signs
from tests.runtime.discs import ROBOT_BUNDLE


@pytest.mark.parametrize(("episodes", "share"), [(9, 0.1), (19, 0.05), (39, 0.25)])
def test_one_level_holds_over_all_signs(episodes, share):
    random, alarms = np.random.default_rng(0), []
    for _ in range(400):
        peaks = random.lognormal(0, (0.1, 0.5, 1, 1), (5 + episodes + 100, 4)) * (1, 10, 100, 0.1)
        training, validation, new = np.split(peaks, [5, 5 + episodes])
        limits = Limits.of(training / 2, validation, [False] * episodes, np.full(4, 0.01), 0.95)
        alarms.append(np.mean((new / limits.scales).max(1) > limits.threshold(share)))
    assert limits.can_promise(share) and 0.75 * share < np.mean(alarms) < 1.1 * share


def test_a_sign_with_rare_large_peaks_does_not_dull_another():
    peaks = np.random.default_rng(0).uniform(0.8, 1, (60, 2))
    peaks[::10, 0] = 10
    limits = Limits.of(peaks[20:], peaks[:20], [False] * 20, np.full(2, 0.01), 0.95)
    assert limits.threshold(0.1) * limits.scales[1] < 1.1


def test_an_episode_with_a_bad_frame_counts_as_a_false_alarm():
    limits = Limits.of([], np.arange(19.0)[:, None], [True] + [False] * 18, np.ones(1), 0.95)
    assert limits.can_promise(0.1) and not limits.can_promise(0.05)
    assert limits.least_false_alarms == pytest.approx(0.1)


def moment(grip, held=False, x=0.0, error=(0, 0)):
    one, joints = np.ones(1), np.array([x % 1, grip])
    return Moment(
        np.array([7]), np.array([(x, 0)]), one == held, one, one, one < 0, 0 * one, 0 * one, joints, np.array(error)
    )


def test_a_grip_is_found_and_names_a_miss_and_a_drop():
    settings, sound = WatchSettings(), [moment(0.6 * (t > 9), t > 9, 0.37 * t) for t in range(20)]
    habits = Habits.of([sound], WorldModel(ROBOT_BUNDLE).spec, settings)
    assert habits.grips == [(1, pytest.approx(0.3), 1)]

    def read(*moments):
        return Signs(moments[::-1], habits, settings)

    empty = read(moment(0), *[moment(0.6)] * 4)
    assert empty.values[SIGNS.index(MISSED)] == 4 and empty.alarm(MISSED) == Alarm("grasp missed")
    shut = moment(1, error=(0, 0.4))
    assert read(moment(0.5, True), shut).alarm(JOINTS) == Alarm("grasp missed", 7)
    assert read(moment(0.6, True), moment(0.6, True, 5), shut).alarm(JOINTS) == Alarm("dropped", 7)
    for error in (0.4, 0.4), (0, -0.4):
        assert read(dataclasses.replace(shut, joint_error=np.array(error))).alarm(JOINTS) == Alarm(JOINTS)
