"""Judges cut-outs by their colours. Each is given as its pixels, uint8 [N,3]."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from oat_tf.robot_settings import RobotSettings

_LEVELS = 16  # of each channel
_BLUR = 0.6  # levels, so that a colour on the border of two bins counts for both


def bins(pixels: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(pixels // (256 // _LEVELS), -1, 0).astype("int16")
    return (red * _LEVELS + green) * _LEVELS + blue


def typical_of(cutouts: Sequence[np.ndarray], foreground: np.ndarray, settings: RobotSettings) -> np.ndarray:
    """For each bin, whether its colour is about as common in the cut-outs as in all the foreground's pixels."""
    return _shares(np.concatenate([foreground[:0], *cutouts])) > settings.typical_ratio * _shares(foreground)


def believable(cutouts: Sequence[np.ndarray], typical: np.ndarray, settings: RobotSettings) -> list[bool]:
    """Which are whole single objects. A piece of the robot has other colours, and a piece of an object another size."""
    areas = np.array([len(pixels) for pixels in cutouts])
    roots = np.sqrt([_shares(pixels) for pixels in cutouts], dtype="float32")
    smallest, largest = settings.usual_areas
    verdicts = []
    for pixels, overlaps in zip(cutouts, roots @ roots.T if len(areas) else (), strict=True):
        alike = areas[overlaps > settings.alike_overlap]
        usual = np.quantile(alike, 0.5, weights=alike, method="inverted_cdf")  # pieces are many, but small
        verdicts.append(
            typical[bins(pixels)].mean() > settings.typical_share and smallest < len(pixels) / usual < largest
        )
    return verdicts


def _shares(pixels: np.ndarray) -> np.ndarray:
    counts = np.bincount(bins(pixels), minlength=_LEVELS**3) / max(len(pixels), 1)
    return ndimage.gaussian_filter(counts.reshape([_LEVELS] * 3), _BLUR).ravel()
