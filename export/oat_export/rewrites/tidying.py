"""Mends the converter's clumsiest habits, in place and in any graph."""

from collections.abc import Iterator

import onnx
from onnx import helper, numpy_helper

Constants = dict[str, onnx.TensorProto]

_END = 10**9  # the least that the converter writes for "to the end"


def simplified(model: onnx.ModelProto) -> onnx.ModelProto:
    model = onnx.shape_inference.infer_shapes(model)
    _simplify(model.graph, {})
    return model


def _simplify(graph: onnx.GraphProto, outer: Constants) -> None:
    """Rewrite `graph` and the graphs within it, in place. `outer` are the constants of the graphs around it."""
    constants = outer | {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Loop":
            _embed_weights(graph, node, constants)
        for inner in _inner_graphs(node):
            _simplify(inner, constants)
    makers = {name: node for node in graph.node for name in node.output}
    ranks = {value.name: len(value.type.tensor_type.shape.dim) for value in (*graph.input, *graph.value_info)}
    for node in graph.node:
        _keep_leading_axes(node, makers, constants, ranks)
        _use_clip(node, makers, constants)
        _skip_whole_slice(node, constants)
        _count_from_end(node, makers, constants)
    _prune(graph)
    del graph.value_info[:]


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
    last: onnx.NodeProto, makers: dict[str, onnx.NodeProto], constants: Constants, ranks: dict[str, int]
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

    if last.op_type != "Reshape":
        return
    product = trace(last.input[0], "MatMul", "Reshape")
    shape = trace(last.input[1], "Cast", "Concat", "Gather", "Cast", "Shape")
    if not (product and shape and product[0].input[1] in constants):
        return
    (multiply, flatten), (_, concat, gather, _, measure) = product, shape
    kernel, leading = list(constants[multiply.input[1]].dims), _value(gather.input[1], constants)
    if (
        len(kernel) == 2
        and measure.input[0] == flatten.input[0]
        and _value(flatten.input[1], constants) == [-1, kernel[0]]
        and [_value(name, constants) for name in concat.input[1:]] == [kernel[1:]]
        and leading
        and leading == list(range(ranks.get(flatten.input[0], 0) - 1))
    ):
        last.CopyFrom(helper.make_node("MatMul", [flatten.input[0], multiply.input[1]], last.output, last.name))


def _use_clip(node: onnx.NodeProto, makers: dict[str, onnx.NodeProto], constants: Constants) -> None:
    """`Clip` is several times faster than `Min` or `Max` with a number, and one can do the work of both."""
    if node.op_type not in ("Min", "Max") or len(node.input) != 2:
        return
    bound, before = constants.get(node.input[1]), makers.get(node.input[0])
    if bound is None or bound.dims or bound.data_type != onnx.TensorProto.FLOAT:
        return
    if node.op_type == "Min":
        node.input.insert(1, "")
    elif before and before.op_type == "Clip" and len(before.input) == 3 and not before.input[1]:
        upper = before.input[2]
        if upper in constants and _value(bound.name, constants) <= _value(upper, constants):
            node.input[:] = [before.input[0], bound.name, upper]
    node.op_type = "Clip"


def _skip_whole_slice(node: onnx.NodeProto, constants: Constants) -> None:
    """Indexing with `None` becomes an `Unsqueeze` and then a copy. ONNX Runtime drops an `Identity` as it loads."""
    if node.op_type == "Slice" and len(node.input) == 5:
        starts, ends, _, steps = (set(_value(name, constants)) for name in node.input[1:])
        if starts == {0} and steps == {1} and min(ends, default=0) >= _END:
            node.CopyFrom(helper.make_node("Identity", node.input[:1], node.output, node.name))


def _count_from_end(node: onnx.NodeProto, makers: dict[str, onnx.NodeProto], constants: Constants) -> None:
    """Keras's `take` reads at `where(i < 0, i + length, i)`, which is where `Gather` reads for `i`."""

    def uncast(name: str) -> str:
        return uncast(makers[name].input[0]) if name in makers and makers[name].op_type == "Cast" else name

    def made(name: str, kind: str) -> list[str]:
        maker = makers.get(uncast(name))
        return list(maker.input) if maker and maker.op_type == kind else []

    def is_length(name: str) -> bool:
        cut, axis = made((made(name, "Squeeze") or [""])[0], "Slice"), [a.i for a in node.attribute] or [0]
        return bool(cut) and made(cut[0], "Shape") == node.input[:1] and _value(cut[1], constants) == axis

    # The converter writes `where` as a sum of two products, with the condition and with its opposite.
    terms = made(node.input[1], "Add") if node.op_type == "Gather" else []
    if len(factors := [name for term in terms for name in made(term, "Mul")]) == 4:
        negative, wrapped, index, opposite = factors
        test, moved = made(negative, "Less"), made(wrapped, "Add")
        tested = test and uncast(test[0]) == uncast(index) and _value(test[1], constants) == [0]
        if tested and made(opposite, "Not") == [uncast(negative)] and moved[:1] == [index] and is_length(moved[1]):
            node.input[1] = index


def _value(name: str, constants: Constants) -> list:
    return numpy_helper.to_array(constants[name]).ravel().tolist() if name in constants else []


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
