"""Runs stages one after another within a budget.

This is a loop of our own because Keras's `fit` fails on several workers, and knows no budget in minutes.
"""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from oat_runtime.errors import OatError
from oat_tf.rates import peak_rate, unwrapped
from oat_tf.training.budget import Progress, Share, Warmup, rate_factor
from oat_tf.training.display import StageBar
from oat_tf.training.journal import Journal
from oat_tf.training.sources import Limited, Resumable
from oat_tf.training.stage import TrainingStage
from oat_tf.training.workers import agree, own_part

_VISITS = 8  # how often each frame of a partial pool is drawn, on average, before the pool is read again
_LAST_READING = 0.85  # the share of a stage after which a new pool would not repay its reading


class Observer:
    """Is told how training goes. This one does nothing."""

    def stepped(self, stage: TrainingStage, progress: Progress, fraction: float) -> None: ...

    def stage_ends(self, stage: TrainingStage, progress: Progress) -> None: ...


class Trainer:
    """Trains the journal's model. Each stage gets a clone of `optimizer`, whose learning rate follows `rate_factor`."""

    def __init__(
        self,
        journal: Journal,
        source: Resumable,
        budget: Warmup,
        optimizer: keras.optimizers.Optimizer,
        *,
        observer: Observer | None = None,
        batch_size: int | None = None,
        verbose: bool = True,
    ) -> None:
        self.journal, self.model, self.progress = journal, journal.model, journal.progress
        self.source, self.budget, self.optimizer = source, budget, unwrapped(optimizer)
        self.rate = peak_rate(self.optimizer)
        self.observer, self.batch_size, self.verbose = observer or Observer(), batch_size, verbose
        self.strategy = self.model.distribute_strategy
        self._origin = time.monotonic() - self.progress.seconds

    def run(self, stages: Sequence[type[TrainingStage]]) -> None:
        """Runs those that the model has not finished."""
        if agree(self.strategy, self.progress.total_steps)[0] != self.progress.total_steps:
            raise OatError("the workers found different checkpoints; put the run's folder on a disk that they share")
        shares = np.array([stage.time_share if self.budget.minutes else stage.steps_share for stage in stages])
        ends = np.cumsum(shares / shares.sum()).tolist()
        self.source.seek(self.progress.readings)
        for kind, start, end in zip(stages, [0, *ends], ends, strict=False):
            if kind.title not in self.model.finished:
                self._run(self._prepare(kind), Share(self.budget, start, end, least_steps=kind.least_steps))

    def _prepare(self, kind: type[TrainingStage]) -> TrainingStage:
        config = self.optimizer.get_config() | {"learning_rate": self.rate}
        with self.strategy.scope():
            stage = kind(self.model)  # type: ignore[call-arg]
            stage.compile(optimizer=type(self.optimizer).from_config(config))
            stage.optimizer.build(stage.trainable_weights)
        return stage

    def _run(self, stage: TrainingStage, share: Share) -> None:
        journal, progress = self.journal, self.progress
        with contextlib.closing(StageBar(stage.title, self.verbose)) as bar, contextlib.ExitStack() as stack:
            for taken, _ in enumerate(self._steps(stage, share)):
                if not taken:  # until now nothing was unsaved, so a signal did not have to wait
                    stack.enter_context(journal.deferring_signals())
                    if progress.step > 1:  # starting up again is not charged, or frequent kills would use up the budget
                        self._origin = time.monotonic() - progress.seconds
                progress.seconds, stop = self._clock()
                if progress.step == 1:
                    progress.began = progress.seconds
                stage.check_failures()
                bar.show(share.fraction(progress), first=not taken)
                self.observer.stepped(stage, progress, share.fraction(progress))
                journal.save(stage, stop, only_if_due=True)
            bar.close()
            self.observer.stage_ends(stage, progress)
            journal.finish(self.source.readings)
            journal.save(None, stop=False)
            if self._clock()[1]:
                journal.obey()

    def _steps(self, stage: TrainingStage, share: Share) -> Iterator[None]:
        """Takes the stage's steps, and pauses after each."""
        progress, count = self.progress, self.batch_size or stage.batch_size
        source = Limited(self.source, share.frames(self.model.feed.pixels))
        pool = stage.read(source)
        if pool.window(2) < 2:
            raise OatError("most of the training episodes have a single frame, but dynamics need two or more")
        if self.journal.begin(stage.title, stage):
            stage.begin(pool)
        if self.budget.minutes and pool.whole:
            share.most_steps = max(stage.most_visits * len(pool) / count, 100)
        take_step = self._step_function(stage, share.repays_compiling)
        while (fraction := share.fraction(progress)) < 1:
            worn = (progress.step - progress.pool_step) * count > _VISITS * len(pool)
            if worn and not pool.whole and fraction < _LAST_READING:
                del pool
                progress.readings, progress.pool_step = self.source.readings, progress.step
                pool = stage.read(source)
            random = np.random.default_rng([self.model.seed, progress.total_steps])
            rate = stage.pace * self.rate * rate_factor(progress.step, fraction, self.model.settings.training)
            take_step(stage.draw(pool, count, random, fraction), np.array(rate, "float32"))
            self.journal.count_step()
            yield
        stage.end(pool)

    def _step_function(self, stage: TrainingStage, long: bool) -> Callable[[Any, np.ndarray], None]:
        alone = self.strategy.num_replicas_in_sync == 1 and type(self.strategy) is type(tf.distribute.get_strategy())

        def on_replica(batch: Any) -> None:
            stage.train_step(own_part(batch))

        @tf.function(jit_compile=alone and long and (stage.quick_with_xla or stage.jit_compile), autograph=False)
        def step(batch: Any, rate: tf.Tensor) -> None:
            unwrapped(stage.optimizer).learning_rate = rate
            self.strategy.run(on_replica, (batch,))

        return step

    def _clock(self) -> tuple[float, bool]:
        """Workers must end a stage at the same step, so they share one clock, and all stop if one is told to."""
        seconds, signalled = agree(self.strategy, time.monotonic() - self._origin, self.journal.signalled)
        return seconds, signalled > 0
