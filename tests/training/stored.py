"""`python -m tests.training.stored FOLDER` writes a fixture of the present format, for `test_stored.py`."""

import shutil
import sys
from pathlib import Path
from unittest import mock

import numpy as np

import oat_data
import oat_tf
from oat_tf.training.checkpoints import Checkpoints
from tests.training import toy

DATASET = Path(__file__).parents[1] / "data" / "dataset_v1"
OPTIONS = {"preset": "debug", "steps": 40, "slots": 2, "channels": 2, "width": 8, "checkpoint_seconds": 0}
SMALL = {"sprites": {"cells": 4}, "background": {"encoded_cells": 4, "decoded_cells": 4}, "core": "lstm"}


def prediction(model):
    frames, actions = model.sample
    return np.asarray(model({"frames": frames[None], "actions": actions[None]})["pixels"])[0, -1]


def write(out):
    """A finished run, with only its very first checkpoint. Small sprites and a coarse background keep it small."""
    kept, save = [], Checkpoints.save

    def save_once(self, *arguments):
        if not kept:
            kept.append(save(self, *arguments))

    with toy.eagerly(), mock.patch.object(Checkpoints, "save", save_once):
        model = oat_tf.train(oat_data.load(DATASET), out, **OPTIONS, **SMALL)
    shutil.rmtree(out / "tensorboard")
    (out / ".lock").unlink(missing_ok=True)
    np.save(out / "prediction.npy", prediction(model))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
