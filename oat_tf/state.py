"""What the model carries from one step to the next."""

from typing import NamedTuple

import numpy as np
from keras import ops

from oat_tf.tensors import Tensor


class State(NamedTuple):
    """Every field is [B,R,·], with the background in row 0. All of a free slot's row is zero."""

    visibility: Tensor
    latent: Tensor
    """z: the last observation, or the last prediction."""
    memory: Tensor
    """m: what detections are compared with. It may lag z, and so outlast a partial view."""
    previous: Tensor
    """z one step ago."""
    recurrent: Tensor
    """h: the core's own state."""
    action: Tensor
    """The last action, scaled."""
    used: Tensor
    stepped: Tensor
    """1 once `previous` and `action` mean something."""
    age: Tensor
    """Steps since the object was last seen."""

    @property
    def slots(self) -> Tensor:
        """[B,R,F]"""
        return ops.concatenate([self.visibility, self.latent], -1)

    def pack(self) -> Tensor:
        return ops.concatenate(list(self), -1)

    def where(self, condition: Tensor, other: "State") -> "State":
        """This state where `condition` holds, and `other` elsewhere."""
        return State(*(ops.where(condition, mine, its) for mine, its in zip(self, other, strict=True)))


class Layout(NamedTuple):
    """The widths of a state's fields."""

    latent: int
    recurrent: int
    action: int

    @property
    def widths(self) -> tuple[int, ...]:
        return (1, self.latent, self.latent, self.latent, self.recurrent, self.action, 1, 1, 1)

    def unpack(self, packed: Tensor) -> State:
        return State(*ops.split(packed, np.cumsum(self.widths)[:-1].tolist(), -1))

    def empty(self, batch: Tensor, rows: int) -> State:
        return State(*(ops.zeros((batch, rows, width), "float32") for width in self.widths))
