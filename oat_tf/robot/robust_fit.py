"""A linear fit that outliers hardly move, and that knows its error on episodes it has not seen."""

from typing import NamedTuple

import numpy as np

from oat_tf.robot_settings import RobotSettings

_ROUNDS = 5  # of reweighting


class Fit(NamedTuple):
    kernel: np.ndarray
    bias: np.ndarray
    errors: np.ndarray
    """[N]: how far off each centre is in a fit to other clips. With a single clip, in the fit to that."""


def robust_fit(features: np.ndarray, outlines: np.ndarray, clips: np.ndarray, settings: RobotSettings) -> Fit:
    """From features [N,C] to outlines [N,·], which begin with x and y. Cross-validation chooses the ridge."""
    features = features.astype(float)
    folds = np.unique(clips, return_inverse=True)[1] % settings.clips_to_one_aside

    def errors(ridge: float) -> np.ndarray:
        predicted = np.zeros_like(outlines)
        for fold in np.unique(folds):
            aside = folds == fold
            others = aside if aside.all() else ~aside
            kernel, bias = _solve(features[others], outlines[others], ridge, settings.least_motion)
            predicted[aside] = features[aside] @ kernel + bias
        return np.linalg.norm((predicted - outlines)[:, :2], axis=-1)

    tried = {ridge: errors(ridge) for ridge in settings.hand_ridges}
    best = min(tried, key=lambda ridge: float(np.median(tried[ridge])))
    return Fit(*_solve(features, outlines, best, settings.least_motion), tried[best])


def _solve(features: np.ndarray, outlines: np.ndarray, ridge: float, jitter: float) -> tuple[np.ndarray, np.ndarray]:
    """About the least absolute error in the centres, by least squares that weigh the distant ones less."""
    penalty = (ridge * features.var(0).mean() + 1e-9) * np.eye(features.shape[1])
    weights = np.ones(len(features))
    for _ in range(_ROUNDS):
        weights /= weights.sum()
        middle, mean = weights @ features, weights @ outlines
        weighted = (features - middle).T * weights
        kernel = np.linalg.solve(weighted @ (features - middle) + penalty, weighted @ (outlines - mean))
        bias = mean - middle @ kernel
        weights = 1 / (np.linalg.norm((features @ kernel + bias - outlines)[:, :2], axis=-1) + jitter)
    return kernel, bias
