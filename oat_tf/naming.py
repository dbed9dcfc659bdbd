"""Names for weights that are the same in every process, whatever else the model holds.

Keras's own paths, such as `dense_12/kernel`, count every layer that the process has made. These follow the attributes
instead: `monet/background/summary/kernel`.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import keras


def layers_of(layer: keras.layers.Layer, path: str = "") -> Iterator[tuple[str, keras.layers.Layer]]:
    """Each layer that public attributes lead to, with its path. A layer comes after those that it holds."""
    for name, value in _attributes(layer):
        if isinstance(value, keras.layers.Layer):
            yield from layers_of(value, f"{path}{name}/")
    yield path, layer


def named_weights(model: keras.layers.Layer) -> dict[str, keras.Variable]:
    """`model.weights`, in their order."""
    names: dict[int, str] = {}
    for path, layer in layers_of(model):
        attributes = {id(value): name for name, value in _attributes(layer)}
        for weight in layer.weights:
            names.setdefault(
                id(weight), path + attributes.get(id(weight), re.sub(r"^variable_\d+$", "variable", weight.name))
            )
    return _numbered((names[id(weight)], weight) for weight in model.weights)


def named_state(optimizer: keras.optimizers.Optimizer, weights: Mapping[str, keras.Variable]) -> dict[str, Any]:
    """`optimizer.variables`, in their order. One that serves a weight is named after it, as in `…/kernel/momentum`."""
    prefixes = {f"{weight.path.replace('/', '_')}_": name for name, weight in weights.items()}

    def name(variable: keras.Variable) -> str:
        prefix = max(filter(variable.name.startswith, prefixes), key=len, default=None)
        return variable.name if prefix is None else f"{prefixes[prefix]}/{variable.name.removeprefix(prefix)}"

    return _numbered((name(variable), variable) for variable in optimizer.variables)


def _attributes(layer: keras.layers.Layer) -> Iterator[tuple[str, Any]]:
    """The public ones, with lists and dictionaries opened."""
    for name, value in sorted(vars(layer).items()):
        if name.startswith("_"):
            continue
        if isinstance(value, list | tuple | Mapping):
            items = value.items() if isinstance(value, Mapping) else enumerate(value)
            yield from ((f"{name}/{key}", item) for key, item in items)
        else:
            yield name, value


def _numbered(variables: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A name that comes again gets a number."""
    found: dict[str, Any] = {}
    for name, variable in variables:
        choices = itertools.chain([name], (f"{name}#{number}" for number in itertools.count(2)))
        found[next(choice for choice in choices if choice not in found)] = variable
    return found
