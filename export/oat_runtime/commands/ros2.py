"""`oat-runtime ros2`: its flags, and all that can be checked before ROS starts."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from PIL import Image

from oat_runtime.control import age_limit
from oat_runtime.errors import OatError
from oat_runtime.ros import values, wiring
from oat_runtime.topics import Topics
from oat_runtime.world import WorldModel


def add_flags(add: Any) -> None:
    topics = {"nargs": "+", "default": (), "metavar": "TOPIC[:TYPE]"}
    add("--camera", **topics, help="in place of the recorded cameras")
    add("--joints", **topics, help="in place of the recorded joints")
    add("--command", **topics, dest="commands", help="in place of the recorded commands")
    add("--goal", type=Path, nargs="+", metavar="IMAGE", help="plan towards this frame; one for each camera")
    add("--send-commands", action="store_true", help="offer the service ~/drive, which starts and stops the commands")
    add("--stop", choices=("hold", "zero"), help="how an array of commands stops: hold positions, or zero velocities")
    add("--start-action", type=float, nargs="+", metavar="X", help="what holds the robot still, if no topic tells")
    add("--frame", help="the coordinate frame of a stamped pose or twist, in place of the recorded one")
    add("--false-alarms", type=float, metavar="SHARE", help="of sound episodes that may raise one (default: 0.1)")
    add("--max-age", type=float, metavar="SECONDS", help="of a frame or a joint (default: 0.5, or two steps if longer)")
    add("--max-change", type=float, nargs="+", metavar="X", help="of an action in a step (default: the recordings')")
    add("--time-budget", type=float, metavar="SECONDS", help="for a plan (default: half a step)")
    add("--ros-args", nargs=argparse.REMAINDER, default=[], help="the rest is for ROS, such as -p use_sim_time:=true")


def run(world: WorldModel, flags: argparse.Namespace) -> NoReturn:
    """Until it is interrupted."""
    settings = configure(world, flags)
    try:
        from oat_runtime.ros import node
    except ImportError as error:
        raise OatError(f"this needs ROS 2 Humble or later: source its setup.bash first ({error})") from None
    with node.running(["--ros-args", *flags.ros_args]) as running:
        node.Watcher(running, world, **settings).run()


def configure(world: WorldModel, flags: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `node.Watcher`."""
    spec = world.spec
    topics = wiring.wire(spec, flags.camera, flags.joints, flags.commands, flags.frame)
    if flags.send_commands:
        _check_can_send(world, topics, flags)
    start = flags.start_action
    if start is not None and (len(start) != spec.action_width or not np.isfinite(start).all()):
        raise OatError(f"--start-action takes {spec.action_width} numbers, not {start}")
    return {
        "topics": topics,
        "goal": _goal(world, flags) if flags.goal else {},
        "send_commands": flags.send_commands,
        "velocities": wiring.velocities(spec, topics.commands, flags.stop),
        "start_action": start,
        "max_age": age_limit(spec, flags.max_age),
    }


def _check_can_send(world: WorldModel, topics: Topics, flags: argparse.Namespace) -> None:
    if not flags.goal:
        raise OatError("--send-commands needs a --goal")
    if not topics.commands:
        raise OatError(
            "no commands were recorded, so name their topic, as in --command /arm/trajectory:JointTrajectory"
        )
    for topic in topics.commands:
        if topic.name in [measured.name for measured in topics.joints]:
            raise OatError(f"{topic.name} is where the joints are measured; name another topic with --command")
        if topic.type == values.POSE and not topic.frame:
            raise OatError(f"the poses on {topic.name} have no coordinate frame; name it with --frame")
        if wiring.is_bare(topic) and flags.stop is None and "last" in world.spec.combine:
            raise OatError(
                f"{topic.name} does not say what its numbers are: pass --stop hold for positions or --stop zero for "
                "velocities"
            )


def _goal(world: WorldModel, flags: argparse.Namespace) -> dict[str, Any]:
    cameras = world.spec.cameras
    if len(flags.goal) != len(cameras):
        raise OatError(f"--goal takes an image for each of {', '.join(cameras)}, not {len(flags.goal)}")
    frames = {}
    for (name, geometry), path in zip(cameras.items(), flags.goal):
        with Image.open(path) as image:
            frames[name] = geometry.prepare_frame(np.asarray(image.convert("RGB")))
    goal: dict[str, Any] = {"goal_frame": frames}
    if flags.max_change:
        goal["max_change"] = np.squeeze(flags.max_change)
    if flags.time_budget is not None:
        goal["time_budget"] = flags.time_budget
    return goal
