"""How soon the decoded masks find Push-T's block and pusher."""

import contextlib
import math
import time
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import oat_data
import oat_tf
from benchmarks.quality.pusht import BLOCK, PUSHER, WithColourMasks
from oat_tf.training.budget import Progress
from oat_tf.training.journal import Journal
from oat_tf.training.loop import Observer, Trainer
from oat_tf.training.sources import SplitClips
from oat_tf.training.stage import TrainingStage
from oat_tf.training.stages import PerceptionStage

_TARGET_IOU, _SCORED_FRAMES, _SCORE_EVERY = 0.7, 64, 50


class Stop(Exception):
    pass


class Watcher(Observer):
    """Stops at the target, after `most` seconds, or when perception ends. Its own scoring is not on the clock."""

    def __init__(self, model: oat_tf.OAT, frames: np.ndarray, masks: np.ndarray, started: float, most: float) -> None:
        self.frames, self.masks, self.started, self.most = frames, masks, started, most
        self.result: dict[str, Any] = {}
        self.decode = tf.function(lambda x: model.decode(model.encode(x)["detections"])["masks"], autograph=False)

    def stepped(self, stage: TrainingStage, progress: Progress, fraction: float) -> None:
        now = time.process_time()
        last = now - self.started > self.most or fraction >= 1
        if stage.title != "perception" or (progress.step % _SCORE_EVERY and not last):
            return
        labels = np.concatenate([self.decode(part).numpy().argmax(1) for part in np.split(self.frames, 8)])
        ious = {"block": best_iou(labels, self.masks == BLOCK), "pusher": best_iou(labels, self.masks == PUSHER)}
        reached = min(ious.values()) >= _TARGET_IOU
        self.result = {"reached": reached, "seconds": now - self.started, "steps": progress.step, **ious}
        self.started += time.process_time() - now
        if reached or last:
            raise Stop


def best_iou(labels: np.ndarray, truth: np.ndarray) -> float:
    """The mean over frames [N,H,W] of the IoU of the slot that fits the object best."""
    slots = labels == np.unique(labels)[:, None, None, None]
    return float(((slots & truth).sum((2, 3)) / np.maximum((slots | truth).sum((2, 3)), 1)).max(0).mean())


def learning(dataset: Path, /, seeds: int = 3, longer: float = 30) -> dict[str, Any]:
    """Runs the fast preset's default warm-up, and then the paper's MONet `longer` times as long as its worst seed.

    Each time includes Python's start, the imports, building the model, reading the data and tracing.
    """
    imports, data = time.process_time(), oat_data.load(dataset)
    episodes = list(WithColourMasks(data).episodes("test"))
    frames, masks = (np.concatenate([getattr(episode, name) for episode in episodes]) for name in ("frames", "masks"))
    chosen = np.linspace(0, len(frames) - 1, _SCORED_FRAMES).astype(int)

    def run(preset: str, seed: int, most: float) -> dict[str, Any]:
        started = time.process_time() - imports
        model = oat_tf.OAT.from_preset(preset, data.spec, seed=seed)
        watcher = Watcher(model, frames[chosen], masks[chosen], started, most)
        if preset == "fast":
            stages, steps, optimizer = model.warmup_stages(), model.settings.warmup_steps, keras.optimizers.Adam()
        else:
            stages, steps, optimizer = [PerceptionStage], 10**6, keras.optimizers.RMSprop(1e-4 / PerceptionStage.pace)
        source, budget = SplitClips(data, "train", seed), oat_tf.Warmup(steps=steps)
        with contextlib.suppress(Stop):
            Trainer(Journal(model), source, budget, optimizer, observer=watcher, verbose=False).run(stages)
        return watcher.result

    fast = [run("fast", seed, math.inf) for seed in range(seeds)]
    most = longer * max(result["seconds"] for result in fast)
    return {"import_seconds": imports, "fast": fast, "paper": run("paper", 0, most) if longer else None}
