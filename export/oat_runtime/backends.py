"""What runs the graphs: ONNX Runtime, or TensorFlow where it is present. Neither is imported until it is used."""

from __future__ import annotations

import contextlib
import os
import threading
from pathlib import Path
from typing import Any, Callable, ContextManager, Dict, Mapping, Protocol, Sequence

import numpy as np

from oat_runtime.errors import OatError

CPU = "CPUExecutionProvider"
# These allow no plan of a session's memory, and one run at a time: even two sessions on one device can stall.
ONE_AT_A_TIME = ("DmlExecutionProvider",)
_DEVICE_LOCK = threading.Lock()
GRAPHS = ("encode", "align", "merge", "unroll", "decode")
Arrays = Dict[str, np.ndarray]


class Backend(Protocol):
    """`lanes` is how many calls of `unroll` are worth running side by side."""

    lanes: int

    def run(self, graph: str, **inputs: np.ndarray) -> Arrays:
        """The graph's outputs by name. Safe to call from several threads."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class OnnxBackend:
    """A session for each graph, opened on first use so that a control loop never pays for `decode`."""

    def __init__(self, folder: Path, providers: Sequence[Any] | str | None, threads: int | None) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise OatError(
                f"ONNX Runtime cannot be imported ({error}); install your vendor's wheel, or `pip install onnxruntime`"
            ) from None
        if threads is not None and threads < 1:
            raise OatError(f"threads must be at least 1, not {threads}")
        self._runtime = onnxruntime
        # Read now, so that a bundle that is replaced under a running robot cannot mix two models' graphs.
        self._unopened = {graph: (folder / f"{graph}.onnx").read_bytes() for graph in GRAPHS}
        self._providers = [providers] if isinstance(providers, str) else list(providers or [CPU])
        # ONNX Runtime takes a name, or a name with its options.
        self._names = [provider if isinstance(provider, str) else provider[0] for provider in self._providers]
        self._require(onnxruntime.get_available_providers(), "is not in this build of ONNX Runtime, which has")
        self._threads = threads or min(usable_cores(), 4)
        self._sessions: dict[str, tuple[Any, list[str]]] = {}
        self._one_at_a_time = any(name in ONE_AT_A_TIME for name in self._names)
        self._turn: ContextManager[Any] = _DEVICE_LOCK if self._one_at_a_time else contextlib.nullcontext()
        self._opening = threading.Lock()
        self.lanes = self._threads if self._names == [CPU] else 1

    def run(self, graph: str, **inputs: np.ndarray) -> Arrays:
        with self._turn:
            session, outputs = self._sessions.get(graph) or self._open(graph)
            return dict(zip(outputs, session.run(outputs, inputs)))

    def _open(self, graph: str) -> tuple[Any, list[str]]:
        with self._opening:
            if graph not in self._sessions:
                model = self._unopened[graph]
                session = self._runtime.InferenceSession(model, self._options(graph), providers=self._providers)
                # Left alone, ONNX Runtime moves to the CPU when a provider fails, at the start or in a later run.
                session.disable_fallback()
                self._require(session.get_providers(), "failed to start (check its drivers), which leaves")
                self._sessions[graph] = session, [output.name for output in session.get_outputs()]
                del self._unopened[graph]
        return self._sessions[graph]

    def _options(self, graph: str) -> Any:
        options = self._runtime.SessionOptions()
        options.log_severity_level = 3
        options.enable_mem_pattern = not self._one_at_a_time
        # Only the graphs on pixels have operations large enough to share out. Unrolls are shared out by candidate.
        options.intra_op_num_threads = self._threads if graph in ("encode", "decode") else 1
        # Each session has its own pool, and one that spins takes the core from the next graph and from the robot.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        return options

    def _require(self, available: Sequence[str], cause: str) -> None:
        for name in self._names:
            if name not in available:
                raise OatError(f"the provider {name} {cause}: {', '.join(available)}")


class TensorFlowBackend:
    """Concrete functions, from a SavedModel or from a model in memory."""

    lanes = 1

    def __init__(self, functions: Mapping[str, Callable[..., Any]], owner: object = None) -> None:
        self._functions = functions
        self._owner = owner  # functions hold their variables only weakly

    @classmethod
    def load(cls, folder: Path) -> TensorFlowBackend:
        try:
            import tensorflow as tf
        except ImportError:
            raise OatError("the saved_model backend needs TensorFlow; install it, or use the onnx backend") from None
        loaded = tf.saved_model.load(str(folder))
        return cls(loaded.signatures, loaded)

    def run(self, graph: str, **inputs: np.ndarray) -> Arrays:
        import tensorflow as tf

        # Only tensors are bound by the names of a graph's inputs, which need not be those of its Python arguments.
        tensors = {name: tf.constant(values) for name, values in inputs.items()}
        return {name: value.numpy() for name, value in self._functions[graph](**tensors).items()}
