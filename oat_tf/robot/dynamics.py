"""Tracks and predicts a scene whose first memory slot is the robot."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from oat_runtime.spec import Spec
from oat_tf.layers.alignnet import Alignment, MemoryAlignNet, merge
from oat_tf.layers.base_dynamics import BaseDynamics, assign, repeat
from oat_tf.layers.cores import Core
from oat_tf.layers.dynamics import alignment_terms
from oat_tf.layers.geometry import AREA
from oat_tf.layers.percept import FeatureWeights
from oat_tf.noise import Noise
from oat_tf.robot.arm import Arm, Hands
from oat_tf.robot.contact import Contact, Situation
from oat_tf.robot.finder import radius
from oat_tf.robot.latents import OBJECTS, ROBOT, from_outline, joints_of, outline_of, robot_latent
from oat_tf.robot.lessons import Lesson, transition_errors, with_misses
from oat_tf.robot.scaling import Scaling
from oat_tf.settings import Settings
from oat_tf.state import OLDEST, Layout, SlotState, where
from oat_tf.tensors import Tensor

_NEVER = -1e3  # the score of giving the robot's slot to an object, or the other way round


class RobotDynamics(BaseDynamics):
    """The last number of a slot's `recurrent` says whether it is held. `locate` and `posture` are the painter's."""

    TERMS = ("alignment", "entropy", "crowding", "transition", "visibility", "grip")
    robot_slot = 0

    def __init__(
        self,
        settings: Settings,
        core: Core,
        spec: Spec,
        weights: FeatureWeights,
        locate: Callable[[Tensor], Tensor],
        posture: Callable[[Tensor], Tensor],
        **kwargs: Any,
    ) -> None:
        super().__init__(settings, **kwargs)
        assert spec.joints
        self.size, self.joint_count, self.locate, self.pose_weights = spec.size, spec.joint_count, locate, weights.pose
        self.alignnet = MemoryAlignNet(weights.identity.tolist(), settings.width // 2, settings.alignment)
        joints, actions = (Scaling(statistics, settings.transition) for statistics in (spec.joints, spec.actions))
        self.arm = Arm(joints, actions, settings.width)
        self.hands = Hands(posture, settings.robot)
        self.contact = Contact(core, settings.robot)
        latent = len(weights.pose)
        self.layout = Layout(SlotState(1, latent, latent, latent, core.state_width + 1, spec.action_width, 1, 1, 1))
        self.step(self.layout.empty(1, 3), ops.zeros((1, spec.action_width)))  # a first step builds the weights

    def get_core(self) -> Core:
        return self.contact.core

    def unfit_weights(self, trained: "RobotDynamics") -> Sequence[keras.Variable]:
        """The joints keep their scale whenever they do in the MONet, whose latents the arm reads."""
        arm = self.arm
        if not arm.joints.resembles(trained.arm.joints):
            return arm.weights
        if arm.actions.resembles(trained.arm.actions):
            return ()
        return [weight for weight in arm.weights if id(weight) not in map(id, arm.joints.weights)]

    def describe(self, state: SlotState) -> dict[str, Tensor]:
        joints = self.arm.joints.raw(joints_of(state.latent, self.joint_count))
        return {"joints": joints, "held": state.recurrent[:, 1:, -1]}

    def align(self, state: SlotState, detections: Tensor) -> Alignment:
        """AlignNet sees the robot where it expects the background, and so aligns the objects alone."""
        objects = self.alignnet.compare(SlotState(*(field[:, ROBOT:] for field in state)), detections[:, ROBOT:])
        corner = ((0, 0), (1, 0), (1, 0))
        among_objects = ops.pad(ops.ones_like(objects.scores), corner)
        robot = np.zeros(among_objects.shape[1:], "float32")
        robot[0, 0] = 1
        return Alignment(
            adjacency=ops.pad(objects.adjacency, corner) + robot,
            scores=ops.pad(objects.scores, corner) + _NEVER * (1 - among_objects - robot),
            present=detections[:, 1:, 0],
            new=ops.pad(objects.new, corner) + robot * (1 - state.used[:, ROBOT, None]),
        )

    def merge(self, state: SlotState, detections: Tensor, assignment: Tensor, new: Tensor) -> tuple[SlotState, Tensor]:
        merged, fresh = merge(state, detections, assignment, new)
        return merged._replace(memory=merged.latent), fresh

    def step(self, state: SlotState, action: Tensor) -> SlotState:
        return self._step(state, action)[0]

    def _step(self, state: SlotState, action: Tensor, jitter: Tensor = 0.0) -> tuple[SlotState, Situation]:
        width, arm = state.latent.shape[-1], self.arm
        joints, last_joints = (joints_of(latents, self.joint_count) for latents in (state.latent, state.previous))
        action = arm.actions.scaled(action)
        last_action = action + state.stepped[:, ROBOT] * (state.action[:, ROBOT] - action)
        inputs = arm.inputs(joints, last_joints, action, last_action)
        # The arm has a loss of its own. From that of the objects it would learn to reach wherever they are.
        moved = ops.stop_gradient(arm.advance(joints, inputs))
        centre = self.locate(moved)
        robot = robot_latent(centre, moved, width)

        now = self._situation(state, ops.stack([last_joints, joints, moved], 1))
        doing = ops.concatenate([joints, action], -1) + jitter
        doing = ops.concatenate([doing, ops.tanh(arm.joints.change(moved, joints))], -1)[:, None]
        outcome = self.contact.step(now, doing, centre[:, None], state.recurrent[:, ROBOT:, :-1])
        limit, inertia = self.settings.transition.latent_limit, self.settings.transition.visibility_inertia
        objects = ops.clip(state.latent[:, OBJECTS] + from_outline(outcome.change, width), -limit, limit)
        latent = ops.concatenate([state.latent[:, :ROBOT], robot, objects], 1) * state.used
        visibility = ops.sigmoid(outcome.shown + inertia * (2 * state.visibility[:, OBJECTS] - 1))
        recurrent = ops.concatenate([outcome.recurrent, ops.pad(outcome.held, ((0, 0), (1, 0), (0, 0)))], -1)
        return SlotState(
            visibility=ops.concatenate([state.used[:, :2], visibility], 1) * state.used,
            latent=latent,
            memory=latent,
            previous=state.latent,
            recurrent=ops.pad(recurrent, ((0, 0), (1, 0), (0, 0))) * state.used,
            action=action[:, None] * state.used,
            used=state.used,
            stepped=state.used,
            age=ops.minimum(state.age + state.used, OLDEST),
        ), now

    def _situation(self, state: SlotState, joints: Tensor) -> Situation:
        """`joints` [B,3,J] are the last, the present and the next."""
        objects = SlotState(*(field[:, OBJECTS] for field in state))
        outline = outline_of(objects.latent)
        hands = ops.stop_gradient(self.hands.place(ops.reshape(joints, (-1, self.joint_count))))
        _, count, width = hands.shape
        hands = ops.reshape(ops.swapaxes(ops.reshape(hands, (-1, 3, count, width)), 1, 2), (-1, count, 3 * width))
        # The present outline, and its last and its next change.
        hands = ops.matmul(hands, np.kron([[0, -1, 0], [1, 1, -1], [0, 0, 1]], np.eye(width)).astype("float32"))
        hand, hand_velocity, hand_step = ops.split(self.hands.nearest(hands, outline[..., :2]), 3, -1)
        return Situation(
            outline=outline,
            velocity=outline_of(objects.latent - objects.previous),
            radius=ops.stop_gradient(radius(objects.latent[..., AREA], self.size)),
            hand=hand,
            hand_velocity=hand_velocity,
            hand_step=hand_step,
            held=objects.recurrent[..., -1:],
            flags=ops.concatenate([objects.visibility, objects.stepped, 1 - ops.minimum(objects.age, 1)], -1),
            used=objects.used,
        )

    def loss_terms(
        self,
        detections: Tensor,
        actions: Tensor,
        noise: Noise | None,
        memory: int | None = None,
        in_pixels: Callable[[Tensor], Tensor] | None = None,
    ) -> dict[str, Tensor]:
        """Two states run side by side. One sees every frame and gives the targets; the other soon imagines."""
        batch, steps = ops.shape(detections)[0], detections.shape[1] - 1
        seen = self.frames_seen(batch, steps, noise)
        jitter = 0.0
        if noise is not None:
            jitter = self.settings.robot.pose_noise * noise.normal(batch, self.joint_count + actions.shape[-1])
            detections = with_misses(detections, self.size, self.hands.spread, self.settings.robot, noise)

        def advance(t: Tensor, state: SlotState, tracked: SlotState, sums: dict) -> tuple[Any, ...]:
            predicted, situation = self._step(state, ops.take(actions, t, axis=1), jitter)
            detected = ops.take(detections, t + 1, axis=1)
            alignment = self.align(tracked._replace(age=tracked.age + tracked.used), detected)
            assignment = assign(alignment)
            target, fresh = self.merge(tracked, detected, assignment, alignment.new)
            found = target.visibility * (1 - fresh)
            lesson = Lesson(tracked, target, found * predicted.used)
            errors = transition_errors(predicted, situation, lesson, self.pose_weights, self.settings)
            errors |= alignment_terms(tracked.latent, alignment.adjacency, detected, found, self.settings)
            merged = self.merge(predicted, detected, assignment, alignment.new)[0]
            state = where(ops.cast(t + 1, "float32") < seen, merged, predicted)
            return state, target, {name: sums[name] + errors[name] for name in sums}

        first = self.start(detections[:, 0], memory)
        *_, sums = repeat(advance, steps, first, first, dict.fromkeys(self.TERMS, ops.zeros((batch,), "float32")))
        return {name: sums[name] / steps for name in self.TERMS}
