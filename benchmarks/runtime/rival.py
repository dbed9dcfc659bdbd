"""One side of `against`: a process that times whichever `oat_runtime` is on its path, when it is asked to.

It uses only what the first release had. Each line of its input is a request, and each line of its output the answer.
"""

import dataclasses
import itertools
import json
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import oat_runtime
from oat_runtime.spec import Geometry

AHEAD, SEEN = 15, 4


class Rival:
    """`sample` is an episode file. A `camera` (height, width) replaces the bundle's, and `options` are WorldModel's."""

    def __init__(self, bundle: str, sample: str, clock: str, camera: list[int] | None, options: dict[str, Any]) -> None:
        self._world = world = oat_runtime.WorldModel(bundle, **options)
        self._clock: Callable[[], float] = getattr(time, clock)
        with np.load(sample) as episode:
            frames, self._actions = episode["frames"], episode["actions"]
            self._joints = [{"joints": now} for now in episode["joints"]] if "joints" in episode else [{}] * len(frames)
        if camera:
            spec = dataclasses.replace(world.spec, geometry=Geometry(tuple(camera), (0, 0, *camera), world.spec.size))
            self._world = world.from_backend(dataclasses.replace(world.description, spec=spec), world.backend)
        self._frames, self._camera, self._ticks = frames, camera, self._stream(self._world.copy())

    def ticks(self, count: int) -> list[tuple[float, float]]:
        """The seconds of `observe` and of `imagine` in each, after two that warm the caches."""
        return list(itertools.islice(self._ticks, 2, 2 + count))

    def unrolls(self, count: int, candidates: int, steps: int) -> list[float]:
        world, statistics = self._world, self._world.spec.actions
        world.reset()
        for step in range(SEEN):
            self._observe(world, step, self._frame(step))
        batch = np.random.default_rng(0).uniform(
            statistics.low, statistics.high, (candidates, steps, len(statistics.low))
        )
        return [self._timed(world.imagine, batch) for _ in range(1 + count)][1:]

    def facts(self) -> dict[str, Any]:
        peak = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
        return {
            "code": str(Path(oat_runtime.__file__).parents[2]),
            "objects": int((self._world.state.objects.ids >= 0).sum()),
            "calibrated": sorted(getattr(self._world.description, "calibration", ())),
            "peak_memory_mb": peak and int(peak[1]) * 1024 / 1e6,
        }

    def _stream(self, world: Any) -> Iterator[tuple[float, float]]:
        while True:
            world.reset()
            self._observe(world, 0, self._frame(0))
            for step in range(1, len(self._frames)):
                ahead = self._actions.take(np.arange(AHEAD) + step, axis=0, mode="clip")
                yield self._timed(self._observe, world, step, self._frame(step)), self._timed(world.imagine, ahead)

    def _frame(self, step: int) -> np.ndarray:
        """One at a time, as a camera gives them. A whole episode's would be counted as the runtime's memory."""
        frame = self._frames[step]
        return np.asarray(Image.fromarray(frame).resize(self._camera[::-1], Image.NEAREST)) if self._camera else frame

    def _observe(self, world: Any, step: int, frame: np.ndarray) -> None:
        world.observe(frame, self._actions[step - 1] if step else None, **self._joints[step])

    def _timed(self, function: Callable[..., Any], *arguments: Any) -> float:
        began = self._clock()
        function(*arguments)
        return self._clock() - began


if __name__ == "__main__":
    rival = Rival(*json.loads(sys.argv[1]))
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(rival, method)(*arguments)), flush=True)
