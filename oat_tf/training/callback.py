"""Callbacks for `fit`."""

import os
from pathlib import Path
from typing import Any

import keras

from oat_tf.training.checkpoints import Checkpoints
from oat_tf.training.journal import Journal

STAGE = "fit"


class Checkpoint(keras.callbacks.Callback):
    """Makes `OAT.fit` kill-safe: run the same program again, and it resumes at the step where it was last saved.

    It saves to `folder` every `seconds`, after each warm-up stage and each epoch, and on SIGTERM and Ctrl-C. Other
    callbacks' state, and the History of the epochs before, are not kept. `fit` gives it its `journal`.
    """

    journal: Journal

    def __init__(self, folder: str | os.PathLike[str], seconds: float = 60) -> None:
        super().__init__()
        self.checkpoints = Checkpoints(Path(folder), seconds)
        self.steps_per_epoch = 1

    def on_train_begin(self, logs: Any = None) -> None:
        self.journal.begin(STAGE, self.model)
        self._done = self.journal.progress.step % self.steps_per_epoch
        self._take_step = self.model.train_function
        self.model.train_function = self._step_unless_done

    def _step_unless_done(self, iterator: Any) -> Any:
        """Keras starts every epoch at its first batch. The data has skipped those that are done, and so must this."""
        if self._done:
            self._done -= 1
            return self.model.get_metrics_result()
        logs = self._take_step(iterator)
        self.journal.count_step()
        return logs

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        # The last batch waits for its epoch's end, because validation also draws random numbers.
        if self.journal.progress.step % self.steps_per_epoch:
            self.journal.save(self.model, bool(self.journal.signalled), only_if_due=True)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.journal.save(self.model, stop=False)
        if self.journal.signalled:
            self.journal.obey()


class StopOnFailures(keras.callbacks.Callback):
    """`OAT.fit` always adds this."""

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.model.check_failures()
