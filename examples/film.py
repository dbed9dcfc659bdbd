"""Runs a controller in a simulator and saves what it saw and intended."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from examples.control import Controller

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
    pictures[0].save(out, save_all=True, append_images=pictures[1:], duration=100, loop=0)
