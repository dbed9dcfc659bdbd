"""Writes the graphs as ONNX."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

import onnx
import tf2onnx

from oat_export.graphs import Graphs

# The newest that tf2onnx converts correctly, and ONNX Runtime 1.12 runs.
OPSET = 17


def write_onnx(graphs: Graphs, folder: Path) -> None:
    folder.mkdir()
    for name, function in graphs.functions.items():
        with _quiet():
            model, _ = tf2onnx.convert.from_function(function, graphs.inputs[name], opset=OPSET)
        onnx.save(model, folder / f"{name}.onnx")


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The converter warns of its own deprecated calls. Its errors still show."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)
