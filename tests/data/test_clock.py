"""Streams with stamps, straight into the clock. Every sample holds the tick at which it was truly taken."""

import contextlib

import numpy as np
import pytest

from oat_data.conversion.decode.prepare import prepare
from oat_data.conversion.options import Options
from oat_data.conversion.settle.deciding import make_recipe
from oat_data.conversion.settle.survey import survey
from oat_data.source import Deferred, Entry, Recording, Stamps, Streams
from oat_runtime.errors import OatError

TICKS = np.arange(40)
EPOCH = 1.7e9


def stream(ticks, stamps=None, clock="robot"):
    """Ten ticks to a second. Without `stamps`, in ticks too, each sample is stamped when it was taken."""
    ticks = np.asarray(ticks)
    return ticks, Stamps(EPOCH + np.asarray(ticks if stamps is None else stamps) / 10, clock)


def unstamped(ticks):
    return np.asarray(ticks), None


def picture(tick):
    return np.tile(np.uint8([tick, 97 * int(tick) % 256, 0]), (2, 4, 1))


def converted(camera=None, action=None, joints=None, wrist=None, show=picture, **options):
    """The episodes and the warnings."""
    cameras = {"front": camera or stream(TICKS)} | ({"wrist": wrist} if wrist else {})
    signals = {"action": action or stream(TICKS)} | ({"q": joints} if joints else {})
    streams = Streams(
        cameras={
            key: lambda t=ticks: (Deferred(lambda x=x: show(x)) for x in t) for key, (ticks, _) in cameras.items()
        },
        signals={key: lambda values=values: values for key, (values, _) in signals.items()},
        stamps={key: lambda s=stamps: s for key, (_, stamps) in (cameras | signals).items() if stamps},
    )
    entry, warnings = Entry("run", lambda: contextlib.nullcontext(streams)), []
    options = Options(camera=list(cameras), joints="q" if joints else (), **options)
    recipe = make_recipe(survey(Recording("", "", [entry]), [entry]), options)
    return [episode for _, episode in prepare(entry, recipe, warnings)], " ".join(warnings)


def shown(episode, camera="front"):
    return episode.cameras[camera][:, 0, 0, 0].tolist()


def spans(episodes):
    """The first and last tick of each, once it is sure that all its streams are in step."""
    for episode in episodes:
        ticks = shown(episode)
        assert ticks == list(range(ticks[0], ticks[-1] + 1))
        assert episode.actions[:, 0].tolist() == ticks[:-1]
        assert episode.joints is None or episode.joints[:, 0].tolist() == ticks
        assert all(shown(episode, camera) == ticks for camera in episode.cameras)
    return [(shown(episode)[0], shown(episode)[-1]) for episode in episodes]


def spoiled(random, faults):
    """The ticks of a stream's messages, in the order in which they arrive."""
    ticks = TICKS.tolist()
    for fault in random.choice(["drop", "repeat", "delay", "reorder"], faults):
        at, span = random.integers(len(ticks) - 1), random.integers(1, 5)
        if fault == "drop":
            del ticks[at : at + span]
        elif fault == "repeat":
            ticks.insert(at + span - 1, ticks[at])
        elif fault == "delay":
            ticks.insert(at + span, ticks.pop(at))
        else:
            ticks[at : at + span + 1] = random.permutation(ticks[at : at + span + 1])
    return np.array(ticks)


def test_whatever_befalls_the_messages_the_result_is_in_step_or_refused():
    kept = 0
    for seed in range(150):
        random, streams = np.random.default_rng(seed), []
        for latency in (0, *random.uniform(-0.3, 0.3, 3)):
            ticks, noise = spoiled(random, random.integers(3)), random.uniform(-0.1, 0.1, len(TICKS))
            streams.append(stream(ticks, ticks + latency + noise[ticks]))
        try:
            episodes, warnings = converted(*streams)
        except OatError as error:
            assert "goes backwards" in str(error), seed
            continue
        assert len(spans(episodes)) == 1 or "jumps" in warnings, seed
        kept += sum(len(episode.actions) for episode in episodes)
    assert kept > 0.75 * 150 * len(TICKS)  # so that refusing everything does not pass


@pytest.mark.parametrize("last_action", [False, True])
def test_streams_on_clocks_of_their_own_are_in_step_or_refused(last_action):
    refused = 0
    for seed in range(150):
        random = np.random.default_rng(seed)
        # At an end, a loss shows in no stream's own stamps.
        frames, rows = ([-2, -1, *spoiled(random, random.integers(2)), 40, 41] for _ in range(2))
        frames, rows = np.add(frames, 2), np.add(rows, 2)[: None if last_action else -1]
        try:
            episodes, _ = converted(stream(frames, clock=None), stream(rows, rows + 500, clock=None))
        except OatError as error:
            assert any(cause in str(error) for cause in ("jumps", "repeats", "goes backwards")), seed
            refused += 1
        else:
            assert spans(episodes), seed
    assert refused < 125


