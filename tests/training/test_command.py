"""`oat train`, and the run folder that it writes."""

import json
import shutil
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

import oat_data
import oat_tf
from oat_cli import train as train_command
from oat_cli.main import main
from oat_runtime.errors import OatError
from oat_tf.layers.background_stage import BackgroundStage
from oat_tf.training.budget import Progress
from oat_tf.training.lock import claimed
from oat_tf.training.loop import Trainer
from oat_tf.training.monitor import Monitor
from oat_tf.training.sources import SplitClips
from oat_tf.training.stages import JointStage
from tests.training import toy


def train(dataset, out, *arguments):
    return main(["train", str(getattr(dataset, "path", dataset)), "--out", str(out), *map(str, arguments)])


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def wider(tmp_path_factory):
    return oat_data.convert(toy.episodes(width=5, size=20), tmp_path_factory.mktemp("data") / "wider", workers=1)


def test_a_run_records_settings_versions_metrics_and_pictures(run):
    record = json.loads((run / "run.json").read_text())
    assert (record["settings"]["steps"], record["settings"]["core"]) == (4, "lstm")
    assert record["versions"]["keras"] == keras.__version__
    assert any("one slot holds everything" in warning for warning in record["result"]["warnings"])
    lines = {line["stage"]: line for line in metrics(run) if "loss" in line}
    assert list(lines) == ["background", "perception", "dynamics", "joint"]
    assert set(oat_tf.load(run).terms) < set(lines["joint"])
    events = LegacyEventFileLoader(str(next((run / "tensorboard").iterdir()))).Load()
    values = {value.tag: value for event in events for value in event.summary.value}
    assert {"dynamics/transition", "validation/val_error"} < set(values)
    assert values["truth, prediction and slots"].tensor.string_val[2].startswith(b"\x89PNG")


def test_a_killed_run_resumes_to_the_same_model_and_warns(run, dataset, tmp_path, capsys, eagerly):
    out = shutil.copytree(run.with_name("killed"), tmp_path / "run")
    with (out / "metrics.jsonl").open("a") as file:
        file.write('{"stage": "dynamics", "step": 9}\n{"stage": "dyn')
    with pytest.raises(OatError, match="unfinished run"):
        oat_tf.load(out)
    assert train(dataset, out, *toy.SMALL) == 0
    log = capsys.readouterr().err
    assert "warning: one slot holds everything" in log
    assert "dynamics: 100%" in log and "\r" not in log and len(log.splitlines()) < 15
    assert np.array_equal(toy.flat(oat_tf.load(out)), toy.flat(oat_tf.load(run)))
    assert [line["step"] for line in metrics(out)] == [line["step"] for line in metrics(run)]
    assert metrics(out)[-2] | {"seconds": 0} == metrics(run)[-2] | {"seconds": 0}


def test_a_run_is_not_changed_by_the_same_command_or_another(run, dataset, wider, capsys):
    before = {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
    assert train(dataset, run, *toy.SMALL) == 0
    for data, extra, message in [
        (wider, [], "other data"),
        (dataset, ["--seed", 1], "seed 0, not 1"),
        (dataset, ["--width", 24], "width 16, not 24"),
    ]:
        assert train(data, run, *toy.SMALL, *extra) == 1
        assert f"was started with {message}" in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}


def test_init_keeps_what_fits_another_action_width_and_frame_size(run, dataset, wider, tmp_path, monkeypatch, eagerly):
    trained = oat_tf.load(run)
    assert np.array_equal(toy.flat(oat_tf.adapt(trained, dataset.spec)), toy.flat(trained))
    monkeypatch.setattr(oat_tf.OAT, "warmup_stages", lambda _: [BackgroundStage])
    assert train(wider, tmp_path / "run", "--init", run, "--minutes", 0.001, "--slots", 3) == 0
    tuned = oat_tf.load(tmp_path / "run")
    assert (tuned.spec, tuned.settings.slots) == (wider.spec, 3)
    assert np.array_equal(toy.flat(tuned.dynamics.transition.core), toy.flat(trained.dynamics.transition.core))
    assert np.array_equal(toy.flat(tuned.monet.attention), toy.flat(trained.monet.attention))
    np.testing.assert_allclose(tuned.dynamics.transition.actions.mean, wider.spec.actions.mean, atol=1e-6)
    assert np.isfinite(json.loads((tmp_path / "run/run.json").read_text())["result"]["validation"]["error"])
    with pytest.raises(OatError, match="width shapes the weights"):
        oat_tf.adapt(trained, dataset.spec, width=32)


