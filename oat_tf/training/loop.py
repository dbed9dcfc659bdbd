"""Runs stages one after another within a budget.

This is a loop of our own because Keras's `fit` fails on several workers, and cannot resume inside an epoch.
"""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from oat_runtime.errors import OatError
from oat_tf.training.budget import Progress, Share, Warmup, rate_factor
from oat_tf.training.checkpoints import Checkpoints, Interruption
from oat_tf.training.pools import Pool
from oat_tf.training.sources import Limited, Resumable, Source
from oat_tf.training.stages import Stage

if TYPE_CHECKING:
    from oat_tf.model import OAT

_SAMPLE_FRAMES = 20
_VISITS = 8  # how often each frame of a partial pool is drawn, on average, before the pool is read again
_LAST_READING = 0.85  # the share of a stage after which a new pool would not repay its reading


class Observer:
    """Is told how training goes. This one does nothing."""

    def stepped(self, stage: Stage, progress: Progress, fraction: float) -> None: ...

    def stage_ends(self, stage: Stage, progress: Progress) -> None: ...


class Trainer:
    """Each stage gets a clone of `optimizer`, whose learning rate follows `rate_factor`."""

    def __init__(
        self,
        model: "OAT",
        source: Resumable,
        budget: Warmup,
        optimizer: keras.optimizers.Optimizer,
        *,
        progress: Progress | None = None,
        checkpoints: Checkpoints | None = None,
        observer: Observer | None = None,
        batch_size: int | None = None,
        verbose: bool = True,
    ) -> None:
        self.model, self.source, self.budget, self.checkpoints = model, source, budget, checkpoints
        self.optimizer = getattr(optimizer, "inner_optimizer", optimizer)
        self.rate = _peak_rate(self.optimizer)
        self.progress, self.observer = progress or Progress(), observer or Observer()
        self.batch_size, self.verbose = batch_size, verbose
        self.strategy = model.distribute_strategy
        self._interruption = Interruption()
        self._origin = time.monotonic() - self.progress.seconds

    def run(self, stages: Sequence[type[Stage]]) -> None:
        """Runs those that the model has not finished."""
        if self._agree(self.progress.total_steps)[0] != self.progress.total_steps:
            raise OatError("the workers found different checkpoints; put the run's folder on a disk that they share")
        shares = np.array([stage.time_share if self.budget.minutes else stage.steps_share for stage in stages])
        ends = np.cumsum(shares / shares.sum()).tolist()
        self.source.seek(self.progress.readings)
        for kind, start, end in zip(stages, [0, *ends], ends, strict=False):
            if kind.title not in self.model.finished:
                self._run(self._prepare(kind), Share(self.budget, start, end))

    def _prepare(self, kind: type[Stage]) -> Stage:
        config = self.optimizer.get_config() | {"learning_rate": self.rate}
        with self.strategy.scope():
            stage = kind(self.model)  # type: ignore[call-arg]
            stage.compile(optimizer=type(self.optimizer).from_config(config))
            stage.optimizer.build(stage.trainable_weights)
        return stage

    def _run(self, stage: Stage, share: Share) -> None:
        progress = self.progress
        resumed_at = progress.step if progress.stage == stage.title else 0
        layout = "{desc:11}{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        with contextlib.ExitStack() as stack:
            bar = stack.enter_context(
                tqdm(desc=stage.title, total=1, bar_format=layout, disable=not self.verbose, **_bar_pace())
            )
            for _ in self._steps(stage, share):
                if progress.step == resumed_at + 1:
                    bar.unpause()  # or its estimate would take the start-up for a step
                    if self.checkpoints:  # until now nothing was unsaved, so a signal did not have to wait
                        stack.enter_context(self._interruption)
                    if resumed_at:  # starting up again is not charged, or frequent kills would use up the budget
                        self._origin = time.monotonic() - progress.seconds
                progress.seconds, interrupted = self._clock()
                if progress.step == 1:
                    progress.began = progress.seconds
                stage.check_failures()
                bar.n = share.fraction(progress)
                bar.update(0)
                self.observer.stepped(stage, progress, share.fraction(progress))
                if self.checkpoints and (interrupted or self.checkpoints.due()):
                    self.checkpoints.save(self.model, progress, stage)
                if interrupted:
                    self._interruption.obey()
            bar.close()
            self._end(stage)

    def _steps(self, stage: Stage, share: Share) -> Iterator[None]:
        """Takes the stage's steps, and pauses after each."""
        progress, count = self.progress, self.batch_size or stage.batch_size
        source = Limited(self.source, share.frames(math.prod(self.model.spec.size)))
        pool, take_step = self._begin(stage, source), self._step_function(stage, share.repays_compiling)
        if self.budget.minutes and pool.whole:
            share.most_steps = max(stage.most_visits * len(pool.items) / count, 100)
        while (fraction := share.fraction(progress)) < 1:
            worn = (progress.step - progress.pool_step) * count > _VISITS * len(pool.items)
            if worn and not pool.whole and fraction < _LAST_READING:
                del pool
                progress.readings, progress.pool_step = self.source.readings, progress.step
                pool = stage.read(source)
            random = np.random.default_rng([self.model.seed, progress.total_steps])
            rate = stage.pace * self.rate * rate_factor(progress.step, fraction)
            take_step(stage.draw(pool, count, random, fraction), rate)
            progress.step, progress.total_steps = progress.step + 1, progress.total_steps + 1
            yield

    def _end(self, stage: Stage) -> None:
        progress = self.progress
        self.observer.stage_ends(stage, progress)
        self.model.finished += (stage.title,)
        progress.stage, progress.step, progress.readings = "", 0, self.source.readings
        if self.checkpoints:
            self.checkpoints.save(self.model, progress)
        if self._clock()[1]:
            self._interruption.obey()

    def _begin(self, stage: Stage, source: Source) -> Pool:
        """Reads the stage's pool, and starts the stage or takes it up where it stopped."""
        progress, pool = self.progress, stage.read(source)
        if pool.window(2) < 2:
            raise OatError("most of the training episodes have a single frame, but dynamics need two or more")
        if pool.items.dtype == np.uint8:
            keep_sample(self.model, pool)
        if self.checkpoints and progress.stage == stage.title:
            self.checkpoints.restore_learner(stage)
        else:
            progress.stage, progress.step, progress.pool_step = stage.title, 0, 0
            stage.begin(pool)
        return pool

    def _step_function(self, stage: Stage, long: bool) -> Callable[[Any, float], None]:
        alone = self.strategy.num_replicas_in_sync == 1 and type(self.strategy) is type(tf.distribute.get_strategy())
        optimizer: Any = getattr(stage.optimizer, "inner_optimizer", stage.optimizer)

        def on_replica(batch: Any) -> None:
            replica = tf.distribute.get_replica_context()
            if replica.num_replicas_in_sync > 1:  # a batch that does not divide is filled up from its start
                count = tf.nest.flatten(batch)[0].shape[0]
                each = -(-count // replica.num_replicas_in_sync)
                mine = (replica.replica_id_in_sync_group * each + tf.range(each)) % count
                batch = tf.nest.map_structure(lambda x: tf.gather(x, mine), batch)
            stage.train_step(batch)

        @tf.function(jit_compile=alone and long and (stage.quick_with_xla or stage.jit_compile), autograph=False)
        def step(batch: Any, rate: tf.Tensor) -> None:
            optimizer.learning_rate = rate
            self.strategy.run(on_replica, (batch,))

        return lambda batch, rate: step(batch, np.array(rate, "float32"))

    def _clock(self) -> tuple[float, bool]:
        """Workers must end a stage at the same step, so they share one clock, and all stop if one is told to."""
        seconds, interrupted = self._agree(time.monotonic() - self._origin, self._interruption.received)
        return seconds, interrupted > 0

    def _agree(self, *values: float) -> list[float]:
        """The mean of each value over the workers."""
        if not isinstance(self.strategy, tf.distribute.MultiWorkerMirroredStrategy):
            return list(values)
        mine = self.strategy.experimental_distribute_values_from_function(lambda _: tf.constant(values, tf.float64))
        return (self.strategy.reduce("SUM", mine, None).numpy() / self.strategy.num_replicas_in_sync).tolist()


def keep_sample(model: "OAT", pool: Pool) -> None:
    """Gives a model that has none a few of the pool's frames, for export to check its graphs on."""
    if model.sample is None:
        frames, actions = pool.draw(1, pool.window(_SAMPLE_FRAMES), np.random.default_rng(model.seed))
        model.sample = (frames[0, ..., :3], actions[0])


def _peak_rate(optimizer: keras.optimizers.Optimizer) -> float:
    """A schedule may start from zero, so its first value will not do."""
    rate = optimizer.get_config()["learning_rate"]
    if not isinstance(rate, dict):
        return float(keras.ops.convert_to_numpy(optimizer.learning_rate))
    schedule = optimizer._learning_rate  # Keras has no public name for it, and a user's own class may not deserialize
    return max(float(schedule(step)) for step in [0, *(2**power for power in range(20))])


def _bar_pace() -> dict[str, Any]:
    """A log file gets a line now and then, not ten a second."""
    return {"miniters": 0, "mininterval": 0.3 if sys.stderr.isatty() else 20, "maxinterval": 60}
