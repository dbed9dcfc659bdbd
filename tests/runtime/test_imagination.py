"""Unrolls in pieces, and from where earlier ones ended."""

import numpy as np
import pytest

from oat_runtime import OatError
from oat_runtime.imagination import UNROLL_BATCH, Imagination
from tests.runtime.discs import draw


@pytest.fixture
def imagination(world):
    world.observe(draw(red=(10, 16), green=(16, 16)))
    return Imagination(world.description, world.backend, world.state)


@pytest.mark.parametrize("count", [3, 2 * UNROLL_BATCH + 1])
def test_each_candidate_goes_on_from_its_own_final_state(imagination, count):
    actions = np.random.default_rng(0).uniform(10, 22, (count, 6, 2)).astype(np.float32)
    whole, first = imagination.unroll(actions), imagination.unroll(actions[:, :4])
    rest = imagination.unroll(actions[::-1, 4:], first["final"][::-1])
    np.testing.assert_allclose(rest["centroids"][::-1], whole["centroids"][:, 4:], atol=1e-4)
    np.testing.assert_allclose(rest["final"][::-1], whole["final"], atol=1e-4)
    assert not np.allclose(imagination.unroll(actions[:, 4:])["final"], whole["final"], atol=0.1)


def test_states_of_other_candidates_are_refused(imagination):
    actions = np.full((3, 2, 2), 12, np.float32)
    with pytest.raises(OatError, match="3 candidates"):
        imagination.unroll(actions, imagination.unroll(actions[:2])["final"])
