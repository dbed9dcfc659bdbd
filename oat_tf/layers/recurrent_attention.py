"""The paper's attention: one U-Net pass for each slot."""

import math
from typing import Any

import keras
from keras import layers, ops

from oat_tf.layers.dense import Dense
from oat_tf.tensors import Size, Tensor, full_precision, log_sigmoid, pad_to_multiple, upsample


class Block(keras.layers.Layer):
    """3×3 convolution, instance norm and ReLU."""

    def __init__(self, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.convolution = layers.Conv2D(channels, 3, padding="same", use_bias=False)
        self.gain = self.add_weight(shape=(channels,), initializer="ones", autocast=False, name="gain")
        self.bias = self.add_weight(shape=(channels,), initializer="zeros", autocast=False, name="bias")

    def build(self, input_shape: Any) -> None:
        self.convolution.build(input_shape)

    def call(self, images: Tensor) -> Tensor:
        images = full_precision(self.convolution(images))
        centred = images - ops.mean(images, (1, 2), keepdims=True)
        scale = self.gain * ops.rsqrt(ops.mean(centred * centred, (1, 2), keepdims=True) + 1e-5)
        return ops.cast(ops.relu(centred * scale + self.bias), self.compute_dtype)


class RecurrentAttention(keras.layers.Layer):
    """Frames [B,H,W,3] to log masks [B,K,P] by stick-breaking: each slot takes a share of the scope that is left."""

    def __init__(self, size: Size, slots: int, channels: int, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.size, self.slots = size, slots
        depth = max(round(math.log2(max(size))) - 1, 2)  # five blocks at 64 pixels, down to 4×4
        widths = [channels * (1 if level < 2 else 2) for level in range(depth)]
        self.down = [Block(width) for width in widths]
        self.up = [Block(width) for width in [*widths[-2::-1], channels]]
        self.cells = [math.ceil(count / 2 ** (depth - 1)) for count in size]
        self.bottleneck = [Dense(n, "relu") for n in (4 * channels, 4 * channels, math.prod(self.cells) * widths[-1])]
        self.logit = Dense(1)

    def build(self, input_shape: Any) -> None:
        self._unet(ops.zeros((1, *self.size, 4)))

    def call(self, frames: Tensor) -> Tensor:
        log_scope, log_masks = ops.zeros_like(frames[..., :1]), []
        for _ in range(self.slots - 1):
            logit = self._unet(ops.concatenate([frames, log_scope], -1))
            log_masks.append(log_scope + log_sigmoid(logit))
            log_scope += log_sigmoid(-logit)
        return ops.reshape(ops.stack([*log_masks, log_scope], 1), (-1, self.slots, math.prod(self.size)))

    def _unet(self, images: Tensor) -> Tensor:
        hidden = pad_to_multiple(images, 2 ** (len(self.down) - 1))
        skips: list[Tensor] = []
        for block in self.down:
            hidden = block(ops.max_pool(hidden, 1, 2) if skips else hidden)  # every second pixel
            skips.append(hidden)
        shape = hidden.shape[1:]
        hidden = ops.reshape(hidden, (-1, math.prod(shape)))
        for layer in self.bottleneck:
            hidden = layer(hidden)
        hidden = ops.reshape(hidden, (-1, *shape))
        for level, block in enumerate(self.up):
            hidden = block(ops.concatenate([upsample(hidden, 2) if level else hidden, skips.pop()], -1))
        return full_precision(self.logit(hidden))[:, : self.size[0], : self.size[1]]
