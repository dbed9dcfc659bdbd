"""Checkpoints that a kill, a cut file or a full disk cannot ruin.

One is an .npz file: `notes` in JSON, the model's sample, and an array for each variable under its name, in the groups
`weight/` and `learner/`. Format 1 numbered them instead, as `weight-0`, in the order in which Keras lists them.
"""

import dataclasses
import io
import json
import time
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from oat_runtime.errors import OatError
from oat_runtime.publishing import new_file
from oat_tf import sample
from oat_tf.learner import Learner
from oat_tf.naming import named_state, named_weights
from oat_tf.training.budget import Progress
from oat_tf.training.identity import difference
from oat_tf.training.protocol import Trainable

FORMAT = 2


class Checkpoints:
    """The two latest checkpoints in a folder. A worker that is not the chief reads them and never `writes`.

    `identity` describes the run. Checkpoints that were saved with another are refused.
    """

    def __init__(self, folder: Path, seconds: float, writes: bool = True) -> None:
        self.folder, self.seconds, self.writes = folder, seconds, writes
        self.identity: dict[str, Any] = {}
        self._last_saved = time.monotonic()
        self._stored: dict[str, np.ndarray] = {}

    def due(self) -> bool:
        return time.monotonic() - self._last_saved >= self.seconds

    def save(self, model: Trainable, progress: Progress, learner: Learner | None = None) -> None:
        """Stores the model and, inside a stage, its `learner`'s optimizer and random state."""
        self._last_saved = time.monotonic()
        if not self.writes:
            return
        notes = {
            "format": FORMAT,
            "identity": self.identity,
            "progress": dataclasses.asdict(progress),
            "finished": model.finished,
        }
        groups = {"weight": named_weights(model), "learner": {} if learner is None else _state(model, learner)}
        arrays: dict[str, Any] = {
            f"{group}/{name}": np.asarray(value) for group in groups for name, value in groups[group].items()
        }
        arrays |= sample.to_arrays(model.sample_episode, model.spec.camera_names)
        earlier = self._files()
        number = int(earlier[-1].stem) + 1 if earlier else 0
        try:
            with new_file(self.folder / f"{number:08d}.npz") as path:
                np.savez(path, notes=json.dumps(notes), **arrays)
        except OSError as error:
            warnings.warn(f"no checkpoint could be written to {self.folder} ({error}); training goes on", stacklevel=2)
            return
        for old in earlier[:-1]:
            old.unlink()

    def restore(self, model: Trainable) -> Progress:
        """Loads the latest whole checkpoint into the model. With none, the progress is that of a new run."""
        for path in reversed(self._files()):
            try:
                with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as file:
                    self._stored = stored = dict(file)
                notes = json.loads(stored["notes"].item())
            except FileNotFoundError:  # the chief found it damaged first
                continue
            except (zipfile.BadZipFile, EOFError, ValueError, KeyError, RuntimeError):
                warnings.warn(f"{path} is damaged, so training resumes from before it", stacklevel=2)
                if self.writes:
                    path.replace(path.with_suffix(".damaged"))
                continue
            if notes["format"] > FORMAT:
                raise OatError(f"{path} has format {notes['format']} and this release reads {FORMAT}; upgrade OAT")
            if change := difference(notes["identity"], self.identity):
                raise OatError(f"the run in {self.folder} was started with {change}; restore that, or use a new folder")
            if notes["identity"]:
                # The stored one, so that what it lacks stays at its default, however often the run resumes.
                self.identity = notes["identity"]
                model.resume_settings(self.identity)
            self._assign("weight", named_weights(model))
            if "sample-0" in stored:  # format 1
                stored |= {"sample_frames": stored["sample-0"], "sample_actions": stored["sample-1"]}
            model.finished = tuple(notes["finished"])
            model.sample_episode = sample.from_arrays(stored, model.spec.camera_names)
            return Progress(**notes["progress"])
        return Progress()

    def restore_learner(self, model: Trainable, learner: Learner) -> None:
        """Gives the stage that was interrupted its optimizer and random state back."""
        self._assign("learner", _state(model, learner))

    def _assign(self, group: str, variables: Mapping[str, Any]) -> None:
        values = {key[len(group) + 1 :]: value for key, value in self._stored.items() if key.startswith(group)}
        if f"{group}-0" in self._stored and len(values) == len(variables):  # format 1
            values = dict(zip(variables, values.values(), strict=True))
        for name in [*variables, *values]:
            if name not in values or name not in variables or tuple(variables[name].shape) != values[name].shape:
                raise OatError(
                    f"{self.folder} holds checkpoints of another model or optimizer (see {name}); use another folder"
                )
        for name, variable in variables.items():
            variable.assign(values[name])

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]" * 8 + ".npz"))


def _state(model: Trainable, learner: Learner) -> dict[str, Any]:
    weights = named_weights(model)
    return {
        "seeds": learner.seeds.state,
        "failures": learner.failures,
        **{f"optimizer/{name}": variable for name, variable in named_state(learner.optimizer, weights).items()},
        **{f"fallback/{name}": copy for name, copy in zip(weights, learner.fallback, strict=False)},
    }
