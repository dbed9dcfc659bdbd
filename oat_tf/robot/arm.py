"""How the joints follow the actions, and where the hands are."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from oat_tf.layers.dense import Dense
from oat_tf.robot.collage import OUTLINE
from oat_tf.robot.robust_fit import robust_fit
from oat_tf.robot.scaling import Scaling
from oat_tf.robot_settings import RobotSettings
from oat_tf.tensors import Tensor, full_precision, silu

_GAIN = 0.5  # what a unit of the hands' output does to an outline


class Arm(keras.layers.Layer):
    """q′ = q + pace·(W·x + f(q)·g(x)), where x holds the joints, the action, and how both last changed.

    The linear part suits actions that are joint targets. The product suits those that move the hand, whose effect on
    the joints is a matrix that depends on the pose.
    """

    def __init__(self, joints: Scaling, actions: Scaling, width: int, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.joints, self.actions = joints, actions
        count = joints.mean.shape[0]
        self.linear = Dense(count, kernel_initializer="zeros", dtype="float32")
        self.pose = [Dense(width, silu), Dense(width)]
        self.drive, self.mix = Dense(width), Dense(width, silu)
        self.correction = Dense(count, kernel_initializer="zeros")
        self.built = True

    def inputs(self, joints: Tensor, last_joints: Tensor, action: Tensor, last_action: Tensor) -> Tensor:
        """x, from scaled values."""
        changes = self.joints.change(joints, last_joints), self.actions.change(action, last_action)
        return ops.concatenate([joints, action, *changes], -1)

    def advance(self, joints: Tensor, inputs: Tensor) -> Tensor:
        pose, drive = self.pose[1](self.pose[0](joints)), self.drive(inputs)
        correction = full_precision(self.correction(self.mix(pose * drive + silu(drive))))
        return self.joints.limited(joints + self.joints.pace * (self.linear(inputs) + correction))


class Hands(keras.layers.Layer):
    """The outline that an object would have in each hand. No label says where a hand is: it is where objects move.

    Few frames show that, so it is only a linear map of the painter's `posture`, which every frame has taught.

    Attributes:
        in_use: [hands], 0 for a hand that the recordings do not need.
        spread: how far a moving object of a new episode usually is from its hand, in image coordinates.
    """

    def __init__(self, posture: Callable[[Tensor], Tensor], settings: RobotSettings, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.posture, self.settings = posture, settings
        gently = keras.initializers.VarianceScaling(0.1)
        self.outlines = Dense(settings.hands * OUTLINE, kernel_initializer=gently, dtype="float32")
        self.in_use = self.add_weight(shape=(settings.hands,), initializer="ones", trainable=False, name="in_use")
        self.spread = self.add_weight(shape=(), initializer="zeros", trainable=False, name="spread")
        self.built = True

    def place(self, joints: Tensor) -> Tensor:
        """Scaled joints [B,J] to outlines [B,hands,OUTLINE]."""
        outlines = self.outlines(ops.stop_gradient(self.posture(joints)))
        return ops.reshape(_GAIN * outlines, (-1, self.settings.hands, OUTLINE))

    def nearest(self, hands: Tensor, centres: Tensor) -> Tensor:
        """[B,M,·]: of `hands` [B,hands,·], which begin with x and y, the one in use nearest to each centre [B,M,2]."""
        squares = ops.square(centres[:, :, None] - hands[:, None, :, :2])
        distances = ops.sum(squares, -1, keepdims=True) + 1e3 * (1 - self.in_use[:, None])
        return ops.sum(_least(distances, 2) * hands[:, None], 2)

    def misfits(self, joints: Tensor, moving: Tensor) -> tuple[Tensor, Tensor]:
        """For the outlines [B,OUTLINE] of moving objects: each hand's error [B,hands], and the one that is to blame."""
        off = ops.abs(self.place(joints) - moving[:, None])
        distances = ops.sum(off[..., :2], -1)
        spare = self.settings.spare_hand_cost * np.arange(self.settings.hands, dtype="float32")
        return distances + 0.05 * ops.sum(off[..., 2:], -1), _least(distances + spare)

    def settle(self, joints: np.ndarray, moving: np.ndarray, clips: np.ndarray) -> None:
        """Fits each hand exactly to the `moving` outlines that it is to blame for, and switches off a needless one.

        A spare hand gathers what the other cannot explain, such as an object that topples or is held oddly. It is kept
        only if, in clips that it was not fitted to, it is far nearer to those than the busiest hand is.
        """
        settings, features = self.settings, np.asarray(self.posture(joints))
        owners = np.argmax(self.misfits(joints, moving)[1], -1)
        shares = np.bincount(owners, minlength=settings.hands) / len(owners)
        fits = {
            hand: robust_fit(features[owners == hand], moving[owners == hand], clips[owners == hand], settings)
            for hand in np.flatnonzero(shares >= min(settings.least_hand_use, shares.max()))
        }
        busiest = fits[shares.argmax()]
        gaps = np.linalg.norm((features @ busiest.kernel + busiest.bias - moving)[:, :2], axis=-1)
        fits = {
            hand: fit
            for hand, fit in fits.items()
            if fit is busiest or settings.spare_hand_gain * np.median(fit.errors) < np.median(gaps[owners == hand])
        }
        if len(fits) == 1 and shares.max() < 1:  # it takes over the other hand's objects
            fits = dict.fromkeys(fits, robust_fit(features, moving, clips, settings))
        kernel, bias = self.outlines.get_weights()
        for hand, fit in fits.items():
            columns = slice(hand * OUTLINE, (hand + 1) * OUTLINE)
            kernel[:, columns], bias[columns] = fit.kernel / _GAIN, fit.bias / _GAIN
        self.outlines.set_weights([kernel, bias])
        self.in_use.assign(np.isin(np.arange(settings.hands), list(fits)).astype("float32"))
        self.spread.assign(np.median(np.concatenate([fit.errors for fit in fits.values()])))


def _least(values: Tensor, axis: int = -1) -> Tensor:
    """1 at the least along an axis, shared out where there is a tie."""
    least = ops.cast(values <= ops.min(values, axis, keepdims=True), "float32")
    return least / ops.sum(least, axis, keepdims=True)
