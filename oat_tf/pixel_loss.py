"""The transition's loss on decoded pixels, which the paper compares with its loss on slots."""

import math

import numpy as np
from keras import ops

from oat_tf import losses
from oat_tf.layers.monet import MONet
from oat_tf.noise import Noise
from oat_tf.tensors import Tensor, flatten_pixels, take_pixels

_SD = (3 / 2000) ** 0.5  # gives the mean squared error in thousandths, which is about the size of the loss on slots


def pixel_error(monet: MONet, frames: Tensor, noise: Noise, predicted: Tensor) -> Tensor:
    """[B]: the error of the slots [B,T-1,R,F] that were predicted for all but the first of the frames [B,T,H,W,3].

    Decoding every pixel would cost many times what the transition does. So this is an estimate, from a few steps of
    each window and an even sample of their pixels.
    """
    batch, (steps, rows, features) = ops.shape(predicted)[0], predicted.shape[1:]
    taken = monet.settings.training.pixel_loss_steps
    chosen = _strata(noise.uniform(batch, taken), steps)
    slots = ops.reshape(take_pixels(ops.reshape(predicted, (-1, steps, rows * features)), chosen), (-1, rows, features))
    pixels, count = math.prod(monet.size), monet.settings.sampled_pixels
    index = _strata(noise.uniform(batch, taken, count), pixels)
    film = flatten_pixels(ops.reshape(frames, (-1, steps + 1, pixels, 3)))
    target = take_pixels(film, ops.reshape((1 + chosen[..., None]) * pixels + index, (-1, taken * count)))
    target = ops.swapaxes(ops.cast(ops.reshape(target, (-1, count, 3)), "float32") / 255, 1, 2)
    error = losses.composite_error(target, *monet.decode_at(slots, ops.reshape(index, (-1, count))), _SD)
    return ops.mean(ops.reshape(error, (-1, taken * count)), 1)


def _strata(uniform: Tensor, total: int) -> Tensor:
    """Turns noise [...,N] into one index from each Nth of `total`."""
    count = uniform.shape[-1]
    return ops.minimum(ops.cast((np.arange(count, dtype="float32") + uniform) * (total / count), "int32"), total - 1)
