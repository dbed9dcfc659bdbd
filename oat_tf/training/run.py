"""A run folder: a whole training, from a data set to a model, that can be resumed."""

import dataclasses
import hashlib
import importlib.metadata
import json
import math
import os
import platform
import time
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

import oat_data
from oat_runtime.errors import OatError
from oat_tf import loading, settings
from oat_tf.model import OAT
from oat_tf.training.budget import Warmup
from oat_tf.training.checkpoints import Checkpoints, difference, replacing
from oat_tf.training.loop import Trainer, keep_sample
from oat_tf.training.monitor import Monitor
from oat_tf.training.pools import frame_pool
from oat_tf.training.sources import Episodes
from oat_tf.training.stages import EndToEndStage, JointStage, warmup_stages

FORMAT = 1
RECORD = "run.json"
DEFAULT_MINUTES = 20.0
_JOINT_MINUTES = 10  # in a shorter run, tracing the joint stage would take all of its share


def train(
    dataset: oat_data.Dataset | str | os.PathLike[str],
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

    Calling it again resumes. It runs under the `tf.distribute` strategy in whose scope it is called. `changes` are
    fields of `Settings`.
    """
    started = time.monotonic()
    dataset, out = dataset if isinstance(dataset, oat_data.Dataset) else oat_data.load(dataset), Path(out)
    budget = Warmup(steps, DEFAULT_MINUTES if minutes is None and steps is None else minutes)
    for name, value in {"learning_rate": learning_rate, "batch_size": batch_size}.items():
        if value is not None and not 0 < value < math.inf:
            raise OatError(f"{name} must be more than zero, not {value}")
    if not 0 <= seed < 2**31:
        raise OatError(f"seed must be from 0 to {2**31 - 1}, not {seed}")
    model = _first_model(dataset, preset, seed, init, changes)
    if keep_perception:
        _check_perception(dataset, init, model)
    _check_lengths(dataset, model.settings.encode_steps + 1)
    if model.settings.true_masks and not dataset.has_masks:
        raise OatError(f"{dataset.path} has no masks, so a model with true_masks cannot train on it")
    staged = model.settings.warmup_steps > 0
    optimizer = (
        keras.optimizers.Adam(learning_rate or 1e-3) if staged else keras.optimizers.RMSprop(learning_rate or 1e-4)
    )
    identity = {
        "data": dataset.fingerprint,
        **dataclasses.asdict(model.settings),
        **dataclasses.asdict(budget),
        "seed": seed,
        "init": init and hashlib.sha256(loading.locate(init).read_bytes()).hexdigest(),
        "keep_perception": keep_perception,
        "learning_rate": optimizer.get_config()["learning_rate"],
        "batch_size": batch_size,
        "precision": keras.config.dtype_policy().name,
    }
    chief = _is_chief()
    record = _open_record(out, identity, chief)
    if "result" in record and (out / loading.MODEL_FILE).exists():
        return loading.load(out)

    checkpoints = Checkpoints(out / "checkpoints", checkpoint_seconds, writes=chief)
    progress = checkpoints.restore(model)
    validation = Episodes(dataset, "validation", 0, model.settings)
    monitor = Monitor(model, validation, out if chief else None, verbose and chief)
    monitor.rewind(progress)
    progress.seconds = progress.seconds or time.monotonic() - started
    trainer = Trainer(
        model,
        Episodes(dataset, "train", seed, model.settings),
        budget,
        optimizer,
        progress=progress,
        checkpoints=checkpoints,
        observer=monitor,
        batch_size=batch_size,
        verbose=verbose and chief,
    )
    joint = [JointStage] if (budget.minutes or math.inf) >= _JOINT_MINUTES else []
    stages = warmup_stages(model)
    if keep_perception:
        *skipped, last = stages
        model.finished, stages = model.finished or tuple(stage.title for stage in skipped), [last]
        keep_sample(model, frame_pool(Episodes(dataset, "train", seed), dataset.spec.size, 1 << 20))
    trainer.run([*stages, *joint] if staged else [EndToEndStage])
    if chief:
        with replacing(out / loading.MODEL_FILE) as partial:
            model.save(partial)
        spent = {"steps": progress.total_steps, "seconds": round(progress.seconds, 1)}
        _write_record(out, record | {"result": spent | monitor.result()})
    return model


def _first_model(dataset: oat_data.Dataset, preset: str | None, seed: int, init: Any, changes: dict[str, Any]) -> OAT:
    if init is None:
        return OAT(dataset.spec, settings.preset(preset or "fast", **changes), seed=seed)
    if preset is not None:
        raise OatError("a model that starts from another keeps that one's preset; leave out either init or preset")
    return loading.adapt(loading.load(init), dataset.spec, seed, **changes)


def _check_perception(dataset: oat_data.Dataset, init: Any, model: OAT) -> None:
    if init is None or not model.settings.warmup_steps:
        raise OatError("keep_perception needs a model to start from (init), of a preset that trains in stages")
    if (size := loading.load(init).spec.size) != dataset.spec.size:
        raise OatError(f"{init} perceives frames of {size}, not {dataset.spec.size}, so its perception cannot be kept")


def _check_lengths(dataset: oat_data.Dataset, needed: int) -> None:
    for split in ("train", "validation"):
        longest = max(dataset.lengths(split), default=0)
        if not longest:
            raise OatError(f"{dataset.path} has no {split} episodes: three splits need at least three episodes")
        if longest < needed:
            raise OatError(
                f"every {split} episode of {dataset.path} is shorter than the window of {needed} frames (the longest "
                f"has {longest}); use fewer --encode-steps, or convert with a smaller --stride"
            )


def _is_chief() -> bool:
    return bool(tf.distribute.get_strategy().extended.should_checkpoint) if tf.distribute.has_strategy() else True


def _open_record(out: Path, identity: dict[str, Any], writes: bool) -> dict[str, Any]:
    """The folder's record, if it is that of this same run. A new folder gets one."""
    if not (out / RECORD).exists():
        if writes and out.exists() and (not out.is_dir() or any(out.glob("[!.]*"))):
            raise OatError(f"{out} exists and is not a run folder; choose another --out")
        versions = {name: importlib.metadata.version(name) for name in ("oat", "keras", "numpy")}
        versions |= {"tensorflow": tf.__version__, "python": platform.python_version()}
        record = {"format": FORMAT, "settings": identity, "versions": versions}
        if writes:
            out.mkdir(parents=True, exist_ok=True)
            _write_record(out, record)
        return record
    try:
        record = json.loads((out / RECORD).read_bytes())
        stored, version = record["settings"], record["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise OatError(f"{out / RECORD} is not the record of a run; choose another --out") from error
    if version > FORMAT:
        raise OatError(f"{out} has format {version} and this release reads {FORMAT}; upgrade OAT")
    if change := difference(stored, identity):
        raise OatError(f"{out} was started with {change}; repeat its command to resume it, or choose another --out")
    return record


def _write_record(out: Path, record: dict[str, Any]) -> None:
    with replacing(out / RECORD) as partial:
        partial.write_text(json.dumps(record, indent=2) + "\n")
