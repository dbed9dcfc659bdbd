"""The stage in which the fast MONet learns its background, before it looks for objects."""

import numpy as np
from keras import ops

from oat_runtime.observation import Observation
from oat_tf.layers.background import Background
from oat_tf.noise import Noise
from oat_tf.tensors import Tensor
from oat_tf.training.pools import Pool
from oat_tf.training.protocol import Trainable
from oat_tf.training.stage import TrainingStage


class BackgroundStage(TrainingStage):
    title, steps_share, time_share, batch_size = "background", 0.06, 0.025, 32
    validated = False

    def __init__(self, model: Trainable) -> None:
        super().__init__(model, model.monet.background, ("background", "latent_kl"))

    def begin(self, pool: Pool) -> None:
        moments = pool.moments(self.trained.settings.plate_frames, np.random.default_rng(self.model.seed))
        start_background(self.trained, moments.frames)

    def loss_terms(self, batch: Observation, noise: Noise, training: bool) -> dict[str, Tensor]:
        return self.model.monet.background_terms(ops.cast(batch.frames, "float32") / 255, noise)


def start_background(background: Background, frames: np.ndarray) -> None:
    """Starts the plate from the median of uint8 frames, unless it already knows this scene better."""
    frames = frames.astype("float32") / 255
    median, known = np.median(frames, 0), background.decode(background.encode(frames)[0])
    median_error, own_error = (np.abs(frames - np.asarray(picture)).mean() for picture in (median, known))
    if median_error < background.settings.plate_misfit * own_error or background.is_blank():
        background.start_from(median)
