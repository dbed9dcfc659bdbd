"""What `OAT.fit` does before it calls Keras's `fit`."""

import contextlib
import dataclasses
import inspect
import sys
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from oat_data import Episode
from oat_runtime.errors import OatError
from oat_tf.training.budget import Warmup
from oat_tf.training.callback import Checkpoint, StopOnFailures
from oat_tf.training.display import is_watched
from oat_tf.training.journal import Journal
from oat_tf.training.lock import claimed
from oat_tf.training.loop import Trainer
from oat_tf.training.monitor import Monitor
from oat_tf.training.protocol import Trainable
from oat_tf.training.sources import BatchClips
from oat_tf.training.stitching import StitchedClips

_A_LINE_AN_EPOCH = 2  # Keras's `verbose`


@contextlib.contextmanager
def prepare_fit(model: Trainable, warmup: Warmup | None, x: Any, args: tuple, kwargs: dict) -> Iterator[dict[str, Any]]:
    """Checks the data, resumes, runs the warm-up, and gives the arguments for the joint stage."""
    arguments = inspect.signature(keras.Model.fit).bind(model, x, *args, **kwargs).arguments
    del arguments["self"]
    arguments.setdefault("shuffle", False)  # the data set shuffles itself, and Keras would warn of its own default
    if arguments.setdefault("verbose", "auto") == "auto" and not is_watched(sys.stdout):
        arguments["verbose"] = _A_LINE_AN_EPOCH
    _check(model, x, arguments.get("validation_data"), warmup)
    model.calibration = {}  # it was of other weights
    callbacks = arguments.get("callbacks") or ()
    callbacks = list(getattr(callbacks, "callbacks", callbacks))
    arguments["callbacks"] = [StopOnFailures(), *callbacks]
    saver = next((callback for callback in callbacks if isinstance(callback, Checkpoint)), None)
    if saver is None:
        _warm_up(Journal(model), warmup, arguments)
        yield arguments
        return

    steps = saver.steps_per_epoch = arguments.get("steps_per_epoch") or int(x.cardinality())
    saver.checkpoints.identity = _identity(model, warmup, steps)
    with claimed(saver.checkpoints.folder):
        journal = saver.journal = Journal(model, saver.checkpoints)
        _warm_up(journal, warmup, arguments)
        done = journal.progress.step
        first_epoch = arguments.get("initial_epoch", 0) + done // steps
        try:
            with journal.deferring_signals():
                yield arguments | {"x": x.repeat().skip(done), "steps_per_epoch": steps, "initial_epoch": first_epoch}
        finally:
            model.make_train_function(force=True)  # without the callback's wrapper


def _warm_up(journal: Journal, warmup: Warmup | None, arguments: dict[str, Any]) -> None:
    model, stages, validation = journal.model, journal.model.warmup_stages(), arguments.get("validation_data")
    # Which pixels follow the joints and which are objects shows only over a whole episode.
    stitches = "joints" in model.feed.streams and "origin" in arguments["x"].element_spec
    source = (StitchedClips if stitches else BatchClips)(arguments["x"], model.spec, model.seed)
    source.seek(journal.progress.readings)
    if model.sample_episode is None:
        first = next(BatchClips.read(source, 1), None)
        model.sample_episode = first and Episode.of(*first)
        journal.progress.readings = source.readings
    due = warmup and any(stage.title not in model.finished for stage in stages)
    if warmup and due:
        verbose = arguments["verbose"] != 0
        watched = verbose and validation is not None
        monitor = Monitor(model, BatchClips(validation, model.spec, 0), None, True) if watched else None
        Trainer(journal, source, warmup, model.optimizer, observer=monitor, verbose=verbose).run(stages)
    if due or journal.checkpoints:
        model.make_train_function(force=True)  # one that was traced before the warm-up has no damping
    if not model.optimizer.built:  # or the step would be traced twice
        with model.distribute_strategy.scope():
            model.optimizer.build(model.trainable_weights)


def _identity(model: Trainable, warmup: Warmup | None, steps: int) -> dict[str, Any]:
    if model.steps_per_execution != 1:
        raise OatError("Checkpoint counts single steps; compile without steps_per_execution")
    if steps < 1:
        raise OatError("Checkpoint needs to know how long an epoch is; pass steps_per_epoch to fit")
    return {
        "data": model.spec.to_dict(),
        **dataclasses.asdict(model.settings),
        "seed": model.seed,
        "warmup": warmup and dataclasses.asdict(warmup),
        "steps_per_epoch": steps,
        "optimizer": type(model.optimizer).__name__,
    }


def _check(model: Trainable, x: Any, validation: Any, warmup: Any) -> None:
    if not model.compiled:
        raise OatError('call model.compile(optimizer="adam") before fit')
    if isinstance(model.distribute_strategy, tf.distribute.MultiWorkerMirroredStrategy):
        raise OatError("Keras's fit does not run on several workers; use `oat train` or oat_tf.train, which do")
    for data in (x,) if validation is None else (x, validation):
        if not isinstance(data, tf.data.Dataset):
            raise OatError(
                f'fit takes a tf.data.Dataset of batches, such as dataset.windows("train"), not a {type(data).__name__}'
            )
        model.feed.check(data.element_spec)
        if data.cardinality() == 0:
            raise OatError(f"the {'training' if data is x else 'validation'} data holds no windows")
    if not isinstance(warmup, Warmup | None):
        raise OatError(f"warmup must be Warmup(steps=...), Warmup(minutes=...) or None, not {warmup!r}")
