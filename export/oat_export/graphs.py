"""The model's methods as the graphs of a bundle. docs/bundle.md lists their inputs and outputs."""

import functools
import hashlib
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from oat_export.protocol import Exportable, Tensor
from oat_runtime.backends import TensorFlowBackend
from oat_runtime.bundle import Description
from oat_runtime.world import WorldModel


class Graphs:
    """Each method is a graph. Calling one runs the model eagerly; `functions` holds them traced."""

    def __init__(self, model: Exportable) -> None:
        self.model = model
        sizes, action_width = model.sizes, model.spec.action_width
        state = tf.TensorSpec((None, 1 + sizes["memory"], sizes["state"]), name="state")
        detections = tf.TensorSpec((None, sizes["detections"], sizes["features"]), name="detections")
        assignment = tf.TensorSpec((None, sizes["memory"], sizes["detections"] - 1), name="assignment")
        self.inputs = {
            "encode": [tf.TensorSpec((None, *model.spec.size, 3), tf.uint8, name="frames")],
            "align": [state, detections],
            "merge": [state, detections, assignment],
            "unroll": [state, tf.TensorSpec((None, None, action_width), name="actions")],
            "decode": [tf.TensorSpec((None, 1 + sizes["memory"], sizes["features"]), name="slots")],
        }
        self.functions = {
            name: tf.function(getattr(self, name), input_signature=inputs, autograph=False)
            for name, inputs in self.inputs.items()
        }

    def encode(self, frames: Tensor) -> dict[str, Tensor]:
        return _outputs(self.model.encode(frames), "detections", "masks")

    def align(self, state: Tensor, detections: Tensor) -> dict[str, Tensor]:
        return _outputs(self.model.align(state, detections), "adjacency", "scores", "present")

    def merge(self, state: Tensor, detections: Tensor, assignment: Tensor) -> dict[str, Tensor]:
        merged = self.model.merge(state, detections, assignment)
        return _outputs(merged | self.model.describe(merged["merged"]), "merged", "fresh", "slots", "centroids")

    def unroll(self, state: Tensor, actions: Tensor) -> dict[str, Tensor]:
        """One loop, whatever the batch and the horizon."""
        horizon = tf.shape(actions)[1]

        def body(t: Tensor, before: Tensor, slots: Any, centroids: Any) -> tuple[Tensor, Tensor, Any, Any]:
            after = tf.ensure_shape(self.model.step(before, tf.gather(actions, t, axis=1)), before.shape)
            described = _outputs(self.model.describe(after), "slots", "centroids")
            return t + 1, after, slots.write(t, described["slots"]), centroids.write(t, described["centroids"])

        start = (0, state, tf.TensorArray(tf.float32, horizon), tf.TensorArray(tf.float32, horizon))
        _, final, slots, centroids = tf.while_loop(lambda t, *_: t < horizon, body, start)
        by_candidate = functools.partial(tf.transpose, perm=(1, 0, 2, 3))
        return {"final": final, "slots": by_candidate(slots.stack()), "centroids": by_candidate(centroids.stack())}

    def decode(self, slots: Tensor) -> dict[str, Tensor]:
        return _outputs(self.model.decode(slots), "pixels", "masks")

    def traced(self) -> dict[str, Callable[..., Any]]:
        return {name: function.get_concrete_function() for name, function in self.functions.items()}

    def variables(self) -> list[tf.Variable]:
        """Those that the graphs read, which leaves out an optimizer's."""
        traced = [function.get_concrete_function() for function in self.functions.values()]
        return list({id(variable): variable for function in traced for variable in function.variables}.values())

    def describe(self) -> Description:
        digest = hashlib.sha256(repr((self.model.spec, sorted(self.model.sizes.items()))).encode())
        for variable in self.variables():
            digest.update(variable.numpy().tobytes())
        sizes = {name: int(size) for name, size in self.model.sizes.items()}
        return Description(self.model.spec, sizes, tuple(map(float, self.model.feature_weights)), digest.hexdigest())


def live(model: Exportable, *, bgr: bool = False) -> WorldModel:
    """A `WorldModel` on the model's own `tf.function`s, with no bundle. It follows the weights as they train."""
    graphs = Graphs(model)
    return WorldModel.from_backend(graphs.describe(), TensorFlowBackend(graphs.traced(), model), bgr=bgr)


def _outputs(results: dict[str, Tensor], *names: str) -> dict[str, Tensor]:
    return {name: tf.cast(results[name], tf.float32) for name in names}
