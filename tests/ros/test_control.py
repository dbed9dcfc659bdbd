"""The node without its middleware: messages go in and out by function calls, on a clock that costs no time."""

import dataclasses
import sys

import numpy as np
import pytest

from benchmarks.bags.writing import EPOCH, image, joint_state, make
from oat_runtime import OatError, cli
from oat_runtime.commands.ros2 import configure
from oat_runtime.control import Pilot
from oat_runtime.ros import images, reports, values
from oat_runtime.ros.inbox import Inbox
from oat_runtime.ros.link import Link
from oat_runtime.topics import Topic
from tests.ros.table import CAMERA, COMMANDS, GOAL_FRAME, JOINTS, TOPICS, Table, respecified, save_goal
from tests.runtime.discs import ROBOT_BUNDLE, camera_pixel, draw, on_camera
from tests.watching.scenes import BLUE, calibrated, on_floor

pytestmark = pytest.mark.filterwarnings("ignore::oat_runtime.StreamWarning", "ignore::oat_runtime.ActionRangeWarning")
PERIOD = 0.05
TWIST = Topic("/cmd_vel", values.TWISTS[0], values.TWIST_NAMES[:2], "velocity")


class Rig(Table):
    """Publishes a frame and the joints at 20 Hz. The tests replace `frame`, `camera_delay` or `names` to break it."""

    def __init__(self, toy, topics=TOPICS, start_action=(6, 16), velocities=(False, False), spec=None, **goal):
        super().__init__()
        self.time, self.ticks, self.camera_delay, self.names, self.sent = EPOCH, 0, 0.0, "xy", []
        self.world, self.topics = respecified(toy, topics=topics, **spec or {}), topics
        self.inbox = Inbox(any_clock=False)
        middleware = (lambda: self.time), self.sleep, self.obey
        link = Link(self.world.spec, topics, self.inbox, np.array(velocities), start_action, 0.5, *middleware)
        self.pilot = Pilot(self.world, link, **goal and {"time_budget": None, "seed": 0, **goal})

    def sleep(self, seconds):
        self.time += seconds
        while (stamp := EPOCH + self.ticks * PERIOD) <= self.time:
            self.ticks += 1
            self.tick(stamp)
            for name in self.names:  # each by itself, as an arm and its gripper would
                position = self.hand["xy".index(name)] / 10
                self.inbox.put(self.topics.joints[0], joint_state([name], [position], stamp), stamp)
            if (frame := self.frame()) is not None:
                self.inbox.put(self.topics.cameras[0], image(frame, stamp - self.camera_delay), stamp)

    def tick(self, stamp):
        pass

    def obey(self, topic, numbers):
        self.sent.append(numbers)
        self.move(numbers)

    def run(self, steps):
        return [self.pilot.step() for _ in range(steps)]


@pytest.fixture
def driving(toy):
    rig = Rig(toy, goal_frame=GOAL_FRAME)
    rig.pilot.start()
    assert all(step.sent for step in rig.run(2))
    return rig


