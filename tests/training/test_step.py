"""The training step: clipping, damping, and losses that are not finite."""

import keras
import numpy as np
import pytest

import oat_tf
from tests.training import toy


def update(dataset, clip=100.0, rate=1.0):
    model = toy.compiled(dataset.spec, keras.optimizers.SGD(rate))
    model.max_gradient_norm, before, config = clip, toy.flat(model), model.optimizer.get_config()
    model.fit(dataset.windows("train", 3).take(1))
    assert model.optimizer.get_config() == config
    return toy.flat(model) - before


def test_clipping_and_damping_scale_the_update(dataset, monkeypatch):
    plain = update(dataset)
    np.testing.assert_allclose(update(dataset, clip=0.5), 0.5 * plain / np.linalg.norm(plain), atol=1e-6)
    monkeypatch.setattr(toy.Toy, "damping", 0.1)
    for rate in (1.0, keras.optimizers.schedules.CosineDecay(1.0, 100)):
        np.testing.assert_allclose(update(dataset, rate=rate), 0.1 * plain, atol=1e-6)


@pytest.mark.parametrize("xla", [False, True])
def test_a_bad_batch_is_skipped(dataset, xla):
    model = toy.compiled(dataset.spec, jit_compile=xla)
    history = model.fit(toy.poisoned(dataset.windows("train", 3, 2), lambda index: index == 2))
    assert int(model.optimizer.iterations) == 6
    assert np.isfinite([*toy.flat(model), *history.history["loss"]]).all()


@pytest.mark.parametrize("warmup", [None, oat_tf.Warmup(steps=200)])
def test_a_term_that_stays_non_finite_is_named_and_never_reaches_the_weights(dataset, warmup):
    model = toy.compiled(dataset.spec)
    before = toy.flat(model)
    with pytest.raises(oat_tf.NonFiniteLoss, match="the loss term guess was NaN"):
        model.fit(toy.poisoned(dataset.windows("train", 3, 2), lambda index: index >= 0), warmup, epochs=5)
    assert np.array_equal(toy.flat(model), before)


def test_a_schedule_that_starts_from_zero_still_warms_up(dataset, eagerly):
    schedule = keras.optimizers.schedules.CosineDecay(0.0, 1000, warmup_target=1e-2, warmup_steps=64)
    weights = []
    for rate in (schedule, 1e-2):
        model = toy.compiled(dataset.spec, keras.optimizers.Adam(rate))
        model.fit(dataset.windows("train", 3), oat_tf.Warmup(steps=8), epochs=0)
        weights.append(toy.flat(model))
    assert np.array_equal(*weights) and not np.array_equal(weights[0], toy.flat(toy.Toy(dataset.spec)))
