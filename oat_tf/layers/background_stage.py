"""The stage in which the fast MONet learns its background, before it looks for objects."""

import numpy as np
from keras import ops

from oat_runtime.observation import Observation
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
        """Starts the plate from the median frame, unless the model already knows this scene better."""
        settings, random = self.trained.settings, np.random.default_rng(self.model.seed)
        frames = pool.moments(settings.plate_frames, random).frames.astype("float32") / 255
        median = np.median(frames, 0)
        known = self.trained.decode(self.trained.encode(frames)[0])
        median_error, own_error = (np.abs(frames - np.asarray(picture)).mean() for picture in (median, known))
        if median_error < settings.plate_misfit * own_error or self.trained.is_blank():
            self.trained.start_from(median)

    def loss_terms(self, batch: Observation, noise: Noise, training: bool) -> dict[str, Tensor]:
        return self.model.monet.background_terms(ops.cast(batch.frames, "float32") / 255, noise)
