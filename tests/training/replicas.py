"""Run by the tests in a process of its own, since devices must be set up before TensorFlow starts."""

import os
import sys

import keras
import numpy as np
import tensorflow as tf

import oat_data
import oat_tf
from oat_cli import train
from oat_cli.main import main
from oat_tf.training.journal import Journal
from oat_tf.training.loop import Trainer
from oat_tf.training.sources import SplitClips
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
    model.fit(dataset.windows("train", 3, 4, shuffle=False).skip(2), warmup=None, verbose=0)
    return toy.flat(model) - before


def run_stages(dataset):
    model = toy.Toy(dataset.spec)
    source, optimizer = SplitClips(dataset, "train", 0), keras.optimizers.SGD(0.5)
    Trainer(Journal(model), source, oat_tf.Warmup(steps=8), optimizer, verbose=False).run(toy.STAGES)
    return toy.flat(model)


JOBS = {"toy": fit_toy, "real": fit_real, "stages": run_stages}

if __name__ == "__main__":
    job, path, out = sys.argv[1:]
    if "TF_CONFIG" in os.environ:
        strategy = train._strategy()
        out += str(strategy.cluster_resolver.task_id)
    else:
        (cpu,) = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
        strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    if job == "train":
        train._strategy = lambda: strategy
        sys.exit(main(["train", path, "--out", out, *toy.SMALL]))
    with strategy.scope():
        np.save(out, JOBS[job](oat_data.load(path)))
