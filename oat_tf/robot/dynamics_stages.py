"""How the robot's dynamics are trained: the arm and the hands, and then the contacts."""

from typing import Any

import numpy as np
from keras import ops

from oat_tf.layers.base_dynamics import repeat
from oat_tf.layers.geometry import CENTRE, COLOUR
from oat_tf.noise import Noise
from oat_tf.robot.latents import OBJECTS, joints_of, outline_of
from oat_tf.robot_settings import RobotSettings
from oat_tf.tensors import Tensor
from oat_tf.training.pools import Pool
from oat_tf.training.protocol import Trainable
from oat_tf.training.sources import ClipSource
from oat_tf.training.stages import DynamicsStage

_MOVING_PER_WINDOW = 8  # moving objects that are drawn for the hands, beside each window for the arm


class ArmStage(DynamicsStage):
    title, steps_share, time_share = "arm", 0.35, 0.09
    validated, most_visits = False, 60
    fewest_detections = 2  # the robot and an object

    def __init__(self, model: Trainable) -> None:
        super().__init__(model, [model.dynamics.arm, model.dynamics.hands], ("joints", "hands"))

    def read(self, source: ClipSource) -> Pool:
        pool, settings = super().read(source), self.model.settings.robot
        self.window = pool.window(settings.window)
        detections = pool.items["detections"]
        pool.items = joints_of(detections[..., 1:], self.model.spec.joint_count)
        moments, self.moving = moving_objects(detections[:, OBJECTS], pool.lengths, settings)
        self.poses, self.clips = pool.items[moments], np.searchsorted(np.cumsum(pool.lengths), moments, "right")
        return pool

    def begin(self, pool: Pool) -> None:
        """A new arm starts from the best linear model, which gradient descent would be slow to find."""
        arm = self.model.dynamics.arm
        self.model.dynamics.hands.in_use.assign(ops.ones_like(self.model.dynamics.hands.in_use))
        if not np.any(arm.linear.kernel.numpy()) and self.window > 2:
            joints, actions = pool.draw(min(len(pool), 10_000), 3, np.random.default_rng(self.model.seed))
            actions = arm.actions.scaled(actions)
            inputs = np.asarray(arm.inputs(joints[:, 1], joints[:, 0], actions[:, 1], actions[:, 0]))
            steps = np.asarray((joints[:, 2] - joints[:, 1]) / arm.joints.pace)
            ridge = 1e-3 * len(inputs) * np.eye(inputs.shape[1])
            arm.linear.kernel.assign(np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ steps).astype("float32"))

    def draw(self, pool: Pool, count: int, random: np.random.Generator, fraction: float) -> Any:
        chosen = random.integers(len(self.moving), size=(count, _MOVING_PER_WINDOW))
        return *pool.draw(count, self.window, random), self.poses[chosen], self.moving[chosen]

    def loss_terms(self, batch: Any, noise: Noise, training: bool) -> dict[str, Tensor]:
        joints, actions, poses, moving = batch
        return {"joints": self._joint_error(joints, actions), "hands": self._hand_error(poses, moving, noise)}

    def _joint_error(self, true: Tensor, actions: Tensor) -> Tensor:
        """Of an unroll that sees two moments. The first step has no history, as on the first frame of a stream."""
        arm, steps = self.model.dynamics.arm, actions.shape[1]
        actions = arm.actions.scaled(actions)

        def advance(t: Tensor, joints: Tensor, last_joints: Tensor, total: Tensor) -> tuple[Tensor, ...]:
            action, last_action = (ops.take(actions, index, axis=1) for index in (t, ops.maximum(t - 1, 0)))
            moved = arm.advance(joints, arm.inputs(joints, last_joints, action, last_action))
            target = ops.take(true, t + 1, axis=1)
            error = ops.mean(ops.sqrt(ops.square(moved - target) + 1e-5), -1)
            return ops.where(t < 1, target, moved), joints, total + error

        return 100 * repeat(advance, steps, true[:, 0], true[:, 0], ops.zeros_like(true[:, 0, 0]))[-1] / steps

    def _hand_error(self, poses: Tensor, moving: Tensor, noise: Noise) -> Tensor:
        settings = self.model.settings.robot
        poses += settings.joint_noise * noise.normal(ops.shape(poses)[0], *poses.shape[1:])
        errors, chosen = self.model.dynamics.hands.misfits(
            *(ops.reshape(x, (-1, x.shape[-1])) for x in (poses, moving))
        )
        error = ops.sum(chosen * errors, -1) + settings.first_hand_pull * errors[:, 0]
        return 100 * ops.mean(ops.reshape(error, (-1, _MOVING_PER_WINDOW)), 1)

    def end(self, pool: Pool) -> None:
        """Gradient descent has shared the objects out between the hands."""
        self.model.dynamics.hands.settle(self.poses, self.moving, self.clips)


class ContactStage(DynamicsStage):
    steps_share, time_share = 0.3, 0.24
    fewest_detections = ArmStage.fewest_detections

    def __init__(self, model: Trainable) -> None:
        super().__init__(model, [model.dynamics.alignnet, model.dynamics.contact])

    def draw(self, pool: Pool, count: int, random: np.random.Generator, fraction: float) -> Any:
        return pool.draw(count, pool.window(self.model.settings.robot.window), random)


STAGES = [ArmStage, ContactStage]


def moving_objects(
    detections: np.ndarray, lengths: list[int], settings: RobotSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Of the objects [N,D,F] of clips laid end to end, those that keep moving: their moments, and their outlines.

    If none does, all are given, so that the hands still have something to fit.
    """
    present, latents = detections[..., 0] > 0, detections[..., 1:]
    clips = np.repeat(np.arange(len(lengths)), lengths)
    traits = np.concatenate([latents[..., CENTRE], latents[..., COLOUR]], -1)
    moving = present.copy()
    for shift in (-settings.motion_steps, settings.motion_steps):
        gaps = np.linalg.norm(traits[:, :, None] - np.roll(traits, shift, 0)[:, None], axis=-1)
        partner = np.where(np.roll(present, shift, 0)[:, None], gaps, np.inf).argmin(-1)[..., None]
        there = np.take_along_axis(np.roll(traits, shift, 0), partner, 1)
        distance = np.linalg.norm((there - traits)[..., :2], axis=-1)
        alike = np.linalg.norm((there - traits)[..., 2:], axis=-1) < 2 * settings.vote_colours
        moving &= (np.roll(clips, shift) == clips)[:, None] & alike & (distance > abs(shift) * settings.least_motion)
    moments, rows = np.nonzero(moving if moving.any() else np.ones_like(moving))
    return moments, np.asarray(outline_of(latents[moments, rows]))
