"""Every model that the experiments train, and how much each gets."""

import dataclasses
import itertools
from typing import Any, Literal

CORES = ("lstm", "transformer", "transformer+lstm")
CLAIM_2 = {
    "aligned-slots": {},
    "aligned-pixels": {"transition_loss": "pixels"},
    "shuffled-matched": {"shuffle_slots": True, "transition_loss": "matched"},
    "shuffled-pixels": {"shuffle_slots": True, "transition_loss": "pixels"},
}
MEMORIES = {"with-memory": True, "without-memory": False}
TAKEN_OUT = ("seeded-attention", "geometry", "stages")
# The tabletop has four objects. Windows are the paper's, of 4 frames seen and 6 unrolled.
_TRUE_MASKS = {"true_masks": True, "aligned": False, "slots": 5, "memory": 4, "longest_window": 10}
# Four features can describe one square. With eight features and three slots, a slot can settle on holding both.
_NARROW_PAPER = {"slots": 4, "memory": 3, "latent": 4, "channels": 16, "width": 32, "encode_steps": 1}


@dataclasses.dataclass(frozen=True)
class Scale:
    """The defaults are the full run's."""

    episodes: dict[str, int] = dataclasses.field(
        default_factory=lambda: {"tabletop": 600, "room": 1500, "squares": 1000, "delayed": 1000}
    )
    side: int = 64
    """Of the tabletop's and the room's frames."""
    preset: str = "fast"
    seeds: int = 3
    steps: int = 2000
    """The warm-up of every model that trains in stages."""
    windows: int = 48
    hidden_steps: int = 50
    hidden_trials: int = 40
    trial_run: bool = False
    """Every timed model gets one step, and none is traced, which would take longer than its steps."""

    @property
    def worlds(self) -> list[str]:
        """Those on which OAT meets OT."""
        return [world for world in ("tabletop", "room") if world in self.episodes]


QUICK = Scale({"tabletop": 4, "squares": 4, "delayed": 4}, 32, "debug", 1, 1, 1, 25, 2, trial_run=True)
"""Only shows that everything runs."""


@dataclasses.dataclass(frozen=True)
class Condition:
    """One model, trained and then scored.

    Attributes:
        settings: changes to the preset, or to `op3.Options`.
        perception_of: the condition, or the shipped model, whose trained MONet this one starts with.
        as_long_as: the condition whose wall time this one gets.
        minutes: its own wall time. With neither, it gets the scale's steps.
        longer: how many times those steps it gets.
    """

    name: str
    world: str
    kind: Literal["oat", "op3", "paper", "seeded-attention", "geometry", "stages"] = "oat"
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    seed: int = 0
    perception_of: str | None = None
    as_long_as: str | None = None
    minutes: float | None = None
    longer: int = 1
    horizon: int = 15
    hidden: bool = False


def conditions(scale: Scale) -> dict[str, Condition]:
    """By name. Each comes after those that it needs."""
    first = "tabletop-oat-0"
    found = []
    for world in scale.worlds:
        for seed in range(scale.seeds):
            oat = f"{world}-oat-{seed}"
            found.append(Condition(oat, world, seed=seed))
            found.append(Condition(f"{world}-ot-{seed}", world, "oat", {"aligned": False}, seed, perception_of=oat))
    found.append(Condition("squares-op3", "squares", "op3", {"slots": 4, "side": 16}, minutes=12))
    found += [Condition(f"hour-{kind}", "tabletop", kind, minutes=60) for kind in ("oat", "op3")]

    def fed(name: str, changes: dict[str, Any], seed: int = 0) -> Condition:
        shared = None if name == "masks-aligned-slots-0" else "masks-aligned-slots-0"
        return Condition(name, "tabletop", "oat", _TRUE_MASKS | changes, seed, perception_of=shared, horizon=30)

    found += [fed(f"masks-{name}-{seed}", CLAIM_2[name], seed) for seed in range(scale.seeds) for name in CLAIM_2]
    sharing = f"core-{CORES[0]}-0"
    for seed, core in itertools.product(range(scale.seeds), CORES):
        name, settings = f"core-{core}-{seed}", _TRUE_MASKS | {"slots": 3, "memory": 2, "core": core}
        shared = None if name == sharing else sharing
        found.append(Condition(name, "delayed", "oat", settings, seed, shared, longer=1 if scale.trial_run else 4))
    perception = first if scale.trial_run else "builtin:tabletop"
    for seed, (name, remembers) in itertools.product(range(scale.seeds), MEMORIES.items()):
        settings = {"remembers": remembers}
        found.append(Condition(f"{name}-{seed}", "tabletop", "oat", settings, seed, perception, hidden=True))
    found += [Condition(f"tabletop-without-{part}", "tabletop", part, as_long_as=first) for part in TAKEN_OUT]
    found.append(Condition("squares-paper", "squares", "paper", _NARROW_PAPER, minutes=20))
    return {condition.name: condition for condition in found}
