"""Tells a frozen camera from a still scene, which in a simulator repeats its picture just as exactly.

The camera is frozen if the robot moves on as usual meanwhile, and the picture then leaps to catch up or never does.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from oat_data.conversion.clock.tolerances import Tolerances
from oat_data.conversion.settle.survey import is_flat
from oat_data.episode import Episode


def frozen_runs(episode: Episode, camera: str, step_seconds: float | None, tolerances: Tolerances) -> Iterator[range]:
    """The frames that only repeat an earlier one."""
    frames = episode.cameras[camera]
    fewest = max(tolerances.frozen_steps, round(tolerances.frozen_seconds / step_seconds) if step_seconds else 0)
    exact = np.array([old.tobytes() == new.tobytes() for old, new in itertools.pairwise(frames)])
    if len(exact) < fewest or exact.sum() < fewest * tolerances.frozen_exact:
        return
    differences = (np.maximum(old, new) - np.minimum(old, new) for old, new in itertools.pairwise(frames))
    peak, change = np.array([(difference.max(), difference.mean()) for difference in differences]).T
    drive = _drive(episode, camera)
    if peak.max() <= tolerances.frozen_levels:
        # A blank camera has a warning of its own, and is converted only if it was asked for.
        if exact.mean() >= tolerances.frozen_exact and np.median(drive) > 0 and not is_flat(frames[0]):
            yield range(1, len(frames))
        return
    same = peak <= tolerances.frozen_levels
    changes = np.flatnonzero(~same)
    holds = np.diff([-1, *changes, len(same)]) - 1
    # A camera that is slower than the recorder holds every picture for a while.
    fewest = max(fewest, 2 * int(np.median(holds)) + 1) if len(changes) > 2 else fewest
    for stop, hold in zip([*changes, len(same)], holds, strict=True):
        run = slice(stop - hold, stop)
        if hold < fewest or exact[run].mean() < tolerances.frozen_exact:
            continue
        speed, usual = np.median(drive[run]), np.median(drive[changes])
        leap = change[stop] if stop < len(same) else None
        if speed > 0 and speed >= tolerances.frozen_drive * usual:
            frozen = leap is None or leap >= np.median(change[changes])
        else:  # a constant velocity moves the robot with no change in its commands
            frozen = usual == 0 and leap and leap > tolerances.frozen_leap * np.delete(change, stop).max() > 0
        if frozen:
            yield range(run.start + 1, run.stop + 1)


def _drive(episode: Episode, camera: str) -> np.ndarray:
    """How much the robot does in each step [T-1], by the best witness that there is."""
    if episode.masks is not None and camera == next(iter(episode.cameras)):
        return np.array([(old != new).mean() for old, new in itertools.pairwise(episode.masks)])
    signal = np.vstack([episode.actions[:1], episode.actions]) if episode.joints is None else episode.joints
    return np.linalg.norm(np.diff(signal, axis=0), axis=1)
