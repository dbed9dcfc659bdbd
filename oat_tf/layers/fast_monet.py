"""A MONet that learns in minutes on a CPU."""

from typing import Any

import keras
import numpy as np
from keras import ops

from oat_runtime.errors import OatError
from oat_runtime.spec import Spec
from oat_tf import losses
from oat_tf.layers import geometry
from oat_tf.layers.background import Background
from oat_tf.layers.background_stage import BackgroundStage
from oat_tf.layers.base_dynamics import BaseDynamics
from oat_tf.layers.cores import Core
from oat_tf.layers.dense import Dense
from oat_tf.layers.monet import MONet
from oat_tf.layers.percept import FeatureWeights, Percept, as_detections, drawn
from oat_tf.layers.scene.dynamics import SceneDynamics
from oat_tf.layers.scene.survey import SurveyingStage
from oat_tf.layers.seeded_attention import Attended, SeededAttention, from_masks
from oat_tf.layers.sprites import SpriteDecoder
from oat_tf.noise import Noise
from oat_tf.settings import Settings
from oat_tf.tensors import Size, Tensor, flatten_pixels, full_precision, grid, pixel_pitch, softmax, take_pixels
from oat_tf.training.stage import TrainingStage
from oat_tf.training.stages import DynamicsStage


@keras.saving.register_keras_serializable("oat")
class FastMONet(MONet):
    """An object's latent is its geometry, computed from its mask, and then a short learned code."""

    title = "fast"
    terms = ("likelihood", "latent_kl", "mask_kl", "composite", "background", "slot_cost", "attachment")

    def __init__(self, size: Size, settings: Settings | dict[str, Any], **kwargs: Any) -> None:
        super().__init__(size, settings, **kwargs)
        latent, channels = self.settings.latent, self.settings.channels
        if latent <= geometry.GEOMETRY:
            raise OatError(
                f"latent is {latent}, but the fast MONet needs more than its {geometry.GEOMETRY} of geometry"
            )
        self.background = Background(self.size, latent, 8 * channels, self.settings.background)
        self.attention = SeededAttention(self.size, self.settings.slots, channels, self.settings, self.area)
        self.summary = Dense(4 * channels, "relu")
        self.posterior = Dense(2 * (latent - geometry.GEOMETRY), kernel_initializer="zeros")
        self.decoder = SpriteDecoder(16 * channels, self.settings.sprites, self.area)

    @property
    def feature_weights(self) -> FeatureWeights:
        def weights(centre: float, shape: float, area: float, colour: float, code: float) -> np.ndarray:
            values = np.full(self.settings.latent, code, "float32")
            values[: geometry.GEOMETRY] = shape
            values[geometry.CENTRE], values[geometry.AREA], values[geometry.COLOUR] = centre, area, colour
            return values

        features = self.settings.features
        return FeatureWeights(
            pose=weights(*features.pose),
            background=np.full(self.settings.latent, features.background, "float32"),
            identity=weights(*features.identity),
            goal=weights(1 / pixel_pitch(self.size), features.goal_shape, 0, 0, 0),
        )

    def warmup_stages(self) -> list[type[TrainingStage]]:
        return [BackgroundStage, SurveyingStage, DynamicsStage]

    def make_dynamics(self, core: Core, spec: Spec, settings: Settings) -> BaseDynamics:
        """The survey reads geometry from the latents, so it is not for a subclass that keeps its places elsewhere."""
        if settings.scene.surveyed and type(self).locate is FastMONet.locate:
            return SceneDynamics(settings, core, spec.actions, self.feature_weights, self.locate)
        return super().make_dynamics(core, spec, settings)

    def locate(self, latents: Tensor) -> Tensor:
        return latents[..., geometry.CENTRE]

    def perceive(self, frames: Tensor, noise: Noise | None = None, log_masks: Tensor = None) -> Percept:
        scene_mean, scene_log_sd = self.background.encode(frames)
        backdrop = ops.stop_gradient(self.background.decode(scene_mean))
        if log_masks is None:
            attended = self.attention.attend(frames, backdrop, noise)
        else:
            attended = from_masks(log_masks, self.settings.channels)
        shape, detail = geometry.describe_masks(
            attended.masks[:, 1:], flatten_pixels(frames), self.size, self.area(geometry.UNIT_AREA)
        )
        summary = self.summary(ops.concatenate([shape[..., geometry.CENTRE.stop :], detail, attended.looks], -1))
        mean, log_sd = ops.split(full_precision(self.posterior(summary)), 2, -1)
        latents = ops.concatenate([scene_mean[:, None], ops.concatenate([shape, mean], -1)], 1)
        terms = {}
        if noise is not None:
            code = mean + ops.exp(log_sd) * noise.normal(ops.shape(mean)[0], *mean.shape[1:])
            near = ops.max_pool(ops.reshape(1 - attended.masks[:, 0], (-1, *self.size, 1)), 3, 1, "same")
            near = flatten_pixels(near)[..., 0]
            terms = self._background_terms(frames, scene_mean, scene_log_sd, 1 - near, noise)
            terms["latent_kl"] += self.settings.latent_kl_weight * ops.sum(losses.latent_kl(mean, log_sd), 1)
            terms |= self._pixel_terms(frames, backdrop, attended, ops.concatenate([shape, code], -1), near, noise)
            terms["attachment"] = attended.attachment_error
        detections = as_detections(latents, attended.masks, self.area(self.settings.min_area))
        return Percept(detections, attended.masks, terms)

    def decode(self, slots: Tensor) -> tuple[Tensor, Tensor]:
        log_masks, colours = self.decoder.draw(slots[:, 1:, 1:], drawn(slots[:, 1:]), grid(self.size).T[None])
        backdrop = ops.swapaxes(flatten_pixels(self.background.decode(slots[:, 0, 1:])), 1, 2)
        return log_masks, ops.concatenate([backdrop[:, None], colours], 1)

    def decode_at(self, slots: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        return self._draw_at(self.background.decode(slots[:, 0, 1:]), slots[:, 1:, 1:], drawn(slots[:, 1:]), index)

    def _draw_at(self, backdrop: Tensor, latents: Tensor, shown: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        points = ops.swapaxes(ops.take(grid(self.size), index, axis=0), 1, 2)
        log_masks, colours = self.decoder.draw(latents, shown, points)
        backdrop = ops.swapaxes(take_pixels(flatten_pixels(backdrop), index), 1, 2)
        return log_masks, ops.concatenate([backdrop[:, None], colours], 1)

    def background_terms(self, frames: Tensor, noise: Noise) -> dict[str, Tensor]:
        """The loss of the background alone, with objects as outliers. Attention needs a fair background to start."""
        return self._background_terms(frames, *self.background.encode(frames), 1.0, noise)

    def _background_terms(
        self, frames: Tensor, mean: Tensor, log_sd: Tensor, trusted: Tensor, noise: Noise
    ) -> dict[str, Tensor]:
        """The background learns from every pixel that is clear of objects, and pays for patches of another hue."""
        picture = self.background.decode(mean + ops.exp(log_sd) * noise.normal(ops.shape(mean)[0], mean.shape[1]))
        error = ops.matmul(flatten_pixels(ops.square(frames - picture)), np.ones((3, 1), "float32"))[..., 0]
        settings = self.settings
        misfit = ops.sum(trusted * losses.robust_error(error, settings.background_sd, settings.background.outlier), 1)
        return {
            "background": misfit + settings.background.patch_cost * self.background.patchiness(mean),
            "latent_kl": self.settings.latent_kl_weight * losses.latent_kl(mean, log_sd),
        }

    def _pixel_terms(
        self, frames: Tensor, backdrop: Tensor, attended: Attended, latents: Tensor, near: Tensor, noise: Noise
    ) -> dict[str, Tensor]:
        """Sums over all pixels, estimated from a sample that is drawn mostly near the foreground."""
        settings = self.settings
        interest = near + settings.attention.sampling_contrast * attended.contrast + settings.attention.sampling_floor
        index, weight = sample_pixels(interest, settings.sampled_pixels, noise)
        target = ops.swapaxes(take_pixels(flatten_pixels(frames), index), 1, 2)
        log_decoded, colours = self._draw_at(backdrop, latents, 1.0, index)
        log_masks = attended.log_masks_at(index)
        # The cost may merge slots but not fade them, or small objects would be given to the background.
        shares = softmax(log_masks[:, 1:], 1) * ops.stop_gradient(1 - ops.exp(log_masks[:, :1]))
        per_pixel = {
            "likelihood": losses.mixture_nll(target, log_masks, colours, self.likelihood_sd),
            "mask_kl": settings.mask_kl_weight * losses.mask_kl(log_masks, log_decoded),
            "composite": losses.composite_error(target, log_decoded, colours, settings.foreground_sd),
        }
        # A perfect pixel's likelihood is a large constant. Taking it out keeps sampling noise from swamping the log.
        per_pixel["likelihood"] -= 3 * float(np.log(settings.background_sd * np.sqrt(2 * np.pi)))
        terms = {name: ops.sum(weight * values, 1) for name, values in per_pixel.items()}
        cost = settings.slot_cost_weight * losses.slot_cost(ops.sum(weight[:, None] * shares, 2))
        foreground = ops.sum(weight * (1 - ops.exp(log_masks[:, 0])), 1)
        return terms | {"slot_cost": cost + settings.foreground_cost * foreground}


def sample_pixels(interest: Tensor, count: int, noise: Noise) -> tuple[Tensor, Tensor]:
    """Draws `count` pixels in proportion to `interest` [B,P], one from each equal stratum.

    Gives their indices [B,N] and the weights [B,N] under which a sum over them estimates the sum over all pixels.
    """
    pixels = interest.shape[1]
    total = ops.cumsum(interest, 1)
    marks = (np.arange(count, dtype="float32") + noise.uniform(ops.shape(interest)[0], count)) / count * total[:, -1:]
    index = ops.zeros_like(marks, "int32")
    for bit in reversed(range(pixels.bit_length())):  # a binary search, since keras.ops.searchsorted has no batch axis
        further = ops.minimum(index + 2**bit, pixels - 1)
        index = ops.where(take_pixels(total[..., None], ops.maximum(further - 1, 0))[..., 0] <= marks, further, index)
    return index, total[:, -1:] / (count * take_pixels(interest[..., None], index)[..., 0])