@pytest.mark.parametrize("latency", [-0.45, -0.2, 0, 0.2, 0.4])
def test_jitter_latency_and_a_late_camera_change_nothing(latency):
    random, more = np.random.default_rng(0), np.arange(-5, 45)
    camera = stream(TICKS, TICKS + random.uniform(-0.15, 0.15, 40))
    others = (stream(more, more + latency + random.uniform(-0.15, 0.15, 50)) for _ in range(2))
    episodes, warnings = converted(camera, *others)
    assert (spans(episodes), warnings) == ([(0, 39)], "")
    np.testing.assert_array_equal(episodes[0].times, camera[1].times)


def test_other_rates_give_the_command_in_force_and_the_joints_of_the_moment():
    fast, slow = np.arange(-1, 41, 0.3), np.arange(-0.5, 44, 4)
    (episode,), _ = converted(action=stream(fast), joints=stream(slow))
    np.testing.assert_allclose(episode.actions[:, 0], [fast[fast < tick + 1e-9][-1] for tick in TICKS[:-1]], atol=1e-5)
    np.testing.assert_allclose(episode.joints[:, 0], TICKS, atol=1e-4)
    (episode,), _ = converted(action=stream(slow), joints=stream(fast))
    assert episode.actions[:, 0].tolist() == [slow[slow < tick][-1] for tick in TICKS[:-1]]
    np.testing.assert_allclose(episode.joints[:, 0], TICKS, atol=0.15)


def test_commands_that_are_sent_only_when_they_change_stay_in_force():
    sent = np.array([0, 1, 2, 9, 12, 30, 31.0])
    (episode,), warnings = converted(action=stream(sent))
    assert (episode.actions[:, 0].tolist(), warnings) == ([sent[sent <= tick][-1] for tick in TICKS[:-1]], "")


@pytest.mark.parametrize(("every", "total"), [(0.25, 4), (2, 0.5)])
def test_each_displacement_counts_once(every, total):
    sent = np.arange(0, 42, every)
    (episode,), _ = converted(action=(np.ones((len(sent), 2)), stream(sent)[1]), combine="sum,mean")
    assert episode.actions.tolist() == [[total, 1]] * 39


WITHOUT_20 = np.delete(TICKS, 20)


@pytest.mark.parametrize(
    ("lacking", "first_end", "name"), [("camera", 19, "front"), ("action", 20, "action"), ("joints", 19, "q")]
)
def test_a_lost_message_cuts_the_episode_there(lacking, first_end, name):
    episodes, warnings = converted(**{"joints": stream(TICKS), lacking: stream(WITHOUT_20)})
    assert spans(episodes) == [(0, first_end), (21, 39)]
    assert [episode.name for episode in episodes] == ["run", "run#2"]
    assert f"{name} jumps at sample 20, a gap of 0.2 s" in warnings


def test_max_gap_holds_a_command_instead():
    (episode,), warnings = converted(action=stream(WITHOUT_20), max_gap=0.25)
    assert (episode.actions[19:22, 0].tolist(), warnings) == ([19, 19, 21], "")


@pytest.mark.parametrize("back", [2, 2.5, 20, 30.3])
def test_a_clock_that_is_set_back_is_refused(back):
    stamps = np.where(TICKS < 25, TICKS, TICKS - back - 1)
    with pytest.raises(OatError, match="front goes backwards at sample 25"):
        converted(stream(TICKS, stamps), stream(TICKS, stamps + 0.1))


def test_different_clocks_are_refused_unless_the_stamps_are_ignored():
    with pytest.raises(OatError, match=r"different clocks.*--ignore-stamps"):
        converted(action=stream(TICKS, TICKS + 1000))
    assert spans(converted(action=stream(TICKS, TICKS + 1000), ignore_stamps=True)[0]) == [(0, 39)]


def test_a_stream_that_ends_early_is_named():
    episodes, warnings = converted(action=stream(TICKS[:20]))
    assert spans(episodes) == [(0, 20)]
    assert "action ends" in warnings and "19 of its 40 frames are unused" in warnings


