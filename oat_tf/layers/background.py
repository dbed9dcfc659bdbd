"""The background slot of the fast MONet."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from oat_tf.layers.dense import Dense
from oat_tf.setting_groups import BackgroundSettings
from oat_tf.tensors import Size, Tensor, full_precision, pad_to_multiple


def _slide(pixels: int, shift: Tensor) -> Tensor:
    """[B,pixels,pixels]: moves a picture by `shift` [B] pixels, as a matrix. The edge is repeated."""
    places = np.arange(pixels, dtype="float32")
    # The small constant keeps an unshifted picture off the tent's tip, where there is no gradient.
    source = ops.clip(places + shift[:, None] + 1e-3, 0, pixels - 1)
    return ops.relu(1 - ops.abs(source[:, :, None] - places))


def _stretch(cells: int, pixels: int) -> np.ndarray:
    """[pixels,cells]: linear interpolation as a matrix."""
    place = np.linspace(0, cells - 1, pixels)[:, None]
    return np.maximum(1 - np.abs(place - np.arange(cells)), 0).astype("float32")


class Background(keras.layers.Layer):
    """A learned plate, and a small VAE for how this frame's background differs from it.

    With a fixed camera the plate does nearly everything and the code follows the light and a shaking mount. With a
    moving one the plate is a blur and the code does the work. Nothing tells the layer which of the two it has.
    """

    def __init__(
        self, size: Size, latent: int, width: int, settings: BackgroundSettings | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.size, self.settings = size, settings or BackgroundSettings()
        self.pool = min(math.ceil(max(size) / self.settings.encoded_cells), *size)
        self.cells = [math.ceil(count * min(1, self.settings.decoded_cells / max(size))) for count in size]
        self.plate = self.add_weight(shape=(*size, 3), initializer=keras.initializers.Constant(0.5), name="plate")
        self.summary = Dense(width, "relu")
        self.posterior = Dense(2 * latent)
        self.hidden = Dense(width, "relu")
        self.gain = Dense(3, kernel_initializer="zeros")
        self.shift = Dense(2, kernel_initializer="zeros")
        self.change = Dense(self.cells[0] * self.cells[1] * 3, kernel_initializer="zeros", use_bias=False)
        self.built = True

    def is_blank(self) -> bool:
        return not np.any(self.change.kernel.numpy())

    def start_from(self, plate: np.ndarray) -> None:
        """Takes a picture [H,W,3] of a new scene, and forgets how the last one varied."""
        self.plate.assign(plate)
        for weight in (*self.gain.weights, *self.shift.weights, *self.change.weights):
            weight.assign(ops.zeros_like(weight))

    def encode(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Frames [B,H,W,3] to the mean and the log deviation of the code, [B,F-1] each."""
        change = pad_to_multiple(frames - ops.stop_gradient(self.plate), self.pool)
        coarse = ops.average_pool(change, self.pool, self.pool)
        summary = self.summary(ops.reshape(coarse, (-1, math.prod(coarse.shape[1:]))))
        mean, log_sd = ops.split(full_precision(self.posterior(summary)), 2, -1)
        return mean, (ops.tanh(log_sd) - 1) * (self.settings.log_sd_range / 2)

    def decode(self, code: Tensor) -> Tensor:
        """A code [B,F-1] to a picture [B,H,W,3]."""
        (height, width), (rows, columns) = self.size, self.cells
        hidden = self.hidden(code)
        # Colour by colour, since both the products and the broadcasts are slow with a short last axis.
        change = ops.transpose(self._change(hidden), (0, 3, 1, 2))
        change = ops.matmul(_stretch(rows, height), ops.matmul(change, _stretch(columns, width).T))
        gain = 1 + self.settings.gain_scale * full_precision(self.gain(hidden))
        shift = self.settings.largest_shift * max(self.size) * ops.tanh(full_precision(self.shift(hidden)) / 2)
        plate = ops.reshape(ops.transpose(self.plate, (2, 0, 1)), (3 * height, width))
        plate = ops.reshape(ops.matmul(plate, ops.swapaxes(_slide(width, shift[:, 1]), 1, 2)), (-1, 3, height, width))
        plate = ops.matmul(_slide(height, shift[:, 0])[:, None], plate)
        return ops.transpose(gain[:, :, None, None] * plate + change, (0, 2, 3, 1))

    def patchiness(self, code: Tensor) -> Tensor:
        """[B]: how unevenly a code [B,F-1] tints the plate, as squared steps in hue between neighbouring cells.

        Light and shadow change brightness, or the colour of the whole frame. A patch of another hue is an object.
        """
        change = self._change(self.hidden(code))
        hue = change - ops.mean(change, -1, keepdims=True)
        steps = hue[:, 1:] - hue[:, :-1], hue[:, :, 1:] - hue[:, :, :-1]
        return math.prod(self.size) / math.prod(self.cells) * sum(ops.sum(ops.square(x), (1, 2, 3)) for x in steps)

    def _change(self, hidden: Tensor) -> Tensor:
        return ops.reshape(self.settings.change_scale * full_precision(self.change(hidden)), (-1, *self.cells, 3))
