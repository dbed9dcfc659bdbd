"""The OAT model: MONet, Memory AlignNet and the transition, as one Keras model."""

import dataclasses
import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from oat_data import Episode
from oat_runtime.errors import OatError
from oat_runtime.observation import Observation
from oat_runtime.spec import Spec
from oat_tf import calibration, sample
from oat_tf.batches import Feed, fold_time
from oat_tf.layers.cores import CORES, Core
from oat_tf.layers.monet import MONet, monet_class
from oat_tf.layers.percept import Percept, shuffled
from oat_tf.learner import Learner
from oat_tf.noise import Noise
from oat_tf.pixel_loss import pixel_error
from oat_tf.setting_groups import TrainingSettings
from oat_tf.settings import Settings, preset
from oat_tf.tensors import Tensor, pixel_pitch, seeded
from oat_tf.training.budget import Warmup
from oat_tf.training.fitting import prepare_fit
from oat_tf.training.stage import TrainingStage

FORMAT = 2
_PRESET_WARMUP = Warmup(steps=1)  # only a marker: None already means no warm-up


@keras.saving.register_keras_serializable("oat")
class OAT(Learner):
    """An object-centric world model. A batch is `{"frames": uint8 [B,T,H,W,3], "actions": float32 [B,T-1,A]}`.

    A batch may hold other streams too, and must hold those that `streams` names.

    Args:
        spec: the data set's.
        settings: by default, those of the `fast` preset.
        seed: decides the first weights, the noise and the warm-up's batches.
        monet: a perception of your own, in place of the one that the settings name.
        core: likewise for the transition's core.

    Attributes:
        finished: the names of the warm-up stages that are done.
        sample_episode: a few real moments, with every stream, which export checks its graphs on.
        calibration: what `calibrate` measured, as plain data. Training again empties it.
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
        settings = settings or preset("fast", joints=monet is None and spec.joint_count > 0)
        with seeded(seed):
            monet = monet_class(settings.monet)(spec.size, settings, spec=spec) if monet is None else monet
            if not monet.built:
                monet.build((None, *spec.size, 3))
            core = CORES[settings.core](settings.width) if core is None else core
            dynamics = monet.make_dynamics(core, spec, settings)
        super().__init__((*monet.terms, *dynamics.TERMS), settings.max_gradient_norm, seed, **kwargs)
        self.spec, self.settings, self.seed = spec, settings, seed
        self.monet, self.dynamics = monet, dynamics
        self.feed = Feed(spec, (*monet.streams, *(["masks"] if settings.true_masks else [])), monet.detection_count)
        self.finished: tuple[str, ...] = ()
        self.sample_episode: Episode | None = None
        self.calibration = {}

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
        settings = preset(name, joints=monet is None and spec.joint_count > 0, **changes)
        return cls(spec, settings, seed=seed, monet=monet, core=core)

    def fit(self, x: Any = None, *args: Any, warmup: Warmup | None = _PRESET_WARMUP, **kwargs: Any) -> Any:
        """Runs the warm-up stages that are not finished, and then Keras's `fit` on the whole model.

        Epochs, callbacks and the History belong to that last stage alone. `warmup` is by default the preset's, and None
        skips it. `x` is a `tf.data.Dataset` of batches. With `validation_data`, it ends with `calibrate`.
        """
        if warmup is _PRESET_WARMUP:
            warmup = Warmup(steps=self.settings.warmup_steps) if self.settings.warmup_steps else None
        with prepare_fit(self, warmup, x, args, kwargs) as arguments:
            history = super().fit(**arguments)
        if (validation := arguments.get("validation_data")) is not None:
            calibration.after_training(self, getattr(validation, "cut_from", None))
        return history

    def calibrate(self, dataset: Any, *, seconds: float = TrainingSettings.calibration_seconds) -> None:
        """Measures the model on an `oat_data.Dataset` of sound episodes, for its alarms, doubt and proposals."""
        calibration.calibrate(self, dataset, "validation", seconds)

    @property
    def calibration(self) -> dict[str, Any]:
        return json.loads(self._calibration)

    @calibration.setter
    def calibration(self, parts: Mapping[str, Any]) -> None:
        self._calibration = json.dumps(parts)  # as text, or Keras would wrap and walk every list in it

    def resume_settings(self, stored: Mapping[str, Any]) -> None:
        """Takes up a run with these `stored` settings, which may be from before some of today's existed."""
        for part in (self, self.monet, self.dynamics):
            part.settings = part.settings.as_started(stored)

    def warmup_stages(self) -> list[type[TrainingStage]]:
        return self.monet.warmup_stages()

    @property
    def warmed_up(self) -> bool:
        return self.warmup_stages()[-1].title in self.finished

    @property
    def damping(self) -> float:
        """A learning rate that suits the warm-up would undo it, so afterwards the rate is multiplied by this."""
        return self.settings.training.damping if self.warmed_up else 1.0

    @property
    def held(self) -> Sequence[keras.Variable]:
        return self.monet.trainable_weights if self.settings.true_masks and "perception" in self.finished else ()

    @property
    def sample(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The frames and actions of `sample_episode`."""
        episode = self.sample_episode
        return None if episode is None else (episode.frames, episode.actions)

    @sample.setter
    def sample(self, pair: tuple[np.ndarray, np.ndarray] | None) -> None:
        self.sample_episode = None if pair is None else Episode(*pair)

    def perceive(self, frames: Tensor, noise: Noise | None = None, joints: Tensor = None) -> Percept:
        """Takes an `Observation` [B,...]; or uint8 frames [B,H,W,3], or those of each camera by name, and `joints`."""
        observation = frames if isinstance(frames, Observation) else self._observation(frames, joints)
        percept = self.monet.observe(self.feed.select(observation), noise)
        return shuffled(percept, observation) if self.settings.shuffle_slots else percept

    def _observation(self, frames: Tensor, joints: Tensor) -> Observation:
        first = self.spec.camera_names[0]
        cameras = {first: frames[first], **frames} if isinstance(frames, Mapping) else {first: frames}
        if not self.settings.true_masks:
            return Observation(cameras, joints)
        if cameras[first].shape[-1] == 4:  # how programs for version 0.1 pass the masks
            return Observation({first: frames[..., :3]}, joints, masks=frames[..., 3])
        raise OatError("a model with true_masks cannot run on frames alone, so it serves experiments, not a robot")

    def pixel_error(self, frames: Tensor, noise: Noise, predicted: Tensor) -> Tensor:
        return pixel_error(self.monet, frames, noise, predicted)

    def loss_terms(self, batch: Any, noise: Noise, training: bool) -> dict[str, Tensor]:
        observations, actions = self.feed.split(batch)
        length = observations.frames.shape[1]
        percept = self.perceive(fold_time(observations), noise)
        terms = {name: ops.mean(ops.reshape(term, (-1, length)), 1) for name, term in percept.terms.items()}
        detections = ops.reshape(percept.detections, (-1, length, *percept.detections.shape[1:]))
        if not self.settings.dynamics_reach_monet:
            detections = ops.stop_gradient(detections)
        in_pixels = functools.partial(self.pixel_error, observations.frames, noise)
        return terms | self.dynamics.loss_terms(detections, actions, noise if training else None, None, in_pixels)

    def call(self, batch: Any) -> dict[str, Tensor]:
        """Sees the first `encode_steps` frames of each window and imagines the others, which it never reads.

        Gives the "slots" [B,T,1+M,F], and their "pixels" [B,T,H,W,3] in 0..1 and "labels" [B,T,H,W].
        """
        observations, actions = self.feed.split(batch)
        length, size = observations.frames.shape[1], self.spec.size
        seen = min(self.settings.encode_steps, length)
        detections = self.perceive(fold_time(observations.map(lambda stream: stream[:, :seen]))).detections
        slots = self.dynamics.unroll(ops.reshape(detections, (-1, seen, *detections.shape[1:])), actions)
        drawn = self.decode(ops.reshape(slots, (-1, *slots.shape[2:])))
        return {
            "slots": slots,
            "pixels": ops.reshape(drawn["pixels"], (-1, length, *size, 3)),
            "labels": ops.reshape(ops.argmax(drawn["masks"], 1), (-1, length, *size)),
        }

    # What follows is `oat_export.protocol.Exportable`, where the shapes are given.

    @property
    def streams(self) -> tuple[str, ...]:
        return tuple(self.monet.streams)

    @property
    def robot_slot(self) -> int | None:
        return self.dynamics.robot_slot

    @property
    def sizes(self) -> dict[str, int]:
        return {
            "detections": self.monet.detection_count,
            "memory": self.settings.memory,
            "features": len(self.feature_weights),
            "state": self.dynamics.layout.width,
        }

    @property
    def feature_weights(self) -> np.ndarray:
        return np.append(np.float32(0), self.monet.feature_weights.goal)

    def encode(self, frames: Tensor, joints: Tensor = None) -> dict[str, Tensor]:
        percept = self.perceive(frames, joints=joints)
        masks = ops.reshape(percept.masks, (-1, self.monet.detection_count, *self.spec.size))
        return {"detections": percept.detections, "masks": masks}

    def align(self, state: Tensor, detections: Tensor) -> dict[str, Tensor]:
        alignment = self.dynamics.align(self.dynamics.layout.unpack(state), detections)
        return {"adjacency": alignment.adjacency, "scores": alignment.scores, "present": alignment.present}

    def merge(self, state: Tensor, detections: Tensor, assignment: Tensor) -> dict[str, Tensor]:
        predicted = self.dynamics.layout.unpack(state)
        new = self.dynamics.align(predicted, detections).new
        merged, fresh = self.dynamics.merge(predicted, detections, assignment, new)
        return {"merged": self.dynamics.layout.pack(merged), "fresh": fresh[:, 1:, 0]}

    def step(self, state: Tensor, action: Tensor) -> Tensor:
        layout = self.dynamics.layout
        return layout.pack(self.dynamics.step(layout.unpack(state), action))

    def describe(self, state: Tensor) -> dict[str, Tensor]:
        slots, size = state[..., : self.sizes["features"]], self.spec.size
        middle = (np.array(size[::-1], "float32") - 1) / 2
        unpacked = self.dynamics.layout.unpack(state)
        centroids = self.monet.centroids(self.dynamics.centred(unpacked)) / pixel_pitch(size) + middle
        return {"slots": slots, "centroids": centroids} | self.dynamics.describe(unpacked)

    def decode(self, slots: Tensor) -> dict[str, Tensor]:
        log_masks, colours = self.monet.decode(slots)
        masks, size, rows = ops.exp(log_masks), self.spec.size, ops.shape(slots)[1]
        pixels = ops.clip(ops.swapaxes(ops.sum(masks[:, :, None] * colours, 1), 1, 2), 0, 1)
        return {"pixels": ops.reshape(pixels, (-1, *size, 3)), "masks": ops.reshape(masks, (-1, rows, *size))}

    def get_config(self) -> dict[str, Any]:
        parts = {"monet": self.monet, "core": self.dynamics.get_core()}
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
        store["calibration"] = np.frombuffer(self._calibration.encode(), np.uint8)
        for name, array in sample.to_arrays(self.sample_episode, self.spec.camera_names).items():
            store[name] = array

    def load_own_variables(self, store: Any) -> None:
        self.finished = tuple(json.loads(np.array(store["finished"]).tobytes()))
        stored = "calibration" in store.keys()  # noqa: SIM118  (Keras's store is no dictionary)
        self.calibration = json.loads(np.array(store["calibration"]).tobytes()) if stored else {}
        self.sample_episode = sample.from_arrays(store, self.spec.camera_names)
