"""The model's methods as the graphs of a bundle. docs/bundle.md lists their inputs and outputs."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from oat_export.protocol import Exportable, Tensor
from oat_runtime.backends import TensorFlowBackend
from oat_runtime.bundle import Description
from oat_runtime.errors import OatError
from oat_runtime.sensing import camera_inputs
from oat_runtime.settings import Settings
from oat_runtime.world import WorldModel

_DESCRIBED = ("slots", "centroids", "held", "joints")


class Graphs:
    """Each graph is a method of the same name, which runs the model eagerly. `functions` holds them traced."""

    def __init__(self, model: Exportable) -> None:
        self.model = model
        self.streams, self.robot_slot = tuple(getattr(model, "streams", ())), getattr(model, "robot_slot", None)
        if set(self.streams) - {"joints", "cameras"} or ("joints" in self.streams and not model.spec.joint_count):
            raise OatError(f"a model can read only the joints and the cameras that its spec has, not {self.streams}")
        if self.robot_slot not in (None, 0):
            raise OatError(f"robot_slot must be 0 or None, not {self.robot_slot}")
        self._cameras = camera_inputs(model.spec, self.streams)
        sensed = [
            tf.TensorSpec((None, *model.spec.cameras[camera].size, 3), tf.uint8, name=name)
            for name, camera in self._cameras.items()
        ]
        sensed += [tf.TensorSpec((None, model.spec.joint_count), name="joints")] if "joints" in self.streams else []
        sizes, action_width = model.sizes, model.spec.action_width
        state = tf.TensorSpec((None, 1 + sizes["memory"], sizes["state"]), name="state")
        detections = tf.TensorSpec((None, sizes["detections"], sizes["features"]), name="detections")
        assignment = tf.TensorSpec((None, sizes["memory"], sizes["detections"] - 1), name="assignment")
        self.inputs = {
            "encode": sensed,
            "align": [state, detections],
            "merge": [state, detections, assignment],
            "unroll": [
                tf.TensorSpec((None, None, sizes["state"]), name="state"),
                tf.TensorSpec((None, None, action_width), name="actions"),
            ],
            "decode": [tf.TensorSpec((None, None, sizes["features"]), name="slots")],
        }
        methods = {name: getattr(self, name) for name in self.inputs}
        methods["encode"] = lambda *streams: self.encode(
            **{its.name: x for its, x in zip(sensed, streams, strict=True)}
        )
        self.functions = {
            name: tf.function(methods[name], input_signature=inputs, autograph=False)
            for name, inputs in self.inputs.items()
        }

    def encode(self, **sensed: Tensor) -> dict[str, Tensor]:
        """Besides the model's own outputs, each detection's mean colour, by which a goal's objects are known."""
        frames, joints = sensed["frames"], {"joints": sensed["joints"]} if "joints" in sensed else {}
        cameras = {camera: sensed[name] for name, camera in self._cameras.items()}
        encoded = _outputs(self.model.encode(cameras if len(cameras) > 1 else frames, **joints), "detections", "masks")
        pixels = int(np.prod(self.model.spec.size))
        # Squared, so that a small object is not washed out by the faint rest of its mask.
        weights = tf.square(tf.reshape(encoded["masks"], (-1, self.model.sizes["detections"], pixels)))
        total = weights @ tf.reshape(tf.cast(frames, tf.float32), (-1, pixels, 3))
        return encoded | {"colours": total / (255 * (tf.reduce_sum(weights, -1, keepdims=True) + 0.1))}

    def align(self, state: Tensor, detections: Tensor) -> dict[str, Tensor]:
        return _outputs(self.model.align(state, detections), "adjacency", "scores", "present")

    def merge(self, state: Tensor, detections: Tensor, assignment: Tensor) -> dict[str, Tensor]:
        merged = self.model.merge(state, detections, assignment)
        return _outputs(merged, "merged", "fresh") | self._described(merged["merged"])

    def unroll(self, state: Tensor, actions: Tensor) -> dict[str, Tensor]:
        """One loop, whatever the batch, the horizon and the number of rows."""
        horizon = tf.shape(actions)[1]

        def body(t: Tensor, before: Tensor, series: dict[str, Any]) -> tuple[Tensor, Tensor, dict[str, Any]]:
            after = tf.ensure_shape(self.model.step(before, tf.gather(actions, t, axis=1)), before.shape)
            return t + 1, after, {name: series[name].write(t, now) for name, now in self._described(after).items()}

        ranks = {name: now.shape.rank for name, now in self._described(state).items()}
        start = (0, state, {name: tf.TensorArray(tf.float32, horizon) for name in ranks})
        _, final, series = tf.while_loop(lambda t, *_: t < horizon, body, start)
        by_candidate = {name: tf.transpose(series[name].stack(), (1, 0, *range(2, 1 + ranks[name]))) for name in ranks}
        return {"final": final} | by_candidate

    def step(self, state: Tensor, action: Tensor, described: Tensor) -> dict[str, Tensor]:
        """The two halves of a turn of `unroll`, from which the ONNX loop is built. It is no graph of a bundle."""
        return {"final": self.model.step(state, action)} | self._described(described)

    def decode(self, slots: Tensor) -> dict[str, Tensor]:
        return _outputs(self.model.decode(slots), "pixels", "masks")

    def traced(self) -> dict[str, Callable[..., Any]]:
        return {name: function.get_concrete_function() for name, function in self.functions.items()}

    def variables(self) -> list[tf.Variable]:
        """Those that the graphs read, which leaves out an optimizer's."""
        traced = [function.get_concrete_function() for function in self.functions.values()]
        return list({id(variable): variable for function in traced for variable in function.variables}.values())

    def describe(self, settings: Settings | None = None) -> Description:
        digest = hashlib.sha256(repr((self.model.spec, sorted(self.model.sizes.items()))).encode())
        for variable in self.variables():
            digest.update(variable.numpy().tobytes())
        sizes = {name: int(size) for name, size in self.model.sizes.items()}
        weights = tuple(map(float, self.model.feature_weights))
        return Description(
            self.model.spec,
            sizes,
            weights,
            self._skips_free_slots(),
            digest.hexdigest(),
            self.streams,
            self.robot_slot,
            settings or Settings(),
            dict(getattr(self.model, "calibration", {})),
        )

    def _described(self, state: Tensor) -> dict[str, Tensor]:
        described = self.model.describe(state)
        return _outputs(described, *(name for name in _DESCRIBED if described.get(name) is not None))

    def _skips_free_slots(self) -> bool:
        """Whether a free slot stays free and leaves the others alone. A user's own core need not see to that."""
        occupied = np.random.default_rng(0).uniform(0.5, 1, (1, 3, self.model.sizes["state"])).astype(np.float32)
        actions = np.array([[self.model.spec.actions.mean] * 2], np.float32)
        alone = self.functions["unroll"](occupied, actions)["final"].numpy()
        # Not in the first slot, which may be the robot's.
        among_free = self.functions["unroll"](np.insert(occupied, 2, 0, axis=1), actions)["final"].numpy()
        return np.allclose(among_free, np.insert(alone, 2, 0, axis=1), rtol=1e-5, atol=1e-5)


def live(model: Exportable, *, bgr: bool = False) -> WorldModel:
    """A `WorldModel` on the model's own `tf.function`s, with no bundle. It follows the weights as they train."""
    graphs = Graphs(model)
    return WorldModel.from_backend(graphs.describe(), TensorFlowBackend(graphs.traced(), model), bgr=bgr)


def _outputs(results: dict[str, Tensor], *names: str) -> dict[str, Tensor]:
    return {name: tf.cast(results[name], tf.float32) for name in names}
