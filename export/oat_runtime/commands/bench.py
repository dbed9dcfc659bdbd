"""`oat-runtime bench`: how long a tick and a plan take on this host, on the bundle's own episode."""

from __future__ import annotations

import functools
import re
import time
from pathlib import Path
from typing import Any, Callable, Iterator

import numpy as np
from PIL import Image

from oat_runtime.episodes import part
from oat_runtime.errors import OatError
from oat_runtime.observation import Observation
from oat_runtime.spec import FILTERS, Geometry
from oat_runtime.world import WorldModel

HORIZON, WARM_UP = 15, 3


def bench(world: WorldModel, episode: Observation, actions: np.ndarray, ticks: int, plans: int) -> dict[str, Any]:
    """Times in milliseconds. A tick is `observe` on a frame of the camera's size, then `imagine` for 15 steps."""
    if ticks < 1 or plans < 0:
        raise OatError(f"--ticks must be at least 1 and --plans at least 0, not {ticks} and {plans}")
    stream = timed_ticks(world, episode, actions)
    observe, imagine = np.array([next(stream) for _ in range(WARM_UP + ticks)])[WARM_UP:].T
    objects = world.observe(None, actions[0])
    report: dict[str, Any] = {
        "camera": "{}x{}".format(*world.spec.geometry.camera_size),
        "objects": int((objects.ids >= 0).sum()),
        "tick_ms": percentiles(observe + imagine),
        "of_which_observe_ms": percentiles(observe),
    }
    if plans:
        # A target costs what a goal frame does, and can be set even if the model sees nothing that it knows.
        top, left, height, width = world.spec.geometry.crop
        target = {int(objects.ids.max()): (left + width / 2, top + height / 2)}
        goal: dict[str, Any] = {"targets": target} if report["objects"] else {"cost": lambda _, tried: tried[:, 0, 0]}
        report["plan_ms"] = percentiles([seconds(lambda: world.plan(**goal)) for _ in range(plans)])
    report["peak_memory_mb"] = memory_mb("VmHWM")
    return report


def timed_ticks(world: WorldModel, episode: Observation, actions: np.ndarray) -> Iterator[tuple[float, float]]:
    """Plays an episode over and over. Gives the seconds of each tick's `observe` and `imagine`."""
    observers = []
    for moment in (part(episode, t) for t in range(len(episode.frames))):
        images = {name: _at_camera_size(frame, world.spec.cameras[name]) for name, frame in moment.cameras.items()}
        observers.append(functools.partial(world.observe, images, joints=moment.joints))
    while True:
        world.reset()
        observers[0]()
        for step, action in enumerate(actions):
            ahead = actions.take(np.arange(HORIZON) + step + 1, axis=0, mode="clip")
            yield seconds(observers[step + 1], action), seconds(world.imagine, ahead)


def seconds(function: Callable[..., Any], *arguments: Any) -> float:
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def percentiles(durations: Any) -> dict[str, float]:
    """Of seconds, in milliseconds."""
    return {f"p{rank}": 1000 * float(np.percentile(durations, rank)) for rank in (50, 99)}


def memory_mb(field: str) -> float | None:
    """This process's VmRSS or VmHWM, on Linux. `getrusage` would count the peak of the process that started it too."""
    status = Path("/proc/self/status")
    found = re.search(rf"{field}:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 / 1e6 if found else None


def _at_camera_size(frame: np.ndarray, geometry: Geometry) -> np.ndarray:
    top, left, height, width = geometry.crop
    image = np.zeros((*geometry.camera_size, 3), np.uint8)
    enlarged = Image.fromarray(frame).resize((width, height), FILTERS.NEAREST)
    image[top : top + height, left : left + width] = np.asarray(enlarged)
    return image
