"""The transition T(z, action, h) → [Δz, Δm], h′."""

from typing import Any

import keras
import numpy as np
from keras import ops

from oat_runtime.spec import ActionStatistics
from oat_tf.layers.cores import Core
from oat_tf.layers.dense import Dense
from oat_tf.state import Layout, State
from oat_tf.tensors import Tensor, full_precision

_LIMIT = 12.0  # no latent is this large, and the bound keeps an endless unroll finite


class ActionEncoder(keras.layers.Layer):
    """Everything that depends on the action's width and units, so that fine-tuning can replace it alone."""

    def __init__(self, statistics: ActionStatistics, width: int, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        scale = statistics.scale
        constants = {"mean": statistics.mean, "scale": scale}
        constants["change_scale"] = np.maximum(np.array(statistics.change_std) / scale, 0.05)
        self.mean, self.scale, self.change_scale = (
            self.add_weight(
                shape=scale.shape, initializer=keras.initializers.Constant(list(v)), trainable=False, name=k
            )
            for k, v in constants.items()
        )
        self.hidden = Dense(width // 2, "relu")
        self.aim = Dense(2, kernel_initializer="zeros")
        self.token = Dense(width, use_bias=False, kernel_initializer=keras.initializers.VarianceScaling(0.3))
        self.built = True

    def encode(self, action: Tensor, state: State) -> tuple[Tensor, Tensor, Tensor]:
        """Raw actions [B,A] to the scaled action [B,1,A], a token [B,1,width] and an aim [B,1,2].

        The aim is a learned point in the image. Where actions are targets, it becomes the place that they point at.
        """
        scaled = ops.expand_dims(ops.clip((action - self.mean) / self.scale, -8, 8), 1)
        change = state.stepped[:, :1] * ops.clip((scaled - state.action[:, :1]) / self.change_scale, -5, 5)
        aim = self.aim(ops.concatenate([scaled, 0.2 * full_precision(self.hidden(scaled))], -1))
        return scaled, full_precision(self.token(ops.concatenate([scaled, change], -1))), full_precision(aim)


class Transition(keras.layers.Layer):
    """Shares its weights over the objects. The background has its own first and last layers.

    Untrained, it predicts that nothing changes. `pace` [F-1] is the size of an ordinary step in each feature.
    """

    def __init__(self, core: Core, statistics: ActionStatistics, pace: np.ndarray, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.pace = pace.astype("float32")
        self.layout = Layout(len(pace), core.state_width, len(statistics.mean))
        self.actions = ActionEncoder(statistics, core.width)
        self.read_background, self.read_object = Dense(core.width), Dense(core.width)
        self.token = Dense(core.width)
        self.core = core
        self.write_background, self.write_object = (Dense(3 * len(pace) + 2, kernel_initializer="zeros") for _ in "bo")
        self.built = True

    def step(self, state: State, centroids: Tensor, action: Tensor) -> State:
        """Takes the objects' centroids [B,M,2] in image coordinates, and raw actions [B,A]."""
        scaled, intent, aim = self.actions.encode(action, state)
        velocity = ops.tanh((state.latent - state.previous) / self.pace)
        lag = ops.tanh((state.memory - state.latent) / self.pace)
        observed = 1 - ops.minimum(state.age, 1)
        inputs = ops.concatenate([state.visibility, state.latent, velocity, lag, state.stepped, observed], -1)
        to_aim = aim - centroids
        objects = ops.concatenate([inputs[:, 1:], 2 * to_aim, ops.tanh(8 * to_aim)], -1)
        tokens = ops.concatenate([self.read_background(inputs[:, :1]), self.read_object(objects)], 1)
        tokens = full_precision(self.token(ops.relu(full_precision(tokens) + intent)))
        centroids = ops.concatenate([ops.zeros_like(aim), centroids], 1)
        tokens, recurrent = self.core(tokens, centroids, state.used, state.recurrent)
        outputs = ops.concatenate([self.write_background(tokens[:, :1]), self.write_object(tokens[:, 1:])], 1)

        width = self.layout.latent
        change, recall, learn, moving, shown = ops.split(
            full_precision(outputs), [width, 2 * width, 3 * width, 3 * width + 1], -1
        )
        # The gate lets a still object stay exactly still, and recall lets a half-hidden one get its shape back.
        delta = ops.sigmoid(2 * moving) * self.pace * change + ops.sigmoid(recall - 2) * (state.memory - state.latent)
        latent = ops.clip(state.latent + delta, -_LIMIT, _LIMIT) * state.used
        visibility = ops.sigmoid(shown[:, 1:] + 6 * state.visibility[:, 1:] - 3) * state.used[:, 1:]
        return State(
            visibility=ops.concatenate([state.used[:, :1], visibility], 1),
            latent=latent,
            memory=state.memory + ops.sigmoid(learn + 1) * (latent - state.memory),
            previous=state.latent,
            recurrent=recurrent * state.used,
            action=scaled * state.used,
            used=state.used,
            stepped=state.used,
            age=ops.minimum(state.age + state.used, 1e4),
        )
