"""A model's sample episode as named arrays, for .keras files and checkpoints."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oat_data import Episode

_STREAMS = ("frames", "actions", "joints", "times", "masks")


def to_arrays(sample: Episode | None, cameras: Sequence[str]) -> dict[str, np.ndarray]:
    """`cameras` are the names in the model's `Spec`. They are stored by number, since a name may hold any character."""
    if sample is None:
        return {}
    arrays = {name: getattr(sample, name) for name in _STREAMS}
    arrays |= {f"camera{number}": sample.cameras.get(name) for number, name in enumerate(cameras) if number}
    return {f"sample_{name}": array for name, array in arrays.items() if array is not None}


def from_arrays(store: Mapping[str, Any], cameras: Sequence[str]) -> Episode | None:
    """The inverse of `to_arrays`. Whatever else `store` holds is passed over."""
    names = [name for name in store.keys() if name.startswith("sample_")]  # noqa: SIM118  (Keras's store has no __iter__)
    arrays: dict[str, Any] = {name.removeprefix("sample_"): np.array(store[name]) for name in names}
    if not arrays:
        return None
    others = {name: arrays.pop(f"camera{number}") for number, name in enumerate(cameras) if f"camera{number}" in arrays}
    return Episode(cameras={cameras[0]: arrays["frames"], **others}, **arrays)
