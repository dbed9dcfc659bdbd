"""The numbers that define a model, and the three presets."""

import dataclasses
from typing import Any, Literal

from oat_runtime.errors import OatError


@dataclasses.dataclass(frozen=True)
class Settings:
    """The defaults are the `fast` preset."""

    monet: Literal["fast", "paper"] = "fast"
    slots: int = 8
    """K: detections in a frame, the background among them."""
    memory: int = 9
    """M: memory slots for objects. The background has one more of its own."""
    latent: int = 23
    """Features of a slot, besides its visibility."""
    channels: int = 8
    """Width of the U-Net's first level. MONet's other widths follow from it."""
    sampled_pixels: int = 384
    """How many pixels of each frame the fast MONet's loss is estimated on."""

    core: Literal["lstm", "transformer", "transformer+lstm"] = "transformer+lstm"
    width: int = 96
    """Width of the transition."""
    encode_steps: int = 4
    """Frames seen at the start of a window. The rest are unrolled."""
    vary_encode_steps: bool = True
    """Train some windows with fewer or more frames seen, as a stream on a robot has."""
    longest_window: int = 44
    """The most frames of a window on which the warm-up trains the dynamics."""
    aligned: bool = True
    """False gives detection k to memory slot k: the paper's OT."""
    remembers: bool = True
    """False keeps no memory m beside the last prediction, and frees the slot of an object that is not detected."""
    true_masks: bool = False
    """Detection k is the object whose id in the data's masks is k. MONet is frozen once its own stage is done."""
    shuffle_slots: bool = False
    """Put the objects' detections in another order in every frame."""
    transition_loss: Literal["slots", "matched", "pixels"] = "slots"
    """Compare a prediction with its slot's detection, with the nearest by a Hungarian match, or with the frame."""

    background_sd: float = 0.09
    foreground_sd: float = 0.11
    latent_kl_weight: float = 0.5
    """β"""
    mask_kl_weight: float = 0.5
    """γ"""
    slot_cost_weight: float = 6.0
    """Nats for each log pixel of a slot. Geometry costs no KL, so without this an object is split over every slot."""
    foreground_cost: float = 0.4
    """Nats for each pixel that is not background. Without this, spare slots go to faint shadows."""
    entropy_weight: float = 0.01
    """ψ"""
    crowding_weight: float = 1.0
    transition_weight: float = 10.0
    """ζ"""
    visibility_weight: float = 5.0
    transition_norm: Literal["absolute", "squared"] = "absolute"
    dynamics_reach_monet: bool = False
    """Whether the alignment and transition losses train MONet too, which they can cheat by shrinking the latents."""

    warmup_steps: int = 6000
    """The warm-up that `fit` runs unless it is given another. 0 trains end to end from the start."""
    max_gradient_norm: float = 100.0

    def __post_init__(self) -> None:
        if self.slots < 2:
            raise OatError(f"slots is {self.slots}, but a model needs 2 or more: the background and an object")
        if self.memory < self.slots - 1:
            raise OatError(f"memory is {self.memory}, but {self.slots} slots need at least {self.slots - 1}")
        for name in ("latent", "channels", "sampled_pixels", "width", "longest_window"):
            if getattr(self, name) < 2:
                raise OatError(f"{name} is {getattr(self, name)}, but a model needs 2 or more")
        if self.encode_steps < 1:
            raise OatError(f"encode_steps is {self.encode_steps}, but a model must see at least one frame")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise OatError(f"{name} is {getattr(self, name)!r}; choose from {', '.join(choices)}")

    def changed(self, **changes: Any) -> "Settings":
        """A copy with some fields changed. The memory grows with `slots` unless it is given too."""
        unknown = sorted(set(changes) - set(vars(self)))
        if unknown:
            raise OatError(f"there is no setting {unknown[0]!r}; choose from {', '.join(vars(self))}")
        if "slots" in changes:
            changes.setdefault("memory", changes["slots"] + self.memory - self.slots)
        return dataclasses.replace(self, **changes)


_CHOICES = {
    field.name: field.type.__args__  # type: ignore[union-attr]
    for field in dataclasses.fields(Settings)
    if hasattr(field.type, "__args__")
}

PRESETS = {
    "fast": Settings(),
    "paper": Settings(
        monet="paper",
        slots=10,
        memory=12,
        latent=32,
        channels=32,
        width=256,
        vary_encode_steps=False,
        transition_norm="squared",
        dynamics_reach_monet=True,
        warmup_steps=0,
        max_gradient_norm=1e4,
    ),
    "debug": Settings(slots=3, memory=3, latent=15, channels=4, sampled_pixels=64, width=16, warmup_steps=12),
}


def preset(name: str, **changes: Any) -> Settings:
    """A preset with some settings changed."""
    if name not in PRESETS:
        raise OatError(f"there is no preset {name!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[name].changed(**changes)
