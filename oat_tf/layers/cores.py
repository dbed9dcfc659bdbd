"""The cores of the transition: what lets slots remember and affect each other."""

from typing import Any

import keras
import numpy as np
from keras import ops

from oat_tf.layers.dense import Dense
from oat_tf.tensors import Tensor, full_precision, softmax


class Core(keras.layers.Layer):
    """Subclass this to plug in a core of your own. It must treat all rows alike, and take any number of them."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.width = width

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "width": self.width}

    @property
    def state_width(self) -> int:
        """S, at least 1."""
        return 1

    def build(self, tokens_shape: Any) -> None:
        self.call(*(ops.zeros((1, 2, width)) for width in (self.width, 2, 1, self.state_width)))

    def call(self, tokens: Tensor, centroids: Tensor, used: Tensor, recurrent: Tensor) -> tuple[Tensor, Tensor]:
        """Takes tokens [B,R,width], centroids [B,R,2], used [B,R,1] and h [B,R,S]. Gives new tokens and h."""
        raise NotImplementedError


@keras.saving.register_keras_serializable("oat")
class SlotLSTM(Core):
    """One LSTM, run on every slot by itself, and added to the slot's token. `cell_limit` bounds an endless unroll."""

    def __init__(self, width: int, cell_limit: float = 4.0, **kwargs: Any) -> None:
        super().__init__(width, **kwargs)
        self.units, self.cell_limit = width // 2, cell_limit
        forget = np.repeat([0.0, 1.0, 0.0, 0.0], self.units).tolist()
        self.gates = Dense(4 * self.units, bias_initializer=keras.initializers.Constant(forget))
        self.out = Dense(width)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "cell_limit": self.cell_limit}

    @property
    def state_width(self) -> int:
        return 2 * self.units

    def call(self, tokens: Tensor, centroids: Tensor, used: Tensor, recurrent: Tensor) -> tuple[Tensor, Tensor]:
        hidden, cell = ops.split(recurrent, 2, -1)
        gates = full_precision(self.gates(ops.concatenate([tokens, hidden], -1)))
        input_gate, forget_gate, candidate, output_gate = ops.split(gates, 4, -1)
        cell = ops.sigmoid(forget_gate) * cell + ops.sigmoid(input_gate) * ops.tanh(candidate)
        cell = ops.clip(cell, -self.cell_limit, self.cell_limit)
        hidden = ops.sigmoid(output_gate) * ops.tanh(cell)
        return tokens + full_precision(self.out(hidden)), ops.concatenate([hidden, cell], -1)


@keras.saving.register_keras_serializable("oat")
class SlotTransformer(Core):
    """Self-attention over the slots in use, then a feed-forward layer.

    Contact depends on where one object is in the other's frame. So each pair's offset, multiplied by features of the
    attending slot, goes through a small network that adds to both the attention's logits and its values.
    Two slots are near within about `reach`, in image coordinates.
    """

    def __init__(self, width: int, head_count: int = 4, reach: float = 0.25, **kwargs: Any) -> None:
        super().__init__(width, **kwargs)
        self.head_count, self.reach = head_count, reach
        pair = max(width // (2 * head_count), 1) * head_count
        self.heads = np.repeat(np.eye(head_count, dtype="float32"), pair // head_count, 1)
        self.roles = Dense(6 * pair)
        self.offset = Dense(pair, use_bias=False)
        self.relation = Dense(pair, "relu")
        self.logits = Dense(head_count, use_bias=False)
        self.gathered = Dense(width)
        self.expand = Dense(width, "relu")
        self.contract = Dense(width, kernel_initializer=keras.initializers.VarianceScaling(0.2))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "head_count": self.head_count, "reach": self.reach}

    def call(self, tokens: Tensor, centroids: Tensor, used: Tensor, recurrent: Tensor) -> tuple[Tensor, Tensor]:
        query, own, frame, key, other, value = ops.split(full_precision(self.roles(tokens)), 6, -1)
        offset = (_as_other(centroids) - _as_own(centroids)) * (1 / self.reach)
        near = 1 / (1 + ops.sum(offset * offset, -1, keepdims=True))
        where = full_precision(self.offset(ops.concatenate([offset, 4 * near * offset, 4 * near], -1)))
        pair = full_precision(self.relation(ops.relu(_as_own(own) + _as_other(other) + where * _as_own(1 + frame))))
        logits = full_precision(self.logits(pair + _as_own(query) * _as_other(key))) + _as_other(1e4 * (used - 1))
        weights = ops.matmul(softmax(logits, 2), self.heads)
        tokens += full_precision(self.gathered(ops.sum(weights * (pair + _as_other(value)), 2)))
        return tokens + full_precision(self.contract(self.expand(tokens))), recurrent


@keras.saving.register_keras_serializable("oat")
class TransformerSlotLSTM(Core):
    """The transformer followed by the SlotLSTM: the paper's best core."""

    def __init__(
        self, width: int, head_count: int = 4, reach: float = 0.25, cell_limit: float = 4.0, **kwargs: Any
    ) -> None:
        super().__init__(width, **kwargs)
        self.transformer, self.lstm = SlotTransformer(width, head_count, reach), SlotLSTM(width, cell_limit)

    def get_config(self) -> dict[str, Any]:
        return self.transformer.get_config() | self.lstm.get_config() | super().get_config()

    @property
    def state_width(self) -> int:
        return self.lstm.state_width

    def call(self, tokens: Tensor, centroids: Tensor, used: Tensor, recurrent: Tensor) -> tuple[Tensor, Tensor]:
        return self.lstm(self.transformer(tokens, centroids, used, recurrent)[0], centroids, used, recurrent)


CORES = {"lstm": SlotLSTM, "transformer": SlotTransformer, "transformer+lstm": TransformerSlotLSTM}


def _as_own(rows: Tensor) -> Tensor:
    return ops.expand_dims(rows, 2)


def _as_other(rows: Tensor) -> Tensor:
    return ops.expand_dims(rows, 1)
