"""Frames that are not to be believed, on a floor that the toy takes for background."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from oat_runtime import OatError, StreamWarning
from tests.runtime.discs import SIZE, draw

pytestmark = pytest.mark.filterwarnings("ignore::oat_runtime.StreamWarning")
RANDOM = np.random.default_rng(0)
FLOOR = (150 + 300 * gaussian_filter(RANDOM.uniform(-0.5, 0.5, (SIZE, 200, 3)), (2, 2, 0))).astype(np.uint8)


def scene(t, pan=0):
    discs = draw(red=(4 + t % 20, 6), green=(12, 16), blue=(24, 26))
    return np.where(discs.any(-1, keepdims=True), discs, FLOOR[:, pan : pan + SIZE])


def action(t):
    return (4 + t % 20, 6)


def played(world, steps):
    return [world.observe(scene(t), action(t) if t else None) for t in range(steps)][-1]


def half(frame, colour):
    return np.concatenate([frame[:16], np.full_like(frame[16:], colour)])


FAULTS = {
    "black": (np.zeros_like, "camera covered"),
    "white": (lambda frame: np.full_like(frame, 255), "camera covered"),
    "the blue of no signal": (lambda frame: np.full_like(frame, (0, 0, 255)), "camera covered"),
    "dark and grainy": (lambda frame: RANDOM.integers(0, 20, frame.shape, np.uint8), "camera covered"),
    "a finger": (lambda frame: np.linspace(frame[0] * 0 + 60, (200, 80, 60), SIZE).astype(np.uint8), "camera covered"),
    "noise": (lambda frame: RANDOM.integers(0, 256, frame.shape, np.uint8), "frame corrupt"),
    "half cyan": (lambda frame: half(frame, (0, 255, 255)), "frame corrupt"),
    "half black": (lambda frame: half(frame, 0), "frame corrupt"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_bad_frames_count_as_dropped_and_raise_an_alarm(world, fault):
    spoil, cause = FAULTS[fault]
    ids, twin = played(world, 6).ids, world.copy()
    for t in range(6, 10):
        with pytest.warns(StreamWarning, match=cause):
            objects = world.observe(spoil(scene(t)), action(t))
        assert objects.alarm.cause == cause and not objects.labels.any()
        np.testing.assert_array_equal(objects.slots, twin.observe(None, action(t)).slots)
    after = world.observe(scene(10), action(10))
    assert after.alarm is None and after.visible.all() and after.ids.tolist() == ids.tolist()


def test_blank_frames_from_a_camera_that_is_starting_give_no_objects(world):
    blue = FAULTS["the blue of no signal"][0](scene(0))
    for objects in world.observe(blue), world.observe(blue, action(1)):
        assert objects.alarm and (objects.ids == -1).all()
    first = world.observe(scene(0), action(0))
    world.reset()
    np.testing.assert_array_equal(first.slots, played(world, 1).slots)
    with pytest.raises(OatError, match="goal frame is blank"):
        world.plan(blue)


@pytest.mark.parametrize(("fault", "steps"), [("half black", 30), ("black", 40), ("noise", 40)])
def test_a_lasting_change_is_believed_in_the_end_unless_it_is_blank_or_noise(world, fault, steps):
    played(world, 35)
    alarms = [world.observe(FAULTS[fault][0](scene(t)), action(t)).alarm for t in range(35, 75)]
    assert [bool(alarm) for alarm in alarms] == [True] * steps + [False] * (40 - steps)


def test_a_corrupt_first_frame_is_soon_given_up(world):
    world.observe(half(scene(0), 0))
    assert [bool(world.observe(scene(t), action(t)).alarm) for t in (1, 2, 3)] == [True, False, False]


def test_a_camera_that_pans_and_a_change_of_light_raise_no_alarm(world):
    played(world, 4)
    assert not world.observe((scene(4) * 0.7).astype(np.uint8), action(4)).alarm
    assert not any(world.observe(scene(t, pan=3 * (t - 5)), action(t)).alarm for t in range(5, 40))


def test_a_repeated_frame_is_frozen_only_if_something_should_move(world):
    played(world, 1)
    assert not any(world.observe(scene(0), action(0)).alarm for _ in range(5))
    alarms = [str(world.observe(scene(0), action(t)).alarm) for t in (2, 4, 6)]
    assert alarms == ["None", "None", "camera frozen"] and not world.observe(scene(7), action(7)).alarm
