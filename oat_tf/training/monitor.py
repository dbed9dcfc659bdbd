"""Watches a run: metrics to a file and to TensorBoard, pictures, and early warnings."""

import contextlib
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from oat_tf.batches import as_batch
from oat_tf.evaluation import diagnose, filmstrip
from oat_tf.training.budget import Progress
from oat_tf.training.checkpoints import replacing
from oat_tf.training.loop import Observer
from oat_tf.training.pools import frame_pool
from oat_tf.training.sources import Source
from oat_tf.training.stages import Stage

if TYPE_CHECKING:
    from oat_tf.model import OAT

METRICS = "metrics.jsonl"
_LOG_STEPS = 100
_WINDOWS = {"fast": 32, "paper": 4}  # by MONet
_TOGETHER, _HORIZON = 4, 10
_CHECK_SECONDS = 120
_JUDGED_FROM = 0.3  # the share of a stage before which a poor figure is no cause for a warning


class Monitor(Observer):
    """Scores the same validation windows now and then, and undoes a joint stage that made them worse.

    Every worker scores, so that all take the same decision. Only one that has a `folder` writes.
    """

    def __init__(self, model: "OAT", validation: Source, folder: Path | None, verbose: bool) -> None:
        self.model, self.folder, self.verbose = model, folder, verbose
        pool = frame_pool(validation, model.spec.size, 32 << 20)
        length = pool.window(model.settings.encode_steps + _HORIZON)
        self.frames, self.actions = pool.draw(_WINDOWS[model.settings.monet], length, np.random.default_rng(0))
        self.seen = min(model.settings.encode_steps, length - 1)
        self.figures: dict[str, float] = {}
        self._predict = tf.function(model.call, autograph=False)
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
        with contextlib.suppress(OSError), replacing(self.folder / METRICS) as partial:
            partial.write_bytes(b"".join(kept))

    def result(self) -> dict[str, Any]:
        """The figures and the warnings of the finished model."""
        if "error" not in self.figures:  # an earlier process ran the last stage
            self.figures = self._score(dynamics=True)[0]
        return {"validation": self.figures, "warnings": self._warnings()}

    def _warnings(self) -> list[str]:
        return diagnose(**{name: value for name, value in self.figures.items() if name != "reconstruction_error"})

    def stepped(self, stage: Stage, progress: Progress, fraction: float) -> None:
        if progress.step % _LOG_STEPS == 0 or fraction >= 1:
            # Reading a metric is a collective operation on several workers, so each of them does it.
            self._record(progress, {mean.name: float(mean.result()) for mean in stage.means})
            stage.reset_metrics()
        if progress.seconds - max(self._checked, progress.began) > _CHECK_SECONDS and fraction < 0.9:
            self._check(stage, progress, judged=fraction > _JUDGED_FROM)

    def stage_ends(self, stage: Stage, progress: Progress) -> None:
        if stage.title == "background":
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
        pixels, labels = self._unroll(self.actions)
        truth, seen = self.frames[..., :3] / np.float32(255), self.seen
        figures = {
            "slots_in_use": float(np.mean([np.count_nonzero(np.unique(frame)) for frame in labels[:, seen - 1]])),
            "reconstruction_error": float(np.mean((pixels - truth)[:, :seen] ** 2)),
        }
        if dynamics:
            swapped = np.concatenate([self.actions[:, : seen - 1], np.roll(self.actions[:, seen - 1 :], 1, 0)], 1)
            guesses = {
                "error": pixels,
                "repeat_error": truth[:, seen - 1, None],
                "shuffled_error": self._unroll(swapped)[0],
            }
            figures |= {name: float(np.mean((guess - truth)[:, seen:] ** 2)) for name, guess in guesses.items()}
        drawn = np.round(255 * pixels[:3]).astype("uint8")
        return figures, np.concatenate([filmstrip(*strip) for strip in zip(truth, drawn, labels, strict=False)])

    def _unroll(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = [slice(start, start + _TOGETHER) for start in range(0, len(actions), _TOGETHER)]
        outputs = [self._predict(as_batch(self.frames[part], actions[part])) for part in parts]
        pixels, labels = (np.concatenate([output[key] for output in outputs]) for key in ("pixels", "labels"))
        return pixels, labels

    def _check(self, stage: Stage, progress: Progress, judged: bool) -> None:
        self._checked = progress.seconds
        self.figures, picture = self._score(dynamics=stage.title in ("dynamics", "joint"))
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
