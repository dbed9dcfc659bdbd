"""Two replicas make the update that one makes, in every stage."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.training import replicas, toy

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow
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


def on_two_devices(*arguments):
    command = [sys.executable, "-m", "tests.training.replicas", *arguments]
    subprocess.run(command, cwd=ROOT, check=True, timeout=900)


def test_two_devices_in_the_warm_up_and_in_fit(dataset, tmp_path):
    on_two_devices("toy", dataset.path, tmp_path / "two.npy")
    np.testing.assert_allclose(np.load(tmp_path / "two.npy"), replicas.fit_toy(dataset), rtol=1e-5, atol=1e-6)


@long
def test_two_devices_fit_the_real_model(dataset, tmp_path):
    on_two_devices("real", dataset.path, tmp_path / "two.npy")
    one = replicas.fit_real(dataset)
    assert np.linalg.norm(np.load(tmp_path / "two.npy") - one) < 1e-3 * np.linalg.norm(one)


@long
def test_two_devices_in_every_real_stage(dataset, run, tmp_path):
    on_two_devices("train", dataset.path, tmp_path / "run")
    assert_same_training(tmp_path / "run", run)


def on_two_workers(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}
    direct = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    workers = [
        subprocess.Popen(
            [sys.executable, "-m", *arguments],
            cwd=ROOT,
            env=direct | {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})},
        )
        for index in range(2)
    ]
    try:
        assert [worker.wait(900) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()


def test_two_processes(dataset, tmp_path):
    on_two_workers("tests.training.replicas", "stages", dataset.path, tmp_path / "worker")
    one = replicas.run_stages(dataset)
    for index in range(2):
        np.testing.assert_allclose(np.load(tmp_path / f"worker{index}.npy"), one, atol=1e-6)


@long
def test_two_processes_in_every_real_stage(dataset, run, tmp_path):
    on_two_workers("oat_cli", "train", dataset.path, "--out", tmp_path / "run", *toy.SMALL)
    assert_same_training(tmp_path / "run", run)
