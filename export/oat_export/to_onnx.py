"""Writes the graphs as ONNX."""

import contextlib
import logging
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
import tensorflow as tf
import tf2onnx

from oat_export.graphs import Graphs
from oat_export.protocol import Exportable
from oat_export.rewrites import as_loop, shortened, simplified
from oat_runtime.backends import OnnxBackend
from oat_runtime.world import WorldModel

# The newest that tf2onnx converts correctly, and ONNX Runtime 1.12 runs.
OPSET = 17


def write_onnx(graphs: Graphs, folder: Path) -> None:
    folder.mkdir()
    for name, function in graphs.functions.items():
        model = _loop(graphs) if name == "unroll" else None
        model = model or _converted(function, graphs.inputs[name])
        only_batch_is_free = all(x.shape[1:].is_fully_defined() for x in graphs.inputs[name])
        onnx.save(shortened(model) if only_batch_is_free else model, folder / f"{name}.onnx")


def snapshot(model: Exportable) -> WorldModel:
    """A `WorldModel` on the present weights in ONNX Runtime. Unlike a bundle, it is not checked against Keras."""
    graphs = Graphs(model)
    with tempfile.TemporaryDirectory() as folder:
        write_onnx(graphs, Path(folder) / "onnx")
        return WorldModel.from_backend(graphs.describe(), OnnxBackend(Path(folder) / "onnx", None, None))


def _loop(graphs: Graphs) -> onnx.ModelProto | None:
    state, actions = graphs.inputs["unroll"]
    inputs = [
        state,
        tf.TensorSpec((None, actions.shape[-1]), name="action"),
        tf.TensorSpec(state.shape, name="described"),
    ]
    return as_loop(_converted(tf.function(graphs.step, autograph=False), inputs))


def _converted(function: Any, inputs: list[tf.TensorSpec]) -> onnx.ModelProto:
    with _quiet(), _in_place():
        return simplified(tf2onnx.convert.from_function(function, inputs, opset=OPSET)[0])


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The converter warns of its own deprecated calls. Its errors still show."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)


@contextlib.contextmanager
def _in_place() -> Iterator[None]:
    """Left alone, the converter copies the whole graph before each of its passes, which takes most of its time."""
    name = "TF2ONNX_CATCH_ERRORS"
    before = os.environ.get(name)
    os.environ[name] = "FALSE"
    try:
        yield
    finally:
        del os.environ[name]
        if before is not None:
            os.environ[name] = before
