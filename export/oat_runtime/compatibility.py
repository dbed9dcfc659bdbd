"""Whether a data set's episodes can be streamed through a model."""

from __future__ import annotations

import math

from oat_runtime.errors import OatError
from oat_runtime.spec import Spec
from oat_runtime.world import WorldModel


def check_fit(world: WorldModel, data: Spec) -> None:
    """Refuses a data set whose frames, actions, joints or steps mean something else than the model's."""
    model = world.spec
    if model.camera_names[0] in data.camera_names[1:]:
        first = model.camera_names[0]
        raise OatError(f"the model looks through {first!r}; convert the data set with that as its first --camera")
    # Evaluation also scores stand-ins for a world model, which have a spec but no description.
    if isinstance(world, WorldModel) and "joints" in world.description.streams:
        _check_joints(model, data)
    if model.size != data.size:
        ours, theirs = ("x".join(map(str, spec.size)) for spec in (model, data))
        raise OatError(f"the model takes {ours} frames but the data set's are {theirs}; convert it with --size {ours}")
    if model.action_width != data.action_width:
        raise OatError(
            f"the model takes actions of width {model.action_width} but the data set's have width "
            f"{data.action_width}; use a model trained on this robot's actions"
        )
    if model.step_seconds and data.step_seconds:
        if not math.isclose(model.step_seconds, data.step_seconds, rel_tol=0.1):
            raise OatError(
                f"the model's step lasts {model.step_seconds:.3g} s but the data set's lasts "
                f"{data.step_seconds:.3g} s; convert it with a --stride that makes them equal"
            )
    elif model.stride != data.stride:
        raise OatError(
            f"the model's stride is {model.stride} but the data set's is {data.stride}; "
            f"convert it with --stride {model.stride}"
        )


def _check_joints(model: Spec, data: Spec) -> None:
    if model.joint_count != data.joint_count:
        raise OatError(
            f"the model reads {model.joint_count} joints but the data set has {data.joint_count}; "
            "convert it with the same --joints"
        )
    if model.joint_names != data.joint_names and sorted(model.joint_names) == sorted(data.joint_names):
        raise OatError(f"the data set has the joints in another order than the model's: {', '.join(model.joint_names)}")
