"""A test of object permanence: the hand hides an object for a long time, and in every other trial pushes it."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np

from oat_data.episode import Episode
from oat_data.worlds import policy, table
from oat_data.worlds.camera import Size
from oat_data.worlds.record import check_request
from oat_data.worlds.tabletop import Tabletop
from oat_runtime.errors import OatError

HIDDEN_STEPS = 51
PUSHED_PIXELS = 6.0

_STILL_PIXELS = 1.0
_SEEN_STEPS = 4  # in full view at each end of a trial
_FULL_VIEW = 0.9  # of the pixels that the object would show with nothing in front of it
_JUDGED_SIZE = (64, 64)
_ATTEMPTS = 500
_STEPS = range(20, 1001)  # a push needs the least of these


@dataclasses.dataclass(frozen=True, eq=False)
class HiddenTrial:
    """One long occlusion, checked frame by frame.

    Attributes:
        episode: the object is in full view in its first four and its last four frames.
        object_id: the object's id in the masks.
        hidden: the indices of the consecutive frames in which it colours no part of any pixel.
        pushed: whether it moves, by 6 pixels or more, within those frames. If not, it moves by less than one.
            These are pixels of a 64×64 frame.
        positions: its true centre in every frame, x, y [T,2] in the episode's pixels.
    """

    episode: Episode
    object_id: int
    hidden: range
    pushed: bool
    positions: np.ndarray


def hidden_trials(count: int, seed: int = 0, size: Size = (64, 64), steps: int = HIDDEN_STEPS) -> Iterator[HiddenTrial]:
    """Trials on scenes that `simulate` never draws, in which an object is hidden for `steps` or a few more.

    The object is pushed in those with an odd index.
    """
    check_request(count, seed, size)
    if steps not in _STEPS:
        raise OatError(f"an object can be hidden for {_STEPS[0]} to {_STEPS[-1]} steps, not {steps}")
    world = Tabletop(size=size)
    return (_trial(world, seed, index, steps) for index in range(count))


def _trial(world: Tabletop, seed: int, index: int, steps: int) -> HiddenTrial:
    """The script does not suit every layout, so this draws layouts until it has worked."""
    for attempt in range(_ATTEMPTS):
        world.reset([seed, index, 3, attempt])
        rng = np.random.default_rng([seed, index, 4, attempt])
        trial = _attempt(world, rng, steps, pushed=index % 2 == 1, name=f"hidden-seed{seed}-{index:06d}")
        if trial is not None:
            return trial
    raise OatError(f"no object stayed hidden in {_ATTEMPTS} layouts at the size {world.size}; try 64x64")


def _attempt(world: Tabletop, rng: np.random.Generator, steps: int, pushed: bool, name: str) -> HiddenTrial | None:
    target = int(rng.integers(len(table.OBJECT_IDS)))
    object_id = table.OBJECT_IDS[target]
    distance = rng.uniform(0.09, 0.16) if pushed else 0.0
    if world.objects[target, 1] + distance > table.ZONE[1] or not _in_full_view(world, target):
        return None

    # Physics is cheap beside drawing, so the script runs blind and most failures are found from a few frames.
    states, actions, centres = [world.get_state()], [], [world.positions(_JUDGED_SIZE)[target]]
    for action in policy.actions(world, _script(world, rng, target, distance, steps), rng):
        world.advance(action)
        states.append(world.get_state())
        actions.append(action)
        centres.append(world.positions(_JUDGED_SIZE)[target])
    for state in states[:_SEEN_STEPS] + states[-_SEEN_STEPS:]:
        world.set_state(state)
        if not _in_full_view(world, target):
            return None
    for state in states[-steps - 15 : -25 : 10]:
        world.set_state(state)
        if world.view().shown[object_id]:
            return None

    views, positions = [], []
    for state in states:
        world.set_state(state)
        views.append(world.view())
        positions.append(world.positions()[target])
    frames, masks, shown = map(np.stack, zip(*views, strict=True))
    hidden = max(runs(~shown[:, object_id]), key=len, default=range(0))
    if len(hidden) < steps:
        return None
    moved = np.linalg.norm(np.array(centres[hidden.start : hidden.stop]) - centres[hidden.start], axis=1)
    overall = np.linalg.norm(centres[-1] - centres[0])
    if not (min(moved[-1], overall) >= PUSHED_PIXELS if pushed else max(moved.max(), overall) < _STILL_PIXELS):
        return None
    return HiddenTrial(Episode(frames, np.stack(actions), masks, name), object_id, hidden, pushed, np.stack(positions))


def _script(world: Tabletop, rng: np.random.Generator, target: int, distance: float, steps: int) -> policy.Move:
    """The same moves as in the training episodes, with a longer wait."""
    yield from policy.wait(_SEEN_STEPS - 1)
    yield from policy.hide(world, target)
    pushing = policy.push_hidden(world, target, distance, rng.uniform(0.005, 0.016)) if distance else ()
    meanwhile = itertools.chain(policy.wait(int(rng.integers(3, 15))), pushing, policy.wait(2 * steps))
    yield from itertools.islice(meanwhile, steps + int(rng.integers(1, 6)))
    yield from policy.withdraw(world, rng)
    yield from policy.wait(_SEEN_STEPS)


def _in_full_view(world: Tabletop, target: int) -> bool:
    shown = np.count_nonzero(world.render()[1] == table.OBJECT_IDS[target])
    return bool(shown > 0 and shown >= _FULL_VIEW * np.count_nonzero(world.outline(target)))


def runs(flags: np.ndarray) -> list[range]:
    """The stretches in which flags [T] are true."""
    starts, stops = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).T
    return list(map(range, starts, stops))
