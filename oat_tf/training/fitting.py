"""What `OAT.fit` does before it calls Keras's `fit`."""

import contextlib
import dataclasses
import inspect
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import keras
import tensorflow as tf

from oat_runtime.errors import OatError
from oat_tf.batches import check_shapes
from oat_tf.training.budget import Progress, Warmup
from oat_tf.training.callback import Checkpoint, StopOnFailures
from oat_tf.training.checkpoints import Checkpoints
from oat_tf.training.loop import Trainer
from oat_tf.training.monitor import Monitor
from oat_tf.training.sources import Windows
from oat_tf.training.stages import warmup_stages

if TYPE_CHECKING:
    from oat_tf.model import OAT


@contextlib.contextmanager
def prepare_fit(model: "OAT", warmup: Warmup | None, x: Any, args: tuple, kwargs: dict) -> Iterator[dict[str, Any]]:
    """Checks the data, resumes, runs the warm-up, and gives the arguments for the joint stage."""
    arguments = inspect.signature(keras.Model.fit).bind(model, x, *args, **kwargs).arguments
    del arguments["self"]
    arguments.setdefault("shuffle", False)  # the data set shuffles itself, and Keras would warn of its own default
    validation = arguments.get("validation_data")
    _check(model, x, validation)
    if not isinstance(warmup, Warmup | None):
        raise OatError(f"warmup must be Warmup(steps=...), Warmup(minutes=...) or None, not {warmup!r}")
    callbacks = arguments.get("callbacks") or ()
    callbacks = list(getattr(callbacks, "callbacks", callbacks))
    saver = next((callback for callback in callbacks if isinstance(callback, Checkpoint)), None)
    arguments["callbacks"] = [StopOnFailures(), *callbacks]
    steps = arguments.get("steps_per_epoch") or int(x.cardinality())
    checkpoints = saver.checkpoints if saver else None
    progress = _resume(model, checkpoints, warmup, steps) if checkpoints else Progress()

    source = Windows(x, model.seed, model.settings)
    source.seek(progress.readings)
    if model.sample is None:
        first = next(source.read(1), None)
        model.sample = first and (first.items[..., :3], first.actions)
        progress.readings = source.readings
    stages = warmup_stages(model)
    if warmup and any(stage.title not in model.finished for stage in stages):
        verbose = arguments.get("verbose") != 0
        watched = verbose and validation is not None
        monitor = Monitor(model, Windows(validation, 0, model.settings), None, True) if watched else None
        Trainer(
            model,
            source,
            warmup,
            model.optimizer,
            progress=progress,
            checkpoints=checkpoints,
            observer=monitor,
            verbose=verbose,
        ).run(stages)
        model.train_function = None  # one that was traced before the warm-up has no damping
    if not model.optimizer.built:  # or the step would be traced twice
        with model.distribute_strategy.scope():
            model.optimizer.build(model.trainable_weights)
    if saver is None:
        yield arguments
        return

    saver.progress, saver.steps_per_epoch = progress, steps
    first_epoch = arguments.get("initial_epoch", 0) + progress.step // steps
    try:
        with saver.interruption:
            yield arguments | {
                "x": x.repeat().skip(progress.step),
                "steps_per_epoch": steps,
                "initial_epoch": first_epoch,
            }
    finally:
        model.train_function = None


def _resume(model: "OAT", checkpoints: Checkpoints, warmup: Warmup | None, steps: int) -> Progress:
    if model.steps_per_execution != 1:
        raise OatError("Checkpoint counts single steps; compile without steps_per_execution")
    if steps < 1:
        raise OatError("Checkpoint needs to know how long an epoch is; pass steps_per_epoch to fit")
    checkpoints.identity = {
        "data": model.spec.to_dict(),
        **dataclasses.asdict(model.settings),
        "seed": model.seed,
        "warmup": warmup and dataclasses.asdict(warmup),
        "steps_per_epoch": steps,
        "optimizer": type(model.optimizer).__name__,
    }
    model.train_function = None
    return checkpoints.restore(model)


def _check(model: "OAT", x: Any, validation: Any) -> None:
    if not model.compiled:
        raise OatError('call model.compile(optimizer="adam") before fit')
    if isinstance(model.distribute_strategy, tf.distribute.MultiWorkerMirroredStrategy):
        raise OatError("Keras's fit does not run on several workers; use `oat train` or oat_tf.train, which do")
    for data in (x,) if validation is None else (x, validation):
        if not isinstance(data, tf.data.Dataset):
            raise OatError(
                f'fit takes a tf.data.Dataset of batches, such as dataset.windows("train"), not a {type(data).__name__}'
            )
        check_shapes(data.element_spec, model.spec, model.settings)
        if data.cardinality() == 0:
            raise OatError(f"the {'training' if data is x else 'validation'} data holds no windows")
