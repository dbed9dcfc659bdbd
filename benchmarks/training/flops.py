"""How much arithmetic a step does, and how much TensorFlow can do here."""

import math
import time
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_callbacks


def seconds(function: Callable[[], Any], repeats: int) -> float:
    """The least CPU time of a call, after one to trace it."""
    function()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def peak_flops(side: int = 2048) -> float:
    matrix = tf.random.normal((side, side))
    return 2 * side**3 / seconds(lambda: matrix @ matrix, 5)


def count_flops(function: Callable[[], Any]) -> int:
    """Those of the matrix products and convolutions that an eager call runs, their gradients among them."""
    total = 0

    def count(operation: str | bytes, inputs: Any, _: Any, outputs: Any, *_name: Any, **_graph: Any) -> None:
        nonlocal total
        kind = tf.compat.as_str(operation)
        if "MatMul" in kind:
            # Whichever is transposed, the three matrices' sizes multiply to the square of rows × inner × columns.
            sizes = math.prod(math.prod(x.shape[-2:]) for x in (*inputs, outputs[0]))
            total += 2 * math.prod(outputs[0].shape[:-2]) * math.isqrt(sizes)
        elif kind.startswith("Conv2D"):
            kernel = outputs[0] if kind == "Conv2DBackpropFilter" else inputs[1]
            result = outputs[0] if kind == "Conv2D" else inputs[2]
            total += 2 * math.prod(result.shape[:3]) * math.prod(kernel.shape)

    op_callbacks.add_op_callback(count)
    try:
        function()
    finally:
        op_callbacks.remove_op_callback(count)
    return total
