"""Reads and scales an optimizer's learning rate, whether that is a number or a schedule."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf


def unwrapped(optimizer: Any) -> keras.optimizers.Optimizer:
    """The optimizer itself, without the loss scaling that float16 puts round it."""
    return getattr(optimizer, "inner_optimizer", optimizer)


def peak_rate(optimizer: keras.optimizers.Optimizer) -> float:
    """A schedule may start from zero, so its first value will not do."""
    schedule = _schedule(optimizer)
    if not isinstance(schedule, keras.optimizers.schedules.LearningRateSchedule):
        return float(keras.ops.convert_to_numpy(optimizer.learning_rate))
    return max(float(schedule(step)) for step in [0, *(2**power for power in range(20))])


@contextlib.contextmanager
def scaled_rate(optimizer: keras.optimizers.Optimizer, factor: float) -> Iterator[None]:
    """Multiplies the learning rate inside a training step, so callbacks and saved files see only the user's own."""
    optimizer, replica, undo = unwrapped(optimizer), tf.distribute.get_replica_context(), contextlib.ExitStack()

    def scale(_: Any) -> None:
        schedule, rate = _schedule(optimizer), tf.identity(optimizer.learning_rate)
        optimizer.learning_rate = factor * rate if schedule is None else lambda: factor * rate
        undo.callback(setattr, optimizer, "learning_rate", rate if schedule is None else schedule)

    if factor == 1:
        yield
        return
    with undo:
        replica.merge_call(scale)  # once for all the replicas, which share the optimizer
        yield
        replica.merge_call(lambda _: undo.close())


def _schedule(optimizer: keras.optimizers.Optimizer) -> Any:
    """None if the rate is a number. `learning_rate` gives only a schedule's present value."""
    return next(filter(callable, vars(optimizer).values()), None)
