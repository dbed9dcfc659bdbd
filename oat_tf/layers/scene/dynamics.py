"""The fast MONet's dynamics, corrected for a nudged camera and mindful of what is covered."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from oat_tf.layers.dynamics import Dynamics
from oat_tf.layers.geometry import CENTRE
from oat_tf.layers.scene import whole
from oat_tf.layers.scene.drive import Drive
from oat_tf.layers.scene.nudge import Nudge, Sight, largest
from oat_tf.state import Layout, SlotState
from oat_tf.tensors import Tensor


class SceneState(NamedTuple):
    """A `SlotState`, and more. What a step needs of the frames is worked out as they are merged."""

    visibility: Tensor
    latent: Tensor
    memory: Tensor
    previous: Tensor
    recurrent: Tensor
    action: Tensor
    used: Tensor
    stepped: Tensor
    age: Tensor
    change: Tensor
    """Of the scaled action in the last step, and then 1 once there have been the two steps that this takes."""
    readings: Tensor
    """A fading sum of the camera's shift, x and y, as frames showed it; and of their count."""
    shift: Tensor
    """What is believed of that, in each object's row."""
    robot_shift: Tensor
    """The same, in the robot's row alone."""
    passive: Tensor
    """1 for an object that does not move by itself."""
    extent: Tensor
    """Of each whole object, as `whole.extent_of` gives it."""

    @property
    def slots(self) -> Tensor:
        return ops.concatenate([self.visibility, self.latent], -1)


class SceneDynamics(Dynamics):
    """Until the survey, it computes what `Dynamics` does. The transition's weights serve both."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        widths, settings = self.layout.widths, self.settings.scene
        self.layout = Layout(SceneState._make([*widths, widths.action + 1, 3, 2, 2, 1, whole.WIDTH]))
        self.drive, self.nudge = Drive(settings), Nudge(widths.latent, widths.action, settings)

    def unfit_weights(self, trained: Any) -> Sequence[keras.Variable]:
        """Other actions mean another robot."""
        unfit = super().unfit_weights(trained)
        return unfit and [*unfit, *self.drive.weights, *self.nudge.weights]

    def step(self, state: Any, action: Tensor) -> Any:
        """The transition sees the scene as the camera saw it in training."""
        offsets = self._offsets(state.latent, state)
        after = super().step(_moved(SlotState(*state[: len(SlotState._fields)]), -offsets), action)
        after = _moved(after, self._offsets(after.latent + offsets, state))
        change = ops.concatenate([after.action - state.action, state.stepped], -1)
        extent = self._extent(state.extent, after, state.passive)
        return state._replace(**after._asdict(), change=change, extent=extent)

    def merge(self, state: Any, detections: Tensor, assignment: Tensor, new: Tensor) -> tuple[Any, Tensor]:
        merged, fresh = super().merge(state, detections, assignment, new)
        latent, used = ops.stop_gradient(merged.latent), ops.stop_gradient(merged.used)
        readings = self.settings.scene.nudge_memory * state.readings[:, :1] + self._reading(state, detections)
        shift = self.nudge.believed(readings[..., :2] / ops.maximum(readings[..., 2:], 1))
        objects, driven = latent[:, 1:], used[:, 1:] * self.drive.driven(latent[:, 1:])
        extent = (1 - fresh) * state.extent
        # A sliver's centre jumps about, so it looks driven. It stays what it was when it last showed whole.
        was_passive = state.passive * whole.covered(extent, whole.extent_of(latent), self.settings.scene)
        passive = ops.maximum(used[:, 1:] - driven, was_passive[:, 1:])
        near = self.drive.touches(objects, used[:, 1:])
        coverable = passive * ops.maximum(near, 1 - merged.visibility[:, 1:])
        shifts = (_below_background(rows * shift) for rows in (used[:, 1:], largest(objects, driven)))
        extent = self._extent(extent, merged, _below_background(coverable))
        more = state.change * used, readings * used, *shifts, _below_background(passive), extent
        return SceneState._make([*merged, *map(ops.stop_gradient, more)]), fresh

    def centred(self, state: Any) -> Tensor:
        return ops.concatenate([state.extent[..., CENTRE], state.latent[..., CENTRE.stop :]], -1)

    def _reading(self, state: SceneState, detections: Tensor) -> Tensor:
        """[B,1,3]: the shift that these detections show, and a one; or zeros before there have been two actions."""
        command = ops.concatenate([state.action[:, :1], state.change[:, :1, :-1]], -1)
        driven = detections[:, 1:, :1] * self.drive.driven(detections[:, 1:, 1:])
        known = state.change[:, :1, -1:]
        return ops.concatenate([known * self.nudge.read(Sight(detections[..., 1:], driven, command)), known], -1)

    def _offsets(self, latent: Tensor, state: SceneState) -> Tensor:
        return ops.stop_gradient(self.nudge.offsets(latent, state.shift, state.robot_shift))

    def _extent(self, extent: Tensor, state: SlotState, coverable: Tensor) -> Tensor:
        return ops.stop_gradient(state.used * whole.follow(extent, state.latent, coverable, self.settings.scene))


def _moved(state: SlotState, offsets: Tensor) -> SlotState:
    return state._replace(
        latent=state.latent + offsets, memory=state.memory + offsets, previous=state.previous + offsets
    )


def _below_background(objects: Tensor) -> Tensor:
    return ops.concatenate([ops.zeros_like(objects[:, :1]), objects], 1)
