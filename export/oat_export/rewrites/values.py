"""A graph as values that know their shapes. The functions that make them already drop what cancels out.

Shapes are measured, by running the graph on inputs of two sizes. These operations are not ONNX's own:

    Input, Constant  `name`; `array`
    Fill             `number`, in the value's shape
    Sizes            the `sizes` of a shape, as int64
    Slice            from `start` to `stop` along one `axis`
    View             the input's `axes` in a new order, with None for a new axis of length 1
    Reshape          to the value's shape, which has at most one free size
    Linear           input @ `kernel` + `bias`
    Other            output `index` of any ONNX `node`
"""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np


class Free(NamedTuple):
    """A size that differed between the two runs."""

    first: int
    second: int


Size = int | Free
Shape = tuple[Size, ...]
FLOAT, INT = np.dtype("float32"), np.dtype("int64")

_UNARY = "Abs Cast Ceil Clip Cos Erf Exp Floor Log Neg Not Reciprocal Round Sign Sin Sqrt"
_ACTIVATIONS = "HardSigmoid LeakyRelu Relu Sigmoid Softplus Tanh"
_BROADCASTING = "Add And Div Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mul Or Pow Sub Where"
ELEMENTWISE = frozenset(f"{_UNARY} {_ACTIVATIONS} {_BROADCASTING}".split())
REDUCTIONS = frozenset(("ReduceSum", "ReduceMax", "ReduceMin", "ReduceMean"))
"""These keep their `axes`, with length 1."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Value:
    op: str
    inputs: tuple["Value", ...]
    shape: Shape
    dtype: np.dtype
    attributes: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def __getitem__(self, attribute: str) -> Any:
        return self.attributes[attribute]


def measured(first: int, second: int) -> Size:
    return first if first == second else Free(first, second)


def both(size: Size) -> tuple[int, int]:
    return size if isinstance(size, Free) else (size, size)


def each(function: Callable[..., int], *sizes: Size) -> Size:
    """Arithmetic on sizes."""
    return measured(*(function(*run) for run in zip(*map(both, sizes), strict=True)))


def minus(size: Size, other: Size) -> Size:
    return each(int.__sub__, size, other)


def resized(shape: Shape, axis: int, size: Size) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def given(name: str, shape: Shape, dtype: np.dtype = FLOAT) -> Value:
    return Value("Input", (), shape, dtype, {"name": name})


def constant(array: Any, dtype: np.dtype | None = None) -> Value:
    array = np.asarray(array, dtype)
    return Value("Constant", (), array.shape, array.dtype, {"array": array})


def filled(number: Any, shape: Shape, dtype: np.dtype) -> Value:
    return Value("Fill", (), shape, dtype, {"number": number})


def elementwise(op: str, inputs: Sequence[Value], dtype: np.dtype, **attributes: Any) -> Value:
    """Its inputs all get its rank. ONNX Runtime takes ten times as long over [N,1] * [] as over [N,1] * [1,1]."""
    rank = max(len(value.shape) for value in inputs)
    inputs = [viewed(x, (*[None] * (rank - len(x.shape)), *range(len(x.shape)))) for x in inputs]
    shape = tuple(next((x.shape[axis] for x in inputs if x.shape[axis] != 1), 1) for axis in range(rank))
    return Value(op, tuple(inputs), shape, dtype, attributes)


def linear(x: Value, kernel: np.ndarray, bias: Any = 0.0) -> Value:
    weights = {"kernel": kernel.astype(FLOAT), "bias": np.broadcast_to(bias, kernel.shape[1:]).astype(FLOAT)}
    return Value("Linear", (x,), (*x.shape[:-1], kernel.shape[1]), FLOAT, weights)


def viewed(x: Value, axes: Sequence[int | None]) -> Value:
    shape = tuple(1 if axis is None else x.shape[axis] for axis in axes)
    axes = tuple(None if size == 1 else axis for axis, size in zip(axes, shape, strict=True))
    if shape == x.shape and all(axis in (None, place) for place, axis in enumerate(axes)):
        return x
    if x.op == "View":
        return viewed(x.inputs[0], [None if axis is None else x["axes"][axis] for axis in axes])
    if x.op == "Fill":
        return filled(x["number"], shape, x.dtype)
    if x.op == "Constant":
        kept = [axis for axis in axes if axis is not None]
        return constant(np.moveaxis(x["array"], kept, range(len(kept))).reshape(shape))
    return Value("View", (x,), shape, x.dtype, {"axes": axes})


def reshaped(x: Value, shape: Shape) -> Value:
    long = [axis for axis, size in enumerate(x.shape) if size != 1]
    if [x.shape[axis] for axis in long] == [size for size in shape if size != 1]:
        axes = iter(long)
        return viewed(x, [None if size == 1 else next(axes) for size in shape])
    if x.op == "Reshape" or (x.op == "View" and not _turns(x)):
        return reshaped(x.inputs[0], shape)
    if x.op == "View" and (runs := _runs(x, shape)):
        order = sorted(range(len(shape)), key=lambda axis: runs[axis])
        return viewed(reshaped(x.inputs[0], tuple(shape[axis] for axis in order)), np.argsort(order).tolist())
    return Value("Reshape", (x,), shape, x.dtype)


def _turns(view: Value) -> bool:
    kept = [axis for axis in view["axes"] if axis is not None]
    return kept != sorted(kept)


def _runs(view: Value, shape: Shape) -> list[list[int]] | None:
    """The input's axes that each axis of `shape` merges, if they already lie side by side there."""
    waiting, runs = [axis for axis in view["axes"] if axis is not None], []
    for size in shape:
        run: list[int] = []
        while (length := each(lambda *sizes: math.prod(sizes), 1, *(view.inputs[0].shape[a] for a in run))) != size:
            if not waiting or both(length) > both(size) or (run and waiting[0] != run[-1] + 1):
                return None
            run.append(waiting.pop(0))
        runs.append(run)
    return runs


