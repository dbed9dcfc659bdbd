"""Writes the graphs as ONNX."""

import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path

import onnx
import tf2onnx

from oat_export.graphs import Graphs
from oat_export.rewrites import simplified

# The newest that tf2onnx converts correctly, and ONNX Runtime 1.12 runs.
OPSET = 17


def write_onnx(graphs: Graphs, folder: Path) -> None:
    folder.mkdir()
    for name, function in graphs.functions.items():
        with _quiet(), _in_place():
            model, _ = tf2onnx.convert.from_function(function, graphs.inputs[name], opset=OPSET)
        onnx.save(simplified(model), folder / f"{name}.onnx")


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
