"""The loss terms' formulas, unweighted, with one value for each example.

The pixel terms give a value for each pixel, [B,N], so that the caller may sum them or estimate the sum from a sample.
"""

import numpy as np
from keras import ops

from oat_tf.tensors import Tensor


def mixture_nll(target: Tensor, log_masks: Tensor, colours: Tensor, sd: np.ndarray) -> Tensor:
    """-log Σₖ mₖ·N(x; μₖ, σₖ²), for target [B,3,N], log masks [B,K,N], colours [B,K,3,N] and sd [K]."""
    sd = sd.astype("float32")[:, None]
    error = ops.sum(ops.square(target[:, None] - colours), 2)
    return -ops.logsumexp(log_masks - error / (2 * sd**2) - 3 * np.log(sd * np.float32(2 * np.pi) ** 0.5), 1)


def mask_kl(log_attended: Tensor, log_decoded: Tensor) -> Tensor:
    """KL(attention ‖ decoded masks) over the slots, both [B,K,N]."""
    return ops.sum(ops.exp(log_attended) * (log_attended - log_decoded), 1)


def composite_error(target: Tensor, log_masks: Tensor, colours: Tensor, sd: float) -> Tensor:
    """Squared error of the mask-weighted picture, in nats. Unlike the mixture it lets an edge pixel be a blend."""
    picture = ops.sum(ops.exp(log_masks)[:, :, None] * colours, 1)
    return ops.sum(ops.square(target - picture), 1) / (2 * sd**2)


def robust_error(error: Tensor, sd: float, scale: float) -> Tensor:
    """Cauchy loss of a squared error: Gaussian with `sd` well below `scale`, and nearly flat far above it."""
    return scale**2 / (2 * sd**2) * ops.log1p(error / scale**2)


def latent_kl(mean: Tensor, log_sd: Tensor) -> Tensor:
    """KL(N(mean, sd²) ‖ N(0, 1)), summed over the last axis."""
    return ops.sum((ops.square(mean) + ops.exp(2 * log_sd) - 1) / 2 - log_sd, -1)


def slot_cost(areas: Tensor) -> Tensor:
    """Σ log(1 + area) over [B,K]: concave, so one large slot is cheaper than two small ones."""
    return ops.sum(ops.log1p(areas), -1)


def alignment_error(predicted: Tensor, adjacency: Tensor, detections: Tensor, counted: Tensor) -> Tensor:
    """‖zᵈ − A·z‖² over the `counted` [B,M] slots, for predicted [B,M,F], A [B,M,K] and detections [B,K,F]."""
    return ops.sum(counted * ops.sum(ops.square(predicted - ops.matmul(adjacency, detections)), -1), -1)


def adjacency_entropy(adjacency: Tensor) -> Tensor:
    """Entropy of each detection's column of A [B,M,K], summed."""
    return -ops.sum(adjacency * ops.log(adjacency + 1e-9), (1, 2))


def crowding(adjacency: Tensor) -> Tensor:
    """Squared excess over one of the detections that each memory slot takes."""
    return ops.sum(ops.square(ops.relu(ops.sum(adjacency, 2) - 1)), 1)


def transition_error(predicted: Tensor, aligned: Tensor, weights: Tensor, norm: str) -> Tensor:
    """Distance between zᵈ and zᵃ [B,R,F], with `weights` [B,R,F] that are zero where there is no target."""
    squared = ops.square(predicted - aligned)
    # The absolute value is rounded off near zero, where its gradient would chatter.
    return ops.sum(weights * (squared if norm == "squared" else ops.sqrt(squared + 1e-5) - 1e-5**0.5), (1, 2))


def visibility_error(predicted: Tensor, seen: Tensor, used: Tensor) -> Tensor:
    """Cross-entropy of the predicted visibility [B,M] of the slots in use."""
    return -ops.sum(used * ops.log(seen * predicted + (1 - seen) * (1 - predicted) + 1e-6), 1)