def joined(pieces: Sequence[Value], axis: int) -> Value:
    if len(pieces) == 1:
        return pieces[0]
    size = each(lambda *sizes: sum(sizes), *(piece.shape[axis] for piece in pieces))
    return Value("Concat", tuple(pieces), resized(pieces[0].shape, axis, size), pieces[0].dtype, {"axis": axis})


def countable(place: Size, size: Size) -> bool:
    """Whether a place along an axis is a fixed distance from one of its ends."""
    return isinstance(place, int) or isinstance(minus(size, place), int)


def sliced(x: Value, axis: int, start: Size, stop: Size, deep: bool = False) -> Value:
    """With `deep`, it also does elementwise operations again on the part alone, if that leads to a joined piece."""
    shape = resized(x.shape, axis, minus(stop, start))
    if shape == x.shape:
        return x
    if x.op == "Fill":
        return filled(x["number"], shape, x.dtype)
    if x.op == "Constant":
        return constant(x["array"].take(range(both(start)[0], both(stop)[0]), axis))
    if x.op == "View" and not _turns(x):
        return viewed(sliced(x.inputs[0], x["axes"][axis], start, stop, deep), x["axes"])
    if x.op == "Slice" and x["axis"] == axis:
        ends = [each(int.__add__, x["start"], end) for end in (start, stop)]
        if all(countable(end, x.inputs[0].shape[axis]) for end in ends):
            return sliced(x.inputs[0], axis, ends[0], ends[1], deep)
    if x.op == "Slice" and x["axis"] != axis and _is_joined(x.inputs[0], axis, deep):
        return sliced(sliced(x.inputs[0], axis, start, stop, deep), x["axis"], x["start"], x["stop"], deep)
    if x.op == "Concat" and x["axis"] == axis and (pieces := _pieces(x, start, stop, deep)):
        return joined(pieces, axis)
    if x.op == "Concat" and x["axis"] != axis and any(_is_joined(piece, axis, deep) for piece in x.inputs):
        return joined([sliced(piece, axis, start, stop, deep) for piece in x.inputs], x["axis"])
    if deep and x.op in ELEMENTWISE and _is_joined(x, axis, deep):
        parts = [part if part.shape[axis] == 1 else sliced(part, axis, start, stop, deep) for part in x.inputs]
        return elementwise(x.op, parts, x.dtype, **x.attributes)
    return Value("Slice", (x,), shape, x.dtype, {"axis": axis, "start": start, "stop": stop})


