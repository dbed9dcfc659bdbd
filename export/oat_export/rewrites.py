"""Rewrites of the converter's output that keep its results and let ONNX Runtime run it faster."""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import helper, numpy_helper

Constants = dict[str, onnx.TensorProto]


def simplify(graph: onnx.GraphProto, outer: Constants | None = None) -> None:
    """Rewrite `graph` and the graphs within it, in place. `outer` are the constants of the graphs around it."""
    constants = (outer or {}) | {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Loop":
            _embed_weights(graph, node, constants)
        for inner in _inner_graphs(node):
            simplify(inner, constants)
    makers = {name: node for node in graph.node for name in node.output}
    for node in graph.node:
        _keep_leading_axes(graph, node, makers, constants)
        _use_clip(node, constants)
    _prune(graph)


def _embed_weights(graph: onnx.GraphProto, loop: onnx.NodeProto, constants: Constants) -> None:
    """TensorFlow hands weights from one turn of a loop to the next. As constants, they are packed only once."""
    (body,) = _inner_graphs(loop)
    copies = {node.output[0]: node.input[0] for node in body.node if node.op_type == "Identity"}
    read = set(_names_read(graph))
    # A loop's inputs are the count, the condition and the carried values, and its body gives a condition first.
    for index in reversed(range(2, len(loop.input))):
        given, returned = body.input[index].name, body.output[index - 1].name
        unchanged = copies.get(returned, returned) == given
        if unchanged and loop.input[index] in constants and loop.output[index - 2] not in read:
            body.initializer.append(numpy_helper.from_array(numpy_helper.to_array(constants[loop.input[index]]), given))
            del loop.input[index], loop.output[index - 2], body.input[index], body.output[index - 1]


def _keep_leading_axes(
    graph: onnx.GraphProto, last: onnx.NodeProto, makers: dict[str, onnx.NodeProto], constants: Constants
) -> None:
    """`tf.tensordot` works out shapes, to flatten and to restore the leading axes. `MatMul` can keep them."""

    def trace(name: str, *kinds: str) -> list[onnx.NodeProto]:
        """The nodes that lead to `name` through their first inputs, or none unless they are of these kinds."""
        nodes = []
        for kind in kinds:
            if name not in makers or makers[name].op_type != kind:
                return []
            nodes.append(makers[name])
            name = makers[name].input[0]
        return nodes

    def value(name: str) -> list:
        return numpy_helper.to_array(constants[name]).tolist() if name in constants else []

    if last.op_type != "Reshape":
        return
    product = trace(last.input[0], "MatMul", "Reshape")
    shape = trace(last.input[1], "Cast", "Concat", "Gather", "Cast", "Shape")
    if not (product and shape and product[0].input[1] in constants):
        return
    (multiply, flatten), (_, concat, gather, _, measure) = product, shape
    kernel, leading = list(constants[multiply.input[1]].dims), value(gather.input[1])
    if not (
        len(kernel) == 2
        and measure.input[0] == flatten.input[0]
        and value(flatten.input[1]) == [-1, kernel[0]]
        and [value(name) for name in concat.input[1:]] == [kernel[1:]]
        and leading == list(range(len(leading) or 1))
        and list(_names_read(graph)).count(multiply.output[0]) == 1
    ):
        return
    # In a shape, 0 keeps the input's own length.
    kept = numpy_helper.from_array(np.array([0] * len(leading) + kernel[:1], np.int64), f"{last.output[0]}_shape")
    graph.initializer.append(kept)
    weights = multiply.input[1]
    multiply.CopyFrom(helper.make_node("Reshape", [flatten.input[0], kept.name], multiply.output, multiply.name))
    last.CopyFrom(helper.make_node("MatMul", [multiply.output[0], weights], last.output, last.name))


def _use_clip(node: onnx.NodeProto, constants: Constants) -> None:
    """`Clip` is several times faster than `Min` or `Max` with a number."""
    if node.op_type in ("Min", "Max") and len(node.input) == 2:
        bound = constants.get(node.input[1])
        if bound is not None and not bound.dims and bound.data_type == onnx.TensorProto.FLOAT:
            if node.op_type == "Min":
                node.input.insert(1, "")
            node.op_type = "Clip"


def _prune(graph: onnx.GraphProto) -> None:
    """Drop the nodes and constants that no output depends on."""
    needed = {output.name for output in graph.output}
    for index, node in reversed(list(enumerate(graph.node))):
        if needed.isdisjoint(node.output):
            del graph.node[index]
        else:
            needed.update(node.input, *map(_names_read, _inner_graphs(node)))
    for index, tensor in reversed(list(enumerate(graph.initializer))):
        if tensor.name not in needed:
            del graph.initializer[index]


def _inner_graphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.type == onnx.AttributeProto.GRAPH]


def _names_read(graph: onnx.GraphProto) -> Iterator[str]:
    yield from (output.name for output in graph.output)
    for node in graph.node:
        yield from node.input
        for inner in _inner_graphs(node):
            yield from _names_read(inner)
