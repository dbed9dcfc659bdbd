"""The Hungarian assignment, by SciPy's `linear_sum_assignment`."""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import os
from typing import Any

import numpy as np


def assign(scores: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The 0/1 assignment [M,D] with the highest total of `scores` [M,D], among the `present` [D] detections."""
    kept = np.flatnonzero(present)
    rows, columns = _solver()(-scores[:, kept])
    assignment = np.zeros_like(scores)
    assignment[rows, kept[columns]] = 1
    return assignment


@functools.lru_cache(maxsize=None)
def _solver() -> Any:
    """All of `scipy.optimize` takes longer to import than the rest of the runtime, so this loads the one module.

    That module's name is not public, and some releases of SciPy have no such file.
    """
    import scipy

    spec = importlib.machinery.PathFinder.find_spec(
        "scipy.optimize._lsap", [os.path.join(scipy.__path__[0], "optimize")]
    )
    if spec is None or not isinstance(spec.loader, importlib.machinery.ExtensionFileLoader):
        return importlib.import_module("scipy.optimize").linear_sum_assignment
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.linear_sum_assignment
