"""Each loss on a case small enough to work by hand, or against SciPy."""

import numpy as np
import pytest
from scipy import integrate, stats

from oat_tf import losses


def array(values):
    return np.array(values, "float32")


def close(tensor, expected, tolerance=1e-4):
    np.testing.assert_allclose(np.asarray(tensor), expected, atol=tolerance)


TARGET = array([0.2, 0.5, 0.9]).reshape(1, 3, 1)
MASKS = array([0.25, 0.75]).reshape(1, 2, 1)
COLOURS = array([[0.2, 0.4, 0.8], [0.4, 0.4, 1.0]]).reshape(1, 2, 3, 1)


def test_mixture_likelihood():
    first = stats.multivariate_normal([0.2, 0.4, 0.8], 0.09**2).pdf([0.2, 0.5, 0.9])
    second = stats.multivariate_normal([0.4, 0.4, 1.0], 0.11**2).pdf([0.2, 0.5, 0.9])
    nll = losses.mixture_nll(TARGET, np.log(MASKS), COLOURS, array([0.09, 0.11]))
    close(nll, [[-np.log(0.25 * first + 0.75 * second)]])


def test_composite_error():
    # The blend is 0.35, 0.4, 0.95.
    close(losses.composite_error(TARGET, np.log(MASKS), COLOURS, 0.1), [[(0.15**2 + 0.1**2 + 0.05**2) / 0.02]])


def test_mask_kl():
    decoded = array([0.6, 0.4]).reshape(1, 2, 1)
    close(losses.mask_kl(np.log(MASKS), np.log(decoded)), [[stats.entropy([0.25, 0.75], [0.6, 0.4])]])


def test_latent_kl():
    posterior = stats.norm(0.7, 0.4)
    expected, _ = integrate.quad(lambda z: posterior.pdf(z) * (posterior.logpdf(z) - stats.norm.logpdf(z)), -6, 6)
    close(losses.latent_kl(array([[0.7, 0]]), np.log(array([[0.4, 1]]))), [expected])


def test_robust_error_is_gaussian_when_small_and_logarithmic_when_large():
    close(losses.robust_error(array([1e-5, 0.75]), 0.1, 0.5), [1e-5 / 0.02, 12.5 * np.log(4)])


def test_slot_cost_prefers_one_large_slot():
    close(losses.slot_cost(array([[8, 0], [4, 4]])), np.log([9, 25]))


def test_alignment_error_counts_only_the_slots_asked_for():
    predicted, detections = array([[[1, 1], [9, 9]]]), array([[[0, 2], [4, 0]]])
    adjacency = array([[[0.75, 0.25], [0.25, 0.75]]])  # the first slot is offered 1, 1.5
    close(losses.alignment_error(predicted, adjacency, detections, array([[1, 0]])), [0.25])


def test_entropy_and_crowding():
    adjacency = array([[[1, 0.5, 0], [0, 0.5, 0]]])
    close(losses.adjacency_entropy(adjacency), [np.log(2)])
    close(losses.crowding(adjacency), [0.25])


@pytest.mark.parametrize(("norm", "expected"), [("squared", 2 * 9 + 16), ("absolute", 2 * 3 + 4)])
def test_transition_error(norm, expected):
    predicted, aligned = array([[[3, 0], [7, 7]]]), array([[[0, 4], [0, 0]]])
    close(losses.transition_error(predicted, aligned, array([[[2, 1], [0, 0]]]), norm), [expected], 0.01)


def test_visibility_error_ignores_free_slots():
    error = losses.visibility_error(array([[0.8, 0.4, 0.9]]), array([[1, 0, 0]]), array([[1, 1, 0]]))
    close(error, [-np.log(0.8 * 0.6)])
