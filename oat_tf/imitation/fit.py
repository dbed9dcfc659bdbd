"""From episodes to the part of a bundle that `oat_runtime.planning.policy.Policy` reads."""

import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from oat_runtime.calibration import Recording
from oat_runtime.episodes import as_observations
from oat_runtime.planning.policy import packed
from oat_runtime.world import WorldModel
from oat_tf.imitation import networks
from oat_tf.imitation.demonstrations import Demonstrations
from oat_tf.imitation.examples import Teacher
from oat_tf.imitation.tracks import Track, tracks_of

_SCALING_EXAMPLES = 8192  # from which the scales of the inputs and the targets are taken
_STEPS_A_DRAW = 10
_TRACKING_SHARE = 0.6  # of the time, at most


def learn(world: WorldModel, episodes: Iterable[Recording], seconds: float) -> dict[str, Any] | None:
    """The episodes that there is no time to track are passed over."""
    began = time.monotonic()
    timely = itertools.takewhile(lambda _: time.monotonic() < began + _TRACKING_SHARE * seconds, episodes)
    tracks = list(tracks_of(world, ((as_observations(world.spec, seen), actions) for seen, actions in timely)))
    return fit(world, tracks, began + seconds)


def fit(world: WorldModel, tracks: Sequence[Track], deadline: float) -> dict[str, Any] | None:
    """None if the recordings show too few moves to learn from."""
    settings = world.settings.imitation
    if not tracks or len((shown := Demonstrations(world.description, tracks)).moves) < settings.fewest_moves:
        return None
    teacher, random = Teacher(world, tracks, shown), np.random.default_rng(0)
    sample = teacher.draw(_SCALING_EXAMPLES)
    mean, spread = sample.inputs.mean(0), sample.inputs.std(0) + 1e-6
    reach = np.sqrt(np.sum(sample.known * sample.offsets**2, 0) / (sample.known.sum(0) + 1)).astype(np.float32) + 1e-9

    def draws() -> Iterator[networks.Batches]:
        while True:
            drawn = teacher.draw(_STEPS_A_DRAW * settings.batch)
            noise = settings.input_noise * random.standard_normal(drawn.inputs.shape, np.float32)
            parts = (
                (drawn.inputs - mean) / spread + noise,
                drawn.offsets / reach,
                drawn.known.repeat(reach.shape[1], -1),
            )
            inputs, targets, known = (
                part.reshape(_STEPS_A_DRAW, settings.batch, -1).astype(np.float32) for part in parts
            )
            yield inputs, targets, known

    steps, began = min(settings.most_steps, settings.most_visits * len(shown.poses) / settings.batch), time.monotonic()

    def progress(done: int) -> float:
        return max(done / steps, (time.monotonic() - began) / max(deadline - began, 1e-3))

    layers, done = networks.train(draws(), (len(mean), reach.size), settings, progress)
    if done < min(steps, settings.fewest_steps):
        return None
    arrays = {"mean": mean, "spread": spread, "reach": reach, **teacher.body._asdict()}
    arrays["pose_range"] = shown.pose_range()
    for index, (kernel, bias) in enumerate(layers):
        arrays |= {f"kernel_{index}": kernel.astype(np.float16), f"bias_{index}": bias}
    return {
        "moves": len(shown.moves),
        "steps": done,
        "horizon": shown.horizon(),
        "needed": shown.needed().tolist(),
        "positional": teacher.positional.tolist(),
        "layers": len(layers),
        "arrays": packed(arrays),
    }
