"""Jobs that the tests run alone and under a strategy. As a program, it runs one on two workers."""

import json
import multiprocessing
import os
import socket
import sys
from pathlib import Path

import keras
import numpy as np

import oat_data
import oat_tf
from oat_cli import train
from oat_cli.main import main
from oat_tf.training.journal import Journal
from oat_tf.training.lock import claimed
from oat_tf.training.loop import Trainer
from oat_tf.training.sources import SplitClips
from oat_tf.training.stages import DynamicsStage
from tests.training import toy


class Damped(toy.Toy):
    damping = 0.5


def fit_toy(dataset):
    """SGD, unlike Adam, shows a gradient of the wrong size. The clip is low enough to act on some steps."""
    model = Damped(dataset.spec)
    model.compile(keras.optimizers.SGD(0.05))
    model.max_gradient_norm = 4.0
    history = model.fit(
        dataset.windows("train", 3, 4, shuffle=False, drop_remainder=True),
        oat_tf.Warmup(steps=8),
        validation_data=dataset.windows("validation", 3, 2),
        epochs=2,
    ).history
    return np.array([*toy.flat(model), *history["loss"], *history["val_loss"]])


def fit_real(dataset):
    """Gives the update. The last batch is short."""
    model = oat_tf.OAT.from_preset("debug", dataset.spec, slots=2, core="lstm")
    model.compile(keras.optimizers.SGD(1e-3))
    before = toy.flat(model)
    model.fit(dataset.windows("train", 3, 4, shuffle=False).skip(3), warmup=None, verbose=0)
    return toy.flat(model) - before


def train_dynamics(dataset):
    """Gives the update of the real model's dynamics stage, whose loop and solver are the hard part for a strategy."""
    model = oat_tf.OAT.from_preset("debug", dataset.spec, slots=2, core="lstm")
    before, source = toy.flat(model), SplitClips(dataset, "train", 0)
    Trainer(Journal(model), source, oat_tf.Warmup(steps=1), keras.optimizers.SGD(1.0), verbose=False).run(
        [DynamicsStage]
    )
    return toy.flat(model) - before


def run_stages(dataset):
    model = toy.Toy(dataset.spec)
    source, optimizer = SplitClips(dataset, "train", 0), keras.optimizers.SGD(0.5)
    Trainer(Journal(model), source, oat_tf.Warmup(steps=8), optimizer, verbose=False).run(toy.STAGES)
    return toy.flat(model)


def work(cluster, index, job, path, out):
    os.environ["TF_CONFIG"] = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
    if job == "train":
        sys.exit(main(["train", path, "--out", out, *toy.SMALL]))
    with train._strategy().scope(), claimed(Path(out)):
        np.save(Path(out, f"worker{index}.npy"), run_stages(oat_data.load(path)))


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}
    fork = multiprocessing.get_context("fork")  # TensorFlow is imported once, and has not started yet
    workers = [fork.Process(target=work, args=(cluster, index, *sys.argv[1:]), daemon=True) for index in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(900)
    sys.exit([worker.exitcode for worker in workers] != [0, 0])
