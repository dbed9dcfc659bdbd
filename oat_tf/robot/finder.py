"""Finds the objects in a frame. Each pixel says if it shows one, and votes for that object's outline and colour."""

import math
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import layers, ops

from oat_tf.layers.dense import Dense
from oat_tf.layers.geometry import UNIT_AREA
from oat_tf.robot.cells import as_planes
from oat_tf.robot.collage import DOUBTFUL, OUTLINE, WHOLE, Collage
from oat_tf.robot_settings import RobotSettings
from oat_tf.tensors import (
    Size,
    Tensor,
    depth_to_space,
    flatten_pixels,
    full_precision,
    grid,
    log_sigmoid,
    pad_to_multiple,
    pixel_pitch,
    take_pixels,
)

_IS_CENTRE = np.array([1, 1, 0, 0, 0], "float32")  # among the five `_marks`


class Votes(NamedTuple):
    """C counts the cells."""

    logits: Tensor
    """[B,1,P]: whether a pixel shows an object."""
    wholes: Tensor
    """[B,WHOLE,C]"""
    log_error: Tensor
    """[B,1,C]: how far off each cell expects its vote for the centre to be."""
    features: Tensor
    """[B,C,·]"""


class Found(NamedTuple):
    """D counts the objects' detections."""

    masks: Tensor
    """[B,D,P]: what shows of each object."""
    outlines: Tensor
    """[B,D,OUTLINE]: of the whole object."""
    colours: Tensor
    """[B,D,3]: the mean of what shows, from -1 to 1."""
    looks: Tensor
    """[B,D,·]: its mean features."""
    present: Tensor
    """[B,D,1]"""
    in_view: Tensor
    """[B,D,1]: the share of it that shows."""

    @property
    def sightings(self) -> Tensor:
        """[B,D,1+WHOLE]"""
        return ops.concatenate([self.present, self.outlines, self.colours], -1)


