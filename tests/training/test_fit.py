"""`compile`, `fit`, `save` and `load_model` on the real model."""

from types import SimpleNamespace
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf

import oat_tf
from oat_runtime.errors import OatError
from oat_tf.noise import Noise
from oat_tf.training.stages import DynamicsStage
from tests.model import tiny
from tests.training import toy


def squares(count):
    frames, actions, _ = tiny.windows(count, 6, seed=0)
    return tf.data.Dataset.from_tensor_slices({"frames": frames, "actions": actions})


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, unoptimised):
    """The joint stage runs under XLA, as Keras would have it on a GPU."""
    path, weights = tmp_path_factory.mktemp("fit") / "model.keras", {}
    model = oat_tf.OAT.from_preset("debug", tiny.SPEC, warmup_steps=150)
    model.compile(optimizer="adam", jit_compile=True)
    weights["new"] = model.get_weights()
    draw = DynamicsStage.draw  # kept to its first shape of batch, which spares a second trace
    with mock.patch.object(DynamicsStage, "draw", lambda *arguments: draw(*arguments[:-1], 0)):
        history = model.fit(
            squares(600).batch(2, drop_remainder=True),
            epochs=2,
            steps_per_epoch=3,
            verbose=0,
            callbacks=[
                keras.callbacks.LambdaCallback(on_train_begin=lambda _: weights.update(warm=model.get_weights())),
                keras.callbacks.ModelCheckpoint(path),
                keras.callbacks.EarlyStopping("loss", patience=5),
            ],
        )
    return SimpleNamespace(model=model, history=history.history, path=path, **weights)


@pytest.mark.slow
def test_fit_warms_up_and_then_trains_under_xla(fitted):
    model = fitted.model
    assert model.jit_compile and model.finished == ("background", "perception", "dynamics")
    assert set(fitted.history) == {"loss", *model.terms}
    terms = [fitted.history[name] for name in model.terms]
    np.testing.assert_allclose(np.sum(terms, 0), fitted.history["loss"], rtol=1e-4)
    assert int(model.optimizer.iterations) == 6
    for before, after in [(fitted.new, fitted.warm), (fitted.warm, model.get_weights())]:
        moved = {id(w) for w, a, b in zip(model.weights, before, after, strict=True) if not np.array_equal(a, b)}
        for part in (model.monet, model.dynamics.transition):
            assert moved & set(map(id, part.weights))


@pytest.mark.slow
def test_a_tiny_model_learns_a_tiny_world(fitted):
    """The actions are random, so only a model that has found the red square and reads them can follow it."""
    frames, actions, _ = tiny.windows(32, 6, seed=1)
    truth, predict = frames / 255, fitted.model
    error, shuffled = (
        np.mean((predict({"frames": frames, "actions": each})["pixels"].numpy() - truth)[:, 4:] ** 2)
        for each in (actions, np.roll(actions, 1, 0))
    )
    assert error < 0.5 * np.mean((truth[:, 3:4] - truth[:, 4:]) ** 2)
    assert error < 0.5 * shuffled


@pytest.mark.slow
def test_plain_adam_only_polishes_a_warmed_up_model(fitted):
    """Adam moves a weight by about its learning rate in each of the 6 steps."""
    furthest = max(np.abs(a - b).max() for a, b in zip(fitted.warm, fitted.model.get_weights(), strict=True))
    assert 0.5 < furthest / (6 * 1e-3 * fitted.model.damping) < 1.5


@pytest.mark.slow
def test_a_saved_model_has_its_weights_optimizer_and_progress(fitted):
    model, loaded = fitted.model, keras.saving.load_model(fitted.path)
    assert (loaded.spec, loaded.settings, loaded.finished) == (model.spec, model.settings, model.finished)
    assert np.array_equal(toy.flat(loaded), toy.flat(model))
    for mine, its in zip(loaded.optimizer.variables, model.optimizer.variables, strict=True):
        assert np.array_equal(mine, its)
    assert np.array_equal(loaded.sample[0], model.sample[0])
    loaded.fit(squares(2).batch(2), epochs=0, verbose=0)
    assert np.array_equal(toy.flat(loaded), toy.flat(model)), "the warm-up ran again"


@pytest.mark.parametrize("preset", ["debug", "paper"])
def test_mixed_precision_keeps_the_losses_in_float32(dataset, preset):
    windows, terms = next(iter(dataset.windows("train", 2, 2))), []
    for policy in ("float32", "mixed_bfloat16"):
        keras.config.set_dtype_policy(policy)
        try:
            model = oat_tf.OAT.from_preset(preset, dataset.spec, slots=2, channels=4, width=16)
        finally:
            keras.config.set_dtype_policy("float32")
        terms.append(model.monet.perceive(tf.cast(windows["frames"][:, 0], "float32") / 255, Noise(model.seeds)).terms)
    assert {term.dtype for term in terms[1].values()} == {tf.float32}
    full, mixed = (sum(map(np.sum, each.values())) for each in terms)
    assert mixed != full and mixed == pytest.approx(full, rel=0.05)


def batch(frames=(2, 3, 16, 16, 3), actions=(2, 2, 2), dtype="uint8"):
    return {"frames": np.zeros(frames, dtype), "actions": np.zeros(actions, "float32")}


@pytest.fixture(scope="module")
def model(dataset):
    model = oat_tf.OAT.from_preset("debug", dataset.spec)
    with pytest.raises(OatError, match=r"call model\.compile"):
        model.fit(dataset.windows("train", 3))
    model.compile()
    return model


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (batch(actions=(2, 2, 5)), r"actions have width 2, but the batch's actions are \(2, 2, 5\)"),
        (batch(actions=(2, 3, 2)), "3 frames need 2 actions"),
        (batch(frames=(2, 3, 8, 8, 3)), r"must be \[batch, time, 16, 16, 3\]"),
        (batch(frames=(2, 1, 16, 16, 3), actions=(2, 0, 2)), "2 frames or more"),
        (batch(dtype="float32"), "must be uint8"),
        ({"images": 0, "actions": 0}, "the keys .'actions', 'images'."),
        (tuple(batch().values()), "is a tuple"),
    ],
)
def test_a_bad_batch_is_explained_before_any_training(model, dataset, bad, message):
    bad = tf.data.Dataset.from_tensors(bad)
    with pytest.raises(OatError, match=message):
        model.fit(bad)
    with pytest.raises(OatError, match=message):
        model.fit(dataset.windows("train", 3), validation_data=bad)
    assert not model.finished


def test_other_mistakes_are_explained_before_any_training(model, dataset, tmp_path):
    windows = dataset.windows("train", 3)
    for mistake, message in [
        (lambda: model.fit(dataset), "takes a tf.data.Dataset"),
        (lambda: model.fit(batch()), "not a dict"),
        (lambda: model.fit(windows.take(0)), "holds no windows"),
        (lambda: model.fit(windows.repeat(), callbacks=[oat_tf.Checkpoint(tmp_path)]), "pass steps_per_epoch"),
        (lambda: model.fit(windows, warmup=5), "warmup must be"),
        (lambda: model.compile("adam", loss="mse"), "its own loss terms"),
        (lambda: oat_tf.Warmup(), "either in steps or in minutes"),
        (lambda: oat_tf.OAT.from_preset("quick", dataset.spec), "no preset 'quick'"),
        (lambda: oat_tf.OAT.from_preset("fast", dataset.spec, slot=3), "no setting 'slot'"),
    ]:
        with pytest.raises(OatError, match=message):
            mistake()
    assert not model.finished
