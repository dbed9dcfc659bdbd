"""Turns an unroll's signs into doubt and a radius, by what calibration measured."""

from __future__ import annotations

from typing import Any, Mapping

import numpy as np

from oat_runtime.backends import Arrays
from oat_runtime.bundle import Description
from oat_runtime.doubt.density import Density
from oat_runtime.doubt.signs import SignReader, Start

PART = "doubt"


class Doubter:
    """`fitted` has the "density", the "strain" at which doubt is one half, and the radius's "weights" [C]."""

    def __init__(self, description: Description, fitted: Mapping[str, Any]) -> None:
        self._reader, self._density = SignReader(description), Density(**fitted["density"])
        self._strain, self._weights = fitted["strain"], np.array(fitted["weights"], np.float32)

    @classmethod
    def of(cls, description: Description) -> Doubter | None:
        """None if the model was never calibrated."""
        return cls(description, description.calibration[PART]) if PART in description.calibration else None

    def __call__(self, start: Start, actions: np.ndarray, unrolled: Arrays) -> tuple[np.ndarray, np.ndarray]:
        """The doubt [...,T], and the radius [...,T,R] in camera pixels."""
        signs = self._reader.read(self._density, start, actions, unrolled)
        load = signs.strain / self._strain
        return load**2 / (1 + load**2), signs.causes @ self._weights * widening(load)[..., None]


def widening(load: np.ndarray) -> np.ndarray:
    """Sound episodes cannot show how errors grow beyond them, so past a doubt of one half the radius grows with it."""
    return np.maximum(load, 1)
