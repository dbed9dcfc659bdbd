"""A step as standard messages, which RViz and Foxglove show. `make` gives an empty message of a type."""

from __future__ import annotations

import array
from typing import Any, Callable

import numpy as np

from oat_runtime.control import Step
from oat_runtime.drawing import PALETTE
from oat_runtime.results import Objects
from oat_runtime.ros import images, values

Make = Callable[[str], Any]
MARKERS, DIAGNOSTICS = "visualization_msgs/msg/MarkerArray", "diagnostic_msgs/msg/DiagnosticArray"
PIXEL_FRAME = "oat_pixels"
_MARKER_PIXELS = 12.0


def markers(make: Make, objects: Objects, time: float) -> Any:
    """A sphere with each object's id, at its centroid in camera pixels. The first marker clears the last step's."""
    message, clear = make(MARKERS), make("visualization_msgs/msg/Marker")
    clear.action, clear.header.frame_id = clear.DELETEALL, PIXEL_FRAME
    spheres = []
    for slot in np.flatnonzero(objects.ids >= 0):
        marker, visible = make("visualization_msgs/msg/Marker"), objects.visible[slot]
        values.set_time(marker.header.stamp, time)
        marker.header.frame_id, marker.type = PIXEL_FRAME, marker.SPHERE
        marker.ns, marker.id = "visible" if visible else "hidden", int(objects.ids[slot])
        marker.pose.position.x, marker.pose.position.y = objects.centroids[slot].tolist()
        marker.scale.x = marker.scale.y = marker.scale.z = _MARKER_PIXELS
        marker.color.r, marker.color.g, marker.color.b = (PALETTE[marker.id % len(PALETTE)] / 255).tolist()
        marker.color.a = 1.0 if visible else 0.3
        spheres.append(marker)
    message.markers = [clear, *spheres]
    return message


def diagnostics(make: Make, step: Step, stopped: str | None, now: float) -> Any:
    """Two statuses: "oat: watch" is this step's trouble, and "oat: commands" is why none are sent."""
    message, watch, commands = make(DIAGNOSTICS), *(make("diagnostic_msgs/msg/DiagnosticStatus") for _ in range(2))
    values.set_time(message.header.stamp, now)
    watch.name, watch.message = "oat: watch", step.trouble or "ok"
    watch.level = watch.STALE if step.objects is None else watch.ERROR if step.trouble else watch.OK
    alarm = None if step.objects is None else step.objects.alarm
    watch.values = [] if alarm is None else [_pair(make, "cause", alarm.cause), _pair(make, "id", alarm.id)]
    commands.name, commands.message = "oat: commands", "sending" if stopped is None else f"not sending: {stopped}"
    commands.level = commands.OK if stopped is None else commands.WARN
    message.status = [watch, commands]
    return message


def picture(make: Make, frame: np.ndarray, time: float) -> Any:
    message = make(images.RAW)
    values.set_time(message.header.stamp, time)
    message.header.frame_id = PIXEL_FRAME
    message.height, message.width, message.step, message.encoding = *frame.shape[:2], 3 * frame.shape[1], "rgb8"
    message.data = array.array("B", frame.tobytes())  # rclpy would check any other sequence byte by byte
    return message


def _pair(make: Make, key: str, value: object) -> Any:
    pair = make("diagnostic_msgs/msg/KeyValue")
    pair.key, pair.value = key, "" if value is None else str(value)
    return pair
