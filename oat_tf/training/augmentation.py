"""Keeps perception from learning a small data set by heart."""

import numpy as np

from oat_runtime.observation import Observation
from oat_tf.setting_groups import TrainingSettings


def jitter(
    observation: Observation, random: np.random.Generator, settings: TrainingSettings | None = None
) -> Observation:
    """Shifts half of the frames [B,H,W,3] a little, as a knock to a camera would, and changes their light."""
    jittered, settings = observation.map(np.copy), settings or TrainingSettings()
    for frames in jittered.cameras.values():
        most = round(settings.camera_shift * max(frames.shape[1:3]))
        for index in range(0, len(frames), 2):
            down, right = random.integers(-most, most + 1, 2)
            light = random.uniform(1 - settings.light_change, 1 + settings.light_change)
            frames[index] = np.minimum(shifted(frames[index], down, right) * light + 0.5, 255)
            if frames is jittered.frames and jittered.masks is not None:
                jittered.masks[index] = shifted(jittered.masks[index], down, right)
    return jittered


def shifted(picture: np.ndarray, down: int, right: int) -> np.ndarray:
    """[H,W,...] as a camera shows it that looks so many pixels further down and right. The edges are repeated."""
    height, width = picture.shape[:2]
    rows, columns = (np.arange(height) + down).clip(0, height - 1), (np.arange(width) + right).clip(0, width - 1)
    return picture[np.ix_(rows, columns)]
