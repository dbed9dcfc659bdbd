"""Training ends by calibrating. The steps themselves are left out, since any weights can be calibrated."""

import functools

import keras
import pytest

import oat_export
import oat_tf
from oat_tf.training.loop import Trainer

SMALL = {"slots": 2, "core": "lstm", "training": {"calibration_seconds": 600}}


@pytest.mark.slow
def test_a_run_holds_the_thresholds(dataset, tmp_path, monkeypatch, unoptimised):
    monkeypatch.setattr(Trainer, "run", lambda *_: None)
    monkeypatch.setattr("oat_tf.runs.train._result", lambda *_: {})
    oat_tf.train(dataset, tmp_path, preset="debug", steps=4, verbose=False, **SMALL)
    world = oat_export.live(oat_tf.load(tmp_path))
    assert world.false_alarms == pytest.approx(1 / (1 + len(dataset.lengths("validation"))))


def test_fit_calibrates_on_the_split_that_its_validation_data_is_cut_from(dataset, monkeypatch):
    calls = []
    monkeypatch.setattr(keras.Model, "fit", functools.wraps(keras.Model.fit)(lambda *_, **__: None))
    monkeypatch.setattr("oat_tf.calibration.calibrate", lambda *arguments: calls.append(arguments))
    model, validation = oat_tf.OAT.from_preset("debug", dataset.spec, **SMALL), dataset.windows("validation", 3, 2)
    model.compile()
    model.fit(dataset.windows("train", 3, 2), validation_data=validation, warmup=None)
    with pytest.warns(UserWarning, match="not calibrated: that takes whole episodes"):
        model.fit(dataset.windows("train", 3, 2), validation_data=validation.take(1), warmup=None)
    assert calls == [(model, dataset, "validation", 600)]
