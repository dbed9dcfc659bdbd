"""Says what is wrong with a batch, before TensorFlow says it less clearly.

Inside a model with `true_masks`, a frame carries its mask as a fourth channel. Batches keep the two apart.
"""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from oat_runtime.errors import OatError
from oat_runtime.spec import Spec
from oat_tf.settings import Settings
from oat_tf.tensors import Tensor

_NO_MASKS = "a model with true_masks needs a mask for every frame"


def check_shapes(batch: Any, spec: Spec, settings: Settings) -> None:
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
    if settings.true_masks and ("masks" not in batch or tuple(batch["masks"].shape)[1:] != frames[1:4]):
        raise OatError(f'{_NO_MASKS}, as "masks" [batch, time, height, width]; use dataset.windows(..., masks=True)')


def check_batch(batch: Any, spec: Spec, settings: Settings) -> tuple[Tensor, Tensor]:
    """The frames [B,T,H,W,3 or 4] and the actions [B,T-1,A]."""
    check_shapes(batch, spec, settings)
    frames, ops = batch["frames"], keras.ops
    if settings.true_masks:
        frames = ops.concatenate([frames, ops.cast(batch["masks"], "uint8")[..., None]], -1)
    return frames, ops.cast(batch["actions"], "float32")


def as_fed(frames: np.ndarray, masks: np.ndarray | None, settings: Settings | None) -> np.ndarray:
    """Frames [...,H,W,3] as a model with these settings takes them."""
    if settings is None or not settings.true_masks:
        return frames
    if masks is None:
        raise OatError(f"{_NO_MASKS}, and this data has none")
    if masks.max() >= settings.slots:
        raise OatError(f"the masks hold the id {masks.max()}, which needs {int(masks.max()) + 1} slots or more")
    return np.concatenate([frames, masks[..., None].astype("uint8")], -1)


def as_batch(frames: np.ndarray, actions: np.ndarray) -> dict[str, np.ndarray]:
    """Takes what `as_fed` gave."""
    masks = {"masks": frames[..., 3]} if frames.shape[-1] == 4 else {}
    return {"frames": frames[..., :3], "actions": actions, **masks}
