"""The one way to resume. Our loop and Keras's `fit` both tell a `Journal` of each stage and each step."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

from oat_tf.learner import Learner
from oat_tf.training.budget import Progress
from oat_tf.training.checkpoints import Checkpoints
from oat_tf.training.protocol import Trainable


class Journal:
    """Takes the model to its latest checkpoint, and saves new ones. Without `checkpoints` it only counts.

    Attributes:
        signalled: the SIGTERM or Ctrl-C that waits to be obeyed, or 0.
    """

    def __init__(self, model: Trainable, checkpoints: Checkpoints | None = None) -> None:
        self.model, self.checkpoints, self.signalled = model, checkpoints, 0
        self.progress = checkpoints.restore(model) if checkpoints else Progress()

    def begin(self, title: str, learner: Learner) -> bool:
        """Starts a stage, or takes it up where it stopped. Says whether it is new."""
        progress = self.progress
        if self.checkpoints and progress.stage == title:
            self.checkpoints.restore_learner(self.model, learner)
            return False
        progress.stage, progress.step, progress.pool_step = title, 0, 0
        return True

    def count_step(self) -> None:
        self.progress.step += 1
        self.progress.total_steps += 1

    def finish(self, readings: int) -> None:
        """Ends the stage, after which the data has been read so many times."""
        progress = self.progress
        self.model.finished += (progress.stage,)
        progress.stage, progress.step, progress.readings = "", 0, readings

    def save(self, learner: Learner | None, stop: bool, only_if_due: bool = False) -> None:
        """Writes a checkpoint. With `stop`, it then obeys the signal, which may have reached only another worker."""
        if self.checkpoints and (stop or not only_if_due or self.checkpoints.due()):
            self.checkpoints.save(self.model, self.progress, learner)
        if stop:
            self.obey()

    @contextlib.contextmanager
    def deferring_signals(self) -> Iterator[None]:
        """Inside, SIGTERM and Ctrl-C are only noted, so that training can save before it obeys them."""
        can = self.checkpoints and threading.current_thread() is threading.main_thread()
        before = {number: signal.signal(number, self._note) for number in (signal.SIGINT, signal.SIGTERM) if can}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def obey(self) -> None:
        raise KeyboardInterrupt if self.signalled == signal.SIGINT else SystemExit(128 + signal.SIGTERM)

    def _note(self, number: int, _: Any) -> None:
        if self.signalled:  # a second signal does not wait
            self.obey()
        self.signalled = number
