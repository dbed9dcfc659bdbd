"""One unbroken stream from the tabletop, to see whether anything grows or decays."""

from pathlib import Path

import numpy as np
from tqdm import trange

from oat_data.worlds import OBJECT_IDS, Tabletop
from oat_data.worlds.record import operate
from oat_runtime import WorldModel
from oat_runtime.commands.bench import memory_mb

PARTS, CHECK_EVERY, AHEAD = 10, 100, 10
UNSEEN_SEED = 1_000_003


def soak(bundle: Path, /, trials: int = 100_000) -> list[dict]:
    """Figures for each tenth of the stream, in camera pixels.

    The scene drifts as the arm works, so each error stands beside that of a stream that was reset 10 frames earlier.

    Args:
        bundle: of a tabletop model with a stride of 1.
        trials: ticks.
    """
    world = WorldModel(bundle)
    young = world.copy()
    table = Tabletop("tip" if world.spec.action_width == 2 else "joints", world.spec.geometry.camera_size)
    script = operate(table, UNSEEN_SEED, 0)
    world.observe(table.render()[0])
    report = []
    for part in trange(PARTS, disable=None, leave=False):
        errors, surprises, largest = [], [], 0.0
        for tick in range(trials // PARTS):
            action = next(script)
            frame = table.step(action)
            objects, age = world.observe(frame, action), tick % CHECK_EVERY
            largest = max(largest, float(np.abs(world.state.memory).max()))
            if age == 0:
                young.reset()
            if age <= AHEAD:
                fresh = young.observe(frame, action if age else None)
            if age == AHEAD:
                errors.append([_error(table, seen) for seen in (objects, fresh)])
                surprises.append([seen.surprise.sum() / max(seen.visible.sum(), 1) for seen in (objects, fresh)])
        error, surprise = np.nanmean(errors, 0).tolist(), np.mean(surprises, 0).tolist()
        report.append(
            {
                "ticks": (part + 1) * (trials // PARTS),
                "resident_mb": memory_mb("VmRSS"),
                "largest_state_value": largest,
                "ids_given": world.state.next_id,
                "tracking_error": {"stream": error[0], "reset": error[1]},
                "one_step_prediction_error": {"stream": surprise[0], "reset": surprise[1]},
            }
        )
    return report


def _error(table: Tabletop, objects) -> float:
    """The mean distance from each object in view to the nearest tracked centroid."""
    shown = np.isin(OBJECT_IDS, table.render()[1])
    distances = np.linalg.norm(table.positions()[shown, None] - objects.centroids[objects.ids >= 0], axis=-1)
    return float(distances.min(1, initial=max(table.size)).mean()) if shown.any() else np.nan