def test_nothing_is_sent_until_it_is_asked_and_then_the_object_gets_to_its_goal(toy):
    rig = Rig(toy, goal_frame=GOAL_FRAME)
    assert all(step.plan.trusted for step in rig.run(2)) and not rig.sent
    rig.pilot.start()
    began, steps = rig.time, rig.run(25)
    assert rig.distance() < 2 and rig.pilot.stopped is None
    assert len(rig.sent) == 50 and rig.time - began == pytest.approx(2.5, abs=0.1)  # at the camera's rate
    assert np.abs(np.diff([(6, 16), *rig.sent], axis=0)).max() <= 2.5001
    np.testing.assert_array_equal([step.reading.action for step in steps[1:]], rig.sent[:-2:2])
    rig.pilot.stop("asked")
    assert not rig.run(1)[0].sent and len(rig.sent) == 50


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ({"frame": lambda: np.zeros((64, 96, 3), np.uint8)}, "alarm: camera covered"),
        ({"frame": lambda: on_camera(draw(red=(6, 16), green=(14, 16)))}, "alarm: camera frozen"),
        ({"frame": lambda: None}, f"stale frame: the newest of {CAMERA} is 0.5"),
        ({"camera_delay": 0.7}, f"stale frame: the newest of {CAMERA} is 0.7"),
        ({"camera_delay": -5}, f"stale frame: the newest of {CAMERA} is -"),
        ({"frame": lambda: np.zeros((64, 96, 1), np.uint8)}, "unreadable frame"),
        ({"names": "x"}, f"stale joints: no recent y on {JOINTS}"),
    ],
)
def test_trouble_stops_the_robot_until_it_is_asked_again(driving, broken, cause):
    whole = {name: getattr(driving, name) for name in broken}
    vars(driving).update(broken)
    for _ in range(8):
        if driving.pilot.step().trouble:
            break
    assert driving.pilot.stopped.startswith(cause)
    vars(driving).update(whole)
    sent = len(driving.sent)
    driving.sleep(0.1)
    assert driving.run(2)[-1].trouble is None and len(driving.sent) == sent
    driving.pilot.start()
    assert driving.pilot.step().sent
    assert np.abs(driving.sent[sent] - driving.sent[sent - 1]).max() <= 2.5001


def test_a_calibrated_alarm_stops_the_robot_and_is_published_with_its_object(toy):
    alarms = calibrated(toy, rows=[17]).description.calibration["alarms"]
    rig = Rig(toy.with_calibration({"alarms": alarms}), goal_frame=GOAL_FRAME)
    others = {"blue": BLUE}
    rig.frame = lambda: on_camera(on_floor(red=rig.hand, green=rig.green, **others))
    rig.pilot.start()
    steps = rig.run(10)
    assert [step.trouble for step in steps] == [None] * 10 and rig.pilot.stopped is None
    others.clear()
    step = next(step for step in rig.run(8) if step.trouble)
    blue = steps[0].objects.nearest(camera_pixel(BLUE))
    assert rig.pilot.stopped == f"alarm: vanished (object {blue})" and not step.sent
    watch = reports.diagnostics(make, step, rig.pilot.stopped, rig.time).status[0]
    assert watch.level == watch.ERROR and [pair.value for pair in watch.values] == ["vanished", str(blue)]


def test_a_frame_that_grows_old_during_planning_is_not_acted_on(toy):
    def slow(future, actions):
        rig.time += 0.2
        return np.zeros(len(actions))

    rig = Rig(toy, goal_frame=GOAL_FRAME, cost=slow)
    rig.pilot.start()
    assert "old after planning" in rig.pilot.step().trouble and not rig.sent


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"max_change": 0}, "not trusted: it gets no nearer its goal, from 8.9 to 8.9"),
        ({"start_action": (6, 40)}, "not trusted: the robot is outside the recordings' range in action dimension 1"),
        ({"start_action": (33, 16), "low": (33, 0), "high": 40}, "not trusted: the plan goes outside"),
        ({"start_action": None}, "the command that holds the robot where it is is unknown"),
        ({"goal_frame": on_camera(draw(cyan=(5, 5)))}, "no plan: the goal frame shows none"),
    ],
)
def test_a_plan_that_is_not_trusted_is_not_sent(toy, settings, cause):
    rig = Rig(toy, **{"goal_frame": GOAL_FRAME, **settings})
    rig.pilot.start()
    rig.pilot.step()
    assert cause in rig.pilot.stopped and not rig.sent


def test_velocities_are_set_to_zero_when_the_loop_fails(toy):
    rig = Rig(toy, dataclasses.replace(TOPICS, commands=(TWIST,)), velocities=(False, True), goal_frame=GOAL_FRAME)
    rig.pilot.start()
    rig.pilot.step()
    rig.frame = lambda: np.zeros((9, 9, 3), np.uint8)
    with pytest.raises(OatError, match="camera's shape"):
        rig.pilot.step()
    assert len(rig.sent) == 3 and rig.sent[1][1] > 0 and rig.sent[2].tolist() == [rig.sent[1][0], 0]


