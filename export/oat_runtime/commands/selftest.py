"""`oat-runtime selftest`: replay the bundle's episode and compare with what was recorded at export."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from oat_runtime.bundle import SAMPLE, read_arrays
from oat_runtime.episodes import as_observations, part, read_episode, stream
from oat_runtime.errors import BundleError, OatError
from oat_runtime.observation import Observation
from oat_runtime.world import WorldModel

# Looser than export's own check: these errors add up over a stream, and on other arithmetic than the exporter's.
TOLERANCE = 1e-2


def difference(found: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference: absolute for values up to 1, and relative above that, as float32 itself is."""
    if found.shape != expected.shape or not (np.isfinite(found).all() and np.isfinite(expected).all()):
        return float("inf")
    return float(np.max(np.abs(found - expected) / np.maximum(1, np.abs(expected))))


def replay(world: WorldModel, frames: Observation | np.ndarray, actions: np.ndarray) -> dict[str, np.ndarray]:
    """Observe the first half of an episode, imagine the rest and decode the end, which runs every graph."""
    world = world.with_settings(world.settings.without_camera_checks())
    observations = as_observations(world.spec, frames)
    seen = (len(observations.frames) + 1) // 2
    observed = stream(world, part(observations, slice(seen)), actions)
    future = world.imagine(actions[seen - 1 :])
    replayed = {
        "ids": np.stack([objects.ids for objects in observed]),
        "observed_slots": np.stack([objects.slots for objects in observed]),
        "imagined_slots": future.slots,
        "imagined_centroids": world.spec.geometry.to_model(future.centroids),
        "decoded_frame": world.decode(future).frames[-1] / np.float32(255),
    }
    return replayed if future.joints is None else {**replayed, "imagined_joints": future.joints}


def selftest(world: WorldModel, folder: Path, tolerance: float = TOLERANCE) -> dict[str, Any]:
    """The difference in each replayed quantity. Raises if one is above `tolerance`."""
    if not tolerance >= 0:
        raise OatError(f"the tolerance must be zero or more, not {tolerance}")
    observations, actions = read_episode(world.spec, folder / SAMPLE)
    found = replay(world, observations, actions)
    expected = read_arrays(folder / SAMPLE, list(found))
    differences = {name: difference(found[name], expected[name]) for name in found}
    for name, value in differences.items():
        if value > (0 if name == "ids" else tolerance):
            raise BundleError(
                f"{folder} is whole, but on this host its {name.replace('_', ' ')} differ from the recording by "
                f"{value:.2g} (the tolerance is {tolerance:g}); try the CPU provider, or turn off reduced precision"
            )
    return {"passed": True, "frames": len(actions) + 1, "tolerance": tolerance, "differences": differences}
