"""Folds arithmetic with constants into the products beside it, and into itself."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oat_export.rewrites import values as v
from oat_export.rewrites.values import Value

Users = Mapping[Value, list[Value | None]]

# (x - mean) / scale loses digits as x / scale - mean / scale, so a larger shift than this stays where it is.
_LARGEST_SHIFT = 16
_ROUNDS = 2
_WIDE = 32  # columns, from which a product of their own is quicker than cutting them out of a larger one


class Run(NamedTuple):
    """`steps` operations, which together give `scale * base + shift`."""

    base: Value
    scale: np.ndarray
    shift: np.ndarray
    steps: int

    @property
    def mild(self) -> bool:
        return bool(np.abs(self.shift).max() <= _LARGEST_SHIFT)

    def by_column(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The scale and the shift, if they vary along the last axis alone."""
        width = self.base.shape[-1]
        if isinstance(width, v.Free) or any(max(x.shape[:-1], default=1) > 1 for x in (self.scale, self.shift)):
            return None
        return np.broadcast_to(self.scale.ravel(), width), np.broadcast_to(self.shift.ravel(), width)


def fused(outputs: Sequence[Value]) -> list[Value]:
    for _, rule in itertools.product(range(_ROUNDS), (_after_product, _before_product, _cheaper_form)):
        outputs = v.rebuilt(outputs, functools.partial(rule, v.users(outputs)))
    return v.rebuilt(outputs, functools.partial(_own_product, v.users(outputs)))


def _step(value: Value) -> Run | None:
    """The value as one operation with a constant, if it is that."""
    if value.dtype != v.FLOAT or value.op not in ("Add", "Sub", "Mul", "Div", "Neg"):
        return None
    one, zero = np.ones(()), np.zeros(())
    if value.op == "Neg":
        return Run(value.inputs[0], -one, zero, 1)
    flipped = value.inputs[0].op == "Constant"
    x, number = value.inputs[::-1] if flipped else value.inputs
    if number.op != "Constant" or x.shape != value.shape or not np.isfinite(c := number["array"].astype(float)).all():
        return None
    if value.op == "Div":
        return None if flipped or not c.all() else Run(x, 1 / c, zero, 1)
    forms = {"Add": (one, c), "Mul": (c, zero), "Sub": (-one, c) if flipped else (one, -c)}
    return Run(x, *forms[value.op], 1)


def _run(value: Value, users: Users) -> Run:
    """The operations with constants that lead to `value`, back to the first result that has another use."""
    run = Run(value, np.ones(()), np.zeros(()), 0)
    while (not run.steps or len(users[run.base]) == 1) and (step := _step(run.base)):
        run = Run(step.base, run.scale * step.scale, run.scale * step.shift + run.shift, run.steps + 1)
    return run


def _shared_out(product: Value, users: Users) -> dict[Value, slice]:
    """The slices of its columns, if nothing else reads it and no two overlap."""
    last = len(product.shape) - 1
    slices = [user for user in users[product] if user and user.op == "Slice" and user["axis"] == last]
    spans = sorted((part["start"], part["stop"]) for part in slices)
    if len(slices) < len(users[product]) or any(a[1] > b[0] for a, b in itertools.pairwise(spans)):
        return {}
    return {part: slice(part["start"], part["stop"]) for part in slices}


def _columns_after(product: Value, users: Users) -> dict[Value, tuple[slice, Run]]:
    """The ends of the runs that are the only use of a product, or of some of its columns."""
    parts = _shared_out(product, users) or {product: slice(None)}
    found = {}
    for part, columns in parts.items():
        end = part
        while len(users[end]) == 1 and (user := users[end][0]) and (step := _step(user)) and step.by_column():
            end = user
        if end is not part and (run := _run(end, users)).base is part:
            found[end] = columns, run
    return found


def _after_product(users: Users, value: Value, new: Mapping[Value, Value]) -> Value | None:
    """a * (x @ W + b) + c is x @ (a * W) + (a * b + c)."""
    if value.op == "Linear":
        runs = _columns_after(value, users)
        kernel, bias = value["kernel"].astype(float), value["bias"].astype(float)
        for columns, run in runs.values():
            kernel[:, columns] *= run.scale.ravel()
            bias[columns] = run.scale.ravel() * bias[columns] + run.shift.ravel()
        return v.linear(new[value.inputs[0]], kernel, bias) if runs else None
    base = _run(value, users).base
    product = base.inputs[0] if base.op == "Slice" else base
    return new[base] if product.op == "Linear" and value in _columns_after(product, users) else None


