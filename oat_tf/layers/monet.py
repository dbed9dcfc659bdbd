"""What the rest of the model needs of a MONet."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import keras
import numpy as np

from oat_runtime.errors import OatError
from oat_runtime.observation import Observation
from oat_runtime.spec import UNNAMED_CAMERA, Spec
from oat_tf.batches import Feed
from oat_tf.layers.base_dynamics import BaseDynamics
from oat_tf.layers.cores import Core
from oat_tf.layers.dynamics import Dynamics
from oat_tf.layers.percept import FeatureWeights, Percept, as_detections, drawn
from oat_tf.noise import Noise
from oat_tf.settings import Settings
from oat_tf.tensors import Size, Tensor
from oat_tf.training.stage import TrainingStage
from oat_tf.training.stages import DynamicsStage, JointStage, PerceptionStage

__all__ = ["FeatureWeights", "MONet", "Percept", "as_detections", "drawn", "monet_class"]


class MONet(keras.layers.Layer):
    """Turns a frame into slots, and slots into a picture. Subclass it to plug in a perception of your own.

    It also says how it is trained and which dynamics go with it, so nothing else needs to know of a new one.

    Args:
        spec: the data set's, for a MONet that needs more than the frame size. One that is built by its title gets it.

    Attributes:
        detection_count: K. A latent is as wide as the `feature_weights` are.
    """

    title: ClassVar[str]
    """The value of `Settings.monet` that chooses this class, once it is registered with Keras."""
    streams: tuple[str, ...] = ()
    """What `observe` reads besides the first camera: any of "joints", "times" and the other "cameras"."""
    validation_windows = 32
    """How many windows training can afford to score, every few minutes."""
    terms: tuple[str, ...] = ()
    """The names of the loss terms that `perceive` gives."""

    def __init__(
        self,
        size: Size,
        settings: Settings | dict[str, Any],
        *,
        spec: Spec | dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.size: Size = (size[0], size[1])
        self.settings = Settings(**settings) if isinstance(settings, dict) else settings
        self.spec: Any = Spec.from_dict(spec) if isinstance(spec, dict) else spec
        self.detection_count = self.settings.slots

    def get_config(self) -> dict[str, Any]:
        spec = {"spec": self.spec.to_dict()} if isinstance(self.spec, Spec) else {}
        return {**super().get_config(), "size": self.size, "settings": dataclasses.asdict(self.settings), **spec}

    def warmup_stages(self) -> list[type[TrainingStage]]:
        """The stages that come before the joint one, in their order."""
        return [PerceptionStage, DynamicsStage]

    def joint_stage(self) -> type[TrainingStage] | None:
        """The stage with which `oat train` follows the warm-up, if any."""
        return JointStage

    def make_dynamics(self, core: Core, spec: Spec, settings: Settings) -> BaseDynamics:
        """`settings` are the model's, which a MONet of your own need not share."""
        return Dynamics(settings, core, spec.actions, self.feature_weights, self.locate)

    def unfit_weights(self, trained: Any) -> Sequence[keras.Variable]:
        """Those that `oat_tf.adapt` must not take from a `trained` MONet of this kind, though their shapes fit."""
        return ()

    def build(self, input_shape: Any) -> None:
        blank = Observation({UNNAMED_CAMERA: keras.ops.zeros((1, *self.size, 3), "uint8")})
        if self.streams:
            signature = Feed(self.spec, self.streams).signature()
            blank = signature.map(lambda stream: keras.ops.zeros((1, *stream.shape[1:]), stream.dtype))
        detections = self.observe(blank).detections
        self.decode(detections)
        self.locate(detections[..., 1:])

    def call(self, frames: Tensor) -> Tensor:
        return self.perceive(frames).detections

    def area(self, pixels: float) -> float:
        """An area of the settings, in this frame's pixels. It never shrinks, since an edge is a pixel wide at best."""
        side = max(self.size)
        return pixels * max(side / (self.settings.reference_side or side), 1) ** 2

    @property
    def likelihood_sd(self) -> np.ndarray:
        """[K]: σ_bg for the first slot and σ_fg for the others."""
        return np.array([self.settings.background_sd] + [self.settings.foreground_sd] * (self.detection_count - 1))

    @property
    def feature_weights(self) -> FeatureWeights:
        raise NotImplementedError

    def observe(self, observation: Observation, noise: Noise | None = None) -> Percept:
        """Takes raw streams [B,...]. Override this to read more than the frames, and name the others in `streams`."""
        frames = keras.ops.cast(observation.frames, "float32") / 255
        if observation.masks is None:
            return self.perceive(frames, noise)
        ids = keras.ops.reshape(keras.ops.cast(observation.masks, "int32"), (-1, math.prod(self.size)))
        masks = keras.ops.one_hot(ids, self.detection_count, axis=1, dtype="float32")
        return self.perceive(frames, noise, keras.ops.log(masks + 1e-8))

    def perceive(self, frames: Tensor, noise: Noise | None = None, log_masks: Tensor = None) -> Percept:
        """Takes frames [B,H,W,3] in 0..1. With `noise`, also computes the loss terms.

        `log_masks` [B,K,P] take the attention's place. Only a model with `true_masks` passes them.
        """
        raise NotImplementedError

    def decode(self, slots: Tensor) -> tuple[Tensor, Tensor]:
        """Slots [B,R,F] to log masks [B,R,P] and colours [B,R,3,P].

        A slot that is not visible is not drawn. The runtime leaves such slots out, so R is not known while tracing.
        """
        raise NotImplementedError

    def decode_at(self, slots: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        """As `decode`, at the pixels `index` [B,N] alone."""
        log_masks, colours = self.decode(slots)
        pick = keras.ops.take_along_axis
        return pick(log_masks, index[:, None], 2), pick(colours, index[:, None, None], 3)

    def locate(self, latents: Tensor) -> Tensor:
        """Objects' latents [...,F-1] to their centroids [...,2] in image coordinates."""
        raise NotImplementedError

    def centroids(self, latents: Tensor) -> Tensor:
        """Where the camera sees the objects [B,M,2], from all rows [B,1+M,F-1]. The background may have a say."""
        return self.locate(latents[:, 1:])


def monet_class(title: str) -> type[MONet]:
    """The class with this title, of those that are registered with Keras."""
    classes = [kind for kind in keras.saving.get_custom_objects().values() if isinstance(kind, type)]
    titled = {kind.title: kind for kind in classes if issubclass(kind, MONet) and "title" in vars(kind)}
    if title not in titled:
        raise OatError(f"monet is {title!r}; choose from {', '.join(titled)}")
    return titled[title]