class Finder(keras.layers.Layer):
    """A U-Net on cells of `side` pixels. It reads the frame alone, so a grasp that fails cannot mislead it."""

    def __init__(self, size: Size, side: int, channels: int, settings: RobotSettings, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.size, self.side, self.settings = size, side, settings
        self.cells = tuple(math.ceil(count / side) for count in size)
        padded = grid((self.cells[0] * side, self.cells[1] * side)) * max(self.cells) * side / max(size)
        padded += (np.array(self.cells[::-1]) * side - size[::-1]) * pixel_pitch(size) / 2
        self.places = padded.reshape(self.cells[0], side, -1, side, 2).mean((1, 3)).reshape(-1, 2).T.astype("float32")

        def convolution(width: int, kernel: int = 3, stride: int = 1) -> layers.Conv2D:
            options = {"padding": "same", "activation": "relu", "kernel_initializer": "he_normal"}
            return layers.Conv2D(width * channels, kernel, stride, **options)

        self.down = [convolution(2, 2 * side, side), convolution(4, 3, 2), convolution(4, 3, 2), convolution(6, 3, 2)]
        self.bottom = convolution(6)
        self.widen = [Dense(4 * width * channels) for width in (4, 4, 2)]
        self.up = [convolution(4), convolution(4), convolution(2, 1)]
        self.pixels = Dense(side**2, kernel_initializer="zeros")
        self.ballot = Dense(WHOLE + 1, kernel_initializer="zeros")
        self.built = True

    def _vote(self, frames: Tensor) -> Votes:
        """Takes frames [B,H,W,3] in 0..1."""
        levels = [pad_to_multiple(4 * frames - 2, 8 * self.side)]
        for layer in self.down:
            levels.append(layer(levels[-1]))
        hidden = self.bottom(levels.pop())
        for widen, layer in zip(self.widen, self.up, strict=True):
            hidden = layer(levels.pop() + depth_to_space(widen(hidden)))
        hidden = hidden[:, : self.cells[0], : self.cells[1]]
        features = ops.reshape(hidden, (-1, math.prod(self.cells), hidden.shape[-1]))
        offsets, shapes, log_error = ops.split(ops.swapaxes(full_precision(self.ballot(features)), 1, 2), [2, WHOLE], 1)
        logits = 2 * as_planes(full_precision(self.pixels(hidden)), self.side, self.size) - 4
        wholes = ops.concatenate([self.places + 0.1 * offsets, shapes], 1)
        return Votes(logits, wholes, ops.clip(log_error - 2, -6, 0), full_precision(features))

    def find(self, frames: Tensor, count: int) -> Found:
        """By stick-breaking: the surest cell that is left takes all those that vote much as it does."""
        votes = self._vote(frames)
        shows = ops.clip(votes.logits / 2 + 0.5, 0, 1)
        scope = self._by_cell(shows)
        trust = ops.exp(-2 * votes.log_error - 6)
        by_cell = ops.swapaxes(votes.wholes, 1, 2)
        left, members = ops.ones_like(scope), []
        for _ in range(count):
            weights = left * scope * trust
            # On floats, Keras's argmax uses an operator that ONNX lacks.
            seed = take_pixels(by_cell, ops.argmax(ops.cast(1e5 * weights, "int32"), -1))
            # One step of mean shift, since a single cell's vote is noisy.
            seed = _mean(weights * self._agree(votes.wholes, seed), by_cell)
            members.append(left * self._agree(votes.wholes, seed))
            left = left - members[-1]
        membership = ops.concatenate(members, 1)
        outlines = _mean(membership * scope * trust, by_cell)[..., :OUTLINE]
        shown = ops.sum(membership * scope, -1, keepdims=True) * self.side**2
        in_view = shown / (UNIT_AREA * ops.exp(2 * outlines[..., -1:]))
        large = shown > self.settings.least_area * math.prod(self.size)
        present = ops.cast(large & (in_view > self.settings.least_in_view), "float32")
        masks = self._by_pixel(present * membership) * shows
        colours = 2 * _mean(masks, flatten_pixels(frames)) - 1
        return Found(masks, outlines, colours, _mean(membership * scope, votes.features), present, in_view)

    def errors(self, collage: Collage) -> dict[str, Tensor]:
        """[B] each, in nats for a pasted object of the usual size."""
        votes = self._vote(ops.cast(collage.frames, "float32") / 255)
        doubtful = collage.owners == DOUBTFUL
        owners = ops.where(doubtful, 0, ops.cast(collage.owners, "int32"))
        pasted = ops.cast(ops.reshape(owners, (-1, 1, math.prod(self.size))) > 0, "float32")
        empty = 1 - pasted - ops.cast(ops.reshape(doubtful, (-1, 1, math.prod(self.size))), "float32")
        # Some of the frame's own objects pass for empty pixels, so that label is possible even where there is one.
        unlabelled = ops.log(1 - (1 - self.settings.unpasted_share) * ops.sigmoid(votes.logits))
        per_object = 4 / (ops.mean(ops.sum(pasted, -1)) + 1)
        presence = -ops.sum(pasted * log_sigmoid(votes.logits) + empty * unlabelled, (1, 2))

        owners = ops.reshape(owners[:, :: self.side, :: self.side], (-1, math.prod(self.cells)))
        true = ops.swapaxes(ops.take_along_axis(collage.wholes, owners[..., None], 1), 1, 2)
        off = ops.abs(votes.wholes - true)
        centre = ops.sum(off[:, :2], 1) * ops.exp(-votes.log_error[:, 0]) + 2 * (votes.log_error[:, 0] + 6)
        outline = ops.sum(ops.cast(owners > 0, "float32") * (0.25 * centre + ops.sum(off[:, 2:], 1)), 1)
        return {"presence": 10 * per_object * presence, "outline": per_object * self.side**2 * outline}

    def _agree(self, wholes: Tensor, seed: Tensor) -> Tensor:
        """[B,1,C]: whether each vote in [B,WHOLE,C] is for the object `seed` [B,1,WHOLE], by its centre and colour."""
        reach = self.settings.vote_radii * radius(seed[..., OUTLINE - 1 : OUTLINE], self.size)
        colour = np.float32(1 / (2 * self.settings.vote_colours) ** 2)
        weights = _IS_CENTRE / ops.square(reach) + colour * (1 - _IS_CENTRE)
        squares = ops.square(_marks(wholes) - _marks(ops.swapaxes(seed, 1, 2)))
        return ops.clip(3 - 2.5 * ops.matmul(weights, squares), 0, 1)

    def _by_cell(self, planes: Tensor) -> Tensor:
        images = pad_to_multiple(ops.reshape(planes, (-1, *self.size, 1)), self.side)
        return ops.reshape(ops.average_pool(images, self.side, self.side), (-1, 1, math.prod(self.cells)))

    def _by_pixel(self, planes: Tensor) -> Tensor:
        across = np.eye(self.cells[1], dtype="float32").repeat(self.side, 1)[:, : self.size[1]]
        rows = ops.matmul(ops.reshape(planes, (-1, self.cells[1])), across)
        images = ops.reshape(ops.concatenate([rows] * self.side, -1), (-1, self.cells[0] * self.side, self.size[1]))
        return ops.reshape(images[:, : self.size[0]], (-1, planes.shape[1], math.prod(self.size)))


def _marks(wholes: Tensor) -> Tensor:
    """The centre and the colour [B,5,·] of [B,WHOLE,·]."""
    return ops.concatenate([wholes[:, :2], wholes[:, OUTLINE:]], 1)


def radius(area: Tensor, size: Size) -> Tensor:
    """In image coordinates: that of a disc with a latent's `area` feature."""
    return ops.exp(area) * (math.sqrt(UNIT_AREA / math.pi) * pixel_pitch(size))


def _mean(weights: Tensor, values: Tensor) -> Tensor:
    """Of values [B,C,·] under weights [B,D,C]."""
    return ops.matmul(weights, values) / (ops.sum(weights, -1, keepdims=True) + 1e-6)