def test_keep_perception_leaves_the_whole_budget_to_the_dynamics(dataset, wider, tmp_path, capsys, monkeypatch):
    first, stages = tmp_path / "first.keras", []
    oat_tf.OAT.from_preset("debug", dataset.spec).save(first)
    assert train(wider, tmp_path / "run", "--init", first, "--keep-perception") == 1
    assert "cannot be kept" in capsys.readouterr().err
    monkeypatch.setattr(Trainer, "run", lambda _, chosen: stages.extend(stage.title for stage in chosen))
    monkeypatch.setattr("oat_tf.runs.train._result", lambda *_: {})
    tuned = oat_tf.train(dataset, tmp_path / "run", init=first, keep_perception=True, minutes=1)
    assert stages == ["dynamics"] and tuned.finished == ("background", "perception") and tuned.sample is not None


def test_the_paper_preset_trains_end_to_end_in_float16(dataset, tmp_path, unoptimised):
    small = {"slots": 2, "channels": 4, "width": 16, "core": "lstm", "training": {"calibration_seconds": 0}}
    keras.config.set_dtype_policy("mixed_float16")
    try:
        before = toy.flat(oat_tf.OAT.from_preset("paper", dataset.spec, **small))
        model = oat_tf.train(dataset, tmp_path, preset="paper", steps=6, batch_size=1, verbose=False, **small)
    finally:
        keras.config.set_dtype_policy("float32")
    model.compile()
    assert isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer)
    assert model.finished == ("joint",) and metrics(tmp_path)[0]["transition"] > 0
    assert np.isfinite(toy.flat(model)).all() and np.mean(toy.flat(model) != before) > 0.1


@pytest.mark.parametrize("improves", [True, False])
def test_the_joint_stage_is_kept_only_if_validation_improves(dataset, monkeypatch, improves):
    model = oat_tf.OAT.from_preset("debug", dataset.spec)
    model.finished, weight = ("dynamics",), model.trainable_weights[-1]
    stage, monitor = JointStage(model), Monitor(model, SplitClips(dataset, "validation", 0), None, False)
    before = weight.numpy()
    best = before + (1 if improves else -1)

    def score(dynamics):
        return {"slots_in_use": 2, "error": float(np.abs(weight.numpy() - best).mean())}, None

    monkeypatch.setattr(monitor, "_score", score)
    weight.assign(before + 1)
    monitor.stage_ends(stage, Progress())
    assert np.array_equal(weight.numpy(), before + improves)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--steps", 5, "--minutes", 1], "either in steps or in minutes"),
        (["--minutes", 0], "more than zero"),
        (["--learning-rate", "nan"], "learning_rate must be more than zero"),
        (["--seed", -1], "seed must be from 0"),
        (["--slots", 1], "needs 2 or more"),
        (["--preset", "debug", "--encode-steps", 9], "shorter than the window of 10 frames (the longest has 6)"),
        (["--keep-perception"], "needs a model to start from"),
        (["--preset", "debug", "--true-masks", "True"], "has no masks"),
        (["--init", "nowhere"], "nowhere does not exist"),
        (["--init", "builtin:kitchen"], "there is no builtin:kitchen"),
        (["--init", __file__], "is not a whole .keras file"),
        (["--init", "nowhere", "--preset", "paper"], "leave out either init or preset"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_folder(dataset, tmp_path, capsys, arguments, message):
    assert train(dataset, tmp_path / "run", *arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not (tmp_path / "run").exists()


def test_a_second_trainer_is_kept_out_until_the_first_has_gone(run, dataset, tmp_path, capsys):
    out = shutil.copytree(run.with_name("killed"), tmp_path / "run")
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    with claimed(out):
        assert train(dataset, out, *toy.SMALL) == 1
        assert "another process is training" in capsys.readouterr().err
        with pytest.raises(OatError, match="another process is training"):
            toy.compiled(dataset.spec).fit(dataset.windows("train", 3), callbacks=[oat_tf.Checkpoint(out)])
        assert before == {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    with claimed(out):
        pass


@pytest.mark.parametrize("empty", ["", " ", "{}"])
def test_an_empty_tf_config_is_no_cluster(monkeypatch, empty):
    monkeypatch.setenv("TF_CONFIG", empty)
    assert train_command._strategy() is tf.distribute.get_strategy()


def test_a_missing_data_set_and_a_folder_in_use_are_named(dataset, tmp_path, capsys):
    assert train(tmp_path / "absent", tmp_path / "run") == 1
    assert "absent does not exist" in capsys.readouterr().err
    (tmp_path / "thesis.txt").touch()
    assert train(dataset, tmp_path, *toy.SMALL) == 1
    assert "is not a run folder" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"]])
def test_help_does_not_import_tensorflow(arguments):
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "oat_cli", *arguments], capture_output=True)
    assert done.returncode == 0 and b"tyro" in done.stderr and b"tensorflow" not in done.stderr
