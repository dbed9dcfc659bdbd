"""`oat train` in Python."""

import dataclasses
import hashlib
import math
import os
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from oat_data import Episode
from oat_runtime.errors import OatError
from oat_runtime.publishing import new_file
from oat_tf import calibration, loading, settings
from oat_tf.model import OAT
from oat_tf.runs import record, regressions
from oat_tf.runs.datasets import Datasets, Named
from oat_tf.training.budget import Warmup
from oat_tf.training.checkpoints import Checkpoints
from oat_tf.training.identity import difference
from oat_tf.training.journal import Journal
from oat_tf.training.lock import claimed
from oat_tf.training.loop import Trainer
from oat_tf.training.monitor import Monitor
from oat_tf.training.sources import SplitClips
from oat_tf.training.stage import TrainingStage
from oat_tf.training.stages import EndToEndStage
from oat_tf.training.workers import is_chief

DEFAULT_MINUTES = 20.0
_SAMPLE_FRAMES = 20
_CALIBRATION_SHARE = 0.2  # of a budget in minutes, at most
_JOINT_MINUTES = 10  # in a shorter run, tracing the joint stage would take all of its share


def train(
    dataset: Named | Sequence[Named],
    out: str | os.PathLike[str],
    *,
    preset: str | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    init: str | os.PathLike[str] | None = None,
    keep_perception: bool = False,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    checkpoint_seconds: float = 60,
    verbose: bool = True,
    **changes: Any,
) -> OAT:
    """What `oat train` does: every stage within one budget, checked on validation, saved as `out`/model.keras.

    Calling it again resumes. It runs under the `tf.distribute` strategy in whose scope it is called. `dataset` may
    be a list of several. `changes` are fields of `Settings`.
    """
    started = time.monotonic()
    data, out, chief = Datasets(dataset), Path(out), is_chief()
    budget = Warmup(steps, DEFAULT_MINUTES if minutes is None and steps is None else minutes)
    _check_numbers(seed, learning_rate=learning_rate, batch_size=batch_size)
    if init is not None and preset is not None:
        raise OatError("a model that starts from another keeps that one's preset; leave out either init or preset")
    given = None if init is None else loading.load(init)
    if given is None:
        chosen = settings.preset(preset or "fast", joints=data.spec.joint_count > 0, **changes)
    else:
        chosen = given.settings.changed(**changes)
    staged = chosen.warmup_steps > 0
    optimizer = (
        keras.optimizers.Adam(learning_rate or 1e-3) if staged else keras.optimizers.RMSprop(learning_rate or 1e-4)
    )
    identity = {
        "data": data.fingerprint,
        **dataclasses.asdict(chosen),
        **dataclasses.asdict(budget),
        "seed": seed,
        "init": init and hashlib.sha256(loading.locate(init).read_bytes()).hexdigest(),
        "keep_perception": keep_perception,
        "learning_rate": optimizer.get_config()["learning_rate"],
        "batch_size": batch_size,
        "precision": keras.config.dtype_policy().name,
    }
    if _is_finished(out, stored := _record_of(out, identity)):
        return loading.load(out)
    chosen = chosen.as_started(stored["settings"]) if stored else chosen
    model = (
        OAT(data.spec, chosen, seed=seed) if given is None else loading.adapt(given, data.spec, seed, **vars(chosen))
    )
    if keep_perception:
        _check_perception(data, init, given)
    _check_data(data, model)

    with claimed(out):
        stored = _record_of(out, identity)  # another trainer may have come and gone meanwhile
        if _is_finished(out, stored):
            return loading.load(out)
        if stored is None and chief:
            record.write(out, record.new(identity))
        journal = Journal(model, Checkpoints(out / "checkpoints", checkpoint_seconds, writes=chief))
        progress, verbose = journal.progress, verbose and chief
        monitor = Monitor(model, SplitClips(data, "validation", 0), out if chief else None, verbose)
        monitor.rewind(progress)
        model.sample_episode = model.sample_episode or _sample(data, seed)
        progress.seconds = progress.seconds or time.monotonic() - started
        source, stages = SplitClips(data, "train", seed), _stages(model, budget, keep_perception)
        allowed = min(_CALIBRATION_SHARE * 60 * (budget.minutes or math.inf), chosen.training.calibration_seconds)
        learning = Warmup(minutes=budget.minutes - allowed / 60) if budget.minutes else budget
        trainer = Trainer(
            journal, source, learning, optimizer, observer=monitor, batch_size=batch_size, verbose=verbose
        )
        trainer.run(stages)
        if chief:
            calibration.after_training(model, (data, "validation"), allowed)
            with new_file(out / loading.MODEL_FILE) as path:
                model.save(path)
            spent = {"steps": progress.total_steps, "seconds": round(progress.seconds, 1)}
            record.write(out, (stored or record.new(identity)) | {"result": spent | _result(model, given, monitor)})
    return model


