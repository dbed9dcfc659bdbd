"""Compares the graphs that were written with the Keras model, on the inputs that a streamed episode gave them."""

from collections import defaultdict

import numpy as np
import tensorflow as tf

from oat_export.graphs import Graphs
from oat_runtime.backends import Backend
from oat_runtime.commands.selftest import difference
from oat_runtime.errors import OatError

TOLERANCE = 1e-4
Arrays = dict[str, np.ndarray]


class ParityError(OatError):
    """An exported graph does not compute what the Keras model does."""


class Recorder:
    """A backend that keeps the inputs of every call."""

    lanes = 1

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._calls: dict[tuple[str, tuple], list[Arrays]] = defaultdict(list)

    def run(self, graph: str, **inputs: np.ndarray) -> Arrays:
        self._calls[graph, tuple(value.shape[1:] for value in inputs.values())].append(inputs)
        return self._backend.run(graph, **inputs)

    def batches(self) -> list[tuple[str, Arrays]]:
        """The calls to each graph, joined along the batch where their other axes agree."""
        return [
            (graph, {name: np.concatenate([call[name] for call in calls]) for name in calls[0]})
            for (graph, _), calls in self._calls.items()
        ]


def compare(graphs: Graphs, backends: dict[str, Backend], batches: list[tuple[str, Arrays]]) -> dict[str, float]:
    """The largest difference from eager Keras for each graph, over all `backends`. Raises above the tolerance."""
    worst: dict[str, float] = defaultdict(float)
    for graph, inputs in batches:
        # On the CPU, because a GPU's reduced-precision products would put the error in the reference.
        with tf.device("/CPU:0"):
            expected = getattr(graphs, graph)(**{name: tf.constant(value) for name, value in inputs.items()})
            found = {label: backend.run(graph, **inputs) for label, backend in backends.items()}
        for label, outputs in found.items():
            for name, value in expected.items():
                error = difference(outputs[name], value.numpy())
                if error > TOLERANCE:
                    raise ParityError(
                        f"the {label} graph `{graph}` differs from Keras by {error:.2g} in `{name}` (the limit is "
                        f"{TOLERANCE:g}), so no bundle was written; look for a layer that is random, not float32, or "
                        "not finite"
                    )
                worst[graph] = max(worst[graph], error)
    return dict(worst)
