"""Builds `unroll` around the graph of one step.

The loop carries the state in the blocks that the step works on, so it is not cut up and joined again at every turn.
What is the same at every turn is done before the loop.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper

from oat_export.rewrites import values as v
from oat_export.rewrites.fusing import fused
from oat_export.rewrites.values import Free, Size, Value
from oat_export.rewrites.writing import Form, Node, Writer, graph

_FLOAT, _INT, _BOOL = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.BOOL
# What an operation takes besides its arithmetic, where that is not 1. A reshape moves no numbers.
_OVERHEADS = {"Reshape": 0.5, "Identity": 0.7}
_COPIED_IN_A_NODE = 400  # at the small sizes on which shapes are measured


class Cut(NamedTuple):
    """A block of the state that is carried in `parts`, which meet at `edges` along `axis`. None is a whole block."""

    axis: int
    edges: tuple[Size, ...]
    parts: tuple["Cut | None", ...]


class Block(NamedTuple):
    path: tuple[int, ...]
    """Which part of each cut leads to it."""
    start: Value
    before: Value
    after: Value


class Loop:
    """The step that `as_loop` takes, with one way to cut its state."""

    def __init__(self, inputs: Mapping[str, Value], outputs: Mapping[str, Value], cut: Cut | None, fuse: bool) -> None:
        state, action = inputs["state"], inputs["action"]
        self._state, self._action, self._cut = state, action, cut
        blocks, series = list(_blocks(cut, state, outputs["final"])), [name for name in outputs if name != "final"]
        after = {inputs["described"]: _joined(cut, iter(block.after for block in blocks))}
        wanted = [block.after for block in blocks] + _replaced([outputs[name] for name in series], after)
        wanted = _replaced(wanted, {state: _joined(cut, iter(block.before for block in blocks))})
        # A block that the step leaves as it is need not be carried.
        still = {
            block.before: block.start for block, after in zip(blocks, wanted, strict=False) if after is block.before
        }
        wanted = fused(_replaced(wanted, still)) if fuse else _replaced(wanted, still)
        self.blocks = [block._replace(after=after) for block, after in zip(blocks, wanted, strict=False)]
        self._series, self.users = dict(zip(series, wanted[len(blocks) :], strict=True)), v.users(wanted)
        self._writer = Writer([state], state.shape[0])
        self._body: list[Node] = []
        self._results: list[str] = []
        self._write_turn()

    @property
    def cost(self) -> float:
        copies = [value for value in self.users if value.op in ("Concat", "Slice")]
        numbers = sum(math.prod(v.both(size)[0] for size in value.shape) for value in copies)
        return sum(_OVERHEADS.get(node.op, 1) for node in self._body) + numbers / _COPIED_IN_A_NODE

    def _write_turn(self) -> None:
        writer, varying = self._writer, {self._action, *(block.before for block in self.blocks)}
        for value in self.users:
            if not varying.isdisjoint(value.inputs):
                varying.add(value)
        self._carried = [block for block in self.blocks if block.before in self.users]
        for block in self.blocks:  # the step does not read these, but the last one's are part of the final state
            if block.after in varying and all(block.after is not other.after for other in self._carried):
                self._carried.append(block)
        self._names = [writer.name() for _ in self._carried]
        for block, name in zip(self._carried, self._names, strict=True):
            writer.bind(block.before, writer.full(block.before), name)
        # ONNX Runtime would move the transposition towards the loop, and in 1.16 to 1.18 then free memory too early.
        # It moves none through this reshape, which changes nothing.
        batch, rows, width = self._state.shape
        turned = writer.node(
            "Reshape", writer.node("Transpose", "state", perm=[1, 0, 2]), writer.sizes([rows, batch, width])
        )
        writer.bind(self._state, writer.full(self._state), turned)
        by_step = writer.node("Transpose", "actions", perm=[1, 0, 2])
        writer.bind(self._action, writer.plain(self._action), writer.node("Gather", by_step, "turn", axis=0))
        writer.write(
            [*(block.start for block in self._carried), *(b.after for b in self.blocks), *self._series.values()]
        )
        self._starts = [writer.tensor(block.start, writer.full(block.start)) for block in self._carried]
        self._forms = [_apart(writer, value) for value in self._series.values()]
        results = [writer.tensor(block.after, writer.full(block.after)) for block in self._carried]
        results += map(writer.tensor, self._series.values(), self._forms)

        self._move_into_body(results)

    def _move_into_body(self, results: Sequence[str]) -> None:
        """Takes from the writer the nodes that differ from turn to turn. The others stay, to run before the loop."""
        writer, inside = self._writer, {"turn", *self._names}
        nodes, writer.nodes = writer.nodes, []
        for node in nodes:
            if inside.isdisjoint(node.inputs):
                writer.nodes.append(node)
            else:
                self._body.append(node)
                inside.update(node.outputs)
        for name in ("going", *results):  # each result must be the body's own, and have a name to itself
            if name not in inside or name in (*self._names, *self._results):
                self._body.append(Node("Identity", [name], [writer.name()], {}))
                name = self._body[-1].outputs[0]
            self._results.append(name)

    def graph(self) -> onnx.GraphProto:
        writer, tensor = self._writer, helper.make_tensor_value_info
        inner = {name: writer.name() for node in self._body for name in node.inputs if name in writer.constants}
        body = graph(
            [node._replace(inputs=[inner.get(name, name) for name in node.inputs]) for node in self._body],
            {name: writer.constants[outer] for outer, name in inner.items()},
            [tensor("turn", _INT, []), tensor("going", _BOOL, []), *(tensor(x, _FLOAT, None) for x in self._names)],
            [tensor(self._results[0], _BOOL, []), *(tensor(name, _FLOAT, None) for name in self._results[1:])],
        )
        turns = writer.node("Gather", writer.node("Shape", "actions"), writer.constant(1, v.INT))
        ends = [writer.name() for _ in self._results[1:]]
        writer.nodes.append(Node("Loop", [turns, "", *self._starts], ends, {"body": body}))

        last = {}
        for block, name in zip(self._carried, ends, strict=False):
            last[block.after] = v.given(name, block.after.shape)
            writer.bind(last[block.after], writer.full(block.after), name)
        same = {block.before: block.start for block in self.blocks}
        final = _joined(
            self._cut, iter(last.get(block.after, same.get(block.after, block.after)) for block in self.blocks)
        )
        writer.write([final])
        names = {"final": writer.tensor(final, writer.plain(final))}
        for (name, value), form, stacked in zip(
            self._series.items(), self._forms, ends[len(self._carried) :], strict=True
        ):
            # The stack has the steps in front of the form's axes.
            step = v.given(stacked, (value.shape[0], Free(-1, -2), *value.shape[1:]))
            writer.bind(step, ((1,), *(tuple(axis and axis + 1 for axis in axes) for axes in form)), stacked)
            names[name] = writer.tensor(step, writer.plain(step))
        writer.nodes += [Node("Identity", [result], [name], {}) for name, result in names.items()]

        state: list[Any] = ["batch", "rows", self._state.shape[-1]]
        actions: list[Any] = ["batch", "steps", self._action.shape[-1]]
        inputs = [tensor("state", _FLOAT, state), tensor("actions", _FLOAT, actions)]
        outputs = [tensor("final", _FLOAT, state)]
        for name, value in self._series.items():
            sizes = [None if isinstance(size, Free) else size for size in value.shape[1:]]
            outputs.append(tensor(name, _FLOAT, ["batch", "steps", *sizes]))
        return graph(writer.nodes, writer.constants, inputs, sorted(outputs, key=lambda output: output.name))


def unrolled(inputs: Mapping[str, Value], outputs: Mapping[str, Value]) -> onnx.GraphProto:
    """Cuts the state wherever the step does, for as long as that leaves the loop less to do."""
    cut, best, tried = None, Loop(inputs, outputs, None, False), set()
    while move := next((move for move in _moves(best) if move not in tried), None):
        tried.add(move)
        finer = _with_cut(cut, *move)
        if (loop := Loop(inputs, outputs, finer, False)).cost < best.cost:
            cut, best = finer, loop
    return Loop(inputs, outputs, cut, True).graph()


def _moves(loop: Loop) -> Iterator[tuple[tuple[int, ...], Cut]]:
    for block in loop.blocks:
        slices = [user for user in loop.users.get(block.before, ()) if user and user.op == "Slice"]
        for axis in (2, 1):
            ends = {part[end] for part in slices if part["axis"] == axis for end in ("start", "stop")}
            if inner := sorted(ends - {0, size := block.before.shape[axis]}, key=v.both):
                yield block.path, Cut(axis, (0, *inner, size), (None,) * (len(inner) + 1))


def _with_cut(cut: Cut | None, path: tuple[int, ...], new: Cut) -> Cut:
    if cut is None:
        return new
    parts = [_with_cut(part, path[1:], new) if index == path[0] else part for index, part in enumerate(cut.parts)]
    return cut._replace(parts=tuple(parts))


def _blocks(cut: Cut | None, start: Value, after: Value, path: tuple[int, ...] = ()) -> Iterator[Block]:
    if cut is None:
        yield Block(path, start, v.given(f"block {path}", start.shape), after)
        return
    for index, part in enumerate(cut.parts):
        span = cut.axis, cut.edges[index], cut.edges[index + 1]
        yield from _blocks(part, v.sliced(start, *span), v.sliced(after, *span, deep=True), (*path, index))


def _joined(cut: Cut | None, blocks: Iterator[Value]) -> Value:
    return next(blocks) if cut is None else v.joined([_joined(part, blocks) for part in cut.parts], cut.axis)


def _replaced(outputs: Sequence[Value], others: Mapping[Value, Value]) -> list[Value]:
    return v.rebuilt(outputs, lambda value, _: others.get(value))


def _apart(writer: Writer, value: Value) -> Form:
    """A form with no merged axes, and one that is already written if there is one."""
    return next((form for form in writer.forms(value) if np.max([*map(len, form)]) < 2), writer.full(value))
