"""A run folder, a checkpoint and a .keras file of each format still open."""

import dataclasses
import json
import shutil
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest

import oat_tf
from oat_runtime.errors import OatError
from oat_tf.layers.background_stage import BackgroundStage
from oat_tf.training.checkpoints import Checkpoints
from oat_tf.training.identity import difference
from oat_tf.training.loop import Trainer
from tests.training import stored

RUN = Path(__file__).parent / "run_v1"
FORMATS = pytest.mark.parametrize(
    ("folder", "changes"), [(RUN, {}), (RUN.with_name("run_v2"), stored.SMALL)], ids=["1", "2"]
)


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(RUN, tmp_path / "run")


@FORMATS
def test_a_run_is_known_as_finished_predicts_what_it_did_and_its_checkpoint_opens(folder, changes, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "run")
    model = oat_tf.train(stored.DATASET, copy, **stored.OPTIONS, **changes)
    assert (copy / "model.keras").read_bytes() == (folder / "model.keras").read_bytes()
    assert model.finished == ("background", "perception", "dynamics", "joint")
    np.testing.assert_allclose(stored.prediction(model), np.load(folder / "prediction.npy"), atol=1e-3)

    checkpoints, trained = Checkpoints(copy / "checkpoints", 60), model.monet.decoder.sprite.kernel.numpy()
    progress = checkpoints.restore(model)
    assert (progress.stage, progress.step, model.finished) == ("background", 1, ())
    assert trained.any() and not model.monet.decoder.sprite.kernel.numpy().any() and model.sample is not None
    stage = BackgroundStage(model)
    stage.compile()
    stage.optimizer.build(stage.trainable_weights)
    checkpoints.restore_learner(model, stage)
    assert int(stage.optimizer.iterations) == 1


def test_a_released_file_gets_the_released_numbers():
    """The fixture of format 2 spells them out. Its areas grow with the frame, and a released model's do not."""
    model, record = (
        keras.saving.load_model(RUN / "model.keras"),
        json.loads((RUN.with_name("run_v2") / "run.json").read_text()),
    )
    loaded = dataclasses.asdict(model.settings.changed(**stored.SMALL))
    assert difference(record["settings"], loaded) == "reference_side 64, not None"
    assert difference(record["settings"], loaded | {"reference_side": 64}) is None


def test_an_unfinished_released_run_resumes_with_the_released_numbers(copy, monkeypatch):
    def resume(trainer, stages):
        assert (trainer.progress.stage, trainer.model.settings.reference_side) == ("background", None)
        raise KeyboardInterrupt

    (copy / "model.keras").unlink()
    monkeypatch.setattr(Trainer, "run", resume)
    with pytest.raises(KeyboardInterrupt):
        oat_tf.train(stored.DATASET, copy, **stored.OPTIONS)


def test_a_later_run_format_is_refused(copy):
    record = json.loads((copy / "run.json").read_text())
    (copy / "run.json").write_text(json.dumps(record | {"format": 99}))
    with pytest.raises(OatError, match=r"format 99.*upgrade OAT"):
        oat_tf.train(stored.DATASET, copy, **stored.OPTIONS)


def test_a_later_or_a_cut_model_is_refused(tmp_path):
    path = tmp_path / "model.keras"
    with zipfile.ZipFile(RUN / "model.keras") as old, zipfile.ZipFile(path, "w") as new:
        config = json.loads(old.read("config.json"))
        config["config"]["format"] = 99
        for name in old.namelist():
            new.writestr(name, json.dumps(config) if name == "config.json" else old.read(name))
    with pytest.raises(OatError, match="upgrade OAT"):
        oat_tf.load(path)
    path.write_bytes((RUN / "model.keras").read_bytes()[:5000])
    with pytest.raises(OatError, match=r"not a whole \.keras file"):
        oat_tf.load(path)
