"""The network inside the fast MONet's attention."""

from typing import Any

import keras
from keras import layers, ops

from oat_tf.layers.dense import Dense
from oat_tf.tensors import Tensor, depth_to_space, pad_to_multiple


class LightUNet(keras.layers.Layer):
    """Three levels, with little work at full resolution. [B,H,W,C] to [B,H,W,channels]."""

    def __init__(self, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        conv = {"padding": "same", "activation": "relu"}
        self.top = Dense(channels)
        self.down_half = layers.Conv2D(2 * channels, 4, 2, **conv)
        self.down_quarter = layers.Conv2D(4 * channels, 3, 2, **conv)
        self.bottom = layers.Conv2D(4 * channels, 3, **conv)
        self.up_half = Dense(4 * 2 * channels)
        self.middle = layers.Conv2D(2 * channels, 3, **conv)
        self.up_full = Dense(4 * channels)

    def build(self, input_shape: Any) -> None:
        self.call(ops.zeros((1, *input_shape[1:])))

    def call(self, images: Tensor) -> Tensor:
        _, height, width, _ = images.shape
        half = self.down_half(pad_to_multiple(images, 4))
        quarter = self.bottom(self.down_quarter(half))
        half = half + self.middle(ops.relu(half + depth_to_space(self.up_half(quarter))))
        return ops.relu(self.top(images) + depth_to_space(self.up_full(half))[:, :height, :width])