def _is_joined(x: Value, axis: int, deep: bool) -> bool:
    if x.op == "Concat":
        return x["axis"] == axis or any(_is_joined(piece, axis, deep) for piece in x.inputs)
    wide = [part for part in x.inputs if x.op in ELEMENTWISE and part.shape[axis] != 1]
    return deep and any(_is_joined(part, axis, False) for part in wide)


def _pieces(x: Value, start: Size, stop: Size, deep: bool) -> list[Value]:
    """The parts of a Concat's inputs between two places, or none if those depend on the size."""
    pieces, axis = [], x["axis"]
    for piece in x.inputs:
        size = piece.shape[axis]
        first, last = (each(lambda place, most: min(max(place, 0), most), end, size) for end in (start, stop))
        if not (countable(first, size) and countable(last, size)):
            return []
        if first != last:
            pieces.append(sliced(piece, axis, first, last, deep))
        start, stop = minus(start, size), minus(stop, size)
    return pieces


def with_inputs(value: Value, inputs: Sequence[Value]) -> Value:
    """The same operation on other inputs of the same shapes."""
    if all(new is old for new, old in zip(inputs, value.inputs, strict=True)):
        return value
    if value.op == "Slice":
        return sliced(inputs[0], value["axis"], value["start"], value["stop"])
    if value.op == "View":
        return viewed(inputs[0], value["axes"])
    if value.op == "Reshape":
        return reshaped(inputs[0], value.shape)
    return dataclasses.replace(value, inputs=tuple(inputs))


def in_order(outputs: Iterable[Value]) -> list[Value]:
    """All that the outputs depend on, each after its inputs."""
    done: dict[Value, None] = {}
    waiting = list(outputs)[::-1]
    while waiting:
        missing = [x for x in waiting[-1].inputs if x not in done]
        if missing:
            waiting += missing[::-1]
        else:
            done[waiting.pop()] = None
    return list(done)


def users(outputs: Iterable[Value]) -> dict[Value, list[Value | None]]:
    """What reads each value. None stands for whatever reads an output."""
    outputs = list(outputs)
    found: dict[Value, list[Value | None]] = {value: [] for value in in_order(outputs)}
    for value in found:
        for x in value.inputs:
            found[x].append(value)
    for value in outputs:
        found[value].append(None)
    return found


Rule = Callable[[Value, Mapping[Value, Value]], Value | None]


def rebuilt(outputs: Sequence[Value], rule: Rule | None = None) -> list[Value]:
    """The graph with each value as `rule(value, what the earlier ones became)` gives it, and nothing done twice."""
    new: dict[Value, Value] = {}
    for value in in_order(outputs):
        new[value] = (rule and rule(value, new)) or with_inputs(value, [new[x] for x in value.inputs])
    return _merged([new[value] for value in outputs])


def _merged(outputs: Sequence[Value]) -> list[Value]:
    single: dict[Value, Value] = {}
    seen: dict[Any, Value] = {}
    for value in in_order(outputs):
        inputs = tuple(single[x] for x in value.inputs)
        key = (value.op, inputs, value.shape, value.dtype, *map(_key, value.attributes.values()))
        if key not in seen:
            seen[key] = value if inputs == value.inputs else dataclasses.replace(value, inputs=inputs)
        single[value] = seen[key]
    return [single[value] for value in outputs]


def _key(attribute: Any) -> Any:
    if isinstance(attribute, np.ndarray):
        return attribute.tobytes() if attribute.size <= 256 else id(attribute)
    return attribute if isinstance(attribute, int | float | str | tuple | np.generic) else id(attribute)
