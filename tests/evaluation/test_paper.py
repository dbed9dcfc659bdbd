"""The experiments on the paper's claims, short of training: `python -m benchmarks.paper --quick` runs them all."""

import dataclasses
import json

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from benchmarks.paper import figures, squares, tables
from benchmarks.paper.__main__ import main
from benchmarks.paper.conditions import QUICK, Scale, conditions
from benchmarks.paper.op3 import OP3, Entities, Options
from oat_runtime.errors import OatError
from oat_tf.noise import Noise
from tests.model import tiny


def result(unroll_ari, error=1.0):
    repeat = {"encoding_ari": 0.4, "unroll_ari": 0.4, "iou": 0.4, "error": 2.0}
    return {"encoding_ari": 0.9, "unroll_ari": unroll_ari, "iou": 0.5, "error": error, "seconds": 1, "repeat": repeat}


@pytest.fixture(scope="module")
def op3():
    return OP3(tiny.SPEC, Options(slots=3, latent=4, width=8, side=12, first_refinements=2, least_seen=2))


@pytest.mark.parametrize("scale", [Scale(), QUICK])
def test_each_condition_comes_after_those_that_it_needs(scale):
    found = conditions(scale)
    for place, condition in enumerate(found.values()):
        assert {condition.perception_of, condition.as_long_as} <= {None, "builtin:tabletop", *list(found)[:place]}


def test_every_weight_of_op3_gets_a_gradient(op3):
    frames, actions, _ = tiny.windows(2, 3, seed=0)
    with tf.GradientTape() as tape:
        loss = sum(op3.loss_terms({"frames": frames, "actions": actions}, Noise(op3.seeds), True).values())
    gradients = tape.gradient(loss, op3.trainable_weights)
    assert len(gradients) > 30 and all(np.isfinite(gradient).all() and np.any(gradient) for gradient in gradients)


def test_op3s_entities_feel_the_action_and_each_other_in_any_order(op3):
    entities = Entities(*np.random.default_rng(0).normal(size=(3, 1, 3, 4)).astype("float32"))

    def after(changed, action=(1, 0)):
        return np.asarray(op3.advance(Entities(*changed), np.array([action], "float32"), None).mean)

    np.testing.assert_allclose(after(np.flip(entities, 2)), after(entities)[:, ::-1], atol=1e-5)
    assert np.abs(after(entities, (-1, 0)) - after(entities)).max() > 1e-4
    assert np.abs(after(entities * np.float32([[1], [1], [-1]])) - after(entities))[:, 0].max() > 1e-4


def test_an_action_is_the_red_squares_move():
    (episode,) = squares.episodes(1)
    corners = [np.argwhere(mask == 1).min(0)[::-1] for mask in episode.masks]
    assert episode.actions.any()
    np.testing.assert_array_equal(np.diff(corners, axis=0), episode.actions)


def test_a_delayed_action_moves_the_red_square_later_and_that_alone_moves_the_other():
    pushes = 0
    for episode in squares.delayed(20):
        red, other = (np.array([np.argwhere(mask == each).min(0)[::-1] for mask in episode.masks]) for each in (1, 2))
        np.testing.assert_array_equal(np.diff(red, axis=0)[squares.DELAY :], episode.actions[: -squares.DELAY])
        pushed = np.diff(other, axis=0).any(-1)
        assert (np.abs(other - red).max(-1)[1:][pushed] == 8).all()
        pushes += pushed.sum()
    assert pushes > 40


@pytest.mark.parametrize(
    ("theirs", "words"), [((0.5, 0.52), "is ahead"), ((0.6, 0.9), "within the spread"), ((0.95, 0.96), "is behind")]
)
def test_a_claim_must_hold_by_more_than_the_spread(theirs, words):
    assert words in tables.verdict([result(0.8), result(0.82)], list(map(result, theirs)))


@pytest.mark.parametrize(("error", "words"), [(1.5, "OP3 has learned"), (2.5, "Inconclusive")])
def test_beating_an_op3_that_has_not_learned_proves_nothing(error, words):
    assert words in tables.page({"hour-oat": result(0.8), "hour-op3": result(0.5, error)}, [])


def test_a_model_with_other_examples_is_drawn_under_its_own_truth(tmp_path):
    truths = {"first": (200, 0, 0), "second": (0, 200, 0)}
    for name, truth in truths.items():
        rows = np.uint8([truth, (9, 9, 9), (9, 9, 9)] * 2)
        Image.fromarray(np.tile(rows[:, None], (1, 8, 1))).save(tmp_path / f"{name}.png")
    figures.side_by_side({name: tmp_path / f"{name}.png" for name in truths}, tmp_path / "all.png")
    drawn = Image.open(tmp_path / "all.png").convert("RGB").getcolors(2**24)
    assert set(truths.values()) <= {colour for _, colour in drawn}


def test_a_stored_result_is_not_run_again_nor_mixed_with_another_scales(tmp_path):
    (tmp_path / "results").mkdir()
    stored = result(0.77) | {"scale": dataclasses.asdict(QUICK)}
    (tmp_path / "results/tabletop-ot-0.json").write_text(json.dumps(stored))
    main(tmp_path, quick=True, only=("*-ot-*",))
    assert "| OT | 1 | 0.90 | 0.77 |" in (tmp_path / "report.md").read_text("utf-8")
    assert not (tmp_path / "data").exists()
    with pytest.raises(OatError, match="another size"):
        main(tmp_path, only=())
