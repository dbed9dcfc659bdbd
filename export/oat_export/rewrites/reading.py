"""From an ONNX graph to values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from oat_export.rewrites import values as v
from oat_export.rewrites.values import Free, Shape, Size, Value
from oat_runtime.backends import Arrays

_SIZED_BY_DATA = ("Compress", "NonMaxSuppression", "NonZero", "Unique")
_SHORT = 8  # along an axis no longer than this, a product with ones is quicker than a sum
_POOLS = {"GlobalMaxPool": "ReduceMax", "GlobalAveragePool": "ReduceMean"}


def readable(model: onnx.ModelProto) -> bool:
    """Whether it is a plain list of operations, in which the inputs' shapes settle all the others."""
    return not any(
        node.op_type in _SIZED_BY_DATA
        or node.op_type.startswith("Random")
        or any(attribute.type == onnx.AttributeProto.GRAPH for attribute in node.attribute)
        for node in model.graph.node
    )


def run(model: onnx.ModelProto, examples: Sequence[Arrays]) -> list[Arrays]:
    """Its outputs for each example."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED  # it takes a tensor's shape, and then frees it
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    names = [output.name for output in model.graph.output]
    return [dict(zip(names, session.run(names, example), strict=True)) for example in examples]


def source(size: Free, inputs: Sequence[Value]) -> tuple[Value, int, int] | None:
    """An input, its axis, and what to add to that axis's length to get `size`. A batch gets nothing added."""
    for x in inputs:
        for axis, length in enumerate(x.shape):
            if isinstance(more := v.minus(size, length), int) and (axis or not more):
                return x, axis, more
    return None


def known(shape: Shape, inputs: Sequence[Value]) -> bool:
    return all(isinstance(size, int) or source(size, inputs) for size in shape)


def read(model: onnx.ModelProto, examples: Sequence[Arrays]) -> tuple[dict[str, Value], dict[str, Value]]:
    """The inputs and the outputs, by name. The two `examples` must differ in every free size."""
    graph, varying = model.graph, {x.name for x in model.graph.input}
    for node in graph.node:
        if node.op_type != "Shape" and not varying.isdisjoint(node.input):
            varying.update(node.output)
    runs = _probed(model, examples, varying)
    inputs = {x.name: v.given(x.name, _shape(runs, x.name), runs[0][x.name].dtype) for x in graph.input}
    named = inputs | {tensor.name: v.constant(numpy_helper.to_array(tensor)) for tensor in graph.initializer}
    sizes_from = list(inputs.values())
    for node in graph.node:
        arguments = [named[name] if name else None for name in node.input]
        for index, name in enumerate(node.output):
            if name:
                shape, dtype = _shape(runs, name), runs[0][name].dtype
                whole = Value("Other", tuple(filter(None, arguments)), shape, dtype, {"node": node, "index": index})
                fixed = None if name in varying else _fixed(node, [found[name] for found in runs], shape, sizes_from)
                named[name] = fixed or _understood(whole, arguments, runs, sizes_from) or whole
    names = [output.name for output in graph.output]
    return inputs, dict(zip(names, v.rebuilt([named[name] for name in names]), strict=True))


def _probed(model: onnx.ModelProto, examples: Sequence[Arrays], varying: set[str]) -> list[Arrays]:
    """Every tensor of each run. Those that vary with the data would fill the memory, so they come as blanks."""
    probe, names = onnx.ModelProto(), [name for node in model.graph.node for name in node.output if name]
    probe.CopyFrom(model)
    del probe.graph.output[:]
    typed = onnx.shape_inference.infer_shapes(probe).graph.value_info
    kinds = {x.name: helper.tensor_dtype_to_np_dtype(x.type.tensor_type.elem_type) for x in typed}
    for name in names:
        probe.graph.node.append(helper.make_node("Shape" if name in varying else "Identity", [name], [f"{name}?"]))
        probe.graph.output.append(onnx.ValueInfoProto(name=f"{name}?"))
    runs = [dict(example) for example in examples]
    for tensors, found in zip(runs, run(probe, examples), strict=True):
        for name, result in zip(names, found.values(), strict=True):
            tensors[name] = np.broadcast_to(np.zeros((), kinds[name]), result) if name in varying else result
    return runs


def _shape(runs: Sequence[Arrays], name: str) -> Shape:
    return tuple(map(v.measured, runs[0][name].shape, runs[1][name].shape))


def _fixed(node: onnx.NodeProto, results: list[np.ndarray], shape: Shape, inputs: list[Value]) -> Value | None:
    """For a result that depends on shapes at most."""
    first, second = results
    if np.array_equal(first, second):
        return v.constant(first)
    if node.op_type == "Shape" and known(sizes := tuple(map(v.measured, first.tolist(), second.tolist())), inputs):
        return Value("Sizes", (), shape, v.INT, {"sizes": sizes})
    numbers = np.unique(np.append(first, second))
    return v.filled(numbers[0], shape, first.dtype) if len(numbers) == 1 and known(shape, inputs) else None


