"""Every model that the experiments train, and how much each gets."""

import dataclasses
from typing import Any, Literal

CORES = ("lstm", "transformer", "transformer+lstm")
OP3_TUNING = ({}, {"learning_rate": 5e-4}, {"sd": 0.05})
"""Changes to `op3.Options`. Each is tried on the tabletop's validation split."""
CLAIM_2 = {
    "aligned-slots": {},
    "aligned-pixels": {"transition_loss": "pixels"},
    "shuffled-matched": {"shuffle_slots": True, "transition_loss": "matched"},
    "shuffled-pixels": {"shuffle_slots": True, "transition_loss": "pixels"},
}
TAKEN_OUT = ("seeded-attention", "geometry", "stages")
# The tabletop has four objects. Windows are the paper's, of 4 frames seen and 6 unrolled.
_TRUE_MASKS = {"true_masks": True, "aligned": False, "slots": 5, "memory": 4, "longest_window": 10}
# Four features can describe one square. With eight features and three slots, a slot can settle on holding both.
_NARROW_PAPER = {"slots": 4, "memory": 3, "latent": 4, "channels": 16, "width": 32, "encode_steps": 1}


@dataclasses.dataclass(frozen=True)
class Scale:
    """The defaults are the full run's."""

    episodes: dict[str, int] = dataclasses.field(
        default_factory=lambda: {"tabletop": 600, "room": 1500, "squares": 1000}
    )
    side: int = 64
    """Of the tabletop's and the room's frames."""
    preset: str = "fast"
    seeds: int = 3
    steps: int = 2000
    """The warm-up of every model that trains in stages."""
    squares_minutes: float = 20
    windows: int = 48
    hidden_steps: tuple[int, ...] = (25, 50, 75, 100)
    hidden_trials: int = 20
    trial_run: bool = False
    """Every timed model gets one step, and none is traced, which would take longer than its steps."""


QUICK = Scale({"tabletop": 4, "squares": 4}, 32, "debug", 1, 1, 0, 1, (25,), 1, trial_run=True)
"""Only shows that everything runs."""


@dataclasses.dataclass(frozen=True)
class Condition:
    """One model, trained and then scored.

    Attributes:
        settings: changes to the preset, or to `op3.Options`.
        perception_of: the condition whose trained MONet this one starts with.
        as_long_as: the condition whose wall time this one gets.
        best_of: the conditions, scored on validation, of whose settings this one takes the best.
    """

    name: str
    world: str
    kind: Literal["oat", "op3", "paper", "seeded-attention", "geometry", "stages"] = "oat"
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    seed: int = 0
    perception_of: str | None = None
    as_long_as: str | None = None
    best_of: tuple[str, ...] = ()
    split: str = "test"
    horizon: int = 15
    hidden: bool = False


def conditions(scale: Scale) -> dict[str, Condition]:
    """By name. Each comes after those that it needs."""
    first, worlds = "tabletop-oat-0", [world for world in scale.episodes if world != "squares"]
    tuning = tuple(f"tabletop-op3-tuning-{index}" for index in range(len(OP3_TUNING) if scale.seeds > 1 else 1))
    found = []
    for world in worlds:
        for seed in range(scale.seeds):
            oat = f"{world}-oat-{seed}"
            found.append(Condition(oat, world, seed=seed, hidden=oat == first))
            found.append(Condition(f"{world}-ot-{seed}", world, "oat", {"aligned": False}, seed, perception_of=oat))
    found.append(Condition("squares-op3", "squares", "op3", {"slots": 4, "latent": 4, "side": 16}))
    for name, changes in zip(tuning, OP3_TUNING, strict=False):
        found.append(Condition(name, "tabletop", "op3", changes, as_long_as=first, split="validation"))
    for world in worlds:
        for seed in range(scale.seeds):
            slots, oat = {"slots": 8} if world == "room" else {}, f"{world}-oat-{seed}"
            found.append(Condition(f"{world}-op3-{seed}", world, "op3", slots, seed, as_long_as=oat, best_of=tuning))

    def fed(name: str, changes: dict[str, Any], seed: int = 0) -> Condition:
        shared = None if name == "masks-aligned-slots-0" else "masks-aligned-slots-0"
        return Condition(name, "tabletop", "oat", _TRUE_MASKS | changes, seed, perception_of=shared, horizon=30)

    found += [fed(f"masks-{name}-{seed}", CLAIM_2[name], seed) for seed in range(scale.seeds) for name in CLAIM_2]
    found += [fed(f"masks-core-{core}", {"core": core}) for core in CORES[:-1]]
    found.append(Condition("tabletop-no-memory", "tabletop", "oat", {"remembers": False}, 0, first, hidden=True))
    found += [Condition(f"tabletop-without-{part}", "tabletop", part, as_long_as=first) for part in TAKEN_OUT]
    found.append(Condition("squares-paper", "squares", "paper", _NARROW_PAPER))
    return {condition.name: condition for condition in found}
