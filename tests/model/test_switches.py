"""The settings that take a part of the method out."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import oat_export
import oat_tf
from oat_runtime.errors import OatError
from oat_runtime.observation import Observation
from oat_tf.noise import Noise
from oat_tf.pixel_loss import pixel_error
from tests.model import tiny
from tests.model.test_memory import OBJECTS, stream

FRAMES, ACTIONS, MASKS = tiny.windows(2, 4, seed=0)
BATCH = {"frames": FRAMES, "actions": ACTIONS, "masks": MASKS}


def as_fed(frames, masks):
    return Observation({"camera": frames}, masks=masks)


def noise():
    return Noise(keras.random.SeedGenerator(0))


@pytest.fixture(scope="module")
def fed():
    return tiny.stirred(true_masks=True, aligned=False, transition_loss="pixels", core="lstm", encode_steps=2)


@pytest.mark.parametrize("monet", ["fast", "paper"])
def test_true_masks_become_the_detections_in_the_order_of_their_ids(monet):
    model = oat_tf.OAT.from_preset("debug", tiny.SPEC, monet=monet, true_masks=True, slots=4)
    encoded = model.encode(as_fed(FRAMES[0], MASKS[0]))
    np.testing.assert_array_equal(np.argmax(encoded["masks"], 1), MASKS[0])
    np.testing.assert_array_equal(encoded["detections"][0, :, 0], [1, 1, 1, 0])
    as_a_channel = np.concatenate([FRAMES[0], MASKS[0, ..., None].astype("uint8")], -1)
    np.testing.assert_array_equal(model.encode(as_a_channel)["detections"], encoded["detections"])


def test_true_masks_that_are_missing_or_too_many_are_refused(fed):
    with pytest.raises(OatError, match="masks=True"):
        fed({"frames": FRAMES, "actions": ACTIONS})
    with pytest.raises(OatError, match="needs 5 slots"):
        fed.feed.select(as_fed(FRAMES, 2 * MASKS))
    with pytest.raises(OatError, match="frames alone"):
        oat_export.live(fed)


def test_shuffling_moves_each_detection_with_its_mask_and_leaves_the_background():
    frames, _, masks = (part[:, 0] for part in tiny.windows(12, 2, seed=1))
    frames[:, 0, 0, 0] = np.arange(12)
    plain, mixed = (
        model.encode(as_fed(frames, masks))
        for model in (
            oat_tf.OAT.from_preset("debug", tiny.SPEC, true_masks=True, shuffle_slots=s) for s in (False, True)
        )
    )
    swapped = np.abs(plain["masks"] - mixed["masks"]).max((1, 2, 3)) > 0.5
    assert 2 <= swapped.sum() <= 10
    for name in ("masks", "detections"):
        expected = [
            rows[[0, 2, 1]] if swap else rows for rows, swap in zip(np.asarray(plain[name]), swapped, strict=True)
        ]
        np.testing.assert_allclose(mixed[name], expected, atol=1e-6)


@pytest.mark.parametrize(("loss", "minds"), [("slots", True), ("matched", False)])
def test_only_the_matched_loss_forgives_unaligned_objects_for_swapping(loss, minds):
    model = oat_tf.OAT.from_preset("debug", tiny.SPEC, aligned=False, transition_loss=loss)
    window = np.stack([tiny.detections(model, *objects) for objects in (OBJECTS[:2], OBJECTS[1::-1])], 1)
    error = model.dynamics.loss_terms(window, np.zeros((1, 1, 2), "float32"), None)["transition"]
    assert float(error[0]) > 100 if minds else float(error[0]) < 1e-3


@pytest.mark.parametrize("monet", ["fast", "paper"])
def test_the_pixel_loss_is_the_error_of_the_decoded_next_frame(monet):
    """With a sample of every step and pixel, the estimate is exact."""
    model = tiny.stirred(monet=monet, sampled_pixels=24 * 24)
    slots = model.encode(FRAMES[:, :3].reshape(-1, *tiny.SIZE, 3))["detections"]
    log_masks, colours = model.monet.decode(slots)
    pictures = np.sum(np.exp(log_masks)[:, :, None] * colours, 1).swapaxes(1, 2).reshape(FRAMES[:, 1:].shape)
    error = pixel_error(model.monet, FRAMES, noise(), np.reshape(slots, (2, 3, *slots.shape[1:])))
    np.testing.assert_allclose(error, 1000 * np.mean((pictures - FRAMES[:, 1:] / 255) ** 2, (1, 2, 3, 4)), rtol=1e-2)


def test_the_pixel_loss_trains_the_transition(fed):
    with tf.GradientTape() as tape:
        error = fed.loss_terms(BATCH, noise(), True)["transition"]
    assert np.abs(tape.gradient(error, fed.dynamics.transition.write_object.kernel)).max() > 0


def test_a_monet_that_was_fed_true_masks_is_frozen_after_its_stage(fed):
    fed.finished = ("background", "perception")
    fed.compile("sgd")
    before = [part.get_weights() for part in (fed.monet, fed.dynamics)]
    fed.train_step(BATCH)
    for part, weights, frozen in zip((fed.monet, fed.dynamics), before, (True, False), strict=True):
        assert all(map(np.array_equal, part.get_weights(), weights)) == frozen


def test_without_the_memory_a_hidden_object_loses_its_slot():
    model = oat_tf.OAT.from_preset("debug", tiny.SPEC, slots=4, remembers=False)
    states = stream(model, OBJECTS, OBJECTS[1:], OBJECTS)
    assert [state.used.sum() for state in states] == [4, 3, 4]
    assert states[-1].stepped.sum() == 3
