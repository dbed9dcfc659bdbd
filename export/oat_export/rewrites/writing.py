"""From values to ONNX nodes, with each tensor laid out as the operation that reads it likes it."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from oat_export.rewrites import values as v
from oat_export.rewrites.reading import known, source
from oat_export.rewrites.values import Free, Shape, Size, Value

Form = tuple[tuple[int, ...], ...]
"""For each axis of a tensor, the axes of its value that are merged in it. Those of length 1 are not named."""

_END = 2**62  # as the stop of a slice, "to the end"
_FUSED = ("Relu", "Sigmoid", "Tanh")  # what ONNX Runtime does as part of a product
_NARROW = 4  # columns, up to which adding a bias on its own counts as one operation and not as three
_BY_ROW = v.ELEMENTWISE | v.REDUCTIONS | {"Concat", "Gather", "Linear", "Slice"}


class Node(NamedTuple):
    op: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]


class Writer:
    """Writes values as `nodes` and `constants`.

    Args:
        inputs: those of the graph, which tell it the free sizes.
        batch: if given, this axis goes next to the last. A slot's rows are then in one piece, and pairs of slots
            broadcast in runs as long as the batch. Tensors that are only worked on row by row stay matrices.
    """

    def __init__(self, inputs: Sequence[Value], batch: Size | None = None) -> None:
        self.nodes: list[Node] = []
        self.constants: dict[str, np.ndarray] = {}
        self._inputs, self._batch, self._numbers = inputs, batch, itertools.count()
        self._tensors: dict[Value, dict[Form, str]] = defaultdict(dict)
        self._as_matrix: dict[Value, set[bool]] = {}  # whether each of its readers would like it so
        self._results: dict[Any, list[str]] = {}
        for x in inputs:
            self.bind(x, self.plain(x), x["name"])

    def name(self) -> str:
        return f"_{next(self._numbers)}"

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(Node(op, list(inputs), [self.name()], attributes))
        return self.nodes[-1].outputs[0]

    def constant(self, array: Any, dtype: Any = None) -> str:
        self.constants[name := self.name()] = np.asarray(array, dtype)
        return name

    def bind(self, value: Value, form: Form, name: str) -> None:
        self._tensors[value][form] = name

    def plain(self, value: Value) -> Form:
        """The form that the value's shape describes."""
        return _form(value.shape, [(axis,) for axis in range(len(value.shape))])

    def full(self, value: Value) -> Form:
        return _form(value.shape, self._apart(value.shape))

    def forms(self, value: Value) -> list[Form]:
        """Those in which it is already written."""
        if value.op != "View":
            return list(self._tensors[value])
        back = {axis: place for place, axis in enumerate(value["axes"])}
        return [tuple(tuple(back[axis] for axis in axes) for axes in form) for form in self.forms(value.inputs[0])]

    def write(self, outputs: Iterable[Value]) -> None:
        readers = v.users(outputs)
        for value, users in reversed(readers.items()):
            self._as_matrix[value] = {
                bool(user and self._by_row(user) and (_biased(user) or self._as_matrix[user] == {True}))
                for user in users
            }
        for value, users in readers.items():
            if not self._tensors[value] and value.op not in ("View", "Constant", "Fill"):
                self._write(value)
            self._split(value, users)

    def tensor(self, value: Value, form: Form) -> str:
        """The name of a value that has been written, in any form."""
        if value.op == "View":
            return self.tensor(value.inputs[0], tuple(tuple(value["axes"][axis] for axis in axes) for axes in form))
        if form not in self._tensors[value]:
            self.bind(value, form, self._converted(value, form))
        return self._tensors[value][form]

    def sizes(self, sizes: Sequence[Size | Sequence[Size]]) -> str:
        """An int64 vector. A list among the `sizes` stands for its product."""
        key = tuple(tuple(size) if isinstance(size, list) else (size,) for size in sizes)
        if key not in self._results:
            if len(key) > 1:
                name = self.node("Concat", *(self.sizes([list(factors)]) for factors in key), axis=0)
            elif len(key[0]) > 1:
                name = self.node("Mul", self.sizes(key[0][:1]), self.sizes([list(key[0][1:])]))
            elif key[0] and isinstance(size := key[0][0], Free):
                x, axis, more = source(size, self._inputs) or _unknown(size)
                name = self.node("Shape", x["name"], start=axis, end=axis + 1)
                name = self.node("Add", name, self.constant([more], v.INT)) if more else name
            else:
                name = self.constant(key[0] or [1], v.INT)
            self._results[key] = [name]
        return self._results[key][0]

    def _apart(self, shape: Shape, kept: Iterable[int] = ()) -> list[tuple[int, ...]]:
        """The axes one by one, in the order in which they lie. Those `kept` get a place even with length 1."""
        if not shape or shape[0] != self._batch or len(shape) < 2:
            return [(axis,) for axis in range(len(shape))]
        last = len(shape) - 1 if isinstance(shape[-1], int) else None
        rows = [(axis,) for axis in range(1, len(shape)) if axis != last and (shape[axis] != 1 or axis in kept)]
        return [*rows, (0,), (last,) if last else ()]

    def _merged(self, shape: Shape) -> list[tuple[int, ...]] | None:
        if len(shape) < 2 or shape[0] != self._batch or isinstance(shape[-1], Free) or not known(shape, self._inputs):
            return None
        *rows, last = self._apart(shape)
        return [sum(rows, ()), last]

    def _by_row(self, value: Value) -> list[Value] | None:
        """The tensors that it reads, if it works on each of their rows alone and so could take them as matrices."""
        axes = value["axes"] if value.op in v.REDUCTIONS else [value.attributes.get("axis", len(value.shape) - 1)]
        if value.op not in _BY_ROW or list(axes) != [len(value.shape) - 1] or not self._merged(value.shape):
            return None
        tensors = [x for x in value.inputs if x.op != "Constant" or max(x.shape[:-1]) != 1]
        return tensors if all(x.shape[:-1] == value.shape[:-1] and self._merged(x.shape) for x in tensors) else None

    def _layout(self, value: Value, axes: Sequence[int] = ()) -> list[tuple[int, ...]]:
        """For an operation along `axes`: as a matrix if it can be one, and that takes fewer other operations."""
        shape = value.inputs[0].shape if axes and value.op != "Concat" else value.shape
        apart, merged, tensors = self._apart(shape, axes), self._merged(shape), self._by_row(value)
        if tensors is None or merged is None:
            return apart

        if value.op in _FUSED and _biased(tensors[0]):
            return merged

        def extra(layout: list[tuple[int, ...]]) -> int:
            missing = sum(_form(x.shape, layout) not in self.forms(x) for x in tensors if x.op != "Fill")
            adding = (1 if value["bias"].size <= _NARROW else 3) if layout is apart and _biased(value) else 0
            return missing + ((layout is apart) in self._as_matrix[value]) + adding

        return merged if extra(merged) < extra(apart) else apart

    def _write(self, value: Value) -> None:
        op, inputs = value.op, value.inputs
        if op == "Sizes":
            return self.bind(value, self.plain(value), self.sizes(value["sizes"]))
        if op == "Other":
            return self.bind(value, self.plain(value), self._other(value))
        if op == "Reshape":
            target = self.constant([-1 if isinstance(size, Free) else size for size in value.shape], v.INT)
            name = self.node("Reshape", self.tensor(inputs[0], self._in_order(inputs[0])), target)
            return self.bind(value, self.plain(value), name)
        if op == "Slice" and self._batch and (row := self._row(value)):
            return self.bind(value, *row)
        if op == "Linear":
            layout = self._layout(value, [len(value.shape) - 1])
            name = self._product(value, self.tensor(inputs[0], _form(inputs[0].shape, layout)), len(layout))
        elif op in v.ELEMENTWISE:
            layout = self._layout(value)
            name = self._elementwise(value, [self._operand(x, _form(x.shape, layout)) for x in inputs])
        else:
            axes = value["axes"] if op in v.REDUCTIONS else [value["axis"]]
            layout = self._layout(value, axes)
            names = [self.tensor(x, _form(x.shape, layout)) for x in inputs]
            name = self._along(value, names, [layout.index((axis,)) for axis in axes])
        return self.bind(value, _form(value.shape, layout), name)

    def _row(self, value: Value) -> tuple[Form, str] | None:
        """A single row is gathered, which is quicker than a slice, and leaves no axis to be reshaped away."""
        (x,), axis, start = value.inputs, value["axis"], value["start"]
        layout = self._apart(x.shape)
        if value.shape[axis] != 1 or not isinstance(start, int) or layout[0] != (axis,):
            return None
        name = self.node("Gather", self.tensor(x, _form(x.shape, layout)), self.constant(start, v.INT), axis=0)
        return _form(value.shape, layout[1:]), name

    def _in_order(self, x: Value) -> Form:
        """A form whose numbers lie as the plain one's do."""
        return next((form for form in self.forms(x) if sum(form, ()) == sum(self.plain(x), ())), self.plain(x))

    def _operand(self, x: Value, form: Form) -> str:
        """Broadcasting supplies leading axes of length 1."""
        short = tuple(itertools.dropwhile(lambda axes: not axes, form))
        forms = [form[cut:] for cut in range(len(form) - len(short) + 1)] if short else []
        return self.tensor(x, next((each for each in forms if each in self.forms(x)), short or form))

    def _elementwise(self, value: Value, names: list[str]) -> str:
        if value.op != "Clip":
            return self.node(value.op, *names, **value.attributes)
        bounds = ["" if value[end] is None else self.constant(value[end]) for end in ("low", "high")]
        return self.node("Clip", *names, *(bounds if bounds[1] else bounds[:1]))

    def _product(self, value: Value, x: str, rank: int) -> str:
        kernel, bias = self.constant(value["kernel"]), value["bias"]
        if not bias.any():
            return self.node("MatMul", x, kernel)
        if rank == 2:
            return self.node("Gemm", x, kernel, self.constant(bias))
        return self.node("Add", self.node("MatMul", x, kernel), self.constant(bias.reshape(*[1] * (rank - 1), -1)))

    def _along(self, value: Value, names: list[str], axes: list[int]) -> str:
        if value.op == "Concat":
            return self.node("Concat", *names, axis=axes[0])
        if value.op == "Gather":
            return self.node("Gather", *names, self.constant(value["indices"]), axis=axes[0])
        if value.op == "Slice":
            size = value.inputs[0].shape[value["axis"]]
            ends = [
                end if isinstance(end, int) else v.minus(end, size) or _END for end in (value["start"], value["stop"])
            ]
            return self.node("Slice", *names, *(self.constant([number], v.INT) for number in (*ends, *axes)))
        count = value.inputs[0].shape[-2] if self._batch is None and axes == [len(value.shape) - 2] else None
        if value.op == "ReduceSum" and value.dtype == v.FLOAT and isinstance(count, int):
            return self.node("MatMul", self.constant(np.ones((1, count)), v.FLOAT), *names)  # quicker at a batch of one
        if value.op == "ReduceSum":
            return self.node(value.op, *names, self.constant(axes, v.INT))
        return self.node(value.op, *names, axes=axes)

    def _other(self, value: Value) -> str:
        node = value["node"]
        if (key := (id(node), value.inputs)) not in self._results:
            tensors = (self.tensor(x, self.plain(x)) for x in value.inputs)
            inputs, self._results[key] = [name and next(tensors) for name in node.input], []
            self._results[key] += [name and self.name() for name in node.output]
            attributes = {attribute.name: attribute for attribute in node.attribute} | {"domain": node.domain}
            self.nodes.append(Node(node.op_type, inputs, self._results[key], attributes))
        return self._results[key][value["index"]]

    def _split(self, x: Value, users: Sequence[Value | None]) -> None:
        """Slices that share out the last axis are cut in one operation."""
        last = len(x.shape) - 1
        parts = [user for user in users if user and user.op == "Slice" and user["axis"] == last]
        parts = [part for part in parts if not self._tensors[part]]
        if len(parts) < 2 or not isinstance(width := x.shape[last], int):
            return
        edges = sorted({0, width, *(part[end] for part in parts for end in ("start", "stop"))})
        spans = list(itertools.pairwise(edges))
        parts = [part for part in parts if (part["start"], part["stop"]) in spans]
        if len(parts) < 2 or 2 * sum(part["stop"] - part["start"] for part in parts) < width:
            return
        layouts = [self._layout(part, [last]) for part in parts]
        apart = sum(False in self._as_matrix[part] for part in parts) > 1
        layout, outputs = (
            self._apart(x.shape, [last]) if apart else max(layouts, key=layouts.count),
            [self.name() for _ in spans],
        )
        inputs = [self.tensor(x, _form(x.shape, layout)), self.constant(np.diff(edges), v.INT)]
        self.nodes.append(Node("Split", inputs, outputs, {"axis": len(layout) - 1}))
        for part in parts:
            self.bind(part, _form(part.shape, layout), outputs[edges.index(part["start"])])

    def _converted(self, value: Value, form: Form) -> str:
        order, sizes = sum(form, ()), [[value.shape[axis] for axis in axes] for axes in form]
        if value.op == "Constant":
            array = np.moveaxis(value["array"], order, range(len(order)))
            return self.constant(array.reshape([math.prod(v.both(size)[0] for size in each) for each in sizes]))
        if value.op == "Fill":
            number = numpy_helper.from_array(np.full(1, value["number"], value.dtype))
            return self.node("ConstantOfShape", self.sizes(sizes) if sizes else self.constant([], v.INT), value=number)
        have = next((each for each in self._tensors[value] if sum(each, ()) == order), None)
        if have is None:
            return self._transposed(value, form)
        name, free = self._tensors[value][have], [any(isinstance(size, Free) for size in each) for each in sizes]
        if sum(free) < 2:
            lengths = [math.prod(v.both(size)[0] for size in each) for each in sizes]
            return self.node("Reshape", name, self.constant(np.where(free, -1, lengths), v.INT))
        if known(value.shape, self._inputs):
            return self.node("Reshape", name, self.sizes(sizes), allowzero=1)
        for op, each in (("Squeeze", have), ("Unsqueeze", form)):
            if ones := [place for place, axes in enumerate(each) if not axes]:
                name = self.node(op, name, self.constant(ones, v.INT))
        return name

    def _transposed(self, value: Value, form: Form) -> str:
        have = min(self._tensors[value], key=lambda each: max(map(len, each)))
        if max(map(len, have)) > 1:
            have = tuple((axis,) for axis in sum(have, ()))
        turned = (
            form if sorted(form) == sorted(have) else (*((axis,) for axis in sum(form, ())), *[()] * have.count(()))
        )
        places = {axes: [place for place, each in enumerate(have) if each == axes] for axes in have}
        name = self.node("Transpose", self.tensor(value, have), perm=[places[axes].pop(0) for axes in turned])
        self.bind(value, turned, name)
        return self.tensor(value, form)


