"""The whole model, from frames to frames."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import oat_export
from oat_tf.noise import Noise
from tests.model import tiny

FRAMES, ACTIONS, _ = tiny.windows(2, 7, seed=0)


@pytest.fixture(scope="module")
def model():
    return tiny.stirred()


@pytest.fixture(scope="module", params=["fast", "paper"])
def either(request):
    return tiny.stirred(monet=request.param)


def test_masks_sum_to_one(either):
    encoded = either.encode(FRAMES[0])
    for masks in encoded["masks"], either.decode(encoded["detections"])["masks"]:
        assert np.min(masks) >= 0
        assert np.max(masks[:, 1:]) > 0.01
        np.testing.assert_allclose(np.sum(masks, 1), 1, atol=1e-4)


def test_each_module_gets_a_gradient(either):
    with tf.GradientTape() as tape:
        terms = either.loss_terms({"frames": FRAMES, "actions": ACTIONS}, Noise(keras.random.SeedGenerator(0)), True)
        loss = sum(tf.reduce_sum(term) for term in terms.values())
    weights = either.trainable_weights
    gradients = tape.gradient(loss, weights, unconnected_gradients=tf.UnconnectedGradients.ZERO)
    assert set(terms) == set(either.terms)
    assert all(np.isfinite(gradient).all() for gradient in gradients)
    assert [weight.path for weight, gradient in zip(weights, gradients, strict=True) if not np.any(gradient)] == []


def test_a_slot_that_is_not_visible_is_not_drawn(model):
    slots = tiny.detections(model, (0, 0, (1, -1, -1)))
    assert np.max(model.decode(slots)["masks"][0, 1]) > 0.1
    slots[0, 1, 0] = 0
    assert np.max(model.decode(slots)["masks"][0, 1]) < 1e-3


def test_an_unroll_never_reads_a_future_frame(model):
    def slots(changed):
        frames = FRAMES.copy()
        frames[:, changed] = 255 - frames[:, changed]
        return np.asarray(model({"frames": frames, "actions": ACTIONS})["slots"])

    expected = slots(slice(0))
    np.testing.assert_array_equal(slots(slice(4, None)), expected)
    assert np.abs(slots(3) - expected)[:, 4:].max() > 1e-3


def test_an_action_changes_only_later_steps(model):
    actions = ACTIONS.copy()
    actions[:, 4] += 1
    one, other = (np.asarray(model({"frames": FRAMES, "actions": a})["slots"]) for a in (ACTIONS, actions))
    assert np.flatnonzero(np.abs(one - other).max((0, 2, 3))).tolist() == [5, 6]


def test_streaming_equals_the_whole_sequence(model, unoptimised):
    whole = model({"frames": FRAMES[:1], "actions": ACTIONS[:1]})
    world = oat_export.live(model)
    for frame, action in zip(FRAMES[0, :4], [None, *ACTIONS[0]], strict=False):
        world.observe(frame, action)
    future = world.imagine(ACTIONS[0, 3:])
    np.testing.assert_allclose(future.slots, whole["slots"][0, 4:, 1:], atol=1e-4)
