"""The ROS 2 node: subscriptions that fill an `Inbox`, a `Pilot` in the main thread, and what it publishes."""

from __future__ import annotations

import contextlib
import functools
import importlib
import signal
import threading
import time
from typing import Any, Iterator, NoReturn, Sequence

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import SetBool

from oat_runtime.control import Pilot, Step, camera_period
from oat_runtime.ros import images, reports, values
from oat_runtime.ros.inbox import Inbox
from oat_runtime.ros.link import Link
from oat_runtime.topics import Topic, Topics
from oat_runtime.world import WorldModel

# A subscriber that asks for best effort hears reliable publishers too. A reliable publisher reaches both kinds.
_NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)


@contextlib.contextmanager
def running(ros_arguments: Sequence[str]) -> Iterator[Any]:
    """A node whose callbacks run in a thread of their own, so that planning does not keep messages waiting."""
    # rclpy's own handlers would close the publishers before the robot could be told to stop.
    rclpy.init(args=list(ros_arguments), signal_handler_options=SignalHandlerOptions.NO)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    node, executor, done = rclpy.create_node("oat"), SingleThreadedExecutor(), threading.Event()
    executor.add_node(node)

    def spin() -> None:
        while not done.is_set():
            executor.spin_once(0.1)

    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    try:
        yield node
    finally:
        done.set()
        thread.join()
        node.destroy_node()
        rclpy.shutdown()


class Watcher:
    """Without `send_commands` it makes no publisher for them, so no fault of its own can move the robot."""

    def __init__(
        self, node: Any, world: WorldModel, topics: Topics, goal: dict[str, Any], send_commands: bool, **link: Any
    ) -> None:
        self._node, self._period, self._send_commands = node, camera_period(world.spec), send_commands
        inbox = Inbox(any_clock=not send_commands)
        robot = Link(world.spec, topics, inbox, now=self._now, sleep=time.sleep, publish=self._command, **link)
        self.pilot = Pilot(world, robot, **goal)
        for topic in {topic.name: topic for topic in (*topics.cameras, *topics.joints, *topics.commands)}.values():
            node.create_subscription(
                message_type(topic.type), topic.name, functools.partial(self._hear, inbox, topic), _NEWEST
            )
        self._objects = node.create_publisher(message_type(reports.MARKERS), "~/objects", 1)
        self._alarms = node.create_publisher(message_type(reports.DIAGNOSTICS), "~/alarms", 10)
        self._overlay = node.create_publisher(message_type(images.RAW), "~/overlay", 1)
        self._commands = {}
        if send_commands:
            self._commands = {
                one.name: node.create_publisher(message_type(one.type), one.name, 1) for one in topics.commands
            }
            node.create_service(SetBool, "~/drive", self._switch)

    def run(self) -> NoReturn:
        """Until it is interrupted."""
        said = None
        try:
            while True:
                step = self.pilot.step()
                self._report(step)
                state = self.pilot.stopped, step.objects is None, step.trouble is None
                if state != said:
                    sending = "sending commands" if state[0] is None else f"sending no commands: {state[0]}"
                    self._node.get_logger().info(f"{step.trouble or 'watching'}; {sending}")
                said = state
        finally:
            self.pilot.stop("the node is ending")
            if self._send_commands:
                time.sleep(0.2)  # for the last command to be delivered

    def _report(self, step: Step) -> None:
        self._alarms.publish(reports.diagnostics(_make, step, self.pilot.stopped, self._now()))
        if step.reading is None or step.objects is None:
            return
        self._objects.publish(reports.markers(_make, step.objects, step.reading.time))
        if self._overlay.get_subscription_count():
            frame = next(iter(step.reading.frames.values()))
            drawn = self.pilot.world.overlay(frame, None if step.plan is None else step.plan.future)
            self._overlay.publish(reports.picture(_make, drawn, step.reading.time))

    def _switch(self, request: Any, response: Any) -> Any:
        if request.data:
            self.pilot.start()
        else:
            self.pilot.stop("it was asked to stop")
        response.success = True
        return response

    def _hear(self, inbox: Inbox, topic: Topic, message: Any) -> None:
        inbox.put(topic, message, self._now())

    def _command(self, topic: Topic, numbers: np.ndarray) -> None:
        self._commands[topic.name].publish(values.compose(_make, topic, numbers, self._now(), self._period))

    def _now(self) -> float:
        return float(self._node.get_clock().now().nanoseconds * 1e-9)


def message_type(kind: str) -> Any:
    package, _, name = kind.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), name)


def _make(kind: str) -> Any:
    return message_type(kind)()
