"""Two replicas make the update that one makes, in every stage."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from oat_cli.main import main
from tests.training import replicas, toy

ROOT = Path(__file__).parents[2]
long = pytest.mark.skipif(not os.environ.get("OAT_LONG_TESTS"), reason="traces for a minute; set OAT_LONG_TESTS=1")


def last_step(folder):
    """The weights, and Adam's moments, after the joint stage's step and before validation could undo it."""
    with np.load(sorted((folder / "checkpoints").glob("*.npz"))[-2]) as file:
        assert json.loads(file["notes"].item())["progress"]["stage"] == "joint"
        weights = [file[key].ravel() for key in file if key.startswith("weight")]
        learner = [file[key].ravel() for key in file if key.startswith("learner")]
    return np.concatenate(weights), np.concatenate(learner[4 : -len(weights)])


def losses(folder):
    lines = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    return {line["stage"]: line["loss"] for line in lines if "loss" in line}


def assert_same_training(folder, run):
    assert losses(folder) == pytest.approx(losses(run), rel=1e-4)
    (weights, moments), (its_weights, its_moments) = last_step(folder), last_step(run)
    assert np.linalg.norm(moments - its_moments) < 1e-2 * np.linalg.norm(its_moments)
    assert np.quantile(np.abs(weights - its_weights), 0.99) < 1e-6  # a step moves a weight by 1e-4


@pytest.fixture(scope="module")
def two():
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def test_two_devices_in_the_warm_up_and_in_fit(dataset, two):
    with two.scope():
        shared = replicas.fit_toy(dataset)
    np.testing.assert_allclose(shared, replicas.fit_toy(dataset), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("job", "traced"),
    [(replicas.fit_real, False), (replicas.train_dynamics, True), pytest.param(replicas.fit_real, True, marks=long)],
)
def test_two_devices_train_the_real_model(dataset, two, job, traced, unoptimised):
    with two.scope(), contextlib.nullcontext() if traced else toy.eagerly():
        shared = job(dataset)
    with toy.eagerly():
        one = job(dataset)
    assert np.linalg.norm(shared - one) < 1e-3 * np.linalg.norm(one)


@long
def test_two_devices_in_every_real_stage(dataset, run, two, tmp_path, monkeypatch):
    monkeypatch.setattr("oat_cli.train._strategy", lambda: two)
    assert main(["train", str(dataset.path), "--out", str(tmp_path), *toy.SMALL]) == 0
    assert_same_training(tmp_path, run)


def on_two_workers(*arguments):
    direct = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    subprocess.run([sys.executable, "-m", "tests.training.replicas", *arguments], cwd=ROOT, env=direct, check=True)


@pytest.mark.slow
def test_two_processes_share_a_folder_and_its_lock(dataset, tmp_path):
    on_two_workers("stages", dataset.path, tmp_path)
    one = replicas.run_stages(dataset)
    for index in range(2):
        np.testing.assert_allclose(np.load(tmp_path / f"worker{index}.npy"), one, atol=1e-6)


@long
def test_two_processes_in_every_real_stage(dataset, run, tmp_path):
    on_two_workers("train", dataset.path, tmp_path / "run")
    assert_same_training(tmp_path / "run", run)