@pytest.mark.parametrize(
    ("rule", "per_frame", "expected"),
    [("last", 1, 8), ("mean", 1, 7.5), ("sum", 1, 15), ("last", 5, 7.8), ("sum", 5, 77)],
)
def test_it_watches_with_the_commands_that_another_node_sends(toy, rule, per_frame, expected):
    def tick(stamp):
        for part in range(per_frame):  # each is sent a little after its frame
            target = (4 + rig.ticks + part / per_frame, 16)
            command = values.compose(make, TOPICS.commands[0], target, 0, PERIOD)
            rig.inbox.put(TOPICS.commands[0], command, stamp + 0.003 + part * PERIOD / per_frame)
        rig.move((4 + rig.ticks, 16))

    rig = Rig(toy, spec={"combine": (rule, "last")})
    rig.tick = tick
    step = rig.run(3)[-1]
    assert step.reading.action.tolist() == pytest.approx([expected, 16])
    np.testing.assert_allclose(step.objects.centroids[0], camera_pixel((9, 16)))


def test_the_next_joints_are_the_action_if_no_commands_were_recorded(toy):
    rig = Rig(toy, dataclasses.replace(TOPICS, commands=()))
    rig.tick = lambda stamp: rig.move((rig.ticks, 8))
    assert rig.run(3)[-1].reading.action.tolist() == pytest.approx([0.5, 0.8])


def test_the_measured_joints_hold_the_robot_if_the_commands_name_them(toy):
    rig = Rig(toy, dataclasses.replace(TOPICS, commands=(Topic(COMMANDS, values.TRAJECTORY, ("y", "x")),)))
    assert rig.pilot.step().reading.holding.tolist() == pytest.approx([1.6, 0.6])


def flags(*words):
    return cli._parser().parse_args(["ros2", "bundle", *words])


def test_flags_replace_the_bundles_topics(toy):
    world = respecified(toy, topics=TOPICS)
    assert configure(world, flags())["topics"] == TOPICS
    topics = configure(world, flags("--camera", "/b/compressed", "--command", "/c:JointState"))["topics"]
    assert topics.cameras == (Topic("/b/compressed", images.COMPRESSED),)
    assert topics.commands == (Topic("/c", values.JOINT_STATE, ("to_x", "to_y")),)
    named = flags("--camera", "/a", "--joints", JOINTS, "--command", "/c:Float64MultiArray", "--stop", "zero")
    settings = configure(respecified(toy), named)
    assert settings["topics"].joints == TOPICS.joints and settings["velocities"].tolist() == [True, True]


@pytest.mark.parametrize(
    ("topics", "words", "cause"),
    [
        (None, "", "not bags, so name 1 topic"),
        (None, "--camera /a --joints /j --command /c", "takes TOPIC:TYPE"),
        (None, "--camera /a --joints /j --command /c:Twist", "has 6 values, where the bundle has 2"),
        (None, "--camera /a --joints /j --command /c:Float64MultiArray GOAL", "--stop hold for positions"),
        (TOPICS, "--camera /a /b", "1 topic.* for --camera, not 2"),
        (TOPICS, "--command /c:Float64MultiArray", "cannot carry"),
        (TOPICS, "--send-commands", "needs a --goal"),
        (TOPICS, f"--command {JOINTS} GOAL", "where the joints are measured"),
        (TOPICS, "--start-action 1", "takes 2 numbers"),
        (TOPICS, "--max-age nan", "positive number"),
        (dataclasses.replace(TOPICS, commands=()), "GOAL", "no commands were recorded"),
    ],
)
def test_flags_that_leave_a_doubt_are_refused(toy, tmp_path, topics, words, cause):
    asked = words.replace("GOAL", "--send-commands --goal").split() + [save_goal(tmp_path)] * ("GOAL" in words)
    with pytest.raises(OatError, match=cause):
        configure(respecified(toy, topics=topics), flags(*asked))


def test_the_command_says_that_ros_is_missing(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "rclpy", None)
    words = "--camera /a /b --joints /j --command /c:JointState --ros-args -r __ns:=/left"
    assert cli.main(["ros2", str(ROBOT_BUNDLE), *words.split()]) == 1
    assert "source its setup.bash" in capsys.readouterr().err
