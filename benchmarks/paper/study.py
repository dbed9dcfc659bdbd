"""A folder of experiments, in which whatever is missing is made when it is asked for."""

import dataclasses
import json
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

import oat_data
import oat_export
import oat_tf
from benchmarks.paper import squares
from benchmarks.paper.conditions import Condition, Scale, conditions
from benchmarks.paper.rolls import roll_of
from benchmarks.paper.training import train_oat, train_op3
from benchmarks.quality import hidden
from oat_data import worlds
from oat_runtime.errors import OatError
from oat_runtime.publishing import new_file
from oat_tf.evaluation import filmstrip
from oat_tf.evaluation.scoring import Evaluation, score

SEEN = 4
_COLUMNS = 8


class Study:
    """`results/` holds each condition's figures and a picture. `data/` and `models/` can be made again."""

    def __init__(self, out: Path, scale: Scale) -> None:
        self.out, self.scale, self.conditions = out, scale, conditions(scale)

    def stored(self, name: str) -> dict[str, Any] | None:
        path = self.out / "results" / f"{name}.json"
        if not path.exists():
            return None
        result = json.loads(path.read_bytes())
        if result["scale"]["steps"] != self.scale.steps:
            raise OatError(f"{path} comes from a run of another size, such as --quick; choose another --out")
        return result

    def result(self, name: str) -> dict[str, Any]:
        if (result := self.stored(name)) is not None:
            return result
        condition = self.conditions[name]
        model, spent = self._train(condition)
        data = self._data(condition.world)
        evaluation = score(roll_of(model), data, "test", condition.horizon, SEEN, self.scale.windows)
        result = {
            "condition": dataclasses.asdict(condition),
            "scale": dataclasses.asdict(self.scale),
            **spent,
            **_kept(evaluation.figures),
        }
        if condition.hidden:
            result["hidden"] = self._hidden(model)
        (self.out / "results").mkdir(parents=True, exist_ok=True)
        _picture(evaluation).save(self.out / "results" / f"{name}.png")
        with new_file(self.out / "results" / f"{name}.json") as path:
            path.write_text(json.dumps(result) + "\n")
        return result

    def _train(self, condition: Condition) -> tuple[Any, dict[str, Any]]:
        data, scale = self._data(condition.world), self.scale
        seconds = self.result(condition.as_long_as)["seconds"] if condition.as_long_as else None
        seconds = 60 * condition.minutes if condition.minutes else seconds
        perception = self._model(condition.perception_of) if condition.perception_of else None
        if scale.trial_run:
            seconds = None if seconds is None else 1e-3
            warnings.filterwarnings("ignore", ".*does not apply to tf.data")
            tf.config.run_functions_eagerly(True)
        began = time.monotonic()
        if condition.kind == "op3":
            model, steps = train_op3(condition, data, seconds)
        else:
            model, steps = train_oat(condition, data, scale, seconds, perception)
        spent = {"seconds": round(time.monotonic() - began, 1), "steps": steps}
        tf.config.run_functions_eagerly(False)
        if condition.kind == "oat":
            with new_file(self.out / "models" / f"{condition.name}.keras") as path:
                model.save(path)
        return model, spent

    def _model(self, name: str) -> oat_tf.OAT:
        """Its budget is in steps, so one whose file is gone comes out the same again."""
        if name not in self.conditions:
            return oat_tf.load(name)
        path = self.out / "models" / f"{name}.keras"
        self.result(name)
        return oat_tf.load(path) if path.exists() else self._train(self.conditions[name])[0]

    def _data(self, world: str) -> oat_data.Dataset:
        path, count = self.out / "data" / world, self.scale.episodes[world]
        if not path.exists():
            size = (self.scale.side,) * 2
            scene = squares.SCENES.get(world)
            episodes = scene(count) if scene else worlds.simulate(world, count, 0, size)
            oat_data.convert(episodes, path, step_seconds=worlds.STEP_SECONDS.get(world), workers=1)
        return oat_data.load(path)

    def _hidden(self, model: oat_tf.OAT) -> dict[str, float]:
        world = oat_export.live(model) if self.scale.trial_run else oat_export.snapshot(model)
        trials = worlds.hidden_trials(self.scale.hidden_trials, 0, model.spec.size, self.scale.hidden_steps)
        results = [hidden.judge(trial, hidden.roll_out(world, trial.episode, SEEN)) for trial in trials]
        return hidden.Result(*np.mean(results, 0).tolist())._asdict()


def _kept(figures: dict[str, Any]) -> dict[str, Any]:
    """The model's figures, and under "repeat" those of repeating the last seen frame and its true masks."""

    def of(masks: str, pixels: str) -> dict[str, Any]:
        scores = {name: figures["masks"][name][masks] for name in ("encoding_ari", "unroll_ari", "iou")}
        return scores | {name: figures["pixels"][pixels][name] for name in ("error", "error_by_step")}

    return of("model", "prediction") | {"repeat": of("repeat", "last_frame"), "windows": figures["windows"]}


def _picture(evaluation: Evaluation) -> Image.Image:
    """Truth, prediction and slots for the first and the last example, from the last seen frame on."""
    strips = []
    for rollout in evaluation.examples[0], evaluation.examples[-1]:
        steps = np.linspace(SEEN - 1, len(rollout.frames) - 1, _COLUMNS).round().astype(int)
        strips.append(filmstrip(rollout.window.frames[steps], rollout.frames[steps], rollout.labels[steps], zoom=1))
    return Image.fromarray(np.concatenate(strips))
