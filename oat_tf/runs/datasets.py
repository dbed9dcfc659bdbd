"""One or several data sets, as the one that a run trains on."""

import dataclasses
import itertools
import math
import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import oat_data
from oat_runtime.errors import OatError
from oat_runtime.spec import Spec, Statistics

Named = oat_data.Dataset | str | os.PathLike[str]
_STEP_TOLERANCE = 0.05  # cameras of one nominal rate differ by less
_MOST_LEVELS = 3


class Datasets:
    """Each keeps its own splits. The `spec` is the first one's, with the statistics of them all."""

    def __init__(self, datasets: Named | Sequence[Named]) -> None:
        named = [datasets] if isinstance(datasets, str) or not isinstance(datasets, Sequence) else datasets
        self.parts = [part if isinstance(part, oat_data.Dataset) else oat_data.load(part) for part in named]
        if not self.parts:
            raise OatError("give at least one data set to train on")
        for first, second in itertools.combinations(self.parts, 2):
            _check_agreement(first, second)
        self.name = " and ".join(str(part.path) for part in self.parts)
        self.fingerprint = "+".join(part.fingerprint for part in self.parts)
        self.spec = self.parts[0].spec if len(self.parts) == 1 else self._pooled_spec()

    def lengths(self, split: str) -> list[int]:
        return [length for part in self.parts for length in part.lengths(split)]

    def episodes(self, split: str) -> Iterator[oat_data.Episode]:
        return itertools.chain.from_iterable(part.episodes(split) for part in self.parts)

    def _pooled_spec(self) -> Spec:
        specs, counts = (
            [part.spec for part in self.parts],
            [sum(length - 1 for length in part.lengths("train")) for part in self.parts],
        )
        for part in self.parts:
            if list(part.spec.cameras.values()) != list(specs[0].cameras.values()):
                warnings.warn(
                    f"{part.path} has another camera size or crop than {self.parts[0].path}; on the robot, the model "
                    "will crop as the first data set does",
                    stacklevel=4,
                )
        actions = _pooled([spec.actions for spec in specs], counts)
        joints = specs[0].joints and _pooled([spec.joints for spec in specs], counts)
        return dataclasses.replace(specs[0], actions=actions, joints=joints)


def _check_agreement(first: oat_data.Dataset, second: oat_data.Dataset) -> None:
    if first.fingerprint == second.fingerprint:
        raise OatError(f"{first.path} and {second.path} are the same data set; give it once")
    for (what, mine), its in zip(_traits(first.spec).items(), _traits(second.spec).values(), strict=True):
        if mine is None or its is None or mine == its:
            continue
        if not (isinstance(mine, float) and math.isclose(mine, its, rel_tol=_STEP_TOLERANCE)):
            raise OatError(
                f"{first.path} and {second.path} differ in their {what}: {mine} and {its}; convert them alike to "
                "train one model on both"
            )


def _traits(spec: Spec) -> dict[str, Any]:
    """What data sets must share. None is unknown, and agrees with anything."""
    return {
        "number of cameras": len(spec.cameras),
        "cameras": spec.camera_names if len(spec.cameras) > 1 else None,
        "frame size": ", ".join("{}x{}".format(*geometry.size) for geometry in spec.cameras.values()),
        "action width": spec.action_width,
        "action names": spec.action_names or None,
        "number of joints": spec.joint_count,
        "joint names": spec.joint_names or None,
        "stride": spec.stride,
        "rules for combining actions": spec.combine if spec.stride > 1 else None,
        "seconds a step": spec.step_seconds and float(spec.step_seconds),
    }


def _pooled(parts: Sequence[Any], counts: Sequence[int]) -> Statistics:
    """The statistics of all the parts' steps together, of which each has `counts`."""

    def column(name: str) -> np.ndarray:
        return np.array([getattr(part, name) for part in parts])

    mean = np.average(column("mean"), 0, counts)
    numbers = {
        "mean": mean,
        "std": np.sqrt(np.average(column("std") ** 2 + (column("mean") - mean) ** 2, 0, counts)),
        "low": column("low").min(0),
        "high": column("high").max(0),
        "change_std": np.sqrt(np.average(column("change_std") ** 2, 0, counts)),
        "change_limit": column("change_limit").max(0),
    }
    levels = []
    for each in zip(*(part.levels for part in parts), strict=True):
        values = sorted(set().union(*each))
        levels.append(tuple(values) if all(each) and len(values) <= _MOST_LEVELS else ())
    return Statistics(**{name: tuple(values.tolist()) for name, values in numbers.items()}, levels=tuple(levels))
