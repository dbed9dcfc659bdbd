"""Runs stages one after another within a budget.

This is a loop of our own because Keras's `fit` fails on several workers, and cannot resume inside an epoch.
"""

import contextlib
import sys
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from oat_runtime.errors import OatError
from oat_tf.training.budget import Progress, Warmup, rate_factor
from oat_tf.training.checkpoints import Checkpoints, Interruption
from oat_tf.training.pools import Pool
from oat_tf.training.sources import Source
from oat_tf.training.stages import Stage

if TYPE_CHECKING:
    from oat_tf.model import OAT

_SAMPLE_FRAMES = 20
_VISITS = 8  # how often each frame of a partial pool is drawn, on average, before the pool is read again


class Observer:
    """Is told how training goes. This one does nothing."""

    def stage_begins(self, stage: Stage) -> None: ...

    def stepped(self, stage: Stage, progress: Progress, fraction: float) -> None: ...

    def stage_ends(self, stage: Stage, progress: Progress) -> None: ...


class Trainer:
    """Each stage gets a clone of `optimizer`, whose learning rate follows `rate_factor`."""

    def __init__(
        self,
        model: "OAT",
        source: Source,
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
        self.progress, self.observer = progress or Progress(), observer or Observer()
        self.batch_size, self.verbose = batch_size, verbose
        self.strategy = model.distribute_strategy
        self._interruption = Interruption()
        self._origin = time.monotonic() - self.progress.seconds

    def run(self, stages: Sequence[type[Stage]]) -> None:
        """Runs those that the model has not finished."""
        shares = np.array([stage.time_share if self.budget.minutes else stage.steps_share for stage in stages])
        ends = np.cumsum(shares / shares.sum())
        self.source.seek(self.progress.readings)
        with self._interruption if self.checkpoints else contextlib.nullcontext():
            for kind, start, end in zip(stages, [0, *ends], ends, strict=False):
                if kind.title not in self.model.finished:
                    self._run(self._prepare(kind), start, end)

    def _prepare(self, kind: type[Stage]) -> Stage:
        config = self.optimizer.get_config() | {"learning_rate": float(self.optimizer.learning_rate)}
        with self.strategy.scope():
            stage = kind(self.model)  # type: ignore[call-arg]
            stage.compile(optimizer=type(self.optimizer).from_config(config), auto_scale_loss=False)
            if keras.config.dtype_policy().name == "mixed_float16":
                stage.optimizer = keras.optimizers.LossScaleOptimizer(stage.optimizer)
            stage.optimizer.build(stage.trainable_weights)
        return stage

    def _run(self, stage: Stage, start: float, end: float) -> None:
        progress, peak = self.progress, stage.pace * float(self.optimizer.learning_rate)
        replicas = self.strategy.num_replicas_in_sync
        count = -(-(self.batch_size or stage.batch_size) // replicas) * replicas
        pool = self._begin(stage)
        take_step, fraction = self._step_function(stage), self._fraction(start, end)
        layout = "{desc:11}{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        with tqdm(desc=stage.title, total=1, bar_format=layout, disable=not self.verbose, **_bar_pace()) as bar:
            while fraction < 1:
                if not pool.whole and (progress.step - progress.pool_step) * count > _VISITS * len(pool.items):
                    del pool
                    progress.readings, progress.pool_step = self.source.readings, progress.step
                    pool = stage.read(self.source)
                random = np.random.default_rng([self.model.seed, progress.total_steps])
                take_step(stage.draw(pool, count, random, fraction), peak * rate_factor(progress.step, fraction))
                progress.step, progress.total_steps = progress.step + 1, progress.total_steps + 1
                progress.seconds, interrupted = self._agree(
                    time.monotonic() - self._origin, self._interruption.received
                )
                if progress.step == 1:
                    progress.began = progress.seconds
                fraction = self._fraction(start, end)
                stage.check_failures()
                self.observer.stepped(stage, progress, fraction)
                bar.update(fraction - bar.n)
                if self.checkpoints and (interrupted or self.checkpoints.due()):
                    self.checkpoints.save(self.model, progress, stage)
                if interrupted:
                    self._interruption.obey()
        self.observer.stage_ends(stage, progress)
        self.model.finished += (stage.title,)
        progress.stage, progress.step, progress.readings = "", 0, self.source.readings
        if self.checkpoints:
            self.checkpoints.save(self.model, progress)

    def _begin(self, stage: Stage) -> Pool:
        """Reads the stage's pool, and starts the stage or takes it up where it stopped."""
        progress, pool = self.progress, stage.read(self.source)
        if pool.window(2) < 2:
            raise OatError("most of the training episodes have a single frame, but dynamics need two or more")
        if self.model.sample is None and pool.items.dtype == np.uint8:
            frames, actions = pool.draw(1, pool.window(_SAMPLE_FRAMES), np.random.default_rng(self.model.seed))
            self.model.sample = (frames[0], actions[0])
        if self.checkpoints and progress.stage == stage.title:
            self.checkpoints.restore_learner(stage)
        else:
            progress.stage, progress.step, progress.pool_step = stage.title, 0, 0
            stage.begin(pool)
        self.observer.stage_begins(stage)
        return pool

    def _fraction(self, start: float, end: float) -> float:
        """How much of the stage is done. Every stage takes at least one step."""
        progress = self.progress
        if self.budget.steps:
            return progress.step / max(round(end * self.budget.steps) - round(start * self.budget.steps), 1)
        assert self.budget.minutes
        seconds = 60 * self.budget.minutes
        # Start-up must not eat a short stage whole.
        allowed = max(end * seconds - progress.began, (end - start) * seconds / 2)
        return min((progress.seconds - progress.began) / allowed, 1) if progress.step else 0

    def _step_function(self, stage: Stage) -> Callable[[Any, float], None]:
        alone = self.strategy.num_replicas_in_sync == 1 and type(self.strategy) is type(tf.distribute.get_strategy())
        optimizer = getattr(stage.optimizer, "inner_optimizer", stage.optimizer)

        def on_replica(batch: Any) -> None:
            replica = tf.distribute.get_replica_context()
            shape, index = (replica.num_replicas_in_sync, -1), replica.replica_id_in_sync_group
            stage.train_step(tf.nest.map_structure(lambda x: tf.reshape(x, (*shape, *x.shape[1:]))[index], batch))

        @tf.function(jit_compile=alone and (stage.quick_with_xla or stage.jit_compile), autograph=False)
        def step(batch: Any, rate: tf.Tensor) -> None:
            optimizer.learning_rate = rate
            self.strategy.run(on_replica, (batch,))

        return lambda batch, rate: step(batch, np.array(rate, "float32"))

    def _agree(self, seconds: float, interrupted: int) -> tuple[float, bool]:
        """Workers must end a stage at the same step, so they share one clock, and all stop if one is told to."""
        if isinstance(self.strategy, tf.distribute.MultiWorkerMirroredStrategy):
            mine = self.strategy.experimental_distribute_values_from_function(
                lambda _: tf.constant([seconds, interrupted], tf.float64)
            )
            seconds, interrupted = self.strategy.reduce("MEAN", mine, None).numpy().tolist()
        return seconds, interrupted > 0


def _bar_pace() -> dict[str, Any]:
    """A log file gets a line now and then, not ten a second."""
    return {"mininterval": 0.3} if sys.stderr.isatty() else {"mininterval": 20, "maxinterval": 60}
