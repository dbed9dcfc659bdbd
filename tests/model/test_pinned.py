"""A released model still computes what it did in its release."""

from pathlib import Path

import numpy as np
import pytest

import oat_tf
from tests.model import pinned

FOLDER = Path(__file__).parent / "tabletop_v1"


@pytest.mark.parametrize("compute", [pinned.streamed, pinned.losses])
def test_the_released_tabletop_gives_its_pinned_outputs(compute, unoptimised):
    with np.load(FOLDER / "outputs.npz") as stored:
        assert np.count_nonzero(stored["ids"][-1] >= 0) == 4
        for name, value in compute(oat_tf.load(FOLDER / "model.keras"), stored["frames"], stored["actions"]).items():
            relative = 1e-4 if name.startswith("loss") else 0
            np.testing.assert_allclose(value, stored[name], rtol=relative, atol=1e-4, err_msg=name)
