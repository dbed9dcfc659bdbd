"""What the model carries from one step to the next."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from oat_tf.tensors import Tensor

OLDEST = 1e4
"""Where a slot's `age` stops: far past any cost that depends on it, and still exact in float32."""


class SlotState(NamedTuple):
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


State = SlotState  # its name in version 0.1


@dataclasses.dataclass(frozen=True)
class Layout:
    """How a state lies in the one tensor [B,R,S] that a runtime carries.

    `widths` is a state whose fields hold their own widths. Any named tuple will do that begins with `visibility` and
    `latent`, and has `slots`.
    """

    widths: Any

    @property
    def width(self) -> int:
        return sum(self.widths)

    def pack(self, state: Any) -> Tensor:
        return ops.concatenate(list(state), -1)

    def unpack(self, packed: Tensor) -> Any:
        return self.widths._make(ops.split(packed, np.cumsum(self.widths)[:-1].tolist(), -1))

    def empty(self, batch: Tensor, rows: int) -> Any:
        return self.widths._make(ops.zeros((batch, rows, width), "float32") for width in self.widths)


def where(condition: Tensor, state: Any, other: Any) -> Any:
    """`state` where `condition` holds, and `other` elsewhere."""
    return state._make(ops.where(condition, mine, its) for mine, its in zip(state, other, strict=True))
