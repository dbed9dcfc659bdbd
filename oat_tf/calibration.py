"""Calibrates a model or a bundle on a data set. `oat_runtime.calibration` does the measuring."""

import functools
import math
import warnings
from typing import Any

from oat_runtime import calibration
from oat_runtime.compatibility import check_fit
from oat_runtime.errors import OatError
from oat_runtime.world import WorldModel
from oat_tf.setting_groups import TrainingSettings
from oat_tf.training.sources import SplitClips

_TRAINING_FRAMES, _VALIDATION_FRAMES = 10_000, 40_000


def calibration_of(
    world: WorldModel, dataset: Any, split: str = "validation", seconds: float = TrainingSettings.calibration_seconds
) -> dict[str, Any]:
    """From the training episodes of `dataset`, and those of `split`, which the model must not have trained on."""
    if not 0 < seconds < math.inf:
        raise OatError(f"calibration needs more than zero seconds, not {seconds}")
    check_fit(world, dataset.spec)
    for name in ("train", split):
        if not len(dataset.lengths(name)):
            raise OatError(f"the data set has no {name} episodes: three splits need at least three episodes")
    training = functools.partial(SplitClips(dataset, "train", 0).read, _TRAINING_FRAMES)
    validation = functools.partial(SplitClips(dataset, split, 0).read, _VALIDATION_FRAMES)
    return calibration.calibrate(world, training, validation, seconds)


def calibrate(model: Any, dataset: Any, split: str, seconds: float) -> None:
    from oat_export import live  # here, because it brings in the ONNX converter

    model.calibration = calibration_of(live(model), dataset, split, seconds)


def after_training(model: Any, source: tuple[Any, str] | None, most_seconds: float = math.inf) -> None:
    """Calibrates on a data set and its split, where the settings ask for it. A failure costs no trained model."""
    seconds = min(model.settings.training.calibration_seconds, most_seconds)
    if not seconds or model.settings.true_masks:
        return
    try:
        if source is None:
            raise OatError('that takes whole episodes, so pass dataset.windows("validation") as it is')
        calibrate(model, *source, seconds)
    except OatError as error:
        warnings.warn(f"the model is not calibrated: {error}. `model.calibrate(dataset)` does it later", stacklevel=3)
