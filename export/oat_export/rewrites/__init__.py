"""Rewrites of the converter's output that keep its results and let ONNX Runtime run it faster.

A node costs about as much as a thousand multiplications, so most rewrites remove nodes. `tidying` works on the ONNX
itself, and on any graph. The rest read it into `values`, fold those, and write them out again.
"""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
import onnx
from onnx import helper

from oat_export.rewrites.fusing import fused
from oat_export.rewrites.looping import unrolled
from oat_export.rewrites.reading import read, readable, run
from oat_export.rewrites.tidying import simplified
from oat_export.rewrites.writing import Node, Writer, graph
from oat_runtime.backends import Arrays

__all__ = ["as_loop", "run", "shortened", "simplified"]

# The batch and the rows: two that tell the shapes, and one to check on. No sum or product of them looks like another.
_MEASURED, _CHECKED = ((2, 7), (3, 5)), (5, 4)


def shortened(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same function in fewer nodes, or the model itself if it cannot be rewritten. Only its batch may be free."""

    def rewrite(examples: Sequence[Arrays]) -> onnx.GraphProto:
        inputs, outputs = read(model, examples)
        results, writer = fused(list(outputs.values())), Writer(list(inputs.values()))
        writer.write(results)
        for name, value in zip(outputs, results, strict=True):
            tensor = writer.tensor(value, writer.plain(value))
            writer.nodes.append(Node("Identity", [tensor], [name], {}))
        return graph(writer.nodes, writer.constants, model.graph.input, model.graph.output)

    return _proven(model, rewrite, lambda example: (example, run(model, [example])[0])) or model


def as_loop(step: onnx.ModelProto) -> onnx.ModelProto | None:
    """`unroll`, or None if the step cannot be rewritten.

    The `step` takes "state" and "action" to "final", and a state "described" to its other outputs.
    """

    def two_steps(example: Arrays) -> tuple[Arrays, Arrays]:
        actions = np.stack([example["action"], example["action"][::-1]], 1)
        (first,) = run(step, [example])
        (second,) = run(step, [{"state": first["final"], "action": actions[:, 1], "described": first["final"]}])
        (third,) = run(step, [example | {"described": second["final"]}])
        expected = {name: np.stack([second[name], third[name]], 1) for name in first} | {"final": second["final"]}
        return {"state": example["state"], "actions": actions}, expected

    return _proven(step, lambda examples: unrolled(*read(step, examples)), two_steps)


def _proven(
    model: onnx.ModelProto,
    rewrite: Callable[[Sequence[Arrays]], onnx.GraphProto],
    case: Callable[[Arrays], tuple[Arrays, Arrays]],
) -> onnx.ModelProto | None:
    """A layer of the user's may hold anything, so a rewrite that fails on random inputs is dropped, with a warning.

    This looks for gross faults, and allows for a tie in a few of the batch. `parity` is the fine check.
    """
    if not readable(model):
        return None
    try:
        made = rewrite([_example(model, *sizes) for sizes in _MEASURED])
        new = helper.make_model(made, ir_version=model.ir_version, opset_imports=model.opset_import)
        inputs, expected = case(_example(model, *_CHECKED))
        (found,) = run(new, [inputs])
        for name, value in expected.items():
            close = [np.allclose(a, b, 1e-2, 1e-2, equal_nan=True) for a, b in zip(found[name], value, strict=True)]
            if found[name].shape != value.shape or np.mean(close) < 0.5:
                raise ValueError(f"`{name}` changed")
    except Exception as error:
        warnings.warn(f"a graph could not be made faster, and stays as it was converted: {error!r}", stacklevel=2)
        return None
    return new


def _example(model: onnx.ModelProto, batch: int, rows: int) -> Arrays:
    random, example = np.random.default_rng(0), {}
    for x in model.graph.input:
        kind = x.type.tensor_type
        shape = batch, *(size.dim_value or rows for size in kind.shape.dim[1:])
        dtype = helper.tensor_dtype_to_np_dtype(kind.elem_type)
        example[x.name] = random.uniform(0, 256 if dtype == np.uint8 else 1, shape).astype(dtype)
    return example
