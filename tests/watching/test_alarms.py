import dataclasses
import sys
import warnings

import numpy as np
import pytest

from oat_data import Episode
from oat_runtime import ActionRangeWarning, Alarm, CalibrationWarning, OatError, StreamWarning, WorldModel, cli
from oat_runtime.actions import ActionChecker
from oat_runtime.episodes import stream
from tests.runtime.discs import BUNDLE, ROBOT_BUNDLE, slot_at
from tests.watching.scenes import BLUE, after, calibrated, push

pytestmark = pytest.mark.filterwarnings("ignore::oat_runtime.StreamWarning")
GREEN = (12, 16)


def filmed(change, step=10):
    episode = push()
    frames = np.stack([change(episode.frames, t) if t >= step else frame for t, frame in enumerate(episode.frames)])
    return Episode(frames, episode.actions, joints=episode.joints)


def first_alarm(world, episode):
    sights = stream(world, episode.observations, episode.actions)
    return next(((t, sight.alarm) for t, sight in enumerate(sights) if sight.alarm), (None, None)), sights


FAULTS = {
    "did not follow the hand": (
        lambda: push(change=lambda t, discs: discs | {"green": (12, 19 - 3 * (t < 5))}),
        5,
        GREEN,
    ),
    "dropped": (lambda: after(11, green=(19, 24)), 11, GREEN),
    "moved untouched": (lambda: after(12, blue=(16, 5)), 12, BLUE),
    "vanished": (lambda: after(12, blue=None), 12, BLUE),
    "joints did not follow the command": (lambda: after(2, red=(5, 16), green=GREEN), 2, None),
    "camera frozen": (lambda: filmed(lambda frames, t: frames[1], step=2), 2, None),
    "camera moved": (lambda: filmed(lambda frames, t: np.roll(frames[t], 1, 0)), 10, None),
    "camera covered": (lambda: filmed(lambda frames, t: 0 * frames[t]), 10, None),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_named_with_its_object(watching, cause):
    make, onset, place = FAULTS[cause]
    (step, alarm), sights = first_alarm(watching, make())
    assert alarm == Alarm(cause, place and sights[0].ids[slot_at(sights[0], place)]) and onset <= step <= onset + 6


def test_a_sound_episode_raises_none_even_with_a_lost_frame_or_one_wrong_detection(watching):
    episode = push(change=lambda t, discs: discs | ({"blue": (16, 5)} if t == 12 else {}))
    with warnings.catch_warnings():
        warnings.simplefilter("error", StreamWarning)
        for t, action in enumerate([None, *episode.actions]):
            objects = watching.observe(None if t == 6 else episode.frames[t], action, joints=episode.joints[t])
            assert objects.alarm is None and 0 <= objects.suspicion < 1


@pytest.mark.parametrize("bad", [0, 255, "noise"])
def test_one_bad_frame_costs_no_id_and_raises_no_later_alarm(watching, bad):
    noise = np.random.default_rng(0).integers(0, 256, (32, 32, 3), "uint8")
    frame = noise if bad == "noise" else np.full_like(noise, bad)
    _, sights = first_alarm(watching, filmed(lambda frames, t: frame if t == 10 else frames[t]))
    assert [t for t, sight in enumerate(sights) if sight.alarm] == [10]
    assert sights[-1].ids.tolist() == sights[0].ids.tolist()


def test_the_node_takes_the_share_as_a_flag(watching_bundle, monkeypatch):
    monkeypatch.setattr("oat_runtime.commands.ros2.run", lambda world, _: sys.exit(world.false_alarms))
    with pytest.raises(SystemExit, match=r"0\.25"):
        cli.main(["ros2", str(watching_bundle), "--false-alarms", "0.25"])


def test_a_model_without_joints_gets_the_causes_that_need_none():
    world = calibrated(WorldModel(BUNDLE), rows=[17])
    assert first_alarm(world, push())[0] == (None, None)
    for cause in ("moved untouched", "vanished", "camera moved"):
        assert first_alarm(world, FAULTS[cause][0]())[0][1].cause == cause
    assert first_alarm(world, FAULTS["dropped"][0]())[0][1].cause == "did not follow the hand"


def test_a_snapshot_holds_what_the_alarms_remember(watching):
    episode = after(12, blue=None)
    (step, alarm), _ = first_alarm(watching, episode)
    early = episode.window(0, step)
    stream(watching, early.observations, early.actions)
    state = watching.state
    for _ in range(2):
        watching.restore(state)
        assert (
            watching.observe(episode.frames[step], episode.actions[step - 1], joints=episode.joints[step]).alarm
            == alarm
        )


def test_the_user_is_told_what_cannot_be_promised(watching_bundle):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert WorldModel(watching_bundle, false_alarms=0.1).false_alarms == 0.1
    with pytest.warns(
        CalibrationWarning, match="9 validation episodes are too few .* it is 0.1; calibrate on 19 or more"
    ):
        assert WorldModel(watching_bundle, false_alarms=0.05).false_alarms == pytest.approx(0.1)
    off = WorldModel(watching_bundle, false_alarms=0)
    assert off.false_alarms is None and first_alarm(off, after(12, blue=None))[0] == (None, None)
    for bad in (10, -0.1, "0.1", np.nan):
        with pytest.raises(OatError, match="a share of the episodes"):
            WorldModel(watching_bundle, false_alarms=bad)


@pytest.mark.parametrize("folder", [BUNDLE, ROBOT_BUNDLE])
def test_a_bundle_that_was_never_calibrated_says_so_when_asked(folder):
    world = WorldModel(folder)
    assert world.false_alarms is None and world.observe(push().frames[0], joints=(0.4, 1.6)).suspicion is None
    with pytest.raises(OatError, match=r"not calibrated for alarms.*oat calibrate"):
        WorldModel(folder, false_alarms=0.1)


def test_an_idle_joint_may_be_left_somewhere_new(watching):
    idle = dataclasses.replace(watching.spec.actions, change_std=(1.2, 0.05))
    check = ActionChecker(dataclasses.replace(watching.spec, actions=idle))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check((5, 56), "A")
    for action in (56, 5), (5, 500):
        with pytest.warns(ActionRangeWarning):
            check(action, "A")