def _before_product(users: Users, value: Value, new: Mapping[Value, Value]) -> Value | None:
    """(a * x + c) @ W is x @ (a * W) + c @ W, also for each piece of a joined x. Two products may become one."""
    if value.op != "Linear":
        return None
    (x,), kernel, bias, last = value.inputs, value["kernel"].astype(float), value["bias"], len(value.shape) - 1
    if x.op == "Linear" and len(users[x]) == 1 and (inner := new[x]).op == "Linear":
        if len(inner["kernel"]) * kernel.shape[1] > inner["kernel"].size + kernel.size:
            return None
        return v.linear(inner.inputs[0], inner["kernel"] @ kernel, inner["bias"] @ kernel + bias)
    pieces = x.inputs if x.op == "Concat" and x["axis"] == last and len(users[x]) == 1 else [x]
    bases, start = [], 0
    for piece in pieces:
        run, rows = _run(piece, users), slice(start, start := start + v.both(piece.shape[-1])[0])
        if run.steps and run.mild and (columns := run.by_column()):
            bias = bias + columns[1] @ kernel[rows]
            kernel[rows] *= columns[0][:, None]
            piece = run.base
        bases.append(piece)
    return None if bases == list(pieces) else v.linear(v.joined([new[base] for base in bases], last), kernel, bias)


def _own_product(users: Users, value: Value, new: Mapping[Value, Value]) -> Value | None:
    """(x @ W)[..., part] is x @ W[:, part]."""
    if value.op != "Slice" or (product := value.inputs[0]).op != "Linear":
        return None
    parts = _shared_out(product, users)
    if value not in parts or min(part.stop - part.start for part in parts.values()) < _WIDE:
        return None
    return v.linear(new[product.inputs[0]], product["kernel"][:, parts[value]], product["bias"][parts[value]])


def _clipped(value: Value, new: Mapping[Value, Value]) -> Value | None:
    """`Clip` is several times faster than `Min` or `Max` with a number, and one can do the work of both."""
    x, bound = sorted((new[x] for x in value.inputs), key=lambda x: x.op == "Constant")
    if bound.op != "Constant" or bound["array"].size != 1:
        return None
    number = bound["array"].reshape(())
    if value.op == "Min":
        return v.elementwise("Clip", [x], v.FLOAT, low=None, high=number)
    if x.op == "Clip" and x["low"] is None and x["high"] is not None and number <= x["high"]:
        return v.elementwise("Clip", x.inputs, v.FLOAT, low=number, high=x["high"])
    return v.elementwise("Clip", [x], v.FLOAT, low=number, high=None)


def _cheaper_form(users: Users, value: Value, new: Mapping[Value, Value]) -> Value | None:
    """A run takes two operations at most, and none of its own before a clip to 0..1.

    Also, `Min` or `Max` with a number becomes `Clip`, and a square becomes `Mul`.
    """
    if value.op == "Clip" and value.dtype == v.FLOAT and (value["low"], value["high"]) == (0, 1):
        run = _run(value.inputs[0], users)
        if run.mild and run.scale.size == run.shift.size == 1:
            slope = {"alpha": run.scale.item(), "beta": run.shift.item()}
            return v.elementwise("HardSigmoid", [new[run.base]], v.FLOAT, **slope)
    if value.op in ("Min", "Max") and value.dtype == v.FLOAT and len(value.inputs) == 2:
        return _clipped(value, new)
    if value.op == "Pow" and value.inputs[1].op == "Constant" and value.inputs[1]["array"].ravel().tolist() == [2]:
        return dataclasses.replace(value, op="Mul", inputs=(new[value.inputs[0]],) * 2)
    run = _run(value, users)
    if not run.steps or not run.mild:
        return None
    x, scale, shift = new[run.base], v.constant(run.scale, v.FLOAT), v.constant(run.shift, v.FLOAT)
    if (run.scale == -1).all():
        return v.elementwise("Sub", [shift, x], v.FLOAT)
    scales, shifts = (run.scale != 1).any(), run.shift.any()
    if run.steps <= int(scales) + int(shifts):
        return None
    x = v.elementwise("Mul", [x, scale], v.FLOAT) if scales else x
    return v.elementwise("Add", [x, shift], v.FLOAT) if shifts else x
