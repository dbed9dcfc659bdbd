"""Compares the graphs that were written with the Keras model, on the inputs that a streamed episode gave them."""

from collections import defaultdict

import numpy as np
import tensorflow as tf

from oat_export.graphs import Graphs
from oat_runtime.backends import Arrays, Backend
from oat_runtime.commands.selftest import difference
from oat_runtime.errors import OatError

TOLERANCE = 1e-4
# Ties are rare, so if more than this share of the frames disagree, the graph is at fault.
_MOST_TIED = 0.25
_DITHERS = 3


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


def steady_frames(graphs: Graphs, backends: dict[str, Backend], inputs: Arrays) -> np.ndarray:
    """The frames of `encode`'s inputs, with a grey level of noise on the few that the backends round differently.

    `encode` makes discrete choices, so a frame can lie on a tie. Noise moves it off the tie, but does not mend a wrong
    graph. This excuses nothing: `compare` then checks the frames that it returns, with the same limit.
    """
    frames = inputs["frames"]
    random, steady = np.random.default_rng(0), frames.copy()
    for _ in range(_DITHERS):
        expected, found = _run(graphs, backends, "encode", inputs | {"frames": steady})
        pairs = [(outputs[name], value) for outputs in found.values() for name, value in expected.items()]
        tied = [
            t for t in range(len(frames)) if any(difference(a[t : t + 1], b[t : t + 1]) > TOLERANCE for a, b in pairs)
        ]
        if not 0 < len(tied) <= max(1, _MOST_TIED * len(frames)):
            break
        steady[tied] = np.clip(frames[tied] + random.integers(-1, 2, frames[tied].shape), 0, 255)
    return steady


def compare(graphs: Graphs, backends: dict[str, Backend], batches: list[tuple[str, Arrays]]) -> dict[str, float]:
    """The largest difference from eager Keras for each graph, over all `backends`. Raises above the tolerance."""
    worst: dict[str, float] = defaultdict(float)
    for graph, inputs in batches:
        expected, found = _run(graphs, backends, graph, inputs)
        for label, outputs in found.items():
            for name, value in expected.items():
                error = difference(outputs[name], value)
                if error > TOLERANCE:
                    raise ParityError(
                        f"the {label} graph `{graph}` differs from Keras by {error:.2g} in `{name}` (the limit is "
                        f"{TOLERANCE:g}), so no bundle was written; look for a layer that is random, not float32, or "
                        "not finite, and check on an episode like those that the model was trained on"
                    )
                worst[graph] = max(worst[graph], error)
    return dict(worst)


def _run(graphs: Graphs, backends: dict[str, Backend], graph: str, inputs: Arrays) -> tuple[Arrays, dict[str, Arrays]]:
    """The outputs of eager Keras, and those of each backend."""
    # On the CPU, because a GPU's reduced-precision products would put the error in the reference.
    with tf.device("/CPU:0"):
        expected = getattr(graphs, graph)(**{name: tf.constant(value) for name, value in inputs.items()})
        found = {label: backend.run(graph, **inputs) for label, backend in backends.items()}
    return {name: value.numpy() for name, value in expected.items()}, found
