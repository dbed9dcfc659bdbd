"""The measures themselves. Pictures are float [...,H,W,3] in 0..1; labels are integers, with 0 for the background.

A measure that is not defined, such as the IoU of two empty masks, is NaN, and `average` leaves it out.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

# Rounding to 8 bits leaves this much error, so a perfect picture scores 58.9 dB instead of infinity.
ROUNDING_ERROR = 1 / 255**2 / 12


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> np.ndarray:
    """The quotient, and NaN where the denominator is zero."""
    return np.asarray(numerator) / np.where(np.asarray(denominator) == 0, np.nan, denominator)


def average(values: ArrayLike) -> np.ndarray:
    """The mean over the first axis of the values that are defined."""
    array = np.asarray(values, float)
    return ratio(np.nansum(array, 0), np.sum(~np.isnan(array), 0))


def overlaps(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """For two label videos [T,H,W], the table [T,I,J] of how many pixels have label i in one and j in the other."""
    shape = len(rows), int(rows.max()) + 1, int(columns.max()) + 1
    cells = np.ravel_multi_index((np.arange(len(rows))[:, None, None], rows, columns), shape)
    return np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape)


def iou(table: np.ndarray) -> np.ndarray:
    """Intersection over union for every pair of labels in a table [...,I,J] of `overlaps`."""
    return ratio(table, table.sum(-1, keepdims=True) + table.sum(-2, keepdims=True) - table)


def ari(table: np.ndarray) -> float:
    """The adjusted Rand index of a table [I,J] of `overlaps`. Leave out row 0 for the foreground ARI."""
    if not table.any():
        return np.nan
    both, first, second, total = map(_pairs, (table, table.sum(1), table.sum(0), table.sum()))
    if both == first == second:
        return 1.0
    return 2 * (both * total - first * second) / ((first + second) * total - 2 * first * second)


def _pairs(counts: np.ndarray) -> int:
    # A Python integer, because the products of pair counts overflow 64 bits on a video.
    return int(np.sum(counts * (counts - 1) // 2))


def centroid(mask: np.ndarray) -> np.ndarray:
    """The x, y of the middle of a boolean mask [H,W]."""
    return average(np.argwhere(mask))[::-1]


def psnr(error: np.ndarray) -> np.ndarray:
    """Mean squared errors as peak signal-to-noise ratios, in decibels."""
    return -10 * np.log10(np.maximum(error, ROUNDING_ERROR))


def blur(pictures: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(pictures, sigma, truncate=3.5, axes=(-3, -2))


def ssim(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Structural similarity [...] (Wang et al. 2004): an 11×11 Gaussian window, averaged over the colours."""
    mean_first, mean_second = blur(first, 1.5), blur(second, 1.5)
    product, squares = mean_first * mean_second, mean_first**2 + mean_second**2
    covariance = blur(first * second, 1.5) - product
    variances = blur(first**2 + second**2, 1.5) - squares
    similarity = (2 * product + 0.01**2) * (2 * covariance + 0.03**2) / ((squares + 0.01**2) * (variances + 0.03**2))
    edge = min(5, (min(first.shape[-3:-1]) - 1) // 2)  # where the window hangs over the border
    return similarity[..., edge : -edge or None, edge : -edge or None, :].mean((-3, -2, -1))
