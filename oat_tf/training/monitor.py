"""Watches a run: metrics to a file and to TensorBoard, pictures, and early warnings."""

import contextlib
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from oat_runtime.publishing import new_file
from oat_tf.evaluation import diagnose
from oat_tf.training.budget import Progress
from oat_tf.training.loop import Observer
from oat_tf.training.pools import frame_pool
from oat_tf.training.protocol import Trainable
from oat_tf.training.sources import ClipSource
from oat_tf.training.stage import TrainingStage
from oat_tf.training.validation import Scorer, Windows

METRICS = "metrics.jsonl"
_LOG_STEPS = 100
_POOL_BYTES = 32 << 20
_CHECK_SECONDS = 120
_JUDGED_FROM = 0.3  # the share of a stage before which a poor figure is no cause for a warning


class Monitor(Observer):
    """Scores the same validation windows now and then, and undoes a joint stage that made them worse.

    Every worker scores, so that all take the same decision. Only one that has a `folder` writes.
    """

    def __init__(self, model: Trainable, validation: ClipSource, folder: Path | None, verbose: bool) -> None:
        self.model, self.folder, self.verbose = model, folder, verbose
        pool = frame_pool(validation, model.feed, _POOL_BYTES)
        self.windows = Windows(pool, model.monet.validation_windows, model.settings.encode_steps)
        self.scorer = Scorer(model)
        self.figures: dict[str, float] = {}
        self._board = tf.summary.create_file_writer(str(folder / "tensorboard")) if folder else None
        self._checked = 0.0

    def rewind(self, progress: Progress) -> None:
        """Drops the lines that a killed run wrote after its last checkpoint."""
        self._checked = progress.seconds
        if self.folder is None or not (self.folder / METRICS).exists():
            return
        kept = []
        for line in (self.folder / METRICS).read_bytes().splitlines():
            with contextlib.suppress(ValueError):  # a line that the kill cut short
                kept += [line + b"\n"] if json.loads(line)["step"] <= progress.total_steps else []
        with contextlib.suppress(OSError), new_file(self.folder / METRICS) as path:
            path.write_bytes(b"".join(kept))

    def result(self) -> dict[str, Any]:
        """The figures and the warnings of the finished model."""
        if "error" not in self.figures:  # an earlier process ran the last stage
            self.figures = self._score(dynamics=True)[0]
        return {"validation": self.figures, "warnings": self._warnings()}

    def _warnings(self) -> list[str]:
        return diagnose(**{name: value for name, value in self.figures.items() if name != "reconstruction_error"})

    def stepped(self, stage: TrainingStage, progress: Progress, fraction: float) -> None:
        if progress.step % _LOG_STEPS == 0 or fraction >= 1:
            # Reading a metric is a collective operation on several workers, so each of them does it.
            self._record(progress, {mean.name: float(mean.result()) for mean in stage.means})
            stage.reset_metrics()
        due = progress.seconds - max(self._checked, progress.began) > _CHECK_SECONDS
        if due and stage.validated and fraction < 0.9:
            self._check(stage, progress, judged=fraction > _JUDGED_FROM)

    def stage_ends(self, stage: TrainingStage, progress: Progress) -> None:
        if not stage.validated:
            return
        self._check(stage, progress, judged=True)
        if stage.fallback:
            joint, figures = self.model.get_weights(), self.figures
            self.model.set_weights([weight.numpy() for weight in stage.fallback])
            self.figures = self._score(dynamics=True)[0]
            if figures["error"] < self.figures["error"]:
                self.model.set_weights(joint)
                self.figures = figures
            else:
                self._say("The joint stage did not lower the validation error, so the weights from before it are kept.")

    def _score(self, dynamics: bool) -> tuple[dict[str, float], np.ndarray]:
        return self.scorer.score(self.windows, dynamics)

    def _check(self, stage: TrainingStage, progress: Progress, judged: bool) -> None:
        self._checked = progress.seconds
        self.figures, picture = self._score(dynamics=stage.predicts)
        self._record(progress, {f"val_{name}": value for name, value in self.figures.items()}, picture)
        summary = f"{self.figures['slots_in_use']:.1f} slots in use"
        if self.figures.get("repeat_error"):
            summary += (
                f", {self.figures['error'] / self.figures['repeat_error']:.2f} of the error of repeating the last frame"
            )
        self._say(f"validation: {summary}")
        if judged:
            for warning in self._warnings():
                self._say(f"warning: {warning}")

    def _record(self, progress: Progress, values: dict[str, float], picture: np.ndarray | None = None) -> None:
        if self.folder is None or self._board is None:
            return
        line = {"stage": progress.stage, "step": progress.total_steps, "seconds": round(progress.seconds, 1), **values}
        try:
            with (self.folder / METRICS).open("a") as file:
                file.write(json.dumps(line) + "\n")
            with self._board.as_default(progress.total_steps):
                for name, value in values.items():
                    tf.summary.scalar(f"{'validation' if name.startswith('val_') else progress.stage}/{name}", value)
                if picture is not None:
                    tf.summary.image("truth, prediction and slots", picture[None])
                    self._board.flush()
        except (OSError, tf.errors.OpError) as error:
            self._say(f"warning: the metrics could not be written ({error}); training goes on")

    def _say(self, message: str) -> None:
        if self.verbose:
            tqdm.write(message, sys.stderr)
