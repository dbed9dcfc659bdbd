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
    """Loads the one module, whose name is not public. Where SciPy has no such file, this takes the public way.

    With all of `scipy.optimize`, starting Python and opening a small bundle takes 0.47 s of the processor instead of
    0.19, and 114 MB instead of 72 (SciPy 1.17).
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
