"""Finds which slots are driven, and how a shifted camera shows in the latents."""

from typing import Any

import numpy as np
import tensorflow as tf

from oat_tf.layers.scene.dynamics import SceneDynamics
from oat_tf.layers.scene.nudge import Sight
from oat_tf.tensors import pixel_pitch
from oat_tf.training.augmentation import shifted
from oat_tf.training.pools import Pool, encode_all
from oat_tf.training.sources import take
from oat_tf.training.stages import PerceptionStage

_WINDOW = 4  # a pair of frames, and the two actions that led to the first
_PAIRS_TOGETHER = 64


class SurveyingStage(PerceptionStage):
    """Perception, and then the survey of what it sees."""

    def end(self, pool: Pool) -> None:
        if isinstance(self.model.dynamics, SceneDynamics):
            survey(self.model, pool)


def survey(model: Any, frames: Pool) -> None:
    """Fits the model's `SceneDynamics` to a `frame_pool`. It needs no transition, and changes none."""
    if frames.window(_WINDOW) < _WINDOW:
        return
    dynamics, random, size = model.dynamics, np.random.default_rng(model.seed), model.spec.size
    windows = frames.places(min(model.settings.scene.pairs, len(frames) // 2), _WINDOW, random)
    places = windows[np.argsort(windows[:, 0]), -2:].ravel()  # in order, so that the last are of other episodes
    most = max(round(model.settings.training.camera_shift * max(size)), 1)
    # Whole pixels only: the blur of a fraction would give the shift away, as a real one does not.
    looks = random.integers(-most, most + 1, (len(places), 2))
    detect = tf.function(
        lambda moments: model.perceive(moments).detections, input_signature=[model.feed.signature()], autograph=False
    )

    def detected(looks: np.ndarray) -> np.ndarray:
        parts = []
        for start in range(0, len(places), 2 * _PAIRS_TOGETHER):
            part = slice(start, start + 2 * _PAIRS_TOGETHER)
            moments = take(frames.items, places[part])
            for pictures in (moments.frames,) if moments.masks is None else (moments.frames, moments.masks):
                pictures[:] = [shifted(picture, *look) for picture, look in zip(pictures, looks[part], strict=True)]
            parts.append(encode_all(moments, detect))
        return np.concatenate(parts)

    plain, moved = detected(0 * looks), detected(looks)
    dynamics.drive.fit(plain[::2], plain[1::2], dynamics.alignnet.prior, random)
    actions = np.asarray(dynamics.transition.actions.scaled(frames.actions[places[:, None] - [2, 1]]))
    command = np.concatenate([actions[:, 1:], np.diff(actions, axis=1)], -1)
    sights = (
        Sight(each[..., 1:], each[:, 1:, :1] * dynamics.drive.driven(each[:, 1:, 1:]), command)
        for each in (plain, moved)
    )
    dynamics.nudge.fit(*sights, (-looks[:, ::-1] * pixel_pitch(size)).astype("float32"), random)
