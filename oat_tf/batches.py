"""Says what is wrong with a batch, before TensorFlow says it less clearly."""

from collections.abc import Mapping
from typing import Any

import keras

from oat_runtime.errors import OatError
from oat_runtime.spec import Spec
from oat_tf.tensors import Tensor


def check_shapes(batch: Any, spec: Spec) -> None:
    """Takes a batch, or a data set's `element_spec`."""
    if not isinstance(batch, Mapping) or not {"frames", "actions"} <= set(batch):
        found = f"the keys {sorted(batch)}" if isinstance(batch, Mapping) else f"a {type(batch).__name__}"
        raise OatError(f'a batch is a dictionary with "frames" and "actions", but this one is {found}')
    frames, actions = tuple(batch["frames"].shape), tuple(batch["actions"].shape)
    dtype = keras.backend.standardize_dtype(batch["frames"].dtype)
    if dtype != "uint8":
        raise OatError(f"frames must be uint8 with values 0..255, not {dtype}")
    if len(frames) != 5 or frames[2:] != (*spec.size, 3):
        raise OatError(f"frames must be [batch, time, {spec.size[0]}, {spec.size[1]}, 3] for this model, not {frames}")
    if frames[1] is None or frames[1] < 2:
        raise OatError(f"windows must all have one known length of 2 frames or more, but frames are {frames}")
    if len(actions) != 3 or actions[2] != spec.action_width:
        raise OatError(f"this model's actions have width {spec.action_width}, but the batch's actions are {actions}")
    if actions[1] != frames[1] - 1:
        raise OatError(f"{frames[1]} frames need {frames[1] - 1} actions between them, not {actions[1]}")


def check_batch(batch: Any, spec: Spec) -> tuple[Tensor, Tensor]:
    """The frames [B,T,H,W,3] and the actions [B,T-1,A]."""
    check_shapes(batch, spec)
    return batch["frames"], keras.ops.cast(batch["actions"], "float32")
