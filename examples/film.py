"""Runs a controller in a simulator and saves what it saw and intended."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from examples.control import Controller
from oat_runtime.pictures import gif

HEIGHT = 320


def film(
    control: Controller,
    frame: np.ndarray,
    step: Callable[[np.ndarray], np.ndarray],
    goal: np.ndarray,
    steps: int,
    out: Path,
    until: Callable[[], bool] = lambda: False,
) -> None:
    """A GIF of the camera's view, with ids and planned paths, beside the goal. `step` takes an action to a frame."""
    zoom, pictures = max(1, HEIGHT // len(frame)), []
    for _ in range(steps):
        actions = control(frame)
        view = control.world.overlay(frame, control.plan.future)
        pictures.append(Image.fromarray(np.hstack([view, goal]).repeat(zoom, 0).repeat(zoom, 1)))
        if until():
            break
        for action in actions:
            frame = step(action)
    Path(out).write_bytes(gif(pictures, 0.1))
