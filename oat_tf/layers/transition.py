"""The transition T(z, action, h) → [Δz, Δm], h′."""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from oat_runtime.spec import ActionStatistics
from oat_tf.layers.cores import Core
from oat_tf.layers.dense import Dense
from oat_tf.setting_groups import TransitionSettings
from oat_tf.state import OLDEST, Layout, SlotState
from oat_tf.tensors import Tensor, full_precision


class ActionEncoder(keras.layers.Layer):
    """Everything that depends on the action's width and units, so that fine-tuning can replace it alone."""

    def __init__(
        self, statistics: ActionStatistics, width: int, settings: TransitionSettings | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.settings = settings or TransitionSettings()
        change_scale = np.maximum(np.array(statistics.change_std) / statistics.scale, self.settings.least_action_change)
        self.mean = self._constant("mean", statistics.mean)
        self.scale = self._constant("scale", statistics.scale)
        self.change_scale = self._constant("change_scale", change_scale)
        self.hidden = Dense(width // 2, "relu")
        self.aim = Dense(2, kernel_initializer="zeros")
        self.token = Dense(width, use_bias=False, kernel_initializer=keras.initializers.VarianceScaling(0.3))
        self.built = True

    def resembles(self, other: "ActionEncoder") -> bool:
        """Whether both are for actions of one width and about the same range."""
        if self.mean.shape != other.mean.shape:
            return False
        shift, stretch = np.abs(other.mean - self.mean), np.abs(np.log(other.scale / self.scale))
        return bool(np.all(shift < other.scale) and np.all(stretch < 1))

    def scaled(self, actions: Tensor) -> Tensor:
        return _bounded((actions - self.mean) / self.scale, self.settings.action_limit)

    def encode(self, action: Tensor, state: SlotState) -> tuple[Tensor, Tensor, Tensor]:
        """Raw actions [B,A] to the scaled action [B,1,A], a token [B,1,width] and an aim [B,1,2].

        The aim is a learned point in the image. Where actions are targets, it becomes the place that they point at.
        """
        settings = self.settings
        scaled = ops.expand_dims(self.scaled(action), 1)
        change = _bounded((scaled - state.action[:, :1]) / self.change_scale, settings.action_change_limit)
        aim = self.aim(ops.concatenate([scaled, settings.aim_bend * full_precision(self.hidden(scaled))], -1))
        token = self.token(ops.concatenate([scaled, state.stepped[:, :1] * change], -1))
        return scaled, full_precision(token), full_precision(aim)

    def _constant(self, name: str, values: Any) -> keras.Variable:
        initializer = keras.initializers.Constant(list(values))
        return self.add_weight(shape=(len(values),), initializer=initializer, trainable=False, name=name)


class Heads(NamedTuple):
    """What the network gives for each slot, [B,R,F-1] or [B,R,1]. All but the first are logits."""

    motion: Tensor
    """In ordinary steps."""
    recall: Tensor
    """How far z steps towards m, which lets a half-hidden object get its shape back."""
    memorise: Tensor
    """How far m steps towards z."""
    moving: Tensor
    """The gate that lets a still object stay exactly still."""
    visible: Tensor


class Transition(keras.layers.Layer):
    """Shares its weights over the objects. The background has its own first and last layers.

    Untrained, it predicts that nothing changes. `pace` [F-1] is the size of an ordinary step in each feature.
    """

    def __init__(
        self,
        core: Core,
        statistics: ActionStatistics,
        pace: np.ndarray,
        settings: TransitionSettings | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.settings, self.pace, latent = settings or TransitionSettings(), pace.astype("float32"), len(pace)
        self.layout = Layout(SlotState(1, latent, latent, latent, core.state_width, len(statistics.mean), 1, 1, 1))
        head_widths = Heads(motion=latent, recall=latent, memorise=latent, moving=1, visible=1)
        self.head_starts = np.cumsum(head_widths)[:-1]
        self.actions = ActionEncoder(statistics, core.width, self.settings)
        self.read_background, self.read_object = Dense(core.width), Dense(core.width)
        self.token = Dense(core.width)
        self.core = core
        self.write_background = Dense(sum(head_widths), kernel_initializer="zeros")
        self.write_object = Dense(sum(head_widths), kernel_initializer="zeros")
        self.built = True

    def step(self, state: SlotState, centroids: Tensor, action: Tensor) -> SlotState:
        """Takes the objects' centroids [B,M,2] in image coordinates, and raw actions [B,A]."""
        settings, z, m, used = self.settings, state.latent, state.memory, state.used
        scaled_action, action_token, aim = self.actions.encode(action, state)
        tokens = self._tokens(state, aim - centroids, action_token)
        places = ops.concatenate([ops.zeros_like(aim), centroids], 1)
        tokens, recurrent = self.core(tokens, places, used, state.recurrent)
        heads = self._heads(tokens)

        moving = ops.sigmoid(settings.moving_gain * heads.moving)
        recall = ops.sigmoid(heads.recall + settings.recall_bias)
        memorise = ops.sigmoid(heads.memorise + settings.memorise_bias)
        motion = moving * self.pace * heads.motion
        delta_z = motion + recall * (m - z)
        next_z = _bounded(z + delta_z, settings.latent_limit) * used
        if settings.memory_moves:
            m = _bounded(m + motion, settings.latent_limit) * used
        delta_m = memorise * (next_z - m)

        inertia = settings.visibility_inertia * (2 * state.visibility[:, 1:] - 1)
        visibility = ops.sigmoid(heads.visible[:, 1:] + inertia) * used[:, 1:]
        return SlotState(
            visibility=ops.concatenate([used[:, :1], visibility], 1),
            latent=next_z,
            memory=m + delta_m,
            previous=z,
            recurrent=recurrent * used,
            action=scaled_action * used,
            used=used,
            stepped=used,
            age=ops.minimum(state.age + used, OLDEST),
        )

    def _tokens(self, state: SlotState, to_aim: Tensor, action_token: Tensor) -> Tensor:
        """[B,R,width]: what each slot knows of itself and of the action."""
        velocity = ops.tanh((state.latent - state.previous) / self.pace)
        lag = ops.tanh((state.memory - state.latent) / self.pace)
        observed = 1 - ops.minimum(state.age, 1)
        own = ops.concatenate([state.visibility, state.latent, velocity, lag, state.stepped, observed], -1)
        ways = self.settings.aim_far * to_aim, ops.tanh(self.settings.aim_near * to_aim)
        objects = ops.concatenate([own[:, 1:], *ways], -1)
        tokens = ops.concatenate([self.read_background(own[:, :1]), self.read_object(objects)], 1)
        return full_precision(self.token(ops.relu(full_precision(tokens) + action_token)))

    def _heads(self, tokens: Tensor) -> Heads:
        outputs = ops.concatenate([self.write_background(tokens[:, :1]), self.write_object(tokens[:, 1:])], 1)
        return Heads(*ops.split(full_precision(outputs), self.head_starts.tolist(), -1))


def _bounded(values: Tensor, limit: float) -> Tensor:
    return ops.clip(values, -limit, limit)
