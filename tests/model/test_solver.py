import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from oat_tf.solver import hungarian


@pytest.mark.parametrize(("slots", "count"), [(1, 1), (3, 3), (9, 7)])
@pytest.mark.parametrize("ties", [False, True])
def test_the_solver_reaches_scipys_optimum(slots, count, ties):
    random = np.random.default_rng(slots)
    scores = (random.integers(-3, 1, (60, slots, count)) if ties else -random.gamma(1, 5, (60, slots, count))).astype(
        "f"
    )
    present = (random.random((60, count)) < 0.75).astype("float32")
    for assignment, table, there in zip(np.asarray(hungarian(scores, present)), scores, present, strict=True):
        assert set(np.unique(assignment)) <= {0, 1}
        assert assignment.sum(0).tolist() == there.tolist()
        assert assignment.sum(1).max() <= 1
        kept = table[:, there > 0]
        assert (assignment * table).sum() == pytest.approx(kept[linear_sum_assignment(-kept)].sum(), abs=1e-4)
