"""The numbers that define a model, and the three presets."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin

from oat_runtime.errors import OatError
from oat_tf import setting_groups as groups
from oat_tf.robot_settings import RobotSettings
from oat_tf.scene_settings import SceneSettings


@dataclasses.dataclass(frozen=True)
class Settings:
    """A stored model or run that lacks a field gets its default. So a default never changes; a preset may.

    A group, such as `alignment`, may be given as a dictionary of some of its fields.
    """

    monet: str = "fast"
    """The title of a `MONet`, such as "fast", "robot" or "paper"."""
    slots: int = 8
    """K: detections in a frame, the background among them."""
    memory: int = 9
    """M: memory slots for objects. The background has one more of its own."""
    latent: int = 23
    """Features of a slot, besides its visibility. The "robot" MONet sizes its own."""
    channels: int = 8
    """Width of the U-Net's first level. MONet's other widths follow from it."""
    sampled_pixels: int = 384
    """How many pixels of each frame a loss on sprites, or the transition's loss on pixels, is estimated on."""
    reference_side: int | None = None
    """Areas are in the pixels of a frame with this longer side, and grow with a larger one. None keeps them fixed."""
    min_area: float = 2.0
    """A detection whose mask sums to fewer pixels than this is empty."""

    core: Literal["lstm", "transformer", "transformer+lstm"] = "transformer+lstm"
    width: int = 96
    """Width of the transition."""
    encode_steps: int = 4
    """Frames seen at the start of a window. The rest are unrolled."""
    vary_encode_steps: bool = True
    """Train some windows with fewer or more frames seen, as a stream on a robot has."""
    longest_window: int = 44
    """The most frames of a window on which the warm-up trains the dynamics. The "robot" MONet has `robot.window`."""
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

    background: groups.BackgroundSettings = groups.BackgroundSettings()
    attention: groups.AttentionSettings = groups.AttentionSettings()
    attachments: groups.AttachmentSettings = groups.AttachmentSettings()
    sprites: groups.SpriteSettings = groups.SpriteSettings()
    features: groups.FeatureSettings = groups.FeatureSettings()
    alignment: groups.AlignmentSettings = groups.AlignmentSettings()
    transition: groups.TransitionSettings = groups.TransitionSettings()
    training: groups.TrainingSettings = groups.TrainingSettings()
    robot: RobotSettings = RobotSettings()
    scene: SceneSettings = SceneSettings()

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _changed(field.default, getattr(self, field.name)))
        if self.reference_side is not None and self.reference_side < 1:
            raise OatError(f"reference_side is {self.reference_side}, but must be a number of pixels or None")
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
        if "slots" in changes:
            changes.setdefault("memory", changes["slots"] + self.memory - self.slots)
        return _changed(self, changes)

    def as_started(self, stored: Mapping[str, Any]) -> "Settings":
        """For resuming a run whose settings were `stored`: the fields that came later take their defaults."""
        return _changed(Settings(), _shared(dataclasses.asdict(self), stored))


def _changed(old: Any, new: Any) -> Any:
    """`new`, as JSON may hold it, in the place of `old`. A dictionary changes only the fields that it names."""
    if not dataclasses.is_dataclass(old) or isinstance(old, type) or isinstance(new, type(old)):
        return tuple(new) if isinstance(new, list) else new
    if not isinstance(new, Mapping):
        raise OatError(f"{type(old).__name__} are given as a dictionary, not as {new!r}")
    if unknown := sorted(set(new) - set(vars(old))):
        raise OatError(f"there is no setting {unknown[0]!r}; choose from {', '.join(vars(old))}")
    return dataclasses.replace(old, **{name: _changed(getattr(old, name), value) for name, value in new.items()})


def _shared(present: dict[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """The part of `present` for which `stored` has fields too."""
    common = {name: value for name, value in present.items() if name in stored}
    return {name: _shared(value, stored[name]) if isinstance(value, dict) else value for name, value in common.items()}


_CHOICES = {
    field.name: get_args(field.type) for field in dataclasses.fields(Settings) if get_origin(field.type) is Literal
}

PRESETS = {
    "fast": Settings(
        reference_side=64,
        scene=SceneSettings(surveyed=True),
        transition=groups.TransitionSettings(memory_moves=True),
    ),
    "paper": Settings(
        monet="paper",
        reference_side=64,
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
    "debug": Settings(
        slots=3,
        memory=3,
        latent=15,
        channels=4,
        sampled_pixels=64,
        width=16,
        warmup_steps=12,
        reference_side=64,
        training=groups.TrainingSettings(calibration_seconds=0),
    ),
}


ABLATIONS = ("aligned", "remembers", "true_masks", "shuffle_slots", "transition_loss")
"""The paper's switches, which the "robot" MONet does not have."""


def preset(name: str, *, joints: bool = False, **changes: Any) -> Settings:
    """A preset with some settings changed. For data with `joints`, "robot" takes the place of the "fast" MONet."""
    if name not in PRESETS:
        raise OatError(f"there is no preset {name!r}; choose from {', '.join(PRESETS)}")
    settings = PRESETS[name].changed(**changes)
    ablated = any(getattr(settings, switch) != getattr(Settings, switch) for switch in ABLATIONS)
    if joints and settings.monet == "fast" and "monet" not in changes and not ablated:
        return settings.changed(monet="robot")
    return settings