def _understood(whole: Value, arguments: list[Any], runs: Sequence[Arrays], inputs: list[Value]) -> Value | None:
    node, shape = whole["node"], whole.shape
    op, attributes = node.op_type, {each.name: helper.get_attribute_value(each) for each in node.attribute}
    if not arguments or node.domain:
        return None
    x, *others = arguments
    arrays: list[Any] = [None if other is None else other.attributes.get("array") for other in others]
    fixed = all(other is None or other.op == "Constant" for other in others)
    if op == "Identity" or (op == "Cast" and x.dtype == whole.dtype):
        return x
    if op == "Clip":
        bounds = dict(zip(("low", "high"), arrays, strict=False))
        return v.elementwise(op, [x], x.dtype, low=bounds.get("low"), high=bounds.get("high")) if fixed else None
    if op in v.ELEMENTWISE:
        result = v.elementwise(op, arguments, whole.dtype, **attributes)
        return result if result.shape == shape else None
    if op in ("Reshape", "Squeeze", "Unsqueeze", "Flatten"):
        result = v.reshaped(x, shape)
        return result if result.op != "Reshape" or sum(isinstance(size, Free) for size in shape) < 2 else None
    if op == "Transpose":
        return v.viewed(x, attributes.get("perm", range(len(shape))[::-1]))
    if op == "Concat":
        return v.joined(arguments, attributes["axis"] % len(shape))
    if not fixed:
        return None
    if op in ("MatMul", "Gemm"):
        return _product(x, arrays, attributes)
    if op in v.REDUCTIONS or op in _POOLS:
        axes = range(2, len(x.shape)) if op in _POOLS else arrays[0] if arrays else attributes.get("axes")
        return None if axes is None or not len(axes) else v.reshaped(_reduced(_POOLS.get(op, op), x, axes), shape)
    if op == "Slice":
        return _slice(x, *arrays)
    if op == "Split" and isinstance(x.shape[axis := attributes.get("axis", 0) % len(shape)], int):
        start = sum(runs[0][name].shape[axis] for name in node.output[: whole["index"]])
        return v.sliced(x, axis, start, v.each(int.__add__, start, shape[axis]))
    if op == "Gather":
        return _gathered(x, arrays[0], attributes.get("axis", 0) % len(x.shape), shape)
    if op == "Pad" and attributes.get("mode", b"constant") == b"constant" and known(shape, inputs):
        return _padded(x, *arrays)
    return None


def _product(x: Value, arrays: list[Any], attributes: Mapping[str, Any]) -> Value | None:
    kernel, bias = (*arrays, np.zeros(1))[:2]
    if kernel.ndim != 2 or x.dtype != v.FLOAT or len(x.shape) < 2 or attributes.get("transA") or bias.ndim > 1:
        return None
    kernel = kernel.T if attributes.get("transB") else kernel
    return v.linear(x, attributes.get("alpha", 1) * kernel, attributes.get("beta", 1) * bias)


def _reduced(op: str, x: Value, axes: Sequence[int]) -> Value:
    rank, width = len(x.shape), x.shape[-1]
    axes = tuple(sorted(int(axis) % rank for axis in axes))
    if op == "ReduceSum" and axes == (rank - 1,) and x.dtype == v.FLOAT and isinstance(width, int) and width <= _SHORT:
        return v.linear(x, np.ones((width, 1)))
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    return x if shape == x.shape else Value(op, (x,), shape, x.dtype, {"axes": axes})


def _slice(x: Value, starts: Any, stops: Any, axes: Any = None, steps: Any = None) -> Value | None:
    if steps is not None and (steps != 1).any():
        return None
    for index, (start, stop) in enumerate(zip(starts.tolist(), stops.tolist(), strict=True)):
        axis = index if axes is None else int(axes[index]) % len(x.shape)
        first, last = (_place(end, x.shape[axis]) for end in (start, stop))
        if min(v.both(v.minus(last, first))) < 1 or not all(v.countable(end, x.shape[axis]) for end in (first, last)):
            return None
        x = v.sliced(x, axis, first, last)
    return x


def _place(index: int, size: Size) -> Size:
    return v.each(lambda length: slice(index).indices(length)[1], size)


def _gathered(x: Value, indices: np.ndarray, axis: int, shape: Shape) -> Value | None:
    if indices.ndim > 1 or not indices.size:
        return None
    if indices.min() >= 0 and (np.diff(indices.ravel()) == 1).all():
        return v.reshaped(v.sliced(x, axis, int(indices.min()), int(indices.max()) + 1), shape)
    return Value("Gather", (x,), shape, x.dtype, {"axis": axis, "indices": indices}) if indices.ndim else None


def _padded(x: Value, pads: np.ndarray, number: Any = None) -> Value | None:
    if pads.min() < 0:
        return None
    for axis, ends in enumerate(pads.reshape(2, -1).T.tolist()):
        fill = 0 if number is None else number.item()
        before, after = ([v.filled(fill, v.resized(x.shape, axis, end), x.dtype)] if end else [] for end in ends)
        x = v.joined([*before, x, *after], axis)
    return x
