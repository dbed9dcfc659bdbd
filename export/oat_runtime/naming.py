"""Names that outlast ids: an object is known again by its mean colour."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

import numpy as np

from oat_runtime.bundle import Description
from oat_runtime.errors import OatError
from oat_runtime.results import FREE, State

Names = Mapping[str, Sequence[float]]
"""The mean RGB, from 0 to 1, that goes with each name."""


def with_name(description: Description, state: State, names: Names, identity: int, name: str) -> Names:
    """`names` and one more. An object that cannot be told from another even now is refused at once."""
    if not isinstance(name, str):
        raise OatError(f'a name is text, as in world.name(2, "the can"), not {name!r}')
    ids = state.objects.ids[state.objects.visible].tolist()
    if identity not in ids:
        raise OatError(f"cannot name {identity!r}: the ids of the visible objects are {ids}")
    colour = state.colours[state.objects.ids == identity][0]
    _id_by_colour(description, state, colour, f"object {identity}")
    return {**names, name: colour.tolist()}


def find(description: Description, state: State, names: Names, name: str) -> int | None:
    if name not in names:
        raise OatError(f"no object is named {name!r}; the names are {list(names)}, and world.name(id, text) adds one")
    return _id_by_colour(description, state, np.array(names[name]), repr(name))


def resolved(description: Description, state: State, names: Names, targets: Any, ignore: Any) -> dict[str, Any]:
    """A goal's "targets", as stages, and "ignore", with ids for names. There is no need to ignore what is not there."""
    stages = targets if isinstance(targets, (list, tuple)) else [{} if targets is None else targets]
    if not all(isinstance(stage, Mapping) for stage in stages):
        raise OatError(f"targets maps an object's id to a pixel, as in {{2: (320, 240)}}, not {targets!r}")

    def identity(key: Any) -> Any:
        return find(description, state, names, key) if isinstance(key, str) else key

    for key in (key for stage in stages for key in stage):
        if identity(key) is None:
            raise OatError(f"the target {key!r} is not among the tracked objects")
    ignored = [ignore] if np.isscalar(ignore) else ignore
    return {
        "targets": [{identity(key): pixel for key, pixel in stage.items()} for stage in stages],
        "ignore": [identity(key) for key in ignored if not isinstance(key, str) or identity(key) is not None],
    }


def _id_by_colour(description: Description, state: State, colour: np.ndarray, what: str) -> int | None:
    settings, objects = description.settings.names, state.objects
    gaps = np.abs(state.colours - colour).mean(-1)
    alike = (objects.ids != FREE) & (gaps < settings.other_colour)
    # The robot's colour is a mean over all its parts, which may by chance be near an object's.
    if description.robot_slot is not None and alike.sum() > 1 and gaps.argmin() != description.robot_slot:
        alike[description.robot_slot] = False
    # A hidden slot may be what is left of the same object, from before it was lost and found.
    if (alike & objects.visible).any():
        alike &= objects.visible
    ids = objects.ids[alike & (gaps <= gaps[alike].min(initial=np.inf) + settings.margin)].tolist()
    if len(ids) > 1:
        raise OatError(f"{what} cannot be told by its colour among the objects {ids}; use objects.nearest(pixel)")
    return ids[0] if ids else None
