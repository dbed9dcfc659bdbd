"""Where the recordings lie, as a few Gaussian clusters."""

from __future__ import annotations

from typing import Any

import numpy as np

from oat_runtime.doubt_settings import DoubtSettings

_POINTS_AT_ONCE = 2048


class Density:
    """Of points [...,D]. Cluster k has `centres[k]`, and `whitening[k]` [D,D] makes it a unit ball."""

    def __init__(self, centres: Any, whitening: Any) -> None:
        self._centres, self._whitening = np.array(centres, np.float32), np.array(whitening, np.float32)
        self._side_by_side = np.concatenate(self._whitening, axis=1)
        self._offsets = np.einsum("kd,kde->ke", self._centres, self._whitening)

    @classmethod
    def fit(cls, points: np.ndarray, settings: DoubtSettings) -> Density:
        """To points [N,D] whose dimensions have a spread of about 1."""
        from scipy.cluster.vq import kmeans, vq  # a robot that only runs a model should not pay for the import

        count, width = points.shape
        most = min(settings.most_numbers // width**2, count // (settings.steps_per_dimension * width))
        first = np.random.default_rng(0).permutation(points)[: np.clip(most, 1, settings.clusters)]
        centres = kmeans(points, first, thresh=1e-3)[0]
        labels = vq(points, centres)[0]
        offsets = (points - centres[labels]).astype(float)
        pooled, whitening = offsets.T @ offsets / count, []
        for own in (offsets[labels == label] for label in range(len(centres))):
            covariance = (own.T @ own + settings.pooled_steps * pooled) / (len(own) + settings.pooled_steps)
            covariance += settings.least_spread**2 * np.eye(width)
            whitening.append(np.linalg.cholesky(np.linalg.inv(covariance)))
        return cls(centres, whitening)

    def to_dict(self) -> dict[str, Any]:
        arrays = {"centres": self._centres, "whitening": self._whitening}
        return {name: values.astype(float).round(4).tolist() for name, values in arrays.items()}

    def novelty(self, points: np.ndarray) -> np.ndarray:
        """[...]: the mean square of each point's whitened offset from the nearest cluster. About 1 for a usual one."""
        rows = points.reshape(-1, points.shape[-1])
        least = np.empty(len(rows), np.float32)
        for start in range(0, len(rows), _POINTS_AT_ONCE):
            whitened = (rows[start : start + _POINTS_AT_ONCE] @ self._side_by_side).reshape(-1, *self._offsets.shape)
            whitened -= self._offsets
            least[start : start + _POINTS_AT_ONCE] = np.einsum("nkd,nkd->nk", whitened, whitened).min(1)
        return least.reshape(points.shape[:-1]) / points.shape[-1]
