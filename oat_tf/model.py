"""The OAT model: MONet, Memory AlignNet and the transition, as one Keras model."""

import dataclasses
import functools
import json
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from oat_runtime.errors import OatError
from oat_runtime.spec import Spec
from oat_tf import dynamics
from oat_tf.batches import check_batch
from oat_tf.layers.cores import CORES, Core
from oat_tf.layers.fast_monet import FastMONet
from oat_tf.layers.monet import MONet, Percept, shuffled
from oat_tf.layers.paper_monet import PaperMONet
from oat_tf.learner import Learner
from oat_tf.noise import Noise
from oat_tf.pixel_loss import pixel_error
from oat_tf.settings import Settings, preset
from oat_tf.tensors import Tensor, flatten_pixels, pixel_pitch, seeded
from oat_tf.training.budget import Warmup
from oat_tf.training.fitting import prepare_fit
from oat_tf.training.stages import JointStage

FORMAT = 1
MONETS = {"fast": FastMONet, "paper": PaperMONet}
_PRESET_WARMUP = Warmup(steps=1)  # only a marker: None already means no warm-up


@keras.saving.register_keras_serializable("oat")
class OAT(Learner):
    """An object-centric world model. A batch is `{"frames": uint8 [B,T,H,W,3], "actions": float32 [B,T-1,A]}`.

    Args:
        spec: the data set's.
        settings: by default, those of the `fast` preset.
        seed: decides the first weights, the noise and the warm-up's batches.
        monet: a perception of your own, in place of the one that the settings name.
        core: likewise for the transition's core.

    Attributes:
        finished: the names of the warm-up stages that are done.
        sample: a few real frames and their actions, which export checks its graphs on.
    """

    def __init__(
        self,
        spec: Spec,
        settings: Settings | None = None,
        *,
        seed: int = 0,
        monet: MONet | None = None,
        core: Core | None = None,
        **kwargs: Any,
    ) -> None:
        settings = settings or Settings()
        monet_terms = (MONETS[settings.monet] if monet is None else monet).terms
        super().__init__((*monet_terms, *dynamics.TERMS), settings.max_gradient_norm, seed, **kwargs)
        self.spec, self.settings, self.seed = spec, settings, seed
        self.finished: tuple[str, ...] = ()
        self.sample: tuple[np.ndarray, np.ndarray] | None = None
        with seeded(seed):
            self.monet = MONETS[settings.monet](spec.size, settings) if monet is None else monet
            if not self.monet.built:
                self.monet.build((None, *spec.size, 3))
            core = CORES[settings.core](settings.width) if core is None else core
            self.dynamics = dynamics.Dynamics(
                settings, core, spec.actions, self.monet.feature_weights, self.monet.locate
            )

    @classmethod
    def from_preset(
        cls,
        name: str,
        spec: Spec,
        *,
        seed: int = 0,
        monet: MONet | str | None = None,
        core: Core | str | None = None,
        **changes: Any,
    ) -> "OAT":
        """A new `fast`, `paper` or `debug` model. `changes` are fields of `Settings`.

        `monet` and `core` are each a layer of your own, or the name of a built-in one.
        """
        if isinstance(monet, str):
            changes["monet"], monet = monet, None
        if isinstance(core, str):
            changes["core"], core = core, None
        return cls(spec, preset(name, **changes), seed=seed, monet=monet, core=core)

    def fit(self, x: Any = None, *args: Any, warmup: Warmup | None = _PRESET_WARMUP, **kwargs: Any) -> Any:
        """Runs the warm-up stages that are not finished, and then Keras's `fit` on the whole model.

        Epochs, callbacks and the History belong to that last stage alone. `warmup` is by default the preset's, and None
        skips it. `x` is a `tf.data.Dataset` of batches.
        """
        if warmup is _PRESET_WARMUP:
            warmup = Warmup(steps=self.settings.warmup_steps) if self.settings.warmup_steps else None
        with prepare_fit(self, warmup, x, args, kwargs) as arguments:
            return super().fit(**arguments)

    @property
    def damping(self) -> float:
        """A learning rate that suits the warm-up would undo it, so afterwards each update is scaled down."""
        return JointStage.pace if "dynamics" in self.finished else 1.0

    @property
    def held(self) -> Sequence[keras.Variable]:
        return self.monet.trainable_weights if self.settings.true_masks and "perception" in self.finished else ()

    def perceive(self, frames: Tensor, noise: Noise | None = None) -> Percept:
        """Takes uint8 frames [B,H,W,3], with the masks as a fourth channel if the model is fed `true_masks`."""
        if not self.settings.true_masks:
            percept = self.monet.perceive(ops.cast(frames, "float32") / 255, noise)
        elif frames.shape[-1] == 4:
            ids = ops.cast(flatten_pixels(frames)[..., 3], "int32")
            log_masks = ops.log(ops.one_hot(ids, self.settings.slots, axis=1, dtype="float32") + 1e-8)
            percept = self.monet.perceive(ops.cast(frames[..., :3], "float32") / 255, noise, log_masks)
        else:
            raise OatError("a model with true_masks cannot run on frames alone, so it serves experiments, not a robot")
        return shuffled(percept, frames) if self.settings.shuffle_slots else percept

    def loss_terms(self, batch: Any, noise: Noise, training: bool) -> dict[str, Tensor]:
        frames, actions = check_batch(batch, self.spec, self.settings)
        length = frames.shape[1]
        percept = self.perceive(ops.reshape(frames, (-1, *frames.shape[2:])), noise)
        terms = {name: ops.mean(ops.reshape(term, (-1, length)), 1) for name, term in percept.terms.items()}
        detections = ops.reshape(percept.detections, (-1, length, *percept.detections.shape[1:]))
        if not self.settings.dynamics_reach_monet:
            detections = ops.stop_gradient(detections)
        in_pixels = functools.partial(pixel_error, self.monet, frames, noise)
        return terms | self.dynamics.loss_terms(detections, actions, noise if training else None, None, in_pixels)

    def call(self, batch: Any) -> dict[str, Tensor]:
        """Sees the first `encode_steps` frames of each window and imagines the others, which it never reads.

        Gives the "slots" [B,T,1+M,F], and their "pixels" [B,T,H,W,3] in 0..1 and "labels" [B,T,H,W].
        """
        frames, actions = check_batch(batch, self.spec, self.settings)
        length, size = frames.shape[1], self.spec.size
        seen = min(self.settings.encode_steps, length)
        detections = self.encode(ops.reshape(frames[:, :seen], (-1, *frames.shape[2:])))["detections"]
        slots = self.dynamics.unroll(ops.reshape(detections, (-1, seen, *detections.shape[1:])), actions)
        drawn = self.decode(ops.reshape(slots, (-1, *slots.shape[2:])))
        return {
            "slots": slots,
            "pixels": ops.reshape(drawn["pixels"], (-1, length, *size, 3)),
            "labels": ops.reshape(ops.argmax(drawn["masks"], 1), (-1, length, *size)),
        }

    # What follows is `oat_export.protocol.Exportable`, where the shapes are given.

    @property
    def sizes(self) -> dict[str, int]:
        settings, state = self.settings, sum(self.dynamics.layout.widths)
        return {
            "detections": settings.slots,
            "memory": settings.memory,
            "features": 1 + settings.latent,
            "state": state,
        }

    @property
    def feature_weights(self) -> np.ndarray:
        return np.append(np.float32(0), self.monet.feature_weights.goal)

    def encode(self, frames: Tensor) -> dict[str, Tensor]:
        percept = self.perceive(frames)
        masks = ops.reshape(percept.masks, (-1, self.settings.slots, *self.spec.size))
        return {"detections": percept.detections, "masks": masks}

    def align(self, state: Tensor, detections: Tensor) -> dict[str, Tensor]:
        alignment = self.dynamics.align(self.dynamics.layout.unpack(state), detections)
        return {"adjacency": alignment.adjacency, "scores": alignment.scores, "present": alignment.present}

    def merge(self, state: Tensor, detections: Tensor, assignment: Tensor) -> dict[str, Tensor]:
        predicted = self.dynamics.layout.unpack(state)
        new = self.dynamics.align(predicted, detections).new
        merged, fresh = self.dynamics.merge(predicted, detections, assignment, new)
        return {"merged": merged.pack(), "fresh": fresh[:, 1:, 0]}

    def step(self, state: Tensor, action: Tensor) -> Tensor:
        return self.dynamics.step(self.dynamics.layout.unpack(state), action).pack()

    def describe(self, state: Tensor) -> dict[str, Tensor]:
        slots, size = state[..., : 1 + self.settings.latent], self.spec.size
        middle = (np.array(size[::-1], "float32") - 1) / 2
        return {"slots": slots, "centroids": self.monet.locate(slots[:, 1:, 1:]) / pixel_pitch(size) + middle}

    def decode(self, slots: Tensor) -> dict[str, Tensor]:
        log_masks, colours = self.monet.decode(slots)
        masks, size, rows = ops.exp(log_masks), self.spec.size, ops.shape(slots)[1]
        pixels = ops.clip(ops.swapaxes(ops.sum(masks[:, :, None] * colours, 1), 1, 2), 0, 1)
        return {"pixels": ops.reshape(pixels, (-1, *size, 3)), "masks": ops.reshape(masks, (-1, rows, *size))}

    def get_config(self) -> dict[str, Any]:
        parts = {"monet": self.monet, "core": self.dynamics.transition.core}
        return {
            "format": FORMAT,
            "name": self.name,
            "spec": self.spec.to_dict(),
            "settings": dataclasses.asdict(self.settings),
            "seed": self.seed,
            **{name: keras.saving.serialize_keras_object(part) for name, part in parts.items()},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "OAT":
        config = keras.saving.deserialize_keras_object({**config})
        if config.pop("format") > FORMAT:
            raise OatError(
                f"this model was saved in a format later than {FORMAT}, which this release reads; upgrade OAT"
            )
        return cls(Spec.from_dict(config.pop("spec")), Settings(**config.pop("settings")), **config)

    def save_own_variables(self, store: Any) -> None:
        store["finished"] = np.frombuffer(json.dumps(self.finished).encode(), np.uint8)
        if self.sample is not None:
            store["sample_frames"], store["sample_actions"] = self.sample

    def load_own_variables(self, store: Any) -> None:
        self.finished = tuple(json.loads(np.array(store["finished"]).tobytes()))
        if "sample_frames" in store.keys():  # noqa: SIM118  (Keras's store has no __contains__)
            self.sample = (np.array(store["sample_frames"]), np.array(store["sample_actions"]))
