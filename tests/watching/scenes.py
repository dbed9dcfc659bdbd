"""Episodes of the toy worlds, in which the red disc walks right and pushes the green one. Needs no TensorFlow."""

import numpy as np

from oat_data import Episode
from oat_runtime.calibration import calibrate
from tests.runtime.discs import draw

STEPS, BLUE = 18, (24, 5)
_FLOOR = np.random.default_rng(0).integers(0, 25, (32, 32, 1), "uint8")


def on_floor(**discs):
    frame = draw(**discs)
    return np.where(frame.any(-1, keepdims=True), frame, _FLOOR)


def push(row=16, name=None, change=lambda t, discs: discs):
    """The green disc is touched at step 3. `change` alters the discs of a step, but not the actions."""
    path = np.array([(4 + t, row) for t in range(STEPS)], np.float32)
    scenes = [change(t, {"red": red, "green": (max(12, red[0] + 5), row), "blue": BLUE}) for t, red in enumerate(path)]
    frames = np.stack([on_floor(**discs) for discs in scenes])
    return Episode(frames, path[1:], name=name, joints=np.array([discs["red"] for discs in scenes], np.float32) / 10)


def after(step, **changes):
    """From `step` on, these discs lie there, or are gone."""

    def change(t, discs):
        return {name: place for name, place in (discs | changes if t >= step else discs).items() if place is not None}

    return push(change=change)


def calibrated(world, rows=range(12, 21)):
    training, validation = [push(14)], [push(row) for row in rows]
    readers = [lambda part=part: [(e.observations, e.actions) for e in part] for part in (training, validation)]
    return world.with_calibration(calibrate(world, *readers, seconds=600))
