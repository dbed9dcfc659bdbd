"""Episodes from a world's name and a seed."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from oat_data import limits
from oat_data.episode import Episode
from oat_data.worlds import policy, room, tabletop
from oat_data.worlds.camera import Size, check_size
from oat_data.worlds.tabletop import Control, Tabletop
from oat_runtime.errors import OatError

STEP_SECONDS = {"tabletop": tabletop.STEP_SECONDS, "room": room.STEP_SECONDS}
_LENGTHS = {"tabletop": 50, "room": 21}
_MOST_EPISODES = 10_000_000


@dataclasses.dataclass(frozen=True)
class SimulatedEpisodes(Sequence[Episode]):
    """Simulates an episode each time that it is read, and keeps none. Its length gives progress bars their total."""

    make: Callable[[int], Episode]
    indices: range

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[Episode]:
        return map(self.make, self.indices)

    def __getitem__(self, key: int | slice) -> Any:
        chosen = self.indices[key]
        return SimulatedEpisodes(self.make, chosen) if isinstance(chosen, range) else self.make(chosen)


def simulate(
    name: str,
    episodes: int,
    seed: int = 0,
    size: Size = (64, 64),
    *,
    length: int | None = None,
    control: Control = "tip",
    camera_shift: float = 0.0,
    light_change: float = 0.0,
    careless: float = 0.0,
) -> Sequence[Episode]:
    """Episodes with true masks, made as they are asked for. Asking for more leaves the first ones as they were.

    Args:
        name: "tabletop" or "room".
        size: height and width of the frames.
        length: frames in an episode; by default 50 on the tabletop and 21 in the room.
        control, camera_shift, light_change: as for `Tabletop`. The last two change no motion and no name, so the
            same episodes fall in the test split.
        careless: the share of the tabletop's episodes, evenly spread, in which the operator pushes blindly.
    """
    if name not in _LENGTHS:
        raise OatError(f"there is no world {name!r}; choose from {', '.join(_LENGTHS)}")
    check_request(episodes, seed, size)
    length = _LENGTHS[name] if length is None else length
    longest = min(limits.EPISODE_FRAMES, limits.EPISODE_BYTES // (3 * size[0] * size[1]))
    if not 2 <= length <= longest:
        raise OatError(f"the length at {size[0]}x{size[1]} is from 2 to {longest} frames, not {length}")
    if not 0 <= careless <= 1:
        raise OatError(f"careless is a share of the episodes, from 0 to 1, not {careless}")
    if name == "room":
        if control != "tip" or camera_shift or light_change or careless:
            raise OatError("control, camera shift, light change and careless belong to the tabletop, not the room")
        return SimulatedEpisodes(lambda index: _room_episode(size, seed, index, length), range(episodes))
    world = Tabletop(control, size, camera_shift, light_change)
    return SimulatedEpisodes(
        lambda index: _tabletop_episode(world.copy(), seed, index, length, careless), range(episodes)
    )


def check_request(count: int, seed: int, size: Size) -> None:
    if not 1 <= count <= _MOST_EPISODES:
        raise OatError(f"ask for 1 to {_MOST_EPISODES} episodes, not {count}")
    if seed < 0:
        raise OatError(f"the seed must be 0 or more, not {seed}")
    check_size(size)


def operate(world: Tabletop, seed: int, index: int, careless: bool = False) -> Iterator[np.ndarray]:
    """Resets the tabletop to an episode's start, and gives the policy's endless actions [A] for the caller to take."""
    # NumPy pads a seed with zeros, so the last number keeps these scenes apart from those of `reset(seed)`.
    world.reset([seed, index, 1])
    rng = np.random.default_rng([seed, index, 2])
    return policy.actions(world, (policy.fumble if careless else policy.play)(world, rng), rng)


def _tabletop_episode(world: Tabletop, seed: int, index: int, length: int, careless: float) -> Episode:
    script = operate(world, seed, index, int((index + 1) * careless) > int(index * careless))
    views, actions = [world.render()], []
    for action in itertools.islice(script, length - 1):
        world.advance(action)
        views.append(world.render())
        actions.append(action)
    frames, masks = map(np.stack, zip(*views, strict=True))
    return Episode(frames, np.stack(actions), masks, f"tabletop-seed{seed}-{index:06d}")


def _room_episode(size: Size, seed: int, index: int, length: int) -> Episode:
    poses, actions = room.random_walk(np.random.default_rng([seed, index, 5]), length - 1)
    rng = np.random.default_rng([seed, index, 6])
    scene, data = room.build(rng, *room.random_furnishings(rng, poses[:, :2]))
    views = (scene.render(data, room.eye(pose), size) for pose in poses)
    frames, masks, _ = map(np.stack, zip(*views, strict=True))
    return Episode(frames, actions, masks, f"room-seed{seed}-{index:06d}")
