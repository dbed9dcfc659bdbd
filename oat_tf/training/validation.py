"""A few figures of a model on a few fixed windows."""

import numpy as np
import tensorflow as tf

from oat_runtime.observation import Observation
from oat_tf.batches import as_batch
from oat_tf.evaluation import filmstrip
from oat_tf.training.pools import Pool
from oat_tf.training.protocol import Trainable
from oat_tf.training.sources import take

_WINDOWS_TOGETHER, _HORIZON = 4, 10


class Windows:
    """Drawn once from a pool of frames, and the same for any model."""

    def __init__(self, pool: Pool, count: int, seen: int) -> None:
        length = pool.window(seen + _HORIZON)
        self.observations, self.actions = pool.draw(count, length, np.random.default_rng(0))
        self.seen = min(seen, length - 1)

    @property
    def truth(self) -> np.ndarray:
        return self.observations.frames / np.float32(255)

    def error(self, guess: np.ndarray) -> float:
        """Of pixels [B,T or 1,H,W,3], over the frames that are not seen."""
        return float(np.mean((guess - self.truth)[:, self.seen :] ** 2))


class Scorer:
    """It follows the model's weights as they change."""

    def __init__(self, model: Trainable) -> None:
        self._predict = tf.function(model.call, autograph=False)

    def error(self, windows: Windows) -> float:
        return windows.error(self._unroll(windows.observations, windows.actions)[0])

    def score(self, windows: Windows, dynamics: bool) -> tuple[dict[str, float], np.ndarray]:
        """The figures, with those of prediction only if there are `dynamics` to judge; and a picture."""
        truth, seen, actions = windows.truth, windows.seen, windows.actions
        pixels, labels = self._unroll(windows.observations, actions)
        figures = {
            "slots_in_use": float(np.mean([np.count_nonzero(np.unique(frame)) for frame in labels[:, seen - 1]])),
            "reconstruction_error": float(np.mean((pixels - truth)[:, :seen] ** 2)),
        }
        if dynamics:
            swapped = np.concatenate([actions[:, : seen - 1], np.roll(actions[:, seen - 1 :], 1, 0)], 1)
            figures["error"] = windows.error(pixels)
            figures["repeat_error"] = windows.error(truth[:, seen - 1, None])
            figures["shuffled_error"] = windows.error(self._unroll(windows.observations, swapped)[0])
        drawn = np.round(255 * pixels[:3]).astype("uint8")
        return figures, np.concatenate([filmstrip(*strip) for strip in zip(truth, drawn, labels, strict=False)])

    def _unroll(self, observations: Observation, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = [slice(start, start + _WINDOWS_TOGETHER) for start in range(0, len(actions), _WINDOWS_TOGETHER)]
        outputs = [self._predict(as_batch(take(observations, part), actions[part])) for part in parts]
        pixels, labels = (np.concatenate([output[key] for output in outputs]) for key in ("pixels", "labels"))
        return pixels, labels
