"""How much arithmetic an unroll does, and how much this machine can do."""

import json
import math
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

from oat_runtime.commands.bench import seconds


def unroll_flops(bundle: Path, state: np.ndarray, actions: np.ndarray) -> int:
    """Those of the matrix products in one call, counted from the shapes in ONNX Runtime's profile."""
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(bundle / "onnx" / "unroll.onnx", options)
        session.run(None, {"state": state, "actions": actions})
        events = [event["args"] for event in json.loads(Path(session.end_profiling()).read_text())]
    return sum(
        2 * math.prod(event["output_type_shape"][0]["float"]) * event["input_type_shape"][0]["float"][-1]
        for event in events
        if event.get("op_name") in ("MatMul", "Gemm")
    )


def peak_flops(side: int = 2048) -> float:
    """FLOP/s of NumPy's float32 matrix product on all usable cores, at its best of five."""
    matrix = np.ones((side, side), np.float32)
    return 2 * side**3 / min(seconds(np.matmul, matrix, matrix.copy()) for _ in range(5))
