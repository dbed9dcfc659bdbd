"""Alignment and transition on made-up detections."""

import numpy as np
import pytest

import oat_tf
from oat_tf.state import SlotState
from tests.model import tiny

RED, GREEN, BLUE, WHITE = (1, -1, -1), (-1, 1, -1), (-1, -1, 1), (1, 1, 1)
OBJECTS = [(-0.6, -0.6, RED), (0.6, 0.6, GREEN), (-0.6, 0.6, BLUE)]
STILL = np.zeros((1, 2), "float32")


def stream(model, *frames):
    """The state after each frame, where a frame is a list of objects."""
    dynamics, states = model.dynamics, []
    state = dynamics.layout.empty(1, 1 + model.settings.memory)
    for objects in frames:
        state = dynamics.observe(dynamics.step(state, STILL) if states else state, tiny.detections(model, *objects))
        states.append(SlotState(*map(np.asarray, state)))
    return states


def packed(state):
    return np.concatenate(state, -1)


def slot_of(state, thing):
    (slot,) = np.flatnonzero(np.abs(state.latent[0, :, :2] - thing[:2]).max(1) < 0.1)
    return slot


@pytest.fixture(scope="module")
def new():
    return oat_tf.OAT.from_preset("debug", tiny.SPEC, slots=4, memory=3)


def test_permuting_detections_leaves_the_aligned_slots_unchanged():
    model = tiny.stirred(slots=4, memory=5)
    expected = stream(model, OBJECTS[:2], OBJECTS)
    shuffled = stream(model, OBJECTS[1::-1], [OBJECTS[2], OBJECTS[0], OBJECTS[1]])
    assert expected[-1].used.sum() == 4
    for one, other in zip(expected, shuffled, strict=True):
        np.testing.assert_allclose(packed(one), packed(other), atol=1e-6)


@pytest.mark.parametrize("core", ["lstm", "transformer", "transformer+lstm"])
def test_permuting_memory_slots_permutes_the_prediction(core):
    model, order = tiny.stirred(slots=4, memory=4, core=core), [0, 3, 4, 1, 2]
    state, action = stream(model, OBJECTS, OBJECTS)[-1], np.array([[1, -2]], "float32")
    expected = packed(model.dynamics.step(state, action))
    permuted = model.dynamics.step(SlotState(*(field[:, order] for field in state)), action)
    assert np.abs(np.asarray(permuted.latent) - state.latent[:, order]).max() > 1e-3
    np.testing.assert_allclose(packed(permuted), expected[:, order], atol=1e-5)


@pytest.mark.parametrize(("core", "interacts"), [("lstm", False), ("transformer+lstm", True)])
def test_only_the_transformer_lets_one_object_affect_another(core, interacts):
    model = tiny.stirred(slots=4, core=core)
    outcomes = []
    for other in (0.6, 0.6, GREEN), (-0.3, -0.5, GREEN):
        (state,) = stream(model, [OBJECTS[0], other])
        outcomes.append(np.asarray(model.dynamics.step(state, STILL).latent)[0, slot_of(state, OBJECTS[0])])
    assert (np.abs(outcomes[0] - outcomes[1]).max() > 1e-5) == interacts


@pytest.mark.parametrize("moves", [True, False])
def test_only_a_memory_that_moves_keeps_up_with_an_imagined_object(moves):
    model = tiny.stirred(slots=4, transition={"memory_moves": moves})
    (state,) = stream(model, OBJECTS)
    for _ in range(3):
        state = model.dynamics.step(state, np.array([[1, -2]], "float32"))
    assert np.allclose(state.memory, state.latent, atol=1e-5) == moves


def test_a_hidden_object_keeps_its_slot_and_is_not_visible(new):
    first, *hidden, last = stream(new, OBJECTS, *[OBJECTS[1:]] * 55, OBJECTS)
    slot = slot_of(first, OBJECTS[0])
    assert all(state.used[0, slot] == 1 and state.visibility[0, slot] == 0 for state in hidden)
    assert slot_of(last, OBJECTS[0]) == slot
    assert last.visibility[0, slot] == last.stepped[0, slot] == 1


def test_a_new_object_takes_a_free_slot_before_a_hidden_objects(new):
    first, last = stream(new, OBJECTS[:2], OBJECTS[1:])
    assert slot_of(last, OBJECTS[0]) == slot_of(first, OBJECTS[0])
    assert last.used.sum() == 4


@pytest.mark.parametrize("longest", [0, 1])
def test_with_no_free_slot_the_object_unseen_longest_gives_way(new, longest):
    stranger = (0.6, -0.6, WHITE)
    first, *_, last = stream(new, OBJECTS, [OBJECTS[1 - longest], OBJECTS[2]], OBJECTS[2:], [OBJECTS[2], stranger])
    assert slot_of(last, stranger) == slot_of(first, OBJECTS[longest])
    assert last.stepped[0, slot_of(last, stranger)] == 0
