"""Checkpoints that a kill, a cut file or a full disk cannot ruin."""

import contextlib
import dataclasses
import io
import json
import os
import signal
import threading
import time
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from oat_runtime.errors import OatError
from oat_tf.learner import Learner
from oat_tf.training.budget import Progress

if TYPE_CHECKING:
    from oat_tf.model import OAT

FORMAT = 1


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a name to write to, and moves that over `path` once all of it is on the disk."""
    partial = path.with_name(f".partial-{path.name}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def difference(stored: dict[str, Any], present: dict[str, Any]) -> str | None:
    """What a run was started with that has changed since, in words."""
    present = json.loads(json.dumps(present))
    for name, value in stored.items():
        if present.get(name, value) != value:
            return f"other {name}" if name in ("data", "init") else f"{name} {value}, not {present[name]}"
    return None


class Checkpoints:
    """The two latest checkpoints in a folder. A worker that is not the chief reads them and never `writes`.

    `identity` describes the run. Checkpoints that were saved with another are refused.
    """

    def __init__(self, folder: Path, seconds: float, writes: bool = True) -> None:
        self.folder, self.seconds, self.writes = folder, seconds, writes
        self.identity: dict[str, Any] = {}
        self._last_saved = time.monotonic()
        self._learner: list[np.ndarray] = []

    def due(self) -> bool:
        return time.monotonic() - self._last_saved >= self.seconds

    def save(self, model: "OAT", progress: Progress, learner: Learner | None = None) -> None:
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
        groups = {"weight": model.weights, "learner": _variables(learner), "sample": model.sample or ()}
        arrays: dict[str, Any] = {
            f"{group}-{index}": np.asarray(value) for group in groups for index, value in enumerate(groups[group])
        }
        earlier = self._files()
        number = int(earlier[-1].stem) + 1 if earlier else 0
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with replacing(self.folder / f"{number:08d}.npz") as partial:
                np.savez(partial, notes=json.dumps(notes), **arrays)
        except OSError as error:
            warnings.warn(f"no checkpoint could be written to {self.folder} ({error}); training goes on", stacklevel=2)
            return
        for old in earlier[:-1]:
            old.unlink()

    def restore(self, model: "OAT") -> Progress:
        """Loads the latest whole checkpoint into the model. With none, the progress is that of a new run."""
        for path in reversed(self._files()):
            try:
                with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as file:
                    stored = dict(file)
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
            weights, self._learner, sample = (
                [value for key, value in stored.items() if key.startswith(group)]
                for group in ("weight", "learner", "sample")
            )
            self._assign(model.weights, weights)
            model.finished, model.sample = tuple(notes["finished"]), (sample[0], sample[1]) if sample else None
            return Progress(**notes["progress"])
        return Progress()

    def restore_learner(self, learner: Learner) -> None:
        """Gives the stage that was interrupted its optimizer and random state back."""
        self._assign(_variables(learner), self._learner)

    def _assign(self, variables: list[Any], values: list[np.ndarray]) -> None:
        if [tuple(variable.shape) for variable in variables] != [value.shape for value in values]:
            raise OatError(f"{self.folder} holds checkpoints of another model or optimizer; use another folder")
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]" * 8 + ".npz"))


def _variables(learner: Learner | None) -> list[Any]:
    if learner is None:
        return []
    return [learner.seeds.state, learner.failures, *learner.optimizer.variables, *learner.fallback]


class Interruption:
    """While it is entered, SIGTERM and Ctrl-C are only noted, so that training can save before it obeys them."""

    def __init__(self) -> None:
        self.received = 0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> "Interruption":
        self.received = 0
        if threading.current_thread() is threading.main_thread():
            self._handlers = {number: signal.signal(number, self._note) for number in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *_: Any) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def obey(self) -> None:
        raise KeyboardInterrupt if self.received == signal.SIGINT else SystemExit(128 + signal.SIGTERM)

    def _note(self, number: int, _: Any) -> None:
        if self.received:  # a second signal does not wait
            self.obey()
        self.received = number
