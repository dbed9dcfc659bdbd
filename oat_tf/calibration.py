"""Calibrates a model or a bundle: `oat_runtime.calibration` measures, and `imitation` learns proposals."""

import contextlib
import functools
import math
import time
import warnings
from typing import Any

from oat_runtime import calibration
from oat_runtime.compatibility import check_fit
from oat_runtime.errors import OatError
from oat_runtime.planning import policy
from oat_runtime.world import WorldModel
from oat_tf.imitation.fit import learn
from oat_tf.setting_groups import TrainingSettings
from oat_tf.training.sources import SplitClips

_TRAINING_FRAMES, _VALIDATION_FRAMES, _IMITATED_FRAMES = 10_000, 40_000, 50_000
_MEASURING_SHARE = 0.45  # of the time, at most; learning the proposals has what is left
_ONNX_SECONDS, _ONNX_FRAMES = 100, 2000  # converting takes some 20 s, and a frame then a quarter of the time


def calibration_of(
    world: WorldModel, dataset: Any, split: str = "validation", seconds: float = TrainingSettings.calibration_seconds
) -> dict[str, Any]:
    """From the training episodes of `dataset`, and those of `split`, which the model must not have trained on."""
    if not 0 < seconds < math.inf:
        raise OatError(f"calibration needs more than zero seconds, not {seconds}")
    check_fit(world, dataset.spec)
    for name in ("train", split):
        if not len(dataset.lengths(name)):
            raise OatError(f"the data set has no {name} episodes; convert three or more, with a share for each split")
    training = functools.partial(SplitClips(dataset, "train", 0).read, _TRAINING_FRAMES)
    validation = functools.partial(SplitClips(dataset, split, 0).read, _VALIDATION_FRAMES)
    end = time.monotonic() + seconds
    parts = calibration.calibrate(world, training, validation, _MEASURING_SHARE * seconds)
    proposals = learn(world, SplitClips(dataset, "train", 0).read(_IMITATED_FRAMES), end - time.monotonic())
    return parts if proposals is None else parts | {policy.PART: proposals}


def calibrate(model: Any, dataset: Any, split: str, seconds: float) -> None:
    began = time.monotonic()
    is_long = seconds >= _ONNX_SECONDS and sum(dataset.lengths("train")) >= _ONNX_FRAMES
    world = _world(model, is_long)
    model.calibration = calibration_of(world, dataset, split, max(began + seconds - time.monotonic(), seconds / 2))


def _world(model: Any, is_long: bool) -> WorldModel:
    import oat_export  # here, because it brings in the ONNX converter

    if is_long:
        # A part of the user's own may not convert. That is for `export` to report, and must cost no calibration.
        with contextlib.suppress(Exception):
            return oat_export.snapshot(model)
    return oat_export.live(model)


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
