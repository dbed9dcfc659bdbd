"""`oat simulate`: write a data set from a built-in world."""

import dataclasses
import re
from pathlib import Path
from typing import Annotated, Literal

import tyro

from oat_runtime.errors import OatError


@dataclasses.dataclass(frozen=True)
class Arguments:
    """Write a data set, with true masks, from a built-in world."""

    world: tyro.conf.Positional[Literal["tabletop", "room"]]
    """An arm that pushes three objects before a fixed camera, or a walk among 10 to 45 objects."""
    out: Path
    """The folder of the new data set."""
    episodes: int = 400
    """How many episodes to simulate."""
    seed: int = 0
    """The same seed gives the same episodes."""
    size: str = "64x64"
    """Height and width of the frames, as HxW."""
    length: int | None = None
    """Frames in an episode; by default 50 on the tabletop and 21 in the room."""
    control: Literal["tip", "joints"] = "tip"
    """Tabletop: an action is the fingertip's target x, y, or six target angles."""
    camera_shift: float = 0.0
    """Tabletop: move the camera to its right by this share of the view, such as 0.02."""
    light_change: float = 0.0
    """Tabletop: make the light stronger (0.2) or weaker (-0.2) by this share."""
    careless: float = 0.0
    """Tabletop: the share of episodes in which the operator pushes blindly, so that objects slip off."""
    split: Annotated[str | None, tyro.conf.arg(metavar="TRAIN,VALIDATION,TEST")] = None
    """Shares that are dealt exactly, such as 80,10,10. By default about 70,20,10, by the episodes' names."""
    overwrite: bool = False
    """Replace a data set that is already at --out."""


def run(arguments: Arguments) -> None:
    import oat_data
    from oat_data import worlds

    sides = re.fullmatch(r"\s*(\d+)\s*[xX×]\s*(\d+)\s*", arguments.size)
    if sides is None:
        raise OatError(f"--size is a height and a width, such as 64x64, not {arguments.size!r}")
    size = (int(sides[1]), int(sides[2]))
    episodes = worlds.simulate(
        arguments.world,
        arguments.episodes,
        arguments.seed,
        size,
        length=arguments.length,
        control=arguments.control,
        camera_shift=arguments.camera_shift,
        light_change=arguments.light_change,
        careless=arguments.careless,
    )
    seconds = worlds.STEP_SECONDS[arguments.world]
    dataset = oat_data.convert(
        episodes, arguments.out, size, step_seconds=seconds, split=arguments.split, overwrite=arguments.overwrite
    )
    counts = ", ".join(f"{len(dataset.lengths(split))} {split}" for split in ("train", "validation", "test"))
    print(f"Wrote {arguments.episodes} episodes ({counts}) to {arguments.out}")