def _record_of(out: Path, identity: dict[str, Any]) -> dict[str, Any] | None:
    """The folder's record, which must be that of this same run."""
    stored = record.read(out)
    if stored and (change := difference(stored["settings"], identity)):
        raise OatError(f"{out} was started with {change}; repeat its command to resume it, or choose another --out")
    return stored


def _is_finished(out: Path, stored: dict[str, Any] | None) -> bool:
    return stored is not None and "result" in stored and (out / loading.MODEL_FILE).exists()


def _stages(model: OAT, budget: Warmup, keep_perception: bool) -> list[type[TrainingStage]]:
    """Those that share the budget. Any that `keep_perception` skips count as finished."""
    if not model.settings.warmup_steps:
        return [EndToEndStage]
    stages, joint = model.warmup_stages(), model.monet.joint_stage()
    if keep_perception:
        model.finished = model.finished or tuple(stage.title for stage in stages if not stage.predicts)
        stages = [stage for stage in stages if stage.predicts]
    return [*stages, joint] if joint and (budget.minutes or math.inf) >= _JOINT_MINUTES else stages


def _sample(data: Datasets, seed: int) -> Episode:
    """A few moments from somewhere in a training episode."""
    episode = Episode.of(*max(SplitClips(data, "train", seed).read(_SAMPLE_FRAMES), key=lambda clip: len(clip.actions)))
    start = np.random.default_rng(seed).integers(max(len(episode.frames) - _SAMPLE_FRAMES, 0) + 1)
    return episode.window(int(start), _SAMPLE_FRAMES)


def _result(model: OAT, given: OAT | None, monitor: Monitor) -> dict[str, Any]:
    result = monitor.result()
    if given is not None:
        result["fine_tuning"], found = regressions.compare(given, model, monitor)
        result["warnings"] += found
        for message in found:
            warnings.warn(message, stacklevel=3)
    return result


def _check_numbers(seed: int, **positive: float | None) -> None:
    for name, value in positive.items():
        if value is not None and not 0 < value < math.inf:
            raise OatError(f"{name} must be more than zero, not {value}")
    if not 0 <= seed < 2**31:
        raise OatError(f"seed must be from 0 to {2**31 - 1}, not {seed}")


def _check_perception(data: Datasets, init: Any, given: OAT | None) -> None:
    if given is None or not given.settings.warmup_steps:
        raise OatError("keep_perception needs a model to start from (init), of a preset that trains in stages")
    if given.spec.size != data.spec.size:
        raise OatError(
            f"{init} perceives frames of {given.spec.size}, not {data.spec.size}, so its perception cannot be kept"
        )


def _check_data(data: Datasets, model: OAT) -> None:
    needed = model.settings.encode_steps + 1
    for split in ("train", "validation"):
        longest = max(data.lengths(split), default=0)
        if not longest:
            raise OatError(f"{data.name} has no {split} episodes; convert three or more, with a share for each split")
        if longest < needed:
            raise OatError(
                f"every {split} episode of {data.name} is shorter than the window of {needed} frames (the longest "
                f"has {longest}); use fewer --encode-steps, or convert with a smaller --stride"
            )
    for part in data.parts:
        if model.settings.true_masks and not part.has_masks:
            raise OatError(f"{part.path} has no masks, so a model with true_masks cannot train on it")
        model.feed.select(next(part.episodes("all")).observations)
