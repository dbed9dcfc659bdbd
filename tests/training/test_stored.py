"""A run folder, a checkpoint and a .keras file of format 1 still open."""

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
from tests.training import stored

RUN = Path(__file__).parent / "run_v1"


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(RUN, tmp_path / "run")


def test_the_keras_file_predicts_what_it_did():
    model = keras.saving.load_model(RUN / "model.keras")
    assert model.finished == ("background", "perception", "dynamics", "joint")
    np.testing.assert_allclose(stored.prediction(model), np.load(RUN / "prediction.npy"), atol=1e-3)


def test_the_run_is_known_as_finished_and_its_checkpoint_opens(copy):
    model = oat_tf.train(stored.DATASET, copy, **stored.OPTIONS)
    assert (copy / "model.keras").read_bytes() == (RUN / "model.keras").read_bytes()
    checkpoints = Checkpoints(copy / "checkpoints", 60)
    progress = checkpoints.restore(model)
    assert (progress.stage, progress.step, model.finished) == ("background", 1, ())
    stage = BackgroundStage(model)
    stage.compile()
    stage.optimizer.build(stage.trainable_weights)
    checkpoints.restore_learner(model, stage)
    assert int(stage.optimizer.iterations) == 1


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
