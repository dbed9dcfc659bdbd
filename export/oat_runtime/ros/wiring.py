"""Which topics the node uses: the bundle's, unless flags name others."""

from __future__ import annotations

import dataclasses
from typing import Sequence

import numpy as np

from oat_runtime.errors import OatError
from oat_runtime.ros import images, values
from oat_runtime.spec import Spec
from oat_runtime.topics import Topic, Topics

_NAMED = (values.JOINT_STATE, values.TRAJECTORY)


def wire(
    spec: Spec, cameras: Sequence[str], joints: Sequence[str], commands: Sequence[str], frame: str | None
) -> Topics:
    """Each flag is a list of TOPIC or TOPIC:TYPE, which take the places of the recorded topics in their order."""
    if spec.topics:
        recorded = spec.topics
        # Where the action is the next joints, a command names them as they were measured.
        targets = recorded.commands or (recorded.joints if commands else ())
    else:
        measured = (Topic("", values.JOINT_STATE, spec.joint_names),) if spec.joint_count else ()
        recorded = Topics((Topic("", images.RAW),) * len(spec.camera_names), measured)
        targets = (Topic("", "", spec.action_names or values.numbered(spec.action_width)),)
    targets = _replace(targets, commands, "--command", values.TYPES)
    return Topics(
        _replace(recorded.cameras, cameras, "--camera", images.TYPES),
        _replace(recorded.joints, joints, "--joints", values.TYPES),
        tuple(dataclasses.replace(topic, frame=frame or topic.frame) for topic in targets),
        recorded.bgr,
    )


def velocities(spec: Spec, commands: Sequence[Topic], stop: str | None) -> np.ndarray:
    """bool [A]: the actions that must be zero for the robot to stand still. The others keep their last value.

    Args:
        stop: "zero" or "hold", for a bare array, which does not say what it means. With None it counts as held.
    """
    by_topic = [stop == "zero" if is_bare(topic) else topic.field != "position" for topic in commands]
    by_type = np.repeat(by_topic, [len(topic.values) for topic in commands]) if commands else False
    return by_type | (np.array(spec.combine) != "last")


def is_bare(topic: Topic) -> bool:
    return topic.type in (*values.ARRAYS, *values.SCALARS)


def _replace(recorded: Sequence[Topic], words: Sequence[str], flag: str, types: Sequence[str]) -> tuple[Topic, ...]:
    if not words:
        if not all(topic.name for topic in recorded):
            raise OatError(f"the bundle's recordings were not bags, so name {len(recorded)} topic(s) with {flag}")
        return tuple(recorded)
    if len(words) != len(recorded):
        raise OatError(f"the bundle has {len(recorded)} topic(s) for {flag}, not {len(words)}")
    short = {kind.rpartition("/")[2]: kind for kind in types}
    replaced = []
    for topic, word in zip(recorded, words):
        name, _, asked = word.partition(":")
        kind = short.get(asked.rpartition("/")[2]) if asked else _usual_type(topic, name)
        if not kind or not name:
            raise OatError(f"{flag} takes TOPIC:TYPE, with one of {', '.join(short)}, not {word!r}")
        replaced.append(dataclasses.replace(_retyped(topic, kind), name=name))
    return tuple(replaced)


def _usual_type(topic: Topic, name: str) -> str:
    if topic.type in images.TYPES and name != topic.name:
        return images.COMPRESSED if name.endswith("/compressed") else images.RAW
    return topic.type


def _retyped(topic: Topic, kind: str) -> Topic:
    """Refuses a type in which the numbers would mean something else, or would lose the names that order them."""
    families = (images.TYPES, _NAMED, values.TWISTS, (values.POSE,), values.ARRAYS, values.SCALARS)
    if any(topic.type in family and kind in family for family in families) or (not topic.type and kind in _NAMED):
        return dataclasses.replace(topic, type=kind)
    if topic.name:
        raise OatError(f"{topic.name} was recorded as {topic.type}, whose values a {kind} cannot carry")
    names = values.numbered(1 if kind in values.SCALARS else len(topic.values))
    names = values.TWIST_NAMES if kind in values.TWISTS else values.POSE_NAMES if kind == values.POSE else names
    if len(names) != len(topic.values):
        raise OatError(f"a {kind} has {len(names)} values, where the bundle has {len(topic.values)}")
    return Topic("", kind, names, "velocity" if kind in values.TWISTS else "position")
