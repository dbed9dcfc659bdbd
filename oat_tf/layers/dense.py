"""A dense layer that trains quickly on tensors with several leading axes."""

import keras
from keras import ops

from oat_tf.tensors import Tensor


class Dense(keras.layers.Dense):
    """Flattens the leading axes first. TensorFlow otherwise forms the kernel's gradient once for each example."""

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        _, *middle, width = inputs.shape
        if not middle or None in middle:
            return super().call(inputs)
        return ops.reshape(super().call(ops.reshape(inputs, (-1, width))), (-1, *middle, self.units))
