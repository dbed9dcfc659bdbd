"""What a bag's topics become: columns by name, commands, and one clock."""

import numpy as np
import pytest

from benchmarks.bags.writing import EPOCH, Sent, image, joint_state, make, write
from oat_runtime import OatError
from oat_runtime.ros import images, values
from oat_runtime.topics import Topic
from tests.ros.scenes import CAMERA, COMMANDS, JOINTS, PERIOD, frame, opened, scene, steps_of

NAN = np.nan


@pytest.fixture
def read(tmp_path):
    return lambda messages: opened(write(tmp_path / "run", messages))


def at(step, topic, message):
    return Sent(EPOCH + step * PERIOD, topic, message)


def restamped(messages, topics, change):
    for _, topic, message in messages:
        if topic in topics:
            values.set_time(message.header.stamp, change(values.stamp(message)))
    return messages


def trajectory(names, *points, stamp=0.0):
    """Each point is the steps after which it is due, and a position for all the joints."""
    message = make(values.TRAJECTORY, stamp, joint_names=list(names))
    for due, position in points:
        message.points.append(make(f"{values.TRAJECTORY}Point", positions=np.full(len(names), float(position))))
        values.set_time(message.points[-1].time_from_start, due * PERIOD)
    return message


def test_joints_are_matched_by_name_and_a_gripper_may_share_their_topic(read):
    moving = joint_state(["j10", "j2"], [10, 2], 0)
    moving.velocity, moving.effort = np.array([-10.0, -2]), np.full(2, NAN)
    messages = moving, joint_state(["finger"], [5], 0), joint_state(["j2", "j10"], [3, 11], 0)
    streams = read([at(step, JOINTS, message) for step, message in enumerate(messages)])
    assert list(streams.signals) == [JOINTS, f"{JOINTS}:velocity"]
    np.testing.assert_array_equal(streams.signals[JOINTS](), [[NAN, 2, 10], [5, NAN, NAN], [NAN, 3, 11]])
    assert streams.labels[JOINTS] == ("finger", "j2", "j10")
    assert streams.topics[f"{JOINTS}:velocity"] == Topic(JOINTS, values.JOINT_STATE, ("j2", "j10"), "velocity")


def test_a_trajectory_is_followed_until_the_next_for_its_joints_or_until_it_is_cancelled(read):
    streams = read(
        [
            at(0, "/arm", trajectory("a", (0, 1), (2, 2), (4, 3), (6, 4), (8, 5))),
            at(1, "/arm", trajectory("g", (1, 9))),
            at(3, "/arm", trajectory("a", (1, 6), (3, 7), (5, 8), stamp=EPOCH + 5 * PERIOD)),
            at(7, "/arm", trajectory("")),
        ]
    )
    rows = sorted(zip(steps_of(streams, "/arm"), np.nansum(streams.signals["/arm"](), 1).tolist(), strict=True))
    assert rows == [(0, 2), (1, 9), (2, 3), (4, 4), (5, 6), (6, 7)]
    assert streams.commands == ("/arm",)


def test_only_what_is_called_a_command_is_taken_for_one_and_other_topics_are_listed(read):
    pose = make(values.POSE)
    pose.header.frame_id = "base"
    topics = {
        "/cmd_vel": make(values.TWISTS[0]),
        "/controller/commands": make(values.ARRAYS[0], data=np.ones(3)),
        "/current_pose": pose,
        "/target_pose": pose,
        "/depth": make(images.RAW, encoding="16UC1"),
        "/wrench": make("geometry_msgs/msg/Wrench"),
    }
    streams = read([at(step, topic, message) for step in range(3) for topic, message in topics.items()])
    assert streams.commands == ("/cmd_vel", "/controller/commands", "/target_pose")
    assert streams.topics["/target_pose"] == Topic("/target_pose", values.POSE, values.POSE_NAMES, frame="base")
    assert streams.unread == {"/depth": f"{images.RAW} in 16uc1, 10 Hz", "/wrench": "geometry_msgs/msg/Wrench, 10 Hz"}
    assert not streams.cameras and streams.signals["/current_pose"]().shape == (3, 7)


def test_a_bad_topic_is_refused_only_when_it_is_read(read):
    arrays = [at(step, "/cmd", make(values.ARRAYS[0], data=np.ones(width))) for step, width in enumerate((3, 3, 2))]
    streams = read(arrays + scene())
    assert len(streams.signals[JOINTS]()) == 12
    with pytest.raises(OatError, match="message 3 of /cmd: it has 2 values without names, after messages with 3"):
        streams.signals["/cmd"]()


def test_a_camera_that_does_not_declare_its_colour_order_is_marked(read):
    message = image(frame(0), 0)
    message.encoding = "8UC3"
    assert read([at(0, CAMERA, message)]).bgr == {CAMERA: None}


@pytest.mark.parametrize("stamp", [0, EPOCH], ids=["zero", "never updated"])
def test_arrival_stands_in_for_a_stamp_that_is_none(read, stamp):
    streams = read(restamped(scene(3), [CAMERA], lambda _: stamp))
    assert (steps_of(streams, CAMERA), steps_of(streams, JOINTS)) == ([0.3, 1.3, 2.3], [0, 1, 2])


def test_a_few_missing_stamps_are_filled_in_with_the_topics_delay(read):
    streams = read(restamped(scene(4), [CAMERA], lambda stamp: 0 if stamp == EPOCH else stamp))
    assert steps_of(streams, CAMERA) == [0, 1, 2, 3]


def test_commands_without_stamps_are_put_on_a_simulators_clock(read):
    messages = restamped(scene(4), [CAMERA, JOINTS], lambda stamp: 5 + (stamp - EPOCH) / 2)  # at half speed
    streams = read(restamped(messages, [COMMANDS], lambda _: 0))
    np.testing.assert_allclose(streams.stamps[COMMANDS]().times, streams.stamps[CAMERA]().times, atol=0.002)
    assert streams.warnings == []


def test_a_camera_on_its_own_clock_is_timed_by_arrival_with_a_warning(read):
    streams = read(restamped(scene(2), [CAMERA], lambda stamp: stamp - EPOCH + 77))
    assert steps_of(streams, CAMERA) == [0.3, 1.3]
    assert CAMERA in streams.warnings[0] and "times of arrival" in streams.warnings[0]


@pytest.mark.parametrize(("error", "cause"), [(-3, "3.03 s behind"), (2, "1.97 s ahead")])
def test_stamps_that_may_be_late_or_wrong_are_refused(read, error, cause):
    streams = read(restamped(scene(2), [CAMERA], lambda stamp: stamp + error))
    with pytest.raises(OatError, match=f"{CAMERA} are {cause}"):
        streams.stamps[CAMERA]()
