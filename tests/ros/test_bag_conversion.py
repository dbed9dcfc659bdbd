"""Bags through the whole of conversion."""

import numpy as np
import pytest

import oat_data
from benchmarks.bags.writing import EPOCH, Sent, image, joint_state, make, write
from oat_data.conversion.decode.prepare import prepare
from oat_data.conversion.job import Job
from oat_data.conversion.options import Options
from oat_runtime import OatError
from oat_runtime.ros import images, values
from oat_runtime.topics import Topic, Topics
from tests.ros.scenes import CAMERA, COMMANDS, JOINTS, PERIOD, frame, scene

STEPS = 24


def episodes_of(bag, **options):
    job = Job(bag, Options(joints=JOINTS, **options))
    return [episode for entry in job.source.entries for _, episode in prepare(entry, job.recipe, [])]


def shown(episode):
    return episode.frames[:, 0, 0, 0].astype(int)


def stream(random, topic, rate, delay, message):
    """`rate` messages to a frame. Each is made from the moment, in steps, at which it was truly taken."""
    for moment in np.arange(STEPS * rate) / rate:
        stamp = EPOCH + (moment + random.uniform(-0.1, 0.1) / rate) * PERIOD
        yield Sent(stamp + delay, topic, message(moment, stamp))


def spoiled(random, messages):
    """With a few runs of messages dropped, sent twice, held up, or arriving backwards."""
    messages = list(messages)
    for fault in random.choice(["drop", "repeat", "delay", "reorder"], random.integers(3)):
        run = slice(begin := random.integers(len(messages)), begin + random.integers(1, 2 + len(messages) // 8))
        held = [sent._replace(arrival=sent.arrival + random.uniform(0, 3 * PERIOD)) for sent in messages[run]]
        swapped = zip(messages[run], messages[run][::-1], strict=True)
        backwards = [sent._replace(arrival=other.arrival) for sent, other in swapped]
        messages[run] = {"drop": [], "repeat": messages[run] + held, "delay": held, "reorder": backwards}[fault]
    return messages


def test_whatever_happens_to_the_messages_the_result_is_in_step_or_refused(tmp_path):
    kept, trials = 0, 30
    for seed in range(trials):
        random = np.random.default_rng(seed)
        joint_rate, command_rate = random.choice([1, 3], 2)
        streams = [
            stream(random, CAMERA, 1, 0.25, lambda moment, stamp: image(frame(int(moment)), stamp)),
            stream(random, JOINTS, joint_rate, 0.002, lambda moment, stamp: joint_state(["elbow"], [moment], stamp)),
            stream(random, JOINTS, 1, 0.02, lambda moment, stamp: joint_state(["finger"], [moment], stamp)),
            stream(
                random, COMMANDS, command_rate, 0.001, lambda moment, stamp: joint_state(["elbow"], [moment], stamp)
            ),
        ]
        messages = [sent for one in streams for sent in spoiled(random, one)]
        bag = write(tmp_path / str(seed), sorted(messages, key=lambda sent: sent.arrival))
        try:
            episodes = episodes_of(bag)
        except OatError as error:
            assert any(topic in str(error) for topic in (CAMERA, JOINTS, COMMANDS)), seed
            continue
        for episode in episodes:
            steps = shown(episode)
            assert (np.diff(steps) == 1).all(), seed
            # A quicker stream may have lost the sample of the very moment, and one of another frame is out of step.
            assert np.abs(episode.joints - steps[:, None]).max() < 0.7, seed
            assert np.abs(episode.actions[:, 0] - steps[:-1]).max() < 0.7, seed
            kept += len(steps)
    assert kept > 0.5 * trials * STEPS  # refusing all would not do


def test_the_data_set_names_the_topics_for_the_node(tmp_path):
    (tmp_path / "bags").mkdir()
    for run, storage in enumerate(("mcap", "sqlite3", "ros1")):
        write(tmp_path / "bags" / f"run{run}", scene(first=20 * run), storage)
    dataset = oat_data.convert(tmp_path / "bags", tmp_path / "set", joints=JOINTS, stride=2, combine="last", bgr=True)
    names = ("elbow", "wrist")
    measured, commands = ((Topic(topic, values.JOINT_STATE, names),) for topic in (JOINTS, COMMANDS))
    assert dataset.spec.topics == Topics((Topic(CAMERA, images.RAW),), measured, commands, bgr=True)
    assert (dataset.spec.camera_names, dataset.spec.joint_names, dataset.spec.step_seconds) == ((CAMERA,), names, 0.2)
    for run, episode in enumerate(dataset.episodes("all")):
        steps = 20 * run + np.arange(0, 12, 2)
        assert episode.name == f"run{run}"
        np.testing.assert_array_equal(episode.frames, [frame(step)[..., ::-1] for step in steps])
        np.testing.assert_array_equal(episode.actions[:, 0], steps[:-1] + 101)


def test_a_command_without_a_stamp_that_is_sent_when_it_changes_stays_in_force(tmp_path):
    changes = [(-3, 0), (4.5, 1), (6.5, 0)]
    gripper = [Sent(EPOCH + at * PERIOD, "/grip", make(values.SCALARS[0], data=shut)) for at, shut in changes]
    bag = write(tmp_path / "run", sorted(scene() + gripper, key=lambda sent: sent.arrival))
    (episode,) = episodes_of(bag, action=(COMMANDS, "/grip"))
    assert episode.actions[:, 2].tolist() == [0, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0]


def test_a_trajectory_stays_in_force_until_its_next_point(tmp_path):
    points = [make(f"{values.TRAJECTORY}Point", positions=np.array([float(target)])) for target in range(4)]
    for target, point in enumerate(points):
        values.set_time(point.time_from_start, (2 * target + 2) * PERIOD)
    sent = Sent(EPOCH - PERIOD / 2, "/arm", make(values.TRAJECTORY, joint_names=["elbow"], points=points))
    (episode,) = episodes_of(write(tmp_path / "run", [sent, *scene()]), action="/arm")
    assert episode.actions[:, 0].tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 3, 3, 3]


def test_the_next_joints_are_the_action_where_no_command_was_recorded(tmp_path):
    bag = write(tmp_path / "run", [sent for sent in scene() if sent.topic != COMMANDS])
    with pytest.raises(OatError, match="--action-from-joints"):
        episodes_of(bag)
    (episode,) = episodes_of(bag, action_from_joints=True)
    np.testing.assert_array_equal(episode.actions[:, 0], shown(episode)[1:])


def test_a_long_bag_is_cut_at_its_pauses(tmp_path):
    messages = scene(40)
    for _, topic, message in messages[3 * 10 : 3 * 30]:
        if topic == JOINTS:
            message.position = np.array([{"elbow": 10.0, "wrist": -10.0}[name] for name in message.name])
    first, second = map(shown, episodes_of(write(tmp_path / "run", messages), cut_pauses=1.0))
    assert (first[0], first[-1], second[0], second[-1]) == (0, 10, 29, 39)
