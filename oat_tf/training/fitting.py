"""What `OAT.fit` does before it calls Keras's `fit`."""

import contextlib
import inspect
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import keras
import tensorflow as tf

from oat_runtime.errors import OatError
from oat_tf.batches import check_shapes
from oat_tf.training.budget import Progress, Warmup
from oat_tf.training.callback import Checkpoint, StopOnFailures
from oat_tf.training.loop import Trainer
from oat_tf.training.sources import Windows
from oat_tf.training.stages import warmup_stages

if TYPE_CHECKING:
    from oat_tf.model import OAT


@contextlib.contextmanager
def prepare_fit(model: "OAT", warmup: Warmup | None, x: Any, args: tuple, kwargs: dict) -> Iterator[dict[str, Any]]:
    """Checks the data, resumes, runs the warm-up, and gives the arguments for the joint stage."""
    arguments = inspect.signature(keras.Model.fit).bind(model, x, *args, **kwargs).arguments
    del arguments["self"]
    _check(model, x, arguments.get("validation_data"))
    callbacks = list(arguments.get("callbacks") or ())
    saver = next((callback for callback in callbacks if isinstance(callback, Checkpoint)), None)
    arguments["callbacks"] = [StopOnFailures(), *callbacks]
    checkpoints = saver.checkpoints if saver else None
    progress = checkpoints.restore(model) if checkpoints else Progress()

    source = Windows(x, model.seed)
    source.seek(progress.readings)
    if model.sample is None:
        model.sample = next(source.read(1), None)
        progress.readings = source.readings
    if warmup:
        verbose = arguments.get("verbose") != 0
        trainer = Trainer(
            model, source, warmup, model.optimizer, progress=progress, checkpoints=checkpoints, verbose=verbose
        )
        trainer.run(warmup_stages(model))
    if saver is None:
        yield arguments
        return

    if model.steps_per_execution != 1:
        raise OatError("Checkpoint counts single steps; compile without steps_per_execution")
    steps = arguments.get("steps_per_epoch") or int(x.cardinality())
    if steps < 1:
        raise OatError("Checkpoint needs to know how long an epoch is; pass steps_per_epoch to fit")
    saver.progress, saver.steps_per_epoch = progress, steps
    if not model.optimizer.built:
        with model.distribute_strategy.scope():
            model.optimizer.build(model.trainable_weights)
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


def _check(model: "OAT", x: Any, validation: Any) -> None:
    if not model.compiled:
        raise OatError('call model.compile(optimizer="adam") before fit')
    if isinstance(model.distribute_strategy, tf.distribute.MultiWorkerMirroredStrategy):
        raise OatError("Keras's fit does not run on several workers; use `oat train` or oat_tf.train, which do")
    if not isinstance(x, tf.data.Dataset):
        raise OatError(
            f'fit takes a tf.data.Dataset of batches, such as dataset.windows("train"), not a {type(x).__name__}'
        )
    for data in (x, validation):
        if isinstance(data, tf.data.Dataset):
            check_shapes(data.element_spec, model.spec)
