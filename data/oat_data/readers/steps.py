"""The columns of an RLDS episode, from what features.json declares of a step and how TFDS flattens that."""

import dataclasses
import math
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

_NOT_NUMBERS = ("string", "object", "str", "bfloat16")


@dataclasses.dataclass(frozen=True)
class Leaf:
    """An image or a tensor. `shape` has -1 for a free size, and `depth` counts the sequences around it in a step."""

    encoding: str
    dtype: str = "uint8"
    shape: tuple[int, ...] = ()
    depth: int = 0


def leaves(feature: dict[str, Any], key: str = "", depth: int = 0) -> Iterator[tuple[str, Leaf]]:
    """The images and the tensors of numbers in a step."""
    for name, child in feature.get("featuresDict", {}).get("features", {}).items():
        yield from leaves(child, f"{key}/{name}".lstrip("/"), depth)
    if "sequence" in feature:
        yield from leaves(feature["sequence"]["feature"], key, depth + 1)
    elif "image" in feature and feature["image"].get("dtype") != "float32":  # TFDS packs float depth into four channels
        yield key, Leaf("image", depth=depth)
    elif "classLabel" in feature:
        yield key, Leaf("none", "int64", (), depth)
    elif "tensor" in feature and (tensor := feature["tensor"])["dtype"] not in _NOT_NUMBERS:
        shape = tuple(map(int, tensor.get("shape", {}).get("dimensions", ())))
        yield key, Leaf(tensor.get("encoding", "none").lower(), tensor["dtype"], shape, depth)


def columns(
    features: Mapping[str, Any], declared: Mapping[str, Leaf]
) -> tuple[dict[str, Any], dict[str, Any], dict[str, str]]:
    """A record's tensors [T,...], its cameras of encoded images, and why any other leaf is neither."""
    stored = {key.removeprefix("steps/"): values for key, values in features.items() if key.startswith("steps/")}
    counts = (_count(key, leaf, stored) for key, leaf in declared.items())
    steps = next(filter(None, counts), 0)
    tensors, images, unread = {}, {}, {}
    for key, leaf in sorted(declared.items()):
        values = next(
            (stored[name] for name in (key, f"{key}/ragged_flat_values", f"{key}/value") if name in stored), ()
        )
        if not len(values):
            continue
        if leaf.encoding == "image":
            if len(values) == steps or not leaf.depth:  # several pictures to a step are no camera
                images[key] = values
        elif shape := _shape(key, leaf, values, stored, steps):
            tensors[key] = _Tensor(values, leaf, shape)
        else:
            unread[key] = "changes its length from step to step"
    return tensors, images, unread


def _count(key: str, leaf: Leaf, stored: Mapping[str, Any]) -> int:
    """The number of steps, or 0 if this leaf does not show it."""
    if leaf.depth:
        return len(stored.get(f"{key}/ragged_row_lengths_0", ()))
    size = math.prod(max(side, 0) for side in leaf.shape) if leaf.encoding == "none" else 1
    return len(stored.get(key, ())) // size if size else 0


def _shape(key: str, leaf: Leaf, values: Any, stored: Mapping[str, Any], steps: int) -> tuple[int, ...] | None:
    """[T,...], if every step's is the same."""
    outer = []
    for level in range(leaf.depth):
        lengths = stored[f"{key}/ragged_row_lengths_{level}"]
        outer += np.unique(lengths[0 : len(lengths)]).tolist()
    inner = leaf.shape
    if -1 not in inner:
        return (_count(key, leaf, stored), *outer, *inner) if len(outer) == leaf.depth else None
    if (shapes := stored.get(f"{key}/shape")) is not None:  # TFDS stores these where several sizes are free
        distinct = np.unique(np.reshape(shapes[0 : len(shapes)], (-1, len(inner))), axis=0)
        return (len(values), *distinct[0].tolist()) if len(distinct) == 1 else None
    if leaf.encoding == "none":
        sizes = {len(values) / max(steps * math.prod(outer), 1)}
    else:
        sizes = {len(_unpack(leaf, values[row])) / np.dtype(leaf.dtype).itemsize for row in range(len(values))}
    free, rest = divmod(sizes.pop(), -math.prod(inner))
    if sizes or rest or len(outer) != leaf.depth:
        return None
    return (steps, *outer, *(int(free) if side < 0 else side for side in inner))


def _unpack(leaf: Leaf, data: bytes) -> bytes:
    return zlib.decompress(data) if leaf.encoding == "zlib" else data


class _Tensor:
    """One tensor of every step: a flat list of numbers, or strings of raw or compressed bytes."""

    def __init__(self, values: Any, leaf: Leaf, shape: tuple[int, ...]) -> None:
        self._values, self._leaf = values, leaf
        self.dtype, self.shape = np.dtype(leaf.dtype), shape

    def __getitem__(self, rows: slice) -> np.ndarray:
        each = len(self._values) // self.shape[0]
        start, stop = rows.start * each, rows.stop * each
        if self._leaf.encoding == "none":
            flat = np.array(self._values[start:stop]).astype(self.dtype)
        else:
            data = b"".join(_unpack(self._leaf, self._values[row]) for row in range(start, stop))
            flat = np.frombuffer(data, self.dtype)
        return flat.reshape(-1, *self.shape[1:])
