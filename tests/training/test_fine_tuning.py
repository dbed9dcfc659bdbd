"""Several data sets in one run, and what a run says when it has made a model worse."""

import dataclasses
import json
from types import SimpleNamespace

import numpy as np
import pytest

import oat_data
import oat_tf
from oat_cli.main import main
from oat_runtime.errors import OatError
from oat_runtime.spec import Geometry
from oat_tf.runs.datasets import Datasets
from oat_tf.training.loop import Trainer
from tests.training import toy


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    episodes = [dataclasses.replace(episode, actions=3 * episode.actions + 1) for episode in toy.episodes(5, 7)]
    return oat_data.convert(episodes, tmp_path_factory.mktemp("data") / "other", workers=1)


def test_several_data_sets_have_the_statistics_of_all_their_steps(dataset, other):
    both = Datasets([dataset, other.path])
    actions = np.concatenate([episode.actions for episode in both.episodes("train")])
    assert both.lengths("train") == dataset.lengths("train") + other.lengths("train")
    expected = actions.mean(0), actions.std(0), actions.min(0), actions.max(0)
    np.testing.assert_allclose(dataclasses.astuple(both.spec.actions)[:4], expected, atol=1e-5)
    assert both.spec.actions.levels == ((), ())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"geometry": Geometry.unchanged((8, 8))}, "frame size: 16x16 and 8x8"),
        ({"stride": 3}, "stride: 1 and 3"),
        ({"step_seconds": 0.2}, "seconds a step: 0.1 and 0.2"),
        ({"action_names": ("y", "x")}, "action names"),
    ],
)
def test_data_sets_that_disagree_are_refused(dataset, changes, message):
    first, second = oat_data.load(dataset.path), oat_data.load(dataset.path)
    with pytest.raises(OatError, match="the same data set"):
        Datasets([first, second])
    first.spec = dataclasses.replace(first.spec, step_seconds=0.1, action_names=("x", "y"))
    second.spec, second.fingerprint = dataclasses.replace(first.spec, **changes), "another"
    with pytest.raises(OatError, match=f"differ in their {message}"):
        Datasets([first, second])


@pytest.mark.parametrize("harm", [0, 0.5])
def test_fine_tuning_says_so_if_and_only_if_it_did_harm(
    run, dataset, other, tmp_path, monkeypatch, eagerly, recwarn, harm
):
    seen = SimpleNamespace()

    def tint(trainer, stages):
        seen.frames = sum(len(clip.actions) + 1 for clip in trainer.source.read(10**6))
        trainer.model.monet.background.plate.assign_add(np.full((16, 16, 3), harm, "float32"))

    monkeypatch.setattr(Trainer, "run", tint)
    datasets = [dataset, other] if harm else [dataset]
    assert main(["train", *(str(each.path) for each in datasets), "--out", str(tmp_path), "--init", str(run)]) == 0
    assert seen.frames == sum(sum(each.lengths("train")) for each in datasets)
    stored = [text for text in json.loads((tmp_path / "run.json").read_text())["result"]["warnings"] if "worse" in text]
    assert stored == [str(warning.message) for warning in recwarn if "worse" in str(warning.message)]
    assert ["pass the old data set too" in text for text in stored] == ([False, True] if harm else [])
    assert oat_tf.load(tmp_path).spec == Datasets(datasets).spec
