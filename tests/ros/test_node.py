"""`oat-runtime ros2` as a process of its own, against real middleware that is confined to this host."""

import dataclasses
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from oat_runtime.bundle import write_manifest
from oat_runtime.ros import images, reports, values
from tests.ros.table import CAMERA, COMMANDS, JOINTS, TOPICS, Table, respecified, save_goal
from tests.runtime.discs import ROBOT_BUNDLE, camera_pixel

rclpy = pytest.importorskip("rclpy", reason="ROS 2 is not installed")
pytestmark = pytest.mark.slow
CONFINED = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_LOCALHOST_ONLY": "1", "ROS_STATIC_PEERS": ""}


class Simulator(Table):
    """Publishes at 20 Hz, obeys commands, and keeps all that the node says."""

    def __init__(self, node):
        from oat_runtime.ros.node import message_type

        super().__init__()
        self.node, self.type, self.heard = node, message_type, {}
        self.camera = node.create_publisher(message_type(images.RAW), CAMERA, 1)
        self.joints = node.create_publisher(message_type(values.JOINT_STATE), JOINTS, 1)
        outputs = {"/oat/objects": reports.MARKERS, "/oat/alarms": reports.DIAGNOSTICS, "/oat/overlay": images.RAW}
        for topic, kind in {**outputs, COMMANDS: values.TRAJECTORY}.items():
            node.create_subscription(message_type(kind), topic, self.heard.setdefault(topic, []).append, 100)
        node.create_timer(0.05, self.tick)

    def tick(self):
        for command in self.heard[COMMANDS][-1:]:
            self.move(command.points[0].positions or self.hand)
        now, make = time.time(), lambda kind: self.type(kind)()
        self.joints.publish(values.compose(make, TOPICS.joints[0], self.hand / 10, now, 0))
        if (frame := self.frame()) is not None:
            self.camera.publish(reports.picture(make, frame, now))

    def until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, self.statuses()
            rclpy.spin_once(self.node, timeout_sec=0.05)

    def steps(self, count):
        wanted = len(self.heard["/oat/alarms"]) + count
        self.until(lambda: len(self.heard["/oat/alarms"]) >= wanted)

    def statuses(self):
        return " | ".join(status.message for last in self.heard["/oat/alarms"][-1:] for status in last.status)

    def drive(self, on):
        from std_srvs.srv import SetBool

        client = self.node.create_client(SetBool, "/oat/drive")
        self.until(client.service_is_ready)
        self.until(client.call_async(SetBool.Request(data=on)).done)


@pytest.fixture
def start(toy, tmp_path, monkeypatch):
    """Starts the node on a bundle that knows its topics, and gives the simulator and the process."""
    for name, value in {**CONFINED, "ROS_DOMAIN_ID": "87", "ROS_LOG_DIR": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("ROS_DISCOVERY_SERVER", raising=False)
    rclpy.init()
    simulator, processes = Simulator(rclpy.create_node("simulator")), []

    def start(*flags, topics=TOPICS):
        bundle = shutil.copytree(ROBOT_BUNDLE, tmp_path / "bundle")
        write_manifest(bundle, respecified(toy, topics=topics).description)
        command = [sys.executable, "-m", "oat_runtime", "ros2", bundle, "--goal", save_goal(tmp_path)]
        processes.append(subprocess.Popen([*command, "--max-age", "2", "--start-action", "6", "16", *flags]))
        heard = simulator.heard
        simulator.until(lambda: processes[0].poll() or (heard["/oat/overlay"] and heard["/oat/objects"]))
        assert processes[0].poll() is None
        return simulator, processes[0]

    yield start
    for process in processes:
        process.kill()
        process.wait()
    simulator.node.destroy_node()
    rclpy.shutdown()


def test_it_reports_what_it_sees_and_cannot_send_commands(start):
    simulator, _ = start("--ros-args", "-p", "use_sim_time:=false")
    simulator.steps(3)
    clear, *markers = simulator.heard["/oat/objects"][-1].markers
    places = [(marker.pose.position.x, marker.pose.position.y) for marker in markers]
    np.testing.assert_allclose(places, camera_pixel([simulator.hand, simulator.green]), atol=0.01)
    overlay = images.to_rgb(simulator.heard["/oat/overlay"][-1])
    assert clear.action == clear.DELETEALL and 0 < np.mean(overlay != simulator.frame()) < 0.2
    assert simulator.node.count_publishers(COMMANDS) == 0


def test_it_drives_when_asked_and_stops_at_trouble(start):
    simulator, _ = start("--send-commands", "--time-budget", "0.08")
    commands, whole = simulator.heard[COMMANDS], simulator.frame
    simulator.steps(3)
    assert not commands
    simulator.drive(True)
    simulator.until(lambda: simulator.distance() < 3)
    assert commands[0].joint_names == ["to_x", "to_y"]
    for frame, cause in ((lambda: None, "stale frame"), (lambda: 0 * whole(), "alarm: camera covered")):
        simulator.frame = frame
        simulator.until(lambda cause=cause: f"not sending: {cause}" in simulator.statuses())
        simulator.frame = whole
        simulator.steps(2)
        count = len(commands)
        simulator.until(lambda: simulator.statuses().startswith("ok | not sending"))
        simulator.steps(3)
        assert len(commands) == count
        simulator.drive(True)
        simulator.until(lambda count=count: len(commands) > count)


def test_velocities_are_set_to_zero_when_it_is_terminated(start):
    velocities = dataclasses.replace(TOPICS.commands[0], field="velocity")
    simulator, process = start("--send-commands", topics=dataclasses.replace(TOPICS, commands=(velocities,)))
    simulator.drive(True)
    simulator.until(lambda: any(any(command.points[0].velocities) for command in simulator.heard[COMMANDS]))
    process.send_signal(signal.SIGTERM)
    simulator.until(lambda: process.poll() is not None and not any(simulator.heard[COMMANDS][-1].points[0].velocities))
    assert process.returncode == 130
