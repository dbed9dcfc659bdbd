import os
import shutil
from unittest import mock

import pytest
import tensorflow as tf

import oat_data
from oat_cli.main import main
from oat_tf.training.checkpoints import Checkpoints
from tests.training import toy

# These tests run a few steps of what they compile, so compiling quickly matters more than running quickly.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
# This must come before TensorFlow's first operation, so no test module may run one as it is imported.
(_cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(_cpu, [tf.config.LogicalDeviceConfiguration()] * 2)


@pytest.fixture
def eagerly():
    with toy.eagerly():
        yield


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return oat_data.convert(toy.episodes(), tmp_path_factory.mktemp("data") / "squares", workers=1)


@pytest.fixture(scope="session")
def run(dataset, tmp_path_factory):
    """A finished run. Beside it, `killed` is its folder as it was in the middle of the dynamics stage."""
    out, save = tmp_path_factory.mktemp("runs") / "run", Checkpoints.save

    def save_and_copy(self, model, progress, learner=None):
        save(self, model, progress, learner)
        if (progress.stage, progress.step) == ("dynamics", 2):
            shutil.copytree(out, out.with_name("killed"))

    with toy.eagerly(), mock.patch.object(Checkpoints, "save", save_and_copy):
        assert main(["train", str(dataset.path), "--out", str(out), *toy.SMALL]) == 0
    return out
