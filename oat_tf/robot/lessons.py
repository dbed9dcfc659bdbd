"""What the contacts learn from: invented misses, and each step's errors."""

from typing import NamedTuple

import numpy as np
from keras import ops

from oat_tf import losses
from oat_tf.layers.geometry import AREA, CENTRE, SPREAD
from oat_tf.noise import Noise
from oat_tf.robot.contact import Situation
from oat_tf.robot.finder import radius
from oat_tf.robot.latents import OBJECTS, widened
from oat_tf.robot_settings import RobotSettings
from oat_tf.settings import Settings
from oat_tf.state import SlotState
from oat_tf.tensors import Size, Tensor, length


class Lesson(NamedTuple):
    """What the frames showed of one step."""

    before: SlotState
    after: SlotState
    found: Tensor
    """[B,R,1]: 1 where the slot's object was seen again."""


def with_misses(detections: Tensor, size: Size, spread: Tensor, settings: RobotSettings, noise: Noise) -> Tensor:
    """Recordings of successes never show a miss. So in some windows [B,T,K,F] the objects are put elsewhere, and stay.

    `spread` is how far a carried object usually is from the hand.
    """
    present, latents = detections[:, :1, OBJECTS, :1], detections[:, :1, OBJECTS, 1:]
    invented, turn, share = ops.split(noise.uniform(ops.shape(latents)[0], 1, 1, 3), 3, -1)
    nearest, furthest = (radii * radius(latents[..., AREA], size) for radii in settings.miss_radii)
    nearest = ops.maximum(nearest, settings.miss_spreads * spread)
    distance = nearest * ops.power(ops.maximum(furthest / nearest, 1), ops.square(share))  # near misses teach the most
    # A tall object can be grasped high or low, but not beside.
    shape = ops.exp(latents[..., SPREAD] - ops.mean(latents[..., SPREAD], -1, keepdims=True))
    shift = distance * shape * ops.concatenate([ops.cos(2 * np.pi * turn), ops.sin(2 * np.pi * turn)], -1)
    elsewhere = ops.concatenate([present, latents + present * widened(shift, latents.shape[-1])], -1)
    # The hands fit these recordings better than they will fit new ones.
    jitter = settings.hit_spreads * spread * noise.normal(ops.shape(latents)[0], 1, 1, 2)
    jitter = ops.concatenate([0 * turn, widened(jitter, latents.shape[-1])], -1) * detections[:, :, OBJECTS, :1]
    objects = ops.where(invented < settings.miss_share, elsewhere, detections[:, :, OBJECTS] + jitter)
    return ops.concatenate([detections[:, :, :2], objects], 2)


def transition_errors(
    predicted: SlotState, now: Situation, lesson: Lesson, weights: np.ndarray, settings: Settings
) -> dict[str, Tensor]:
    """[B] each. `now` is the situation from which the step was predicted, and `weights` [F-1] are the features'."""
    found, before, after = lesson.found[:, OBJECTS], lesson.before.latent[:, OBJECTS], lesson.after.latent[:, OBJECTS]
    distance = losses.transition_error(predicted.latent[:, OBJECTS], after, found * weights, settings.transition_norm)
    visibility = losses.visibility_error(predicted.visibility[:, OBJECTS, 0], found[..., 0], now.used[..., 0])

    # While the hand moves, the frames say whether an object is held. That counts only where it was imagined in place.
    true_step, hand_step = (after - before)[..., CENTRE], now.hand_step[..., :2]
    follows = ops.cast(length(true_step - hand_step) < length(true_step), "float32")
    in_place = length(now.outline[..., :2] - before[..., CENTRE]) < now.radius
    telling = ops.cast((length(hand_step) > settings.robot.least_motion) & in_place, "float32")
    telling *= found * lesson.before.visibility[:, OBJECTS]
    grip = losses.visibility_error(predicted.recurrent[:, OBJECTS, -1], follows[..., 0], telling[..., 0])
    return {
        "transition": settings.transition_weight * distance,
        "visibility": settings.visibility_weight * visibility,
        "grip": settings.robot.grip_weight * grip,
    }
