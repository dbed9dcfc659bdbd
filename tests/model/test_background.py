"""What the background's code may change for free."""

import numpy as np
import pytest

from oat_tf.layers.background import Background


def patchiness(change):
    """Of a change [16,16,3] to a 32×32 plate."""
    layer, code = Background((32, 32), latent=2, width=1), np.zeros((1, 2), "float32")
    layer.decode(code)
    layer.hidden.bias.assign([1])
    layer.change.kernel.assign(10 * change.reshape(1, -1))
    return float(layer.patchiness(code)[0])


def test_a_shadow_and_an_even_tint_are_free_but_a_coloured_patch_is_not():
    cell = np.zeros((16, 16, 1))
    cell[5, 5] = 1
    assert patchiness(cell * [-0.4, -0.4, -0.4] + [0.2, 0, -0.1]) == pytest.approx(0, abs=1e-6)
    # Four edges, each a step of 0.3² + 0.3², and four pixels to a cell.
    assert patchiness(cell * [0.3, 0, -0.3]) == pytest.approx(4 * 0.18 * 4)