def test_a_clock_in_whole_seconds_leaves_the_pairing_to_counting():
    assert spans(converted(action=stream(TICKS, TICKS // 10 * 10))[0]) == [(0, 39)]


def test_a_gripper_may_take_turns_with_the_arm_on_one_topic():
    rows = np.full((80, 2), np.nan)
    rows[::2, 0], rows[1::2, 1] = TICKS, -TICKS
    (episode,), _ = converted(joints=(rows, stream(np.repeat(TICKS, 2) + np.tile([0, 0.05], 40))[1]))
    np.testing.assert_array_equal(episode.joints, np.stack([TICKS, -TICKS], 1))


def test_a_stall_of_the_whole_recorder_cuts_and_a_loss_in_one_stream_is_refused():
    stalled = np.delete(TICKS, range(20, 25))
    episodes, warnings = converted(unstamped(stalled), stream(stalled, clock=None))
    assert spans(episodes) == [(0, 19), (25, 39)] and "a gap of 0.6 s" in warnings
    with pytest.raises(OatError, match="40 frames and 39 actions, and action jumps at sample 20"):
        converted(unstamped(TICKS), stream(WITHOUT_20, clock=None))
    with pytest.raises(OatError, match="39 frames and 39 actions, and front jumps at sample 20"):
        converted(stream(WITHOUT_20, clock=None), unstamped(TICKS[:-1]))


def test_the_next_joints_as_the_action():
    (episode,), _ = converted(joints=stream(TICKS), action_from_joints=True, stride=3)
    assert episode.actions[:, 0].tolist() == shown(episode)[1:] == list(range(3, 40, 3))


@pytest.mark.parametrize("signal", ["joints", "action"])
def test_pauses_cut_a_long_recording(signal):
    speed = np.repeat([0, 1, 0, -1, 0, 1, 0], [10, 12, 4, 10, 15, 20, 11])
    ticks = np.arange(len(speed) + 1)
    place = np.cumsum([1, *speed]) + np.random.default_rng(0).normal(0, 0.01, len(ticks))
    streams = {"action": stream(ticks)} | {signal: (place, stream(ticks)[1])}
    episodes, warnings = converted(stream(ticks), **streams, cut_pauses=1)
    assert [(e.name, shown(e)[0], shown(e)[-1]) for e in episodes] == [("run/0", 10, 36), ("run/1", 51, 71)]
    assert warnings == ""


def test_a_constant_velocity_is_no_pause():
    velocity = np.repeat([1, 0, -1], [14, 13, 13])
    episodes, _ = converted(action=(velocity, stream(TICKS)[1]), cut_pauses=1)
    assert [(shown(episode)[0], shown(episode)[-1]) for episode in episodes] == [(0, 14), (26, 39)]


def bar(place):
    """Its first pixel spells the place, and the more it moves the more the picture changes."""
    frame = np.zeros((2, 64, 3), np.uint8)
    frame[1, : int(place)], frame[0, 0, 0] = 200, place
    return frame


def noisy(show):
    """As a video's key frames code one picture anew."""
    calls = iter(range(10**6))
    return lambda place: show(place) + np.uint8([0, 0, next(calls) // 3 % 2])


@pytest.mark.parametrize("coding", [lambda show: show, noisy])
@pytest.mark.parametrize(("stop", "parts"), [(20, [(0, 10), (20, 39)]), (40, [(0, 10)])])
def test_a_frozen_camera_is_cut_out(stop, parts, coding):
    camera = np.where((TICKS > 10) & (stop > TICKS), 10, TICKS), stream(TICKS)[1]
    episodes, warnings = converted(camera, show=coding(bar))
    assert spans(episodes) == parts
    assert f"front is frozen from frame 10 to {stop - 1}" in warnings
    assert len(converted(camera, show=bar, keep_frozen=True)[0][0].frames) == 40


def test_under_a_constant_command_the_leap_alone_shows_a_frozen_camera():
    stamps, places = stream(TICKS)[1], np.where((TICKS > 10) & (TICKS < 20), 10, TICKS)
    episodes, warnings = converted((places, stamps), (np.ones(40), stamps), show=bar)
    assert [len(episode.frames) for episode in episodes] == [11, 20] and "frozen" in warnings


def test_a_still_scene_and_a_slow_camera_are_not_frozen():
    stamps, resting = stream(TICKS)[1], np.cumsum((TICKS <= 10) | (TICKS >= 20))
    pushing = np.random.default_rng(0).normal(size=40)
    gently = np.cumsum(np.select([TICKS <= 10, TICKS < 20, TICKS == 20], [2, 0, 1], 2))[:30]
    for streams in (
        {"camera": (resting, stamps), "action": (resting, stamps)},
        {"camera": (resting, stamps), "action": (pushing, stamps), "joints": (resting, stamps)},
        {"camera": (gently, stream(TICKS[:30])[1]), "action": (pushing, stamps)},
        {"camera": (TICKS // 5 * 5, stamps)},
    ):
        (episode,), warnings = converted(**streams, show=bar)
        assert (len(episode.frames), warnings) == (len(streams["camera"][0]), "")


def test_only_the_frames_that_are_kept_are_decoded():
    decoded = []
    converted(show=lambda tick: decoded.append(tick) or picture(tick), stride=10)
    assert decoded == [0, 1, 2, 0, 10, 20, 30]  # the first three by the survey