def graph(
    nodes: Sequence[Node],
    constants: dict[str, np.ndarray],
    inputs: Sequence[onnx.ValueInfoProto],
    outputs: Sequence[onnx.ValueInfoProto],
) -> onnx.GraphProto:
    """With those of the `constants` that its nodes read."""
    made = []
    for node in nodes:
        ready = [value for value in node.attributes.values() if isinstance(value, onnx.AttributeProto)]
        plain = {name: value for name, value in node.attributes.items() if not isinstance(value, onnx.AttributeProto)}
        made.append(helper.make_node(node.op, node.inputs, node.outputs, f"{node.op}{node.outputs[0]}", **plain))
        made[-1].attribute.extend(ready)
    read = dict.fromkeys(name for node in nodes for name in node.inputs if name in constants)
    return helper.make_graph(made, "graph", inputs, outputs, [numpy_helper.from_array(constants[n], n) for n in read])


def _form(shape: Shape, layout: Iterable[tuple[int, ...]]) -> Form:
    return tuple(tuple(axis for axis in axes if shape[axis] != 1) for axes in layout)


def _biased(value: Value) -> bool:
    """Only a product of matrices adds its bias, and applies what follows, in one operation."""
    return value.op == "Linear" and bool(value["bias"].any())


def _unknown(size: Free) -> Any:
    raise ValueError(f"no input tells the size {size}")
