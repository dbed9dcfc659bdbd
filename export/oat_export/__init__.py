"""Turns a trained model into the bundle that `oat_runtime` runs."""

from oat_export.graphs import live
from oat_export.parity import ParityError
from oat_export.to_onnx import snapshot
from oat_export.writer import export

__all__ = ["ParityError", "export", "live", "snapshot"]
